//! Describes what a run's records lack, and where they disagree.

use auditline::Record;
use auditline::record::StepEvent;
use auditline_evidence::LoadedRun;
use auditline_evidence::run::Inconsistency;
use auditline_evidence::summary::SecurityKey;

pub(super) fn list_limits(run: &LoadedRun<'_>, has_orphan_span: bool) -> Vec<String> {
    let list_records = || run.records.iter().map(|line| &line.record);
    let terminals = list_records().filter_map(|record| if let Record::Terminal(it) = record { Some(it) } else { None });
    let listed_ids = terminals.flat_map(|terminal| terminal.security_event_ids.iter().flatten());
    let listed_ids: foldhash::HashMap<_, _> = listed_ids.map(|id| (SecurityKey::new(id, run.id), id)).collect();
    let describe = |inconsistency: &Inconsistency| match inconsistency {
        Inconsistency::NotInLedger => "no ledger holds this run".to_owned(),
        Inconsistency::MissingStarted => "the run has no `started` event".to_owned(),
        Inconsistency::MissingTerminal => {
            "the run has no terminal event: it is still running, or its end was not recorded".to_owned()
        }
        Inconsistency::RepeatedEvents { started, terminal } => {
            format!("the run has {started} `started` and {terminal} terminal events, and should have one of each")
        }
        Inconsistency::ConflictingCopies => "two roots hold different versions of one of its records".to_owned(),
        Inconsistency::MissingDecision(key) => {
            let id = listed_ids.get(key).map(ToString::to_string).unwrap_or_default();
            format!("the terminal event lists the security decision {id}, which was not found")
        }
        Inconsistency::MissingSnapshotRecord => {
            "the terminal event names a snapshot, and no snapshot record was found".to_owned()
        }
        Inconsistency::ClockStep => {
            "a record precedes the start of the run: the clock went back, so the order of events is not certain"
                .to_owned()
        }
        Inconsistency::Contradicted => {
            format!("a terminal event says `completed`, but the records show the outcome `{}`", run.status)
        }
        Inconsistency::StataFailure => "the run is recorded as completed, but Stata crashed or timed out".to_owned(),
        Inconsistency::StataSnapshotMissing => {
            "the run is recorded as completed, but has no snapshot, so Stata may not have run".to_owned()
        }
    };
    let mut limits: Vec<_> = run.inconsistencies.iter().map(describe).collect();
    let failed_step = list_records().rev().find_map(|record| match record {
        Record::Checkpoint(checkpoint) if checkpoint.event == StepEvent::Failed => Some(&checkpoint.step),
        _ => None,
    });
    let is_stata_failure = run.inconsistencies.iter().any(|it| matches!(it, Inconsistency::StataFailure));
    if let Some(step) = failed_step.filter(|_| is_stata_failure || !run.status.is_failure()) {
        limits.push(format!("the step {step} failed"));
    }
    if has_orphan_span {
        limits.push("a span's parent is not among the run's records".to_owned());
    }
    limits
}
