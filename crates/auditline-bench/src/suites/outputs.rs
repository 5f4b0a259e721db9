//! The commands that derive output, each compared with the tool that a user would otherwise run.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::evidence::{Shape, Tree};
use crate::measure::{self, Measurement, read_json_output};
use crate::table::{Table, format_duration, format_megabytes, format_ratio};

pub const RUN_COUNT: u64 = 500_000;
const ARTICLE12: &str = "export article12 --system bench";

fn get_typical_tree(bench: &Bench) -> Result<Tree> {
    bench.get_or_generate_tree(Shape::Typical, bench.scale_count(RUN_COUNT))
}

pub fn create_tree_command(bench: &Bench, arguments: &str, tree: &Tree) -> Command {
    let mut command = bench.create_auditline_command();
    command.args(arguments.split(' ')).arg(&tree.root);
    command
}

pub fn create_script_command(python: &Path, name: &str, tree: &Tree) -> Command {
    let mut command = Command::new(python);
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(name)).arg(&tree.root);
    command
}

fn print_comparison(names: [&str; 2], runs: [Measurement; 2]) {
    let table = Table::new(&["Program", "Time", "Relative", "Memory"]);
    for (name, run) in names.into_iter().zip(runs) {
        table.print_row(&[
            name.into(),
            format_duration(run.seconds),
            format_ratio(run.seconds / runs[0].seconds),
            format_megabytes(run.peak_bytes),
        ]);
    }
}

pub fn compare_stats_with_duckdb(bench: &Bench) -> Result<()> {
    let (tree, python) = (get_typical_tree(bench)?, bench.install_python()?);
    let ours = || create_tree_command(bench, "stats --format json", &tree);
    let theirs = || create_script_command(&python, "duckdb_stats.py", &tree);
    let (stats, mut expected) = (read_json_output(ours())?, read_json_output(theirs())?);
    let tools = stats["tools"].as_array().context("no tools")?;
    ensure!(
        expected.as_object().is_some_and(|all| all.len() == tools.len() + 1),
        "DuckDB and `stats` report different tools"
    );
    for metrics in tools.iter().chain([&stats["overall"]]) {
        let expected = &mut expected[metrics["tool"].as_str().unwrap_or_default()];
        let means = [&metrics["latency_ms"]["mean"], &expected["mean"].take()].map(Value::as_f64);
        ensure!(matches!(means, [Some(a), Some(b)] if (a / b - 1.0).abs() < 1e-9), "the means differ: {means:?}");
        ensure!(convert_to_duckdb_format(metrics) == *expected, "stats gave {metrics}, and DuckDB {expected}");
    }
    print_comparison(["`stats`", "DuckDB"], bench.compare_commands(0, [&ours, &theirs])?);
    Ok(())
}

fn convert_to_duckdb_format(metrics: &Value) -> Value {
    let items = |key: &str| metrics[key].as_array().into_iter().flatten();
    let outcomes = metrics["outcomes"].as_object().into_iter().flatten().filter(|(_, count)| **count != 0);
    let errors = items("errors").map(|error| (error["name"].as_str().unwrap_or_default(), error["count"].clone()));
    let percentiles = ["min", "p50", "p95", "p99", "max"].map(|name| &metrics["latency_ms"][name]);
    json!({
        "runs": metrics["runs"], "first": metrics["first"], "last": metrics["last"], "mean": null,
        "outcomes": Value::from_iter(outcomes.map(|(name, count)| (name, count.clone()))),
        "errors": Value::from_iter(errors), "percentiles": percentiles,
        "slowest": Vec::from_iter(items("slowest").map(|run| &run["run_id"])),
        "decisions": items("security").filter_map(|kind| kind["count"].as_u64()).sum::<u64>(),
    })
}

pub fn compare_show_with_check(bench: &Bench) -> Result<()> {
    let tree = get_typical_tree(bench)?;
    let last = read_json_output(create_tree_command(bench, "list --format json --last 1", &tree))?;
    let id = last["runs"][0]["run_id"].as_str().context("no run is listed")?;
    let show = || create_tree_command(bench, &format!("show {} --format json", &id[id.len() - 16..]), &tree);
    ensure!(read_json_output(show())?["run_id"] == id, "show found another run");
    print_comparison(
        ["`show`", "`check`"],
        bench.compare_commands(0, [&show, &|| create_tree_command(bench, "check --format json", &tree)])?,
    );
    Ok(())
}

pub fn compare_export_with_python(bench: &Bench) -> Result<()> {
    let (tree, python) = (get_typical_tree(bench)?, bench.install_python()?);
    let [our_file, their_file, template] = ["ours", "theirs", "template"].map(|name| bench.scratch.join(name));
    let lines = |path: &Path| File::open(path).map(|file| BufReader::new(file).lines().map_while(Result::ok));
    let ours = || create_tree_command(bench, ARTICLE12, &tree);
    measure::measure_once(ours().stdout(File::create(&our_file)?), 0)?;
    let envelope = lines(&our_file)?.next().zip(lines(&our_file)?.last()).context("the export is empty")?;
    fs::write(&template, format!("{}\n{}", envelope.0, envelope.1))?;
    // The script is slow, so each program is measured once. Both write to a file.
    let mut theirs = create_script_command(&python, "article12.py", &tree);
    let theirs = measure::measure_once(theirs.arg(&template).stdout(File::create(&their_file)?), 0)?;
    ensure!(lines(&our_file)?.eq(lines(&their_file)?), "{} differs from {}", their_file.display(), our_file.display());
    let ours = measure::measure_once(ours().stdout(File::create(&our_file)?), 0)?;
    print_comparison(["`export article12`", "Python"], [ours, theirs]);
    Ok([our_file, their_file, template].iter().try_for_each(fs::remove_file)?)
}

/// Times each command beside `stats`, which reads the same evidence and writes almost nothing.
pub fn measure_feeds_and_report(bench: &Bench) -> Result<()> {
    let table = Table::new(&["Tree", "Command", "Time", "Relative to `stats`", "Output", "Memory"]);
    let archive = format!("{ARTICLE12} --gzip");
    let commands =
        ["list", "export csv", "export ecs", "export otlp", "export prometheus", ARTICLE12, &archive, "report"];
    for shape in [Shape::Typical, Shape::Recorded] {
        let tree = &bench.get_or_generate_tree(shape, bench.scale_count(RUN_COUNT))?;
        for arguments in commands {
            let [command, stats] = [arguments, "stats"].map(|it| move || create_tree_command(bench, it, tree));
            let mut child = command().stdout(Stdio::piped()).spawn()?;
            let bytes = std::io::copy(child.stdout.as_mut().context("no pipe")?, &mut std::io::sink())?;
            ensure!(child.wait()?.success(), "`{arguments}` failed");
            let [run, baseline] = bench.compare_commands(0, [&command, &stats])?;
            table.print_row(&[
                format!("{shape:?}"),
                format!("`{arguments}`"),
                format_duration(run.seconds),
                format_ratio(run.seconds / baseline.seconds),
                format_megabytes(bytes),
                format_megabytes(run.peak_bytes),
            ]);
        }
    }
    Ok(())
}
