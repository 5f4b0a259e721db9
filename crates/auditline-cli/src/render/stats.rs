use auditline_evidence::Status;
use auditline_export::format::{format_date_time, format_milliseconds, format_percent};
use auditline_export::stats::{DecisionCount, Latency, RunStats, Stats};
use auditline_util::format_count;

use super::limits::format_filter_suffix;
use super::table::{BOLD, Cell, DIM, Page};

const MAX_NAME_WIDTH: usize = 48;
/// More than fit the width of a cell.
const MAX_TOOLS_PER_CELL: usize = 50;

pub fn render_page(stats: &Stats) -> Page {
    let mut page = Page::default();
    let overall = &stats.overall;
    let mut title = format_count(overall.runs, "run");
    if let Some((first, last)) = overall.first.zip(overall.last) {
        title += &format!(" from {} to {} UTC", format_date_time(first), format_date_time(last));
    }
    page.push_rows([[Cell::untruncated(title + &format_filter_suffix(&stats.filter, &stats.limits)).styled(BOLD)]]);
    let summary = list_summary_rows(stats).into_iter().filter(|(_, value)| overall.runs > 0 && !value.is_empty());
    page.push_rows(summary.map(|(name, value)| [Cell::text(name), Cell::untruncated(value)]));
    push_group_table(&mut page, stats);

    let errors = overall.errors.iter().map(|error| {
        let count =
            |run_stats: &RunStats| run_stats.errors.iter().find(|item| item.name == error.name).map(|item| item.count);
        [build_name_cell(&error.name), Cell::number(error.count), format_counts_by_tool(stats, count)]
    });
    push_truncated_table(&mut page, ["Error type", "Runs", "By tool"], errors);
    let decisions = overall.security.iter().map(|kind| {
        let key = |item: &DecisionCount| (item.decision, item.stage.clone(), item.risk_type.clone());
        let count =
            |run_stats: &RunStats| run_stats.security.iter().find(|item| key(item) == key(kind)).map(|item| item.count);
        let [stage, risk] = [&kind.stage, &kind.risk_type].map(|name| build_name_cell(name));
        [Cell::text(kind.decision), stage, risk, Cell::number(kind.count), format_counts_by_tool(stats, count)]
    });
    push_truncated_table(&mut page, ["Security", "Stage", "Risk", "Count", "By tool"], decisions);
    let slowest = overall.slowest.iter().map(|run| {
        let duration = Cell::number(format_milliseconds(Some(run.duration_ms)));
        let location = Cell::untruncated(&run.location).styled(DIM);
        [Cell::text(&run.run_id), duration, build_name_cell(&run.tool), Cell::status(run.outcome), location]
    });
    page.push_table(["Slowest runs", "ms", "Tool", "Outcome", "Line"], slowest);
    page.push_catalog_limits(&stats.limits);
    page
}

fn list_summary_rows(stats: &Stats) -> [(&'static str, String); 4] {
    let overall = &stats.overall;
    let to_pairs = |all: Latency| all.to_named_values().map(|(name, value)| (name, format_milliseconds(Some(value))));
    let top_tools = stats
        .top_tools
        .iter()
        .map(|tool| (build_name_cell(&qualify_tool(stats, &tool.name, tool.server.as_deref())), tool.count));
    let rate = format!("{} ({}/{})", format_percent(overall.success_rate), overall.outcomes.completed, overall.runs);
    [
        ("Success rate", rate),
        ("Outcomes", format_pairs(overall.outcomes.iter().filter(|&(_, count)| count > 0))),
        ("Latency (ms)", format_pairs(overall.latency_ms.into_iter().flat_map(to_pairs))),
        ("Top tools", format_pairs(top_tools)),
    ]
}

fn build_name_cell(name: &str) -> Cell {
    Cell::truncated(name, MAX_NAME_WIDTH)
}

/// Adds a row for each group of `--by`, or else for each tool of each server.
fn push_group_table(page: &mut Page, stats: &Stats) {
    let with_names =
        |first, second| [first, second, "Runs", "Success", "Mean ms", "p50", "p95", "p99", "Slowest", "Other outcomes"];
    if let Some((grouping, groups)) = stats.by.zip(stats.groups.as_ref()) {
        let rows = groups
            .iter()
            .map(|group| build_group_row([group.name.as_deref().unwrap_or("(none)"), ""], &group.run_stats));
        return page.push_table(with_names(&format!("{grouping:?}"), ""), rows);
    }
    let rows = stats
        .tools
        .iter()
        .map(|tool| build_group_row([tool.server.as_deref().unwrap_or_default(), &tool.tool], &tool.run_stats));
    page.push_table(with_names("Server", "Tool"), rows);
}

fn build_group_row(names: [&str; 2], run_stats: &RunStats) -> [Cell; 10] {
    let latency = |select: fn(Latency) -> f64| Cell::number(format_milliseconds(run_stats.latency_ms.map(select)));
    // `show` accepts a suffix of a run id.
    let slowest = run_stats.slowest.first().map_or("", |run| run.run_id.rsplit('_').next().unwrap_or_default());
    let others = run_stats.outcomes.iter().filter(|&(status, count)| status != Status::Completed && count > 0);
    [
        build_name_cell(names[0]),
        build_name_cell(names[1]),
        Cell::number(run_stats.runs),
        Cell::number(format_percent(run_stats.success_rate)),
        latency(|item| item.mean),
        latency(|item| item.p50),
        latency(|item| item.p95),
        latency(|item| item.p99),
        build_name_cell(slowest).styled(DIM),
        Cell::text(format_pairs(others)),
    ]
}

/// Adds a table of at most `MAX_ROWS` rows, because the number of error types and stages is unbounded.
fn push_truncated_table<const N: usize>(
    page: &mut Page,
    headings: [&str; N],
    rows: impl ExactSizeIterator<Item = [Cell; N]>,
) {
    const MAX_ROWS: usize = 50;
    let omitted = rows.len().saturating_sub(MAX_ROWS);
    page.push_table(headings, rows.take(MAX_ROWS));
    if omitted > 0 {
        page.0 += &format!("and {omitted} more; --format json lists them\n");
    }
}

fn format_counts_by_tool(stats: &Stats, count: impl Fn(&RunStats) -> Option<u64>) -> Cell {
    let mut counts: Vec<_> = stats.tools.iter().filter_map(|tool| Some((tool, count(&tool.run_stats)?))).collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let shown = counts.into_iter().take(MAX_TOOLS_PER_CELL);
    Cell::text(format_pairs(
        shown.map(|(tool, count)| (qualify_tool(stats, &tool.tool, tool.server.as_deref()), count)),
    ))
}

/// Appends the server to the name of a tool that another server has too.
fn qualify_tool(stats: &Stats, name: &str, server: Option<&str>) -> String {
    let is_ambiguous = || stats.tools.iter().filter(|tool| tool.tool == name).nth(1).is_some();
    server.filter(|_| is_ambiguous()).map_or_else(|| name.to_owned(), |server| format!("{name} ({server})"))
}

fn format_pairs(pairs: impl IntoIterator<Item = (impl std::fmt::Display, impl std::fmt::Display)>) -> String {
    pairs.into_iter().map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", ")
}
