use auditline::Record;
use auditline_evidence::lookup::{SnapshotCheck, SnapshotState};
use auditline_evidence::{RunContext, Status};
use auditline_export::format::{format_milliseconds, format_time_of_day};
use auditline_export::timeline::{Event, ShowReport, SpanNode, Timeline};

use super::table::{BOLD, Cell, DIM, ERROR, Page, SUCCESS, WARNING};

/// Longer values are truncated. The JSON output has the full value.
const MAX_VALUE_WIDTH: usize = 400;
/// Deeper spans are drawn at this depth.
const MAX_INDENT: usize = 16;

pub fn render_page(shown: &ShowReport<'_>) -> Page {
    let timeline = &shown.timeline;
    let mut page = Page::default();
    let mut details = list_details(timeline, &shown.context);
    details.extend(shown.snapshots.iter().map(|check| ("Snapshot", build_snapshot_cell(check))));
    page.push_rows(details.into_iter().map(|(name, value)| [Cell::text(name).styled(BOLD), value]));
    let events = timeline.events.iter().map(|event| build_event_row(timeline, event));
    page.push_table(["Time (UTC)", "+ms", "Kind", "Event", "Line"], events);
    let spans = timeline.spans.iter().zip(draw_branches(&timeline.spans)).map(|(span, branch)| {
        let status = if *span.status == "UNSET" { Cell::default() } else { Cell::text(span.status) };
        let (name, duration) =
            (Cell::text(format_args!("{branch}{}", span.name)), format_milliseconds(Some(span.duration_ms.to_f64())));
        [name, Cell::number(duration), status, Cell::untruncated(span.location).styled(DIM)]
    });
    page.push_table(["Spans", "ms", "Status", "Line"], spans);
    page.push_limits(&timeline.limits, shown.unread);
    page
}

fn list_details(timeline: &Timeline<'_>, context: &RunContext<'_>) -> Vec<(&'static str, Cell)> {
    let value = |value: &dyn std::fmt::Display| Cell::truncated(value, MAX_VALUE_WIDTH);
    let mut details = vec![("Run", Cell::text(timeline.run_id))];
    details.extend(timeline.tool.map(|tool| ("Tool", value(tool))));
    let outcome = timeline.outcome.map_or_else(|| Cell::text("not in any ledger").styled(WARNING), Cell::status);
    details.extend([("Outcome", outcome), ("Started", Cell::text(timeline.started_at))]);
    details.extend(timeline.duration_ms.map(|duration| ("Duration", Cell::text(format_args!("{duration} ms")))));
    let stated = [
        ("Subject", &context.subject),
        ("Actor", &context.actor),
        ("Server", &context.server),
        ("Client", &context.client),
        ("Session", &context.session_id),
        ("User intent", &context.user_intent),
        ("Agent's reason", &context.reason),
        ("Model", &context.model),
        ("Turn", &context.turn_id),
        ("traceparent", &context.traceparent),
    ];
    details.extend(stated.into_iter().filter_map(|(name, text)| Some((name, value(text.as_ref()?)))));
    details.extend(context.definition_sha256.map(|digest| ("Definition", Cell::text(digest))));
    for event in &timeline.events {
        match event.record {
            Record::Started(started) => details.push(("Input", value(&*started.input))),
            Record::Terminal(end) => {
                let error = end.error.as_ref().map(|error| format!("{}: {}", error.kind, error.message));
                let label = if timeline.outcome == Some(Status::Unknown) { "Reason" } else { "Error" };
                details.extend(error.map(|error| (label, value(&error))));
                let logs = end.artifacts.iter().filter_map(|item| item.text_log_path.as_ref());
                details.extend(logs.map(|log| ("Log", value(log))));
            }
            _ => {}
        }
    }
    details
}

fn build_snapshot_cell(check: &SnapshotCheck) -> Cell {
    let object = check.object.as_ref().map_or_else(|| check.sha256.to_string(), ToString::to_string);
    let (label, style) = match check.state {
        SnapshotState::Verified => ("verified", SUCCESS),
        SnapshotState::Mismatch => ("DOES NOT MATCH", ERROR),
        SnapshotState::Missing => ("MISSING", ERROR),
        SnapshotState::NotChecked => ("not checked", WARNING),
    };
    Cell::untruncated(format_args!("{label}: {object}")).styled(style)
}

fn build_event_row(timeline: &Timeline<'_>, event: &Event<'_>) -> [Cell; 5] {
    let since_start = (event.time.unix_micros() - timeline.started_at.unix_micros()) as f64 / 1e3;
    let style = if event.kind.is_debug() { anstyle::Style::new() } else { BOLD };
    [
        Cell::text(format_time_of_day(event.time)),
        Cell::number(format_args!("{since_start:.3}")),
        Cell::text(event.short_kind()),
        Cell::text(&event.summary).styled(style),
        Cell::untruncated(event.location).styled(DIM),
    ]
}

/// Returns the tree prefix of each span. The reverse iteration tracks which levels have a later sibling.
fn draw_branches(spans: &[SpanNode<'_>]) -> Vec<String> {
    let mut continues = [false; MAX_INDENT + 1];
    let mut branches = vec![String::new(); spans.len()];
    for (span, branch) in spans.iter().zip(&mut branches).rev() {
        let depth = MAX_INDENT.min(span.depth as usize);
        branch.extend((1..=depth).map(|level| match (level == depth, continues[level]) {
            (true, true) => "├─ ",
            (true, false) => "└─ ",
            (false, true) => "│  ",
            (false, false) => "   ",
        }));
        continues[depth] = true;
        continues[depth + 1..].fill(false);
    }
    branches
}
