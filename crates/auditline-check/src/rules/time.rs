//! A run id holds the run's start time, and its other times follow from that.

use auditline::Record;
use auditline_evidence::summary::{RecordSummary, SkewKind};

use crate::engine::{LineContext, RunContext, Violation};
use crate::rule::rules;

rules! {
    RUN_ID_TIME: Error "run-id-time", RUN_ID_TIME,
        "A run id begins with the UTC time of `started`. One of the two was changed, or came from \
         another reading of the clock.",
        Replace("audit/help.jsonl", "08:30:01.000100", "10:30:01.000100");
    SNAPSHOT_TIME: Error "snapshot-time", SNAPSHOT_RECORD,
        "A snapshot's `created_at` is the start of its run.",
        Replace("snapshot/metadata.jsonl", "08:30:02.000200", "08:30:02.900000");
    CLOCK_BACK: Warning "clock-back", TIMESTAMP.operators_only(),
        "The clock was set back during this run, so times near it do not give the order of events.",
        Replace("audit/help.jsonl", "08:30:01.004600", "08:29:01.004600");
    DURATION_MISMATCH: Warning "duration-mismatch", DURATION.operators_only(),
        "`duration_ms` is more than a second and 1% away from the timestamps. The clock stepped, \
         the machine slept, or a value was changed.",
        Replace("audit/help.jsonl", r#""duration_ms":4.5"#, r#""duration_ms":45000"#);
    NEGATIVE_DURATION: Warning "negative-duration", DURATION_NOT_NEGATIVE,
        "A duration cannot be negative, and such a value distorts statistics.",
        Replace("audit/help.jsonl", r#""duration_ms":4.5"#, r#""duration_ms":-4.5"#);
}

pub(crate) fn check_line(context: &mut LineContext<'_>, record: &Record<'_>) {
    match (context.summaries[0], record) {
        (RecordSummary::Started(summary), Record::Started(started)) if !summary.matches_id_time => {
            let message = format!("`timestamp` is not the time in the run id, {}", started.run_id.started_at());
            context.report_field(&RUN_ID_TIME, "timestamp", message);
        }
        (RecordSummary::Terminal(terminal), _) if terminal.duration_ms < 0.0 => {
            context.report_field(&NEGATIVE_DURATION, "duration_ms", "`duration_ms` is negative");
        }
        _ => {}
    }
}

pub(crate) fn check_run(context: &mut RunContext<'_>) {
    let run = context.run;
    let mut clock_step = None;
    for skew in run.skews() {
        let seconds = skew.seconds;
        let time = if seconds < 1.0 { format!("{:.3} ms", seconds * 1e3) } else { format!("{seconds:.1} s") };
        let (rule, cause, message) = match skew.kind {
            SkewKind::Duration => {
                (&DURATION_MISMATCH, "", format!("`duration_ms` disagrees with the {time} since the run started"))
            }
            SkewKind::SnapshotTime => {
                (&SNAPSHOT_TIME, "", format!("`created_at` is {time} away from the start of the run"))
            }
            // One step of the clock gives one finding.
            _ if clock_step.get_or_insert_with(|| run.clock_step()).is_none_or(|it| it.position != skew.position) => {
                continue;
            }
            SkewKind::TerminalBeforeStart => {
                (&CLOCK_BACK, "", format!("the clock went back: the run ends {time} before it starts"))
            }
            SkewKind::DecisionBeforeStart => {
                (&CLOCK_BACK, "decision", format!("the decision is {time} before the start of its run"))
            }
        };
        context.report(rule, skew.position, Violation::new(message).with_cause(cause));
    }
}
