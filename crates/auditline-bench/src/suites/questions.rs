//! Each filter and `stats --by`, compared with DuckDB answering the same question from the same files.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::outputs::{RUN_COUNT, create_script_command, create_tree_command};
use crate::bench::Bench;
use crate::evidence::Shape;
use crate::measure::read_json_output;
use crate::table::{Table, format_duration, format_megabytes, format_ratio};

/// Each field of `--by`, and its SQL expression.
const GROUPINGS: [(&str, &str); 6] = [
    ("actor", "actor.id"),
    ("server", "server.alias"),
    ("client", "client.name"),
    ("session", "session_id"),
    ("tool", "tool"),
    ("day", "timestamp[:10]"),
];

pub fn compare_with_duckdb(bench: &Bench) -> Result<()> {
    let tree = bench.get_or_generate_tree(Shape::Recorded, bench.scale_count(RUN_COUNT))?;
    let python = bench.install_python()?;
    let last = read_json_output(create_tree_command(bench, "list --format json --last 1", &tree))?;
    let get_field = |key| last["runs"][0][key].as_str().context("no run is listed");
    let (session, last_day) = (get_field("session_id")?, &get_field("started_at")?[..10]);
    let filters = [
        ("--actor analyst-7".to_owned(), "actor.id = 'analyst-7'".to_owned()),
        ("--server hr-files".to_owned(), "server.alias = 'hr-files'".to_owned()),
        ("--client claude-code".to_owned(), "client.name = 'claude-code'".to_owned()),
        (format!("--session {session}"), format!("session_id = '{session}'")),
        ("--grep /sales_17.csv".to_owned(), "contains(lower(input), '/sales_17.csv')".to_owned()),
        ("--tool git_commit".to_owned(), "tool = 'git_commit'".to_owned()),
        ("--outcome failed".to_owned(), "event = 'failed'".to_owned()),
        (format!("--since {last_day}"), format!("timestamp >= '{last_day}'")),
    ];
    let lists = filters.map(|(filter, condition)| (format!("list {filter}"), "list", condition));
    let groups = GROUPINGS.map(|(field, key)| (format!("stats --by {field}"), "by", key.to_owned()));

    let questions = Vec::from_iter(lists.into_iter().chain(groups));
    let create_ours =
        |arguments: &str, format: &str| create_tree_command(bench, &format!("{arguments} --format {format}"), &tree);
    let create_theirs = |mode: &str, expression: &str| {
        let mut command = create_script_command(&python, "duckdb_questions.py", &tree);
        command.args([mode, expression]);
        command
    };
    // All are timed before any output is loaded, since a child's peak memory is never below its parent's.
    let mut measurements = Vec::new();
    for (arguments, mode, expression) in &questions {
        measurements.push(
            bench.compare_commands(0, [&|| create_ours(arguments, "text"), &|| create_theirs(mode, expression)])?,
        );
    }
    let table = Table::new(&["Command", "Rows", "Time", "DuckDB", "Ratio", "Memory", "DuckDB"]);
    for ((arguments, mode, expression), [our_run, their_run]) in questions.iter().zip(measurements) {
        let (ours, theirs) = (create_ours(arguments, "json"), create_theirs(mode, expression));
        let row_count = ensure_same_rows(&read_json_output(ours)?, &read_json_output(theirs)?)
            .with_context(|| format!("`{arguments}`"))?;
        table.print_row(&[
            format!("`{arguments}`"),
            row_count.to_string(),
            format_duration(our_run.seconds),
            format_duration(their_run.seconds),
            format_ratio(their_run.seconds / our_run.seconds),
            format_megabytes(our_run.peak_bytes),
            format_megabytes(their_run.peak_bytes),
        ]);
    }
    Ok(())
}

/// Compares each run's outcome, or each group's run count. Returns the number of rows.
fn ensure_same_rows(ours: &Value, theirs: &Value) -> Result<usize> {
    fn index_rows<I: serde_json::value::Index>(rows: &Value, [key, value]: [I; 2]) -> BTreeMap<Option<&str>, &Value> {
        rows.as_array().into_iter().flatten().map(|row| (row[&key].as_str(), &row[&value])).collect()
    }
    let (actual, expected) = match ours.get("groups") {
        Some(groups) => (index_rows(groups, ["name", "runs"]), index_rows(theirs, [0, 1])),
        None => (index_rows(&ours["runs"], ["run_id", "outcome"]), index_rows(theirs, [0, 5])),
    };
    ensure!(actual == expected, "our {} rows differ from DuckDB's {}", actual.len(), expected.len());
    Ok(actual.len())
}
