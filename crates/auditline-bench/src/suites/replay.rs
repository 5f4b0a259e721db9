//! `conformance --replay` with the built-in writer, at two sizes of each shape.

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::evidence::Shape;
use crate::measure::measure_once;
use crate::table::{Table, format_duration, format_megabytes};

pub fn measure_scaling(bench: &Bench) -> Result<()> {
    let table = Table::new(&["Tree", "Runs", "Size", "Time", "Time per run", "Memory"]);
    let report_path = bench.create_empty_directory("replay")?.join("report.json");
    for (shape, runs) in
        [(Shape::Typical, 10_000), (Shape::Typical, 100_000), (Shape::Wide, 3000), (Shape::Wide, 30_000)]
    {
        let runs = bench.scale_count(runs);
        let tree = bench.get_or_generate_tree(shape, runs)?;
        let mut command = bench.create_auditline_command();
        command.args(["conformance", "--strict", "--format", "json", "--replay"]).arg(&tree.root);
        let run = measure_once(command.stdout(std::fs::File::create(&report_path)?), 0)?;
        let report: serde_json::Value = serde_json::from_slice(&std::fs::read(&report_path)?)?;
        ensure!(report["replay"]["replayed_runs"] == runs, "the replay did not have {runs} runs");
        table.print_row(&[
            format!("{shape:?}"),
            runs.to_string(),
            format_megabytes(tree.bytes),
            format_duration(run.seconds),
            format!("{:.0} µs", run.seconds * 1e6 / runs as f64),
            format_megabytes(run.peak_bytes),
        ]);
    }
    Ok(())
}
