//! Checkpoints and spans are best effort, but a call that they show should be in a ledger too.

use std::hash::BuildHasher;

use auditline::record::Span;
use auditline::{Kind, Record, RunId, SpanId, Timestamp, TraceId};
use auditline_evidence::Evidence;
use auditline_evidence::scan::{BlockDeduplicator, Line, LinePosition, Scan};
use auditline_evidence::summary::Role;
use foldhash::quality::FixedState;

use crate::engine::{Direction, FindingCollector, LineContext, RunContext};
use crate::rule::rules;

rules! {
    UNRECORDED_CALL: Warning "unrecorded-call", RUN_PAIR.operators_only(),
        "The debug records show a tool call that no ledger holds. The server refused it before \
         auditing it, or its events were deleted.",
        Replace("debug/traces.jsonl", r#","statamcp.run_id":"20260830T083001000100Z_aaaaaaaaaaaaaaaa""#, "");
    SPAN_MISMATCH: Warning "span-mismatch", RUN_PAIR.operators_only(),
        "A checkpoint and its span name different runs, so a timeline may show the step in the wrong call.",
        Replace("debug/checkpoints.jsonl", "083002000200Z_bbbbbbbbbbbbbbbb", "083001000100Z_aaaaaaaaaaaaaaaa");
}

/// The run of each span, according to the span and according to its checkpoints.
#[derive(Default)]
pub(crate) struct SpanClaims {
    spans: Vec<SpanClaim>,
    checkpoints: Vec<SpanClaim>,
    /// A span has many checkpoints on nearby lines, and one of them is enough.
    deduplicator: BlockDeduplicator,
}

#[derive(Clone, Copy)]
struct SpanClaim {
    span_hash: u64,
    run_hash: u64,
    position: LinePosition,
}

impl SpanClaim {
    fn new(line: &Line<'_>, trace_id: TraceId, span_id: SpanId, run_id: RunId) -> Self {
        let span_hash = FixedState::default().hash_one((line.file.tree_index, trace_id, span_id));
        Self { span_hash, run_hash: FixedState::default().hash_one(run_id), position: line.at.position }
    }
}

impl SpanClaims {
    pub fn merge(&mut self, mut other: Self) {
        self.spans.append(&mut other.spans);
        self.checkpoints.append(&mut other.checkpoints);
    }
}

pub(crate) fn check_line(
    context: &mut LineContext<'_>,
    record: &Record<'_>,
    evidence: &Evidence,
    claims: &mut SpanClaims,
) {
    match (record, context.run_id) {
        (Record::Checkpoint(checkpoint), Some(run_id)) => {
            let Some((trace_id, span_id)) = checkpoint.trace_id.zip(checkpoint.span_id) else { return };
            let claim = SpanClaim::new(context, trace_id, span_id, run_id);
            if claims.deduplicator.insert(claim.position, claim.span_hash ^ claim.run_hash) {
                claims.checkpoints.push(claim);
            }
        }
        (Record::Span(span), Some(run_id)) => {
            claims.spans.push(SpanClaim::new(context, span.trace_id, span.span_id, run_id));
        }
        (Record::Span(span), None) if evidence.trees[context.file.tree_index].is_root && is_tool_call(span) => {
            let message = "the traces show a tool call that has no run id, and so is in no ledger";
            context.report_field(&UNRECORDED_CALL, "name", message);
        }
        _ => {}
    }
}

fn is_tool_call(span: &Span<'_>) -> bool {
    let get_method = || span.attributes.get("mcp.method.name")?.into_text();
    span.kind == "SERVER" && get_method().is_some_and(|method| method == "tools/call")
}

pub(crate) fn check_trees(scan: &Scan<'_>, mut claims: SpanClaims, findings: &mut FindingCollector) {
    claims.spans.sort_unstable_by_key(|claim| claim.span_hash);
    claims.checkpoints.sort_unstable_by_key(|claim| claim.span_hash);
    let mut spans = claims.spans.chunk_by(|a, b| a.span_hash == b.span_hash).peekable();
    for checkpoints in claims.checkpoints.chunk_by(|a, b| a.span_hash == b.span_hash) {
        let span_hash = checkpoints[0].span_hash;
        while spans.next_if(|span| span[0].span_hash < span_hash).is_some() {}
        let Some(span) = spans.next_if(|span| span[0].span_hash == span_hash) else { continue };
        // A disabled tracer gives every run the same span id, which then identifies no run.
        let is_ambiguous = span.iter().any(|claim| claim.run_hash != span[0].run_hash);
        let mismatches = checkpoints.iter().filter(|claim| !is_ambiguous && claim.run_hash != span[0].run_hash);
        if let Some(first) = mismatches.map(|claim| scan.index.file_line(claim.position)).min() {
            findings.report_line(&SPAN_MISMATCH, first, || "the checkpoint and its span have different run ids".into());
        }
    }
}

pub(crate) fn check_run(context: &mut RunContext<'_>, check_start: Timestamp) {
    // Rotation conceals which debug records were appended during the check, but a run id holds its start time.
    let started_during_check = || (check_start..=Timestamp::now()).contains(&context.run.id.started_at());
    if let Some(first) = context.run.records().next()
        && matches!(first.role(), Role::Checkpoint | Role::Span)
        && !started_during_check()
    {
        let message = "the debug records show a run that no tool ledger holds";
        context.report_missing(&UNRECORDED_CALL, first.position, (Kind::ToolEvent, Direction::OtherFile), message);
    }
}
