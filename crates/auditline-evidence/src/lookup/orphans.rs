//! Attributes checkpoints and spans that have no run id to a run, through their span ids.

use auditline::{Record, SpanId, TraceId};

type SpanKey = (TraceId, SpanId);

/// The span that a debug record is, or names.
#[derive(Clone, Copy, Debug)]
pub struct SpanLink {
    span: SpanKey,
    parent: Option<SpanKey>,
    is_span: bool,
}

impl SpanLink {
    pub fn from_record(record: &Record<'_>) -> Option<Self> {
        match record {
            Record::Span(span) => {
                let parent = span.parent_span_id.0.map(|parent| (span.trace_id, parent));
                Some(Self { span: (span.trace_id, span.span_id), parent, is_span: true })
            }
            Record::Checkpoint(checkpoint) => {
                Some(Self { span: checkpoint.trace_id.zip(checkpoint.span_id)?, parent: None, is_span: false })
            }
            _ => None,
        }
    }
}

/// Returns the values of the `orphans`, which have no run id, that belong to the records with the links `own`: the
/// spans that descend from those or that their checkpoints name, and the checkpoints of all those spans.
pub fn select_related<T>(mut orphans: Vec<(SpanLink, T)>, own: &[SpanLink]) -> Vec<T> {
    orphans.sort_unstable_by_key(|(orphan, _)| orphan.parent);
    let mut stack: Vec<_> = own.iter().filter(|link| link.is_span).map(|link| link.span).collect();
    let mut related = foldhash::HashSet::default();
    while let Some(span) = stack.pop() {
        if related.insert(span) {
            let start = orphans.partition_point(|(orphan, _)| orphan.parent < Some(span));
            let children = orphans[start..].iter().take_while(|(orphan, _)| orphan.parent == Some(span));
            stack.extend(children.map(|(child, _)| child.span));
        }
    }
    related.extend(own.iter().map(|link| link.span));
    orphans.into_iter().filter(|(orphan, _)| related.contains(&orphan.span)).map(|(_, value)| value).collect()
}
