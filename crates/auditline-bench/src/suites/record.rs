//! `auditline record` compared with a direct connection and a relay of two `cat`s, with a no-op server.

use std::fs;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::bench::Bench;
use crate::measure::{compute_median, measure_median_time, measure_sync_time};
use crate::packages::get_peer_path;
use crate::table::{Table, format_duration, format_megabytes};

pub const SMALL_PARAMETERS: &str = r#"{"name":"read_file","arguments":{"file_path":"/project/notes.txt","lines":20}}"#;
const SOURCE_CODE_BYTES: usize = 20_000;

#[derive(Clone, Copy)]
enum Route {
    Direct,
    Cat,
    Recorder { syncs: bool },
}

pub fn compare_with_relay(bench: &Bench) -> Result<()> {
    // A child's peak memory is never below its parent's, which the large calls increase.
    measure_memory(bench)?;
    let routes = [
        ("Direct", Route::Direct),
        ("Through `cat`", Route::Cat),
        ("`record --no-sync`", Route::Recorder { syncs: false }),
        ("`record`", Route::Recorder { syncs: true }),
    ];
    let workloads = [
        ("Small calls", vec![SMALL_PARAMETERS.to_owned()], 2_000, 100_000),
        ("20 KB of source code", list_source_code_parameters(bench)?, 500, 3_000),
    ];
    for (title, parameters, sequential_count, pipelined_count) in workloads {
        let (sequential_count, pipelined_count) =
            (bench.scale_count(sequential_count), bench.scale_count(pipelined_count));
        let (mut samples, mut sync_times) = (routes.map(|_| [const { Vec::new() }; 2]), Vec::new());
        for _ in 0..bench.repeats {
            for ((_, route), [latencies, rates]) in routes.into_iter().zip(&mut samples) {
                let server = connect(bench, route, &bench.create_empty_directory("recorded")?)?;
                latencies.push(measure_latency(server, &parameters, sequential_count)?);
                rates.push(pipelined_count as f64 / measure_pipelined(bench, route, &parameters, pipelined_count)?.0);
            }
            sync_times.push(measure_sync_time(bench, sequential_count)?);
        }
        let results = samples.map(|samples| samples.map(compute_median));
        let table = Table::new(&[title, "Median call", "Added", "Pipelined calls per second"]);
        for ((name, _), [latency, rate]) in routes.into_iter().zip(results) {
            let added = format_duration(latency - results[0][0]);
            table.print_row(&[name.to_owned(), format_duration(latency), added, format!("{rate:.0}")]);
        }
        drop(table);
        println!(
            "A plain append and sync of two small records takes {}.\n",
            format_duration(compute_median(sync_times))
        );
    }
    Ok(())
}

fn measure_memory(bench: &Bench) -> Result<()> {
    let table = Table::new(&["Calls", "Memory of `record`"]);
    let parameters = [SMALL_PARAMETERS.to_owned()];
    for calls in [bench.scale_count(100_000), bench.scale_count(1_000_000)] {
        table.print_row(&[
            calls.to_string(),
            format_megabytes(measure_pipelined(bench, Route::Recorder { syncs: true }, &parameters, calls)?.1),
        ]);
    }
    Ok(())
}

fn connect(bench: &Bench, route: Route, root: &Path) -> Result<Child> {
    let (server, mut command) = (bench.create_peer_command("server"), Command::new("sh"));
    match route {
        Route::Direct => command.args(["-c", r#"exec "$@""#, "sh"]),
        Route::Cat => command.args(["-c", r#"cat | "$@" | cat"#, "sh"]),
        Route::Recorder { syncs } => {
            command = bench.create_auditline_command();
            command.args(["record", "--dir"]).arg(root).args((!syncs).then_some("--no-sync"))
        }
    };
    Ok(command
        .arg(server.get_program())
        .args(server.get_args())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?)
}

/// Returns calls that write excerpts of the benchmark's own Python, JavaScript and Rust files, chosen by the seed.
fn list_source_code_parameters(bench: &Bench) -> Result<Vec<String>> {
    let entries = fs::read_dir(get_peer_path(""))?.chain(fs::read_dir(get_peer_path("../src/suites"))?);
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    let text: String = paths.iter().filter(|path| path.is_file()).map(fs::read_to_string).collect::<io::Result<_>>()?;
    let mut random = fastrand::Rng::with_seed(bench.seed);
    let create_parameters = |_| {
        let start = text.floor_char_boundary(random.usize(..text.len() - SOURCE_CODE_BYTES));
        let content = &text[start..text.floor_char_boundary(start + SOURCE_CODE_BYTES)];
        serde_json::json!({"name": "write_file", "arguments": {"path": "/project/main", "content": content}})
            .to_string()
    };
    Ok((0..50).map(create_parameters).collect())
}

pub fn format_request(parameters: &str, id: u64) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"method\":\"tools/call\",\"params\":{parameters},\"id\":{id}}}\n")
}

fn write_request(input: &mut impl Write, parameters: &[String], id: u64) -> io::Result<()> {
    input.write_all(format_request(&parameters[id as usize % parameters.len()], id).as_bytes())
}

fn measure_latency(mut server: Child, parameters: &[String], calls: u64) -> Result<f64> {
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).context("both are piped")?;
    let mut output = BufReader::new(output);
    let seconds = measure_median_time(calls, |id| {
        write_request(&mut input, parameters, id)?;
        output.skip_until(b'\n').map(drop)
    })?;
    drop(input);
    ensure!(server.wait()?.success(), "the server failed");
    Ok(seconds)
}

/// Sends calls without waiting for replies. Returns the elapsed seconds and the peak memory.
fn measure_pipelined(bench: &Bench, route: Route, parameters: &[String], calls: u64) -> Result<(f64, u64)> {
    let (root, start_time) = (bench.create_empty_directory("recorded")?, Instant::now());
    let mut server = connect(bench, route, &root)?;
    let (input, output) = server.stdin.take().zip(server.stdout.take()).context("both are piped")?;
    let parameters = parameters.to_vec();
    std::thread::spawn(move || {
        let mut input = BufWriter::new(input);
        (0..calls).try_for_each(|id| write_request(&mut input, &parameters, id))
    });
    ensure!(BufReader::new(output).lines().count() as u64 == calls, "some calls got no reply");
    let measured = (server.wait4()?.rusage.maxrss, start_time.elapsed().as_secs_f64());
    if matches!(route, Route::Recorder { .. }) {
        bench.ensure_valid(&root, calls)?;
    }
    Ok((measured.1, measured.0))
}

/// The no-op server. It parses a request only if a proxy has moved `id` from the end.
pub fn serve(_: &[String]) -> Result<()> {
    let (mut input, mut output) = (BufReader::new(io::stdin().lock()), BufWriter::new(io::stdout().lock()));
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        let id = match line.rsplit_once(',') {
            Some((_, id)) if id.starts_with(r#""id":"#) && !id.ends_with("}}\n") => id,
            _ => &format!("\"id\":{}}}\n", serde_json::from_str::<serde_json::Value>(&line)?["id"]),
        };
        write!(output, r#"{{"jsonrpc":"2.0","result":{{"content":[{{"type":"text","text":"ok"}}]}},{id}"#)?;
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
        line.clear();
    }
    Ok(output.flush()?)
}
