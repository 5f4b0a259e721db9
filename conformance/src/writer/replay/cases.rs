//! Groups the runs of a trail into cases. Runs that overlapped stay in one case, and overlap again.

use std::collections::BTreeMap;
use std::slice;

use anyhow::{Context, Result};
use auditline::{RunId, Timestamp};
use auditline_check::requirement::{self as r, Requirement};
use auditline_evidence::{Catalog, Evidence, Location, RunLoader, RunSummary};
use auditline_util::format_count;

use super::objects::ObjectStore;
use super::skip::SkipReason;
use super::steps::{ReplayedCall, derive_call};
use crate::writer::protocol::Capability;
use crate::writer::scenario::events::{Event, Scenario};
use crate::writer::scenario::model::render_case;

/// A case has several runs, to expose state that a writer keeps between calls. After this many, it ends when no run is
/// open.
const MIN_RUNS: usize = 20;
/// At either limit, a case takes no further run, even one that overlaps.
const MAX_RUNS: usize = 250;
const MAX_CASE_BYTES: usize = 8 << 20;

/// The `should` requirements that a trail can exercise.
const ALSO_TESTED: &[&Requirement] = &[
    r::OPTIONAL_WRITTEN,
    r::REDACT_EMBEDDED,
    r::KEEP_HARMLESS,
    r::EXACT_NUMBERS,
    r::EXACT_TEXT,
    r::DURATION_NOT_NEGATIVE,
];

pub struct ReplayedCase {
    pub id: String,
    pub run_count: usize,
    /// The header and the steps, as in a case file.
    pub lines: Vec<String>,
    /// The index in `lines` at which each step begins, and the record that it is derived from.
    pub origins: Vec<(usize, Location<'static>)>,
}

pub struct CaseBuilder<'c> {
    loader: RunLoader<'c>,
    objects: ObjectStore<'c>,
    capabilities: Vec<Capability>,
    runs: slice::Iter<'c, RunSummary>,
    /// For each reason, the number of skipped runs and the first of them.
    pub skipped: BTreeMap<SkipReason, (usize, RunId)>,
}

impl<'c> CaseBuilder<'c> {
    pub fn new(evidence: &'c Evidence, catalog: &'c Catalog<'c>, capabilities: Vec<Capability>) -> Self {
        let (loader, objects) = (catalog.create_loader(), ObjectStore::new(evidence));
        Self { loader, objects, capabilities, runs: catalog.runs().iter(), skipped: BTreeMap::new() }
    }

    /// Returns `None` after the last run.
    pub fn build_next_case(&mut self) -> Result<Option<ReplayedCase>> {
        let (mut calls, mut first_id, mut size, mut end_time) = (Vec::new(), None, 0, Timestamp::MIN);
        while let Some(summary) = self.runs.as_slice().first() {
            let is_idle = summary.time >= end_time;
            if calls.len() >= MIN_RUNS && is_idle || calls.len() >= MAX_RUNS || size >= MAX_CASE_BYTES {
                break;
            }
            self.runs.next();
            match derive_call(self.loader.load_unredacted(summary)?, &self.objects, &self.capabilities) {
                Ok(call) => {
                    first_id.get_or_insert(summary.id);
                    size += call.size;
                    end_time = call.steps.iter().map(|timed| timed.time).fold(end_time, Timestamp::max);
                    calls.push(call);
                }
                Err(reason) => self.skipped.entry(reason).or_insert((0, summary.id)).0 += 1,
            }
        }
        first_id.map(|first_id| build_case(first_id, calls)).transpose()
    }
}

fn build_case(first_id: RunId, calls: Vec<ReplayedCall>) -> Result<ReplayedCase> {
    let run_count = calls.len();
    let mut steps = Vec::new();
    for (call, ReplayedCall { steps: call_steps, .. }) in (1..).zip(calls) {
        // The steps of one call keep their order, even if the clock was set back between them.
        let mut latest_time = Timestamp::MIN;
        for timed in call_steps {
            latest_time = latest_time.max(timed.time);
            let event = Event::Call {
                call,
                now_us: Some(timed.time.unix_micros()),
                step: timed.step,
                may_be_refused: timed.may_be_refused,
            };
            steps.push((latest_time, event, timed.origin));
        }
    }
    steps.sort_by_key(|&(time, ..)| time);
    let (events, origins): (_, Vec<_>) = steps.into_iter().map(|(_, event, origin)| (event, origin)).unzip();
    let id = format!("replay/{first_id}");
    let about = format!("{} of a trail, from {}", format_count(run_count, "run"), first_id.started_at());
    let rendered = render_case(&Scenario { focus: r::RUN_PAIR, events }, &id, &about, ALSO_TESTED);
    let rendered = rendered.context("a replayed case has a call")?;
    let origins = rendered.event_offsets.into_iter().zip(origins).collect();
    Ok(ReplayedCase { id, run_count, lines: rendered.lines, origins })
}
