//! `auditline record --listen` compared with a direct connection and nginx, and its memory and durability under load.

mod proxy;
mod wire;

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::proxy::ProxyProcess;
use self::wire::{HttpClient, start_upstream};
use crate::bench::Bench;
use crate::measure::{compute_median, measure_median_time, measure_sync_time};
use crate::table::{Table, format_duration, format_megabytes};

const CONNECTION_COUNT: u64 = 64;
const SMALL_ARGUMENTS: &str = r#"{"file_path":"/project/notes.txt","lines":20}"#;

pub fn compare_with_nginx(bench: &Bench) -> Result<()> {
    let upstream = start_upstream()?;
    let roots = [bench.create_empty_directory("unsynced")?, bench.create_empty_directory("synced")?];
    let proxies = [
        ProxyProcess::start_nginx(bench, upstream)?,
        ProxyProcess::start_recorder(bench, upstream, &roots[0], &["--no-sync"])?,
        ProxyProcess::start_recorder(bench, upstream, &roots[1], &[])?,
    ];
    let addresses = [upstream, proxies[0].address, proxies[1].address, proxies[2].address];
    let source_code: String = include_str!("proxy.rs").chars().cycle().take(20_000).collect();
    let large_arguments = json!({"text": source_code}).to_string();
    let (sequential_count, calls_per_connection) = (bench.scale_count(500), bench.scale_count(300));
    let (mut samples, mut sync_times) = (addresses.map(|_| [const { Vec::new() }; 3]), Vec::new());
    for _ in 0..bench.repeats {
        for (address, [small, large, rates]) in addresses.into_iter().zip(&mut samples) {
            for (times, arguments) in [(small, SMALL_ARGUMENTS), (large, &large_arguments)] {
                let mut client = HttpClient::connect(address)?;
                times.push(measure_median_time(sequential_count, |number| client.call_tool(arguments, number + 1))?);
            }
            let start_time = Instant::now();
            make_concurrent_calls(address, calls_per_connection)?;
            rates.push((CONNECTION_COUNT * calls_per_connection) as f64 / start_time.elapsed().as_secs_f64());
        }
        sync_times.push(measure_sync_time(bench, sequential_count)?);
    }
    drop(proxies);
    let run_count = u64::from(bench.repeats) * (2 * sequential_count + CONNECTION_COUNT * calls_per_connection);
    roots.iter().try_for_each(|root| bench.ensure_valid(root, run_count))?;

    let table = Table::new(&["Route", "Median call", "With 20 KB", "Calls per second, 64 connections"]);
    for (name, samples) in ["Direct", "nginx", "`record --no-sync`", "`record`"].into_iter().zip(samples) {
        let [small, large, rate] = samples.map(compute_median);
        table.print_row(&[name.to_owned(), format_duration(small), format_duration(large), format!("{rate:.0}")]);
    }
    let sync_time = format_duration(compute_median(sync_times));
    table.print_row(&["A plain append and sync".to_owned(), sync_time, String::new(), String::new()]);
    Ok(())
}

