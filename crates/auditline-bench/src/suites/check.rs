//! `auditline check`: against the jsonschema crate, on unusual trees, and at ten times the size.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use flate2::{Compression, write::GzEncoder};

use crate::bench::Bench;
use crate::evidence::{Shape, Tree, list_tool_ledgers};
use crate::measure::{self, read_json_output};
use crate::table::{Table, format_duration, format_megabytes, format_rate, format_ratio};

/// Each is a little over 300 MB.
pub const MAIN_SHAPES: [(Shape, u64); 4] =
    [(Shape::Typical, 400_000), (Shape::Wide, 32_000), (Shape::Foreign, 400_000), (Shape::Recorded, 300_000)];

fn create_check_command(bench: &Bench, path: &Path) -> Command {
    let mut command = bench.create_auditline_command();
    command.args(["check", "--format", "json"]).arg(path);
    command
}

pub fn compare_with_jsonschema(bench: &Bench) -> Result<()> {
    let mut trees = Vec::new();
    for root in &bench.tree {
        trees.push((root.display().to_string(), Tree::open(root.clone())?));
    }
    for (shape, runs) in MAIN_SHAPES.into_iter().filter(|_| bench.tree.is_empty()) {
        let (runs, name) = (bench.scale_count(runs), format!("{shape:?}"));
        let tree = bench.get_or_generate_tree(shape, runs)?;
        bench.ensure_valid(&tree.root, runs)?;
        trees.push((name, tree));
    }
    let table = Table::new(&["Tree", "Size", "`check`", "jsonschema", "Ratio", "Memory of `check`"]);
    for (name, tree) in trees {
        let peer = || {
            let mut command = bench.create_peer_command("jsonschema");
            command.arg(&tree.root);
            command
        };
        let [ours, theirs] = bench.compare_commands(0, [&|| create_check_command(bench, &tree.root), &peer])?;
        let ledger_bytes: u64 =
            list_tool_ledgers(&tree.root).flat_map(|path| path.metadata()).map(|file| file.len()).sum();
        let (our_rate, their_rate) = (tree.bytes as f64 / ours.seconds, ledger_bytes as f64 / theirs.seconds);
        let (size, memory) = (format_megabytes(tree.bytes), format_megabytes(ours.peak_bytes));
        table.print_row(&[
            name,
            size,
            format_rate(our_rate),
            format_rate(their_rate),
            format_ratio(our_rate / their_rate),
            memory,
        ]);
    }
    Ok(())
}

pub fn measure_shapes(bench: &Bench) -> Result<()> {
    let table = Table::new(&["Input", "Size", "Time", "Rate", "Memory"]);
    let row = |name: &str, bytes: u64, status: i32, command: &dyn Fn() -> Command| -> Result<()> {
        let [run] = bench.compare_commands(status, [command])?;
        let speed = format_rate(bytes as f64 / run.seconds);
        table.print_row(&[
            name.to_owned(),
            format_megabytes(bytes),
            format_duration(run.seconds),
            speed,
            format_megabytes(run.peak_bytes),
        ]);
        Ok(())
    };
    for (name, shape, runs) in [
        ("20 runs with debug records", Shape::Debug, 20),
        ("Heavy debug files", Shape::Debug, bench.scale_count(40_000)),
        ("5,000 ledgers", Shape::Ledgers, bench.scale_count(200_000)),
        ("100,000 snapshot objects", Shape::Objects, bench.scale_count(104_000)),
        ("Every line torn", Shape::Torn, bench.scale_count(400_000)),
    ] {
        let tree = bench.get_or_generate_tree(shape, runs)?;
        row(name, tree.bytes, i32::from(shape == Shape::Torn), &|| create_check_command(bench, &tree.root))?;
    }
    let ledger = bench
        .get_or_generate_tree(Shape::Typical, bench.scale_count(MAIN_SHAPES[0].1))?
        .root
        .join("audit/stata_do.jsonl");
    let compressed = bench.scratch.join("ledger.jsonl.gz");
    let mut encoder = GzEncoder::new(File::create(&compressed)?, Compression::default());
    let bytes = std::io::copy(&mut File::open(&ledger)?, &mut encoder)?;
    encoder.finish()?;
    row("One ledger", bytes, 0, &|| create_check_command(bench, &ledger))?;
    row("The same as gzip", bytes, 0, &|| create_check_command(bench, &compressed))?;
    row("The same on standard input", bytes, 0, &|| {
        let mut command = create_check_command(bench, Path::new("-"));
        command.stdin(File::open(&ledger).expect("it was just read"));
        command
    })
}

pub fn measure_scaling(bench: &Bench) -> Result<()> {
    let table = Table::new(&["Tree", "Runs", "Size", "Time", "Time per run", "Memory", "Bound"]);
    for (shape, runs) in
        [Shape::Typical, Shape::Unfinished].into_iter().flat_map(|shape| [(shape, 500_000), (shape, 5_000_000)])
    {
        let runs = bench.scale_count(runs);
        let tree = bench.get_or_generate_tree(shape, runs)?;
        ensure!(
            read_json_output(create_check_command(bench, &tree.root))?["summary"]["runs"] == runs,
            "`check` did not count {runs} runs"
        );
        let run = measure::measure_once(create_check_command(bench, &tree.root).stdout(Stdio::null()), 0)?;
        let time_per_run = format!("{:.0} ns", run.seconds * 1e9 / runs as f64);
        let (memory, bound) = (format_megabytes(run.peak_bytes), format_megabytes(64_000_000 + 128 * runs));
        table.print_row(&[
            format!("{shape:?}"),
            runs.to_string(),
            format_megabytes(tree.bytes),
            format_duration(run.seconds),
            time_per_run,
            memory,
            bound,
        ]);
    }
    Ok(())
}
