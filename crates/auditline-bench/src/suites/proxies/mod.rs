//! `auditline record` compared with two other auditing proxies: the latency that each adds, and the calls that each
//! loses.

mod client;
mod loss;
mod proxy;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use self::client::measure_latencies;
pub use self::loss::fill_disk;
use self::proxy::{Proxy, ProxyKind};
use crate::bench::{Bench, run_setup_task};
use crate::measure::{compute_median, measure_once, measure_sync_time};
use crate::table::{Table, format_duration, format_ratio};

/// Longer than the default interval of `seal --follow`, so that every round has a checkpoint.
const ROUND_DURATION: Duration = Duration::from_millis(1200);

pub fn compare_with_auditing_proxies(bench: &Bench) -> Result<()> {
    let directory = bench.proxies.clone().map_or_else(|| run_setup_task("bench-proxies"), Ok)?;
    let proxies = [
        Proxy {
            kind: ProxyKind::Auditline { syncs: true },
            program: bench.create_auditline_command().get_program().into(),
        },
        Proxy { kind: ProxyKind::Signet, program: directory.join("signet/bin/signet") },
        Proxy { kind: ProxyKind::Obsigno, program: directory.join("obsigno/bin/obsigno-mcp") },
    ];
    compare_latencies(bench, &proxies)?;
    loss::compare_after_kill(bench, &proxies)?;
    loss::compare_on_full_disk(bench, &proxies)
}

fn compare_latencies(bench: &Bench, [auditline, signet, obsigno]: &[Proxy; 3]) -> Result<()> {
    // Neither peer syncs its trail.
    let unsynced = Proxy { kind: ProxyKind::Auditline { syncs: false }, program: auditline.program.clone() };
    let routes = [
        ("Direct", None, None),
        ("signet-cli", Some(signet), None),
        ("obsigno", Some(obsigno), None),
        ("`record`", Some(auditline), None),
        ("`record` and `seal --follow`", Some(auditline), Some("1")),
        ("`record` and `seal --follow --interval 0.01`", Some(auditline), Some("0.01")),
        ("`record --no-sync` and `seal --follow`", Some(&unsynced), Some("1")),
    ];
    let (mut samples, mut sync_times) = (routes.map(|_| [const { Vec::new() }; 2]), Vec::new());
    for _ in 0..bench.repeats {
        for ((_, proxy, seal_interval), [medians, tails]) in routes.into_iter().zip(&mut samples) {
            let directory = bench.create_empty_directory("proxied")?;
            let command = proxy.map_or_else(|| Ok(bench.create_peer_command("server")), |it| it.prepare(&directory))?;
            let latencies = match seal_interval {
                Some(interval) => measure_while_sealing(bench, command, &directory, interval)?,
                None => measure_latencies(command, ROUND_DURATION)?,
            };
            medians.push(latencies[latencies.len() / 2]);
            tails.push(latencies[latencies.len() * 99 / 100]);
        }
        sync_times.push(measure_sync_time(bench, 500)?);
    }
    let results = samples.map(|samples| samples.map(compute_median));
    let added = results.map(|[median, _]| median - results[0][0]);
    let table = Table::new(&["Route", "Median call", "99th percentile", "Added", "Ratio to the better peer"]);
    for (index, ((name, ..), [median, tail])) in routes.into_iter().zip(results).enumerate() {
        let ratio = if index > 2 { format_ratio(added[1].min(added[2]) / added[index]) } else { String::new() };
        let [median, tail, added] = [median, tail, added[index]].map(format_duration);
        table.print_row(&[name.to_owned(), median, tail, added, ratio]);
    }
    drop(table);
    println!("A plain append and sync takes {}.\n", format_duration(compute_median(sync_times)));
    Ok(())
}

/// Fails unless the sealer signs a checkpoint after its first one.
fn measure_while_sealing(bench: &Bench, recorder: Command, directory: &Path, interval: &str) -> Result<Vec<f64>> {
    let (key, root) = (directory.join("key"), directory.join(proxy::TRAIL_DIRECTORY));
    auditline::Writer::open(&root)?.start(auditline::Call::new("setup"))?.finish(auditline::Ending::returned(false))?;
    let create_command = |arguments: &[&str]| {
        let mut command = bench.create_auditline_command();
        command.args(arguments).arg(&key).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    measure_once(&mut create_command(&["keygen", "--output"]), 0)?;
    let mut command = create_command(&["seal", "--follow", "--interval", interval, "--key"]);
    let mut sealer = command.arg(root).stdout(Stdio::piped()).spawn()?;
    let lines = BufReader::new(sealer.stdout.take().context("stdout is piped")?).lines().map_while(Result::ok);
    let mut signatures = lines.filter(|line| line.starts_with('—'));
    let mut wait_for_checkpoint = || signatures.next().context("`seal --follow` exited");
    let result = wait_for_checkpoint()
        .and_then(|_| measure_latencies(recorder, ROUND_DURATION))
        .and_then(|latencies| wait_for_checkpoint().map(|_| latencies));
    sealer.kill().and_then(|()| sealer.wait())?;
    result
}