pub fn measure_scaling(bench: &Bench) -> Result<()> {
    let upstream = start_upstream()?;
    let start_recorder = || -> Result<_> {
        let root = bench.create_empty_directory("recorded")?;
        Ok((ProxyProcess::start_recorder(bench, upstream, &root, &[])?, root))
    };
    let table = Table::new(&["Load", "Peak memory"]);
    let print_memory = |load: String, proxy: &ProxyProcess| -> Result<()> {
        table.print_row(&[load, format_megabytes(proxy.read_peak_bytes()?)]);
        Ok(())
    };

    let (proxy, root) = start_recorder()?;
    let open_stream = |_| HttpClient::connect(proxy.address).and_then(|mut it| it.open_stream().map(|()| it));
    let clients = (0..bench.scale_count(1000)).map(open_stream).collect::<io::Result<Vec<_>>>()?;
    print_memory(format!("{} open streams", clients.len()), &proxy)?;
    drop(proxy);
    bench.ensure_valid(&root, clients.len() as u64)?;
    drop(clients);

    type Load = fn(SocketAddr, u64) -> Result<()>;
    let loads: [(&str, Load, [u64; 2]); 2] =
        [("calls", make_concurrent_calls, [1_600, 14_400]), ("sessions", open_concurrent_sessions, [320, 1_280])];
    for (unit, apply_load, counts_per_connection) in loads {
        let ((proxy, root), mut total) = (start_recorder()?, 0);
        for count in counts_per_connection.map(|count| bench.scale_count(count)) {
            apply_load(proxy.address, count)?;
            total += count * CONNECTION_COUNT;
            print_memory(format!("{total} {unit}"), &proxy)?;
        }
        drop(proxy);
        bench.ensure_valid(&root, total)?;
    }
    drop(table);

    let table = Table::new(&["`kill -9` under load after", "Acknowledged calls", "Missing from the trail"]);
    for delay in [300, 1000, 2000].map(Duration::from_millis) {
        let (proxy, root) = start_recorder()?;
        let acknowledged_ids = call_until_killed(proxy, delay);
        let completed_ids = read_completed_ids(&root)?;
        let missing_count = acknowledged_ids.iter().filter(|id| !completed_ids.contains(&id.to_string())).count();
        let counts = [acknowledged_ids.len(), missing_count].map(|count| count.to_string());
        table.print_row(&[&[format_duration(delay.as_secs_f64())], &counts[..]].concat());
        ensure!(!acknowledged_ids.is_empty() && missing_count == 0, "no call was acknowledged, or one was lost");
    }
    Ok(())
}

/// Runs `work` with the index of each connection, on a thread of its own.
fn run_on_each_connection<T: Send>(work: impl Fn(u64) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..CONNECTION_COUNT).map(|index| scope.spawn(move || work(index))).collect();
        threads.into_iter().map(|thread| thread.join().expect("no client panics")).collect()
    })
}

fn make_concurrent_calls(address: SocketAddr, calls_per_connection: u64) -> Result<()> {
    let results = run_on_each_connection(|_| {
        let mut client = HttpClient::connect(address)?;
        (1..=calls_per_connection).try_for_each(|id| client.call_tool(SMALL_ARGUMENTS, id))
    });
    Ok(results.into_iter().collect::<io::Result<()>>()?)
}

/// Each session makes one call, and is never deleted.
fn open_concurrent_sessions(address: SocketAddr, sessions_per_connection: u64) -> Result<()> {
    let results = run_on_each_connection(|_| {
        let mut client = HttpClient::connect(address)?;
        (0..sessions_per_connection)
            .try_for_each(|_| client.start_session().and_then(|()| client.call_tool(SMALL_ARGUMENTS, 1)))
    });
    Ok(results.into_iter().collect::<io::Result<()>>()?)
}

/// Returns the ids of the calls whose reply arrived.
fn call_until_killed(proxy: ProxyProcess, delay: Duration) -> Vec<u64> {
    let address = proxy.address;
    thread::spawn(move || {
        thread::sleep(delay);
        proxy.kill();
    });
    let list_acknowledged = |index| {
        let Ok(mut client) = HttpClient::connect(address) else { return Vec::new() };
        let ids = (1..).map(|number| number * CONNECTION_COUNT + index);
        ids.take_while(|&id| client.call_tool(SMALL_ARGUMENTS, id).is_ok()).collect()
    };
    run_on_each_connection(list_acknowledged).concat()
}

/// Returns the request ids of the runs that have both events. The last line may be torn.
fn read_completed_ids(root: &Path) -> Result<HashSet<String>> {
    let ledger = std::fs::read_to_string(root.join("audit/read_file.jsonl"))?;
    let (mut request_ids, mut completed_ids) = (HashMap::new(), HashSet::new());
    for record in ledger.lines().flat_map(serde_json::from_str::<Value>) {
        let [run_id, request_id] =
            ["run_id", "request_id"].map(|key| record[key].as_str().unwrap_or_default().to_owned());
        match record["event"].as_str() {
            Some("started") => drop(request_ids.insert(run_id, request_id)),
            Some("completed") => completed_ids.extend(request_ids.remove(&run_id)),
            _ => {}
        }
    }
    Ok(completed_ids)
}
