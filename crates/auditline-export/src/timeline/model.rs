use auditline::json::{Number, Text};
use auditline::{Record, RunId, SpanId, Timestamp, TraceId};
use auditline_evidence::run::Inconsistency;
use auditline_evidence::{LoadedRun, Location, Status};
use schemars::JsonSchema;
use serde::Serialize;

use super::event::Event;
use super::limits::list_limits;

/// The records of one run, in UTC order.
#[derive(Serialize, JsonSchema)]
pub struct Timeline<'a> {
    /// The run id.
    pub run_id: RunId,
    /// Its tool, if any record names it.
    pub tool: Option<&'a Text<'a>>,
    /// Its outcome; null if no ledger holds it.
    pub outcome: Option<Status>,
    /// The time of its `started` event, or else of its id.
    pub started_at: Timestamp,
    /// Its duration in milliseconds.
    pub duration_ms: Option<&'a Number<'a>>,
    /// Its records.
    pub events: Vec<Event<'a>>,
    /// Its spans in depth-first order.
    pub spans: Vec<SpanNode<'a>>,
    /// What the evidence cannot show about this run.
    pub limits: Vec<String>,
}

impl<'a> Timeline<'a> {
    pub fn from_run(run: &'a LoadedRun<'_>) -> Self {
        let mut events: Vec<_> = run.records.iter().map(|line| Event::new(line, run.time)).collect();
        events.sort_by_key(|event| (event.time, matches!(event.record, Record::Terminal(_))));
        let spans = build_tree(&events);
        let has_orphan_span = spans.iter().any(|span| span.depth == 0 && span.parent_span_id.is_some());
        Self {
            run_id: run.id,
            tool: run.records.iter().find_map(|line| line.record.tool()),
            outcome: (!run.inconsistencies.contains(&Inconsistency::NotInLedger)).then_some(run.status),
            started_at: run.time,
            duration_ms: run.terminal().map(|terminal| &terminal.duration_ms),
            limits: list_limits(run, has_orphan_span),
            events,
            spans,
        }
    }
}

/// One span in its tree.
#[derive(Serialize, JsonSchema)]
pub struct SpanNode<'a> {
    /// How many of the run's spans enclose it.
    pub depth: u32,
    /// The name of the operation.
    pub name: &'a Text<'a>,
    /// Its trace.
    pub trace_id: TraceId,
    /// Its id.
    pub span_id: SpanId,
    /// The id of its parent.
    pub parent_span_id: Option<SpanId>,
    /// Its start time.
    pub time: Timestamp,
    /// Its duration in milliseconds.
    pub duration_ms: &'a Number<'a>,
    /// Its status, such as `ERROR`.
    pub status: &'a Text<'a>,
    #[serde(flatten)]
    pub location: &'a Location<'a>,
}

/// Returns the spans in depth-first order. Siblings keep the order of `events`.
fn build_tree<'a>(events: &[Event<'a>]) -> Vec<SpanNode<'a>> {
    let nodes: Vec<_> = events.iter().filter_map(create_node).collect();
    let indexes: foldhash::HashMap<_, _> =
        nodes.iter().enumerate().map(|(index, node)| ((node.trace_id, node.span_id), index)).collect();
    let (mut roots, mut children) = (Vec::new(), vec![Vec::new(); nodes.len()]);
    for (index, node) in nodes.iter().enumerate() {
        let parent = node.parent_span_id.and_then(|parent| indexes.get(&(node.trace_id, parent)));
        parent.map_or(&mut roots, |&parent| &mut children[parent]).push(index);
    }
    // Spans whose parents form a cycle have no root, so every span is also tried as one.
    let starts = roots.into_iter().chain(0..nodes.len());
    let mut stack: Vec<_> = starts.rev().map(|index| (index, 0)).collect();
    let mut nodes: Vec<_> = nodes.into_iter().map(Some).collect();
    let mut tree = Vec::new();
    while let Some((index, depth)) = stack.pop() {
        if let Some(node) = nodes[index].take() {
            tree.push(SpanNode { depth, ..node });
            stack.extend(children[index].iter().rev().map(|&child| (child, depth + 1)));
        }
    }
    tree
}

fn create_node<'a>(event: &Event<'a>) -> Option<SpanNode<'a>> {
    let Record::Span(span) = event.record else { return None };
    Some(SpanNode {
        depth: 0,
        name: &span.name,
        trace_id: span.trace_id,
        span_id: span.span_id,
        parent_span_id: span.parent_span_id.0,
        time: event.time,
        duration_ms: &span.duration_ms,
        status: &span.status,
        location: event.location,
    })
}
