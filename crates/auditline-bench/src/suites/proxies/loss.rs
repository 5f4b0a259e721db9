//! Counts the calls that got their result and are missing from the trail.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::client::LabellingClient;
use super::proxy::Proxy;
use crate::bench::{Bench, get_current_exe};
use crate::measure::read_json_output;
use crate::table::Table;

const KILL_COUNT: u64 = 10;
const CONCURRENT_CALL_COUNT: usize = 16;
const DISK_KIBIBYTES: usize = 256;
/// Every proxy fills the disk with fewer.
const FULL_DISK_CALL_COUNT: usize = 2000;

pub fn compare_after_kill(bench: &Bench, proxies: &[Proxy]) -> Result<()> {
    let table = Table::new(&[&format!("After `kill -9`, {KILL_COUNT} times"), "Acknowledged calls", "Missing"]);
    for proxy in proxies {
        let (mut random, mut acknowledged_count, mut missing_count) = (fastrand::Rng::with_seed(bench.seed), 0, 0);
        for _ in 0..KILL_COUNT {
            let directory = bench.create_empty_directory("proxied")?;
            let mut client = LabellingClient::connect(proxy.prepare(&directory)?)?;
            (0..CONCURRENT_CALL_COUNT).for_each(|_| client.send_call());
            let is_alive = (0..random.usize(50..250)).all(|_| {
                client.send_call();
                client.receive_reply()
            });
            client.kill_proxy()?;
            ensure!(is_alive, "{} stopped replying before it was killed", proxy.get_name());
            acknowledged_count += client.acknowledged_labels.len();
            missing_count += count_missing_calls(proxy, &directory, &client)?;
        }
        table.print_row(&[proxy.get_name().to_owned(), acknowledged_count.to_string(), missing_count.to_string()]);
    }
    Ok(())
}

pub fn compare_on_full_disk(bench: &Bench, proxies: &[Proxy]) -> Result<()> {
    let directory = bench.create_empty_directory("proxied")?;
    let mounted = create_mount_command(&directory).arg("true").output();
    if !mounted.as_ref().is_ok_and(|output| output.status.success()) {
        let cause = mounted.map_or_else(|error| error.to_string(), |it| String::from_utf8_lossy(&it.stderr).into());
        println!("The full disk is skipped: it needs Linux's `unshare` and user namespaces ({}).\n", cause.trim());
        return Ok(());
    }
    let title = format!("On a disk of {DISK_KIBIBYTES} KiB");
    let table = Table::new(&[&title, "Calls", "Refused", "Unanswered", "Acknowledged", "Missing"]);
    for proxy in proxies {
        let mut command = create_mount_command(&directory);
        command.arg(get_current_exe()).args(["--peer", "full-disk", &serde_json::to_string(proxy)?]).arg(&directory);
        let counts = read_json_output(command)?;
        let counts = counts.as_array().context("no counts were printed")?.iter().map(ToString::to_string);
        table.print_row(&Vec::from_iter(std::iter::once(proxy.get_name().to_owned()).chain(counts)));
    }
    Ok(())
}

/// The command runs its further arguments with a tmpfs on `directory`, which no other process sees.
fn create_mount_command(directory: &Path) -> Command {
    let script = format!(r#"mount -t tmpfs -o size={DISK_KIBIBYTES}k tmpfs "$0" && exec "$@""#);
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script]).arg(directory);
    command
}

/// Makes calls until one gets no reply, and prints the counts. `arguments` are a [`Proxy`] as JSON and its directory.
pub fn fill_disk(arguments: &[String]) -> Result<()> {
    let (proxy, directory) = (serde_json::from_str::<Proxy>(&arguments[0])?, Path::new(&arguments[1]));
    let mut client = LabellingClient::connect(proxy.prepare(directory)?)?;
    for _ in 0..FULL_DISK_CALL_COUNT {
        client.send_call();
        if !client.receive_reply() {
            break;
        }
    }
    client.kill_proxy()?;
    let probe = std::fs::write(directory.join("probe"), [0; 8 << 10]);
    ensure!(probe.is_err(), "{} did not fill the disk", proxy.get_name());
    let (sent, refused, acknowledged) = (client.sent_count, client.error_count, client.acknowledged_labels.len());
    let missing = count_missing_calls(&proxy, directory, &client)?;
    println!("{:?}", [sent, refused, sent - refused - acknowledged, acknowledged, missing]);
    Ok(())
}

fn count_missing_calls(proxy: &Proxy, directory: &Path, client: &LabellingClient) -> Result<usize> {
    let recorded = proxy.read_call_labels(directory)?;
    ensure!(!recorded.is_empty(), "no call was found in the trail of {}", proxy.get_name());
    Ok(client.acknowledged_labels.iter().filter(|label| !recorded.contains(*label)).count())
}
