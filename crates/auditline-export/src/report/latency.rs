//! The tables of the latency section.

use super::index::RunIndex;
use super::sanitizer::TextSanitizer;
use super::table::ColumnStyle::{Name, Number, Prose, Time};
use super::table::{Cell, Column, Table};
use super::text::{format_number, format_total};
use crate::format::{format_milliseconds, format_percent};
use crate::stats::{RunStats, Stats};

const MAX_TOOL_ROWS: usize = 25;
const MAX_SLOWEST_RUNS: usize = 10;

pub(super) fn create_tools_table(stats: &Stats, sanitizer: &mut TextSanitizer<'_>) -> Table {
    let create_row = |tool: String, server: Option<String>, stats: &RunStats| {
        let [mean, p50, p95, p99, max] = [0, 1, 2, 3, 4]
            .map(|index| format_milliseconds(stats.latency_ms.map(|latency| latency.to_named_values()[index].1)));
        let [runs, success] = [format_number(stats.runs), format_percent(stats.success_rate)];
        [tool, server.unwrap_or_default(), runs, success, mean, p50, p95, p99, max].map(Cell::from_text)
    };
    let mut rows = vec![create_row("All tools".to_owned(), None, &stats.overall)];
    rows.extend(stats.tools.iter().take(MAX_TOOL_ROWS).map(|tool| {
        let server = tool.server.as_ref().map(|name| sanitizer.sanitize_field("server", name));
        create_row(sanitizer.sanitize_field("tool", &tool.tool), server, &tool.run_stats)
    }));
    #[rustfmt::skip]
    let columns = [
        Column("Tool", Prose), Column("Server", Name), Column("Runs", Number), Column("Success", Number),
        Column("Mean ms", Number), Column("p50", Number), Column("p95", Number), Column("p99", Number),
        Column("Max", Number),
    ];
    let omitted_count = stats.tools.len().saturating_sub(MAX_TOOL_ROWS);
    let omission = format!("Not shown: {}.", format_total(omitted_count, "less called tool"));
    Table::new(columns, rows, (omitted_count > 0).then_some(omission))
}

pub(super) fn create_slowest_table(index: &RunIndex<'_>, sanitizer: &mut TextSanitizer<'_>) -> Table {
    let runs = index.catalog.runs().iter().enumerate();
    let mut durations: Vec<_> = runs.filter_map(|(position, run)| Some((run.duration_ms()?, position))).collect();
    durations.sort_by(|a, b| b.0.total_cmp(&a.0));
    let rows = durations.into_iter().take(MAX_SLOWEST_RUNS).map(|(duration_ms, run)| {
        [
            Cell::from_text(sanitizer.sanitize_field("tool", index.get_tool(run))),
            Cell::from_text(index.get_server(run).map(|name| sanitizer.sanitize_field("server", name))),
            Cell { outcome: Some(index.entries[run].outcome), ..Cell::default() },
            Cell::from_text(format_milliseconds(Some(duration_ms))),
            Cell::from_run(index.get_run(run)),
        ]
    });
    #[rustfmt::skip]
    let columns = [
        Column("Tool", Prose), Column("Server", Name), Column("Outcome", Name), Column("Duration ms", Number),
        Column("Started (UTC)", Time),
    ];
    Table::new(columns, rows.collect(), None)
}
