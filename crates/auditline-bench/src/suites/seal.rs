//! `seal` against `sha256sum`, verification against a plain `check`, and the cost of following.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::bench::Bench;
use crate::evidence::{Shape, Tree, list_record_files};
use crate::measure::{compute_median, measure_once, read_json_output};
use crate::table::{Table, format_duration, format_megabytes, format_ratio};

const FOLLOW_ROUND_COUNT: usize = 50;
const FOLLOW_LINE_COUNT: usize = 200;

struct KeyFiles {
    signing: PathBuf,
    verifier: PathBuf,
}

pub fn compare_with_sha256sum(bench: &Bench) -> Result<()> {
    let directory = bench.create_empty_directory("keys")?;
    let keys = KeyFiles { signing: directory.join("key"), verifier: directory.join("key.pub") };
    measure_once(
        bench
            .create_auditline_command()
            .args(["keygen", "--output"])
            .arg(&keys.signing)
            .stdout(File::create(&keys.verifier)?),
        0,
    )?;
    let columns = [
        "Runs",
        "First `seal`",
        "`sha256sum`",
        "`check`",
        "With the key",
        "Ratio",
        "Bytes a line",
        "Following",
        "Memory of `seal`, `check`",
    ];
    let table = Table::new(&columns);
    for run_count in [500_000, 5_000_000].map(|count| bench.scale_count(count)) {
        let tree = bench.get_or_generate_tree(Shape::Typical, run_count)?;
        let row = measure_tree(bench, &tree, &keys);
        // Other suites share the tree.
        remove_seal(&tree.root);
        table.print_row(&[&[run_count.to_string()], &row?[..]].concat());
    }
    Ok(())
}

fn remove_seal(root: &Path) {
    fs::remove_dir_all(root.join("seal")).ok();
    fs::remove_file(root.join("audit/followed.jsonl")).ok();
}

fn create_seal_command(bench: &Bench, root: &Path, keys: &KeyFiles) -> Command {
    let mut command = bench.create_auditline_command();
    command.arg("seal").arg(root).arg("--key").arg(&keys.signing).stderr(Stdio::null());
    command
}

fn measure_tree(bench: &Bench, tree: &Tree, keys: &KeyFiles) -> Result<Vec<String>> {
    let root = &tree.root;
    let hash = || {
        let mut command = Command::new("sha256sum");
        command.args(["audit", "snapshot"].iter().flat_map(|name| list_record_files(&root.join(name))));
        command
    };
    let check = || {
        let mut command = bench.create_auditline_command();
        command.args(["check", "--format", "json"]).arg(root);
        command
    };
    let check_unsealed = || {
        remove_seal(root);
        check()
    };
    let verify = || {
        let mut command = check();
        command.arg("--verifier-key").arg(&keys.verifier);
        command
    };
    let [hashed, checked, sealed, verified] =
        bench.compare_commands(0, [&hash, &check_unsealed, &|| create_seal_command(bench, root, keys), &verify])?;
    let report = read_json_output(verify())?;
    let line_count = report["summary"]["lines"].as_f64().context("no line count")?;
    ensure!(report["seals"][0]["sealed_lines"].as_f64() == Some(line_count), "not every line was sealed");
    let bytes_per_line = root.join("seal/log").metadata()?.len() as f64 / line_count;
    let (resealed, following) = (
        measure_once(create_seal_command(bench, root, keys).stdout(Stdio::null()), 0)?,
        measure_following(bench, root, keys)?,
    );
    Ok(vec![
        format_duration(sealed.seconds),
        format_duration(hashed.seconds),
        format_duration(checked.seconds),
        format_duration(verified.seconds),
        format_ratio(verified.seconds / checked.seconds),
        format!("{bytes_per_line:.1}"),
        format_duration(following),
        format!(
            "{}, {}",
            format_megabytes(sealed.peak_bytes.max(resealed.peak_bytes)),
            format_megabytes(verified.peak_bytes)
        ),
    ])
}

/// The median time from an append of some lines to their checkpoint, with the sealer polling every millisecond.
fn measure_following(bench: &Bench, root: &Path, keys: &KeyFiles) -> Result<f64> {
    let mut ledger = File::options().create(true).append(true).open(root.join("audit/followed.jsonl"))?;
    let mut sealer = create_seal_command(bench, root, keys)
        .args(["--follow", "--interval", "0.001"])
        .stdout(Stdio::piped())
        .spawn()?;
    let mut signatures = BufReader::new(sealer.stdout.take().context("no pipe")?)
        .lines()
        .map_while(Result::ok)
        .filter(|line| line.starts_with('—'));
    let mut measure_round = |round: usize| {
        let lines: String =
            (0..FOLLOW_LINE_COUNT).map(|index| format!("{{\"line\":\"{round:0200}{index:0200}\"}}\n")).collect();
        let start_time = Instant::now();
        // Round 0 waits for the verification at the start.
        ledger.write_all(if round == 0 { b"" } else { lines.as_bytes() })?;
        signatures.next().context("the sealer exited")?;
        Ok(start_time.elapsed())
    };
    let times: Result<Vec<Duration>> = (0..=FOLLOW_ROUND_COUNT).map(&mut measure_round).collect();
    sealer.kill().and_then(|()| sealer.wait())?;
    Ok(compute_median(times?[1..].iter().map(Duration::as_secs_f64).collect()))
}
