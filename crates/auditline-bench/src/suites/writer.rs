//! The plain writers compared with MCP-for-Stata's. All sync each record, and start-up time is excluded.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use auditline::{Call, Ending, Writer};

use crate::bench::Bench;
use crate::measure::{compute_median, read_json_output};
use crate::packages::{InstalledPackages, get_peer_path};
use crate::table::{Table, format_ratio};

pub fn compare_with_stata_mcp(bench: &Bench) -> Result<()> {
    let (stata_python, packages) = (bench.install_python()?, InstalledPackages::install()?);
    let create_command = |name| match name {
        "stata-mcp" => {
            let mut command = Command::new(&stata_python);
            command.arg(get_peer_path("stata_writer.py"));
            command
        }
        "Rust" => bench.create_peer_command("writer"),
        "Python, threads" => packages.create_python_command("python_writer.py", "threads"),
        "Python, asyncio" => packages.create_python_command("python_writer.py", "asyncio"),
        _ => packages.create_node_command("node_writer.cjs"),
    };
    let names = ["stata-mcp", "Rust", "Python, threads", "Python, asyncio", "Node"];
    let table = Table::new(&["Writer", "Callers", "Calls per second", "Ratio"]);
    for callers in [1, 16] {
        let calls = bench.scale_count(250) * 16;
        let mut rates = names.map(|_| Vec::new());
        for _ in 0..bench.repeats {
            for (rates, mut command) in rates.iter_mut().zip(names.map(create_command)) {
                let root = bench.create_empty_directory("written")?;
                command.arg(&root).args([callers, calls].map(|count| count.to_string()));
                rates.push(calls as f64 / read_json_output(command)?.as_f64().context("no time was printed")?);
                bench.ensure_valid(&root, calls)?;
            }
        }
        let rates = rates.map(compute_median);
        for (name, rate) in names.iter().zip(rates) {
            table.print_row(&[
                name.to_string(),
                callers.to_string(),
                format!("{rate:.0}"),
                format_ratio(rate / rates[0]),
            ]);
        }
    }
    Ok(())
}

/// Writes calls and prints the elapsed seconds. `arguments` are the root, the thread count and the call
/// count.
pub fn write_calls(arguments: &[String]) -> Result<()> {
    let (writer, threads, calls) = (Writer::open(&arguments[0])?, arguments[1].parse()?, arguments[2].parse::<u64>()?);
    let make_calls = || {
        (0..calls / threads).try_for_each(|number| {
            let arguments =
                serde_json::json!({"file_path": "/project/results.log", "lines": number, "token": "made-up"});
            writer.start(Call::new("read_log").arguments(&arguments))?.finish(Ending::returned(false))
        })
    };
    let start_time = Instant::now();
    std::thread::scope(|scope| {
        let callers: Vec<_> = (0..threads).map(|_| scope.spawn(make_calls)).collect();
        callers.into_iter().try_for_each(|caller| caller.join().expect("no thread panics"))
    })?;
    println!("{}", start_time.elapsed().as_secs_f64());
    Ok(())
}
