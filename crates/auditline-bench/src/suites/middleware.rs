//! What a package adds to a call, beside the same stdio server without it and the disk's sync.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::bench::Bench;
use crate::measure::{compute_median, measure_median_time, measure_sync_time};
use crate::packages::InstalledPackages;
use crate::table::{Table, format_duration};

const LARGE_TEXT_BYTES: usize = 20_000;

pub fn compare_with_plain_servers(bench: &Bench) -> Result<()> {
    let packages = InstalledPackages::install()?;
    let servers: [(&str, &dyn Fn() -> Command); 4] = [
        ("Python `mcp`", &|| packages.create_python_command("python_server.py", "mcp")),
        ("FastMCP", &|| packages.create_python_command("python_server.py", "fastmcp")),
        ("Node `sdk` 1", &|| packages.create_node_command("node_server.cjs")),
        ("rmcp", &|| packages.create_rmcp_command()),
    ];
    let source_code: String = include_str!("record.rs").chars().cycle().take(LARGE_TEXT_BYTES).collect();
    let calls_per_round = bench.scale_count(300);
    let table = Table::new(&["Server", "Argument", "Without", "With", "Added", "An append and sync"]);
    for (name, create_command) in servers {
        for (size, text) in [("5 bytes", "hello"), ("20 KB", &source_code)] {
            let root = bench.create_empty_directory("audited")?;
            let mut clients = [Client::connect(&mut create_command())?, Client::connect(create_command().arg(&root))?];
            let [mut without, mut with, mut sync] = [const { Vec::new() }; 3];
            for _ in 0..bench.repeats {
                without.push(clients[0].measure_calls(text, calls_per_round)?);
                with.push(clients[1].measure_calls(text, calls_per_round)?);
                sync.push(measure_sync_time(bench, calls_per_round)?);
            }
            clients.into_iter().try_for_each(Client::close)?;
            bench.ensure_valid(&root, calls_per_round * u64::from(bench.repeats))?;
            let [without, with, sync] = [without, with, sync].map(compute_median);
            let times = [without, with, with - without, sync].map(format_duration);
            table.print_row(&[&[name.to_owned(), size.to_owned()], &times[..]].concat());
        }
    }
    Ok(())
}

struct Client {
    server: Child,
    output: BufReader<ChildStdout>,
    request_count: u64,
}

impl Client {
    fn connect(command: &mut Command) -> Result<Self> {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(server.stdout.take().context("stdout is piped")?);
        let mut client = Self { server, output, request_count: 0 };
        let client_info = json!({"name": "bench", "version": "1"});
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client_info});
        client.send_request("initialize", &params.to_string())?;
        client.write_line(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#.to_owned())?;
        Ok(client)
    }

    /// Returns the median time of a call of the tool `echo`.
    fn measure_calls(&mut self, text: &str, call_count: u64) -> Result<f64> {
        let params = json!({"name": "echo", "arguments": {"text": text}}).to_string();
        measure_median_time(call_count, |_| self.send_request("tools/call", &params))
    }

    /// Waits for the reply, and fails unless it is a successful result.
    fn send_request(&mut self, method: &str, params: &str) -> io::Result<()> {
        self.request_count += 1;
        let id = self.request_count;
        self.write_line(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#))?;
        let mut reply = String::new();
        self.output.read_line(&mut reply)?;
        let is_success = reply.contains(r#""result":"#) && !reply.contains(r#""isError":true"#);
        if is_success { Ok(()) } else { Err(io::Error::other(format!("`{method}` failed: {reply}"))) }
    }

    fn write_line(&mut self, message: String) -> io::Result<()> {
        self.server.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all((message + "\n").as_bytes())
    }

    fn close(mut self) -> Result<()> {
        ensure!(self.server.wait()?.success(), "the server failed");
        Ok(())
    }
}
