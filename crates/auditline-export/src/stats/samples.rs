//! Keeps a small sample of each interaction, so that overlapping documents count it once.

use auditline::Timestamp;
use auditline::record::Decision;
use auditline_evidence::selection::UnknownName;
use auditline_evidence::{Attribute, Attribution, DecisionKind, Filter, Limits, Location, Status, Unread};
use indexmap::IndexSet;

use super::aggregator::{RunSample, RunSource, StatsOptions, aggregate};
use super::grouping::RunKeys;
use super::identity::Identity;
use super::model::Stats;

/// The values that many interactions share. Each distinct label is stored once.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Label {
    pub tool: String,
    /// By [`Attribute`].
    pub names: [Option<String>; Attribute::ALL.len()],
    pub status: Status,
    pub error_type: Option<String>,
    /// The decision, stage and risk type of each security record.
    pub decisions: Vec<(Decision, String, String)>,
}

pub(super) struct Sample {
    pub identity: Identity,
    pub id: Box<str>,
    pub time: Option<Timestamp>,
    pub duration_ms: Option<f64>,
    pub label_index: usize,
    pub matches_filter: bool,
    pub position: Position,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    /// The index among the interactions of all documents, since several may share a line.
    pub index: u64,
    pub file_index: usize,
    pub line: u64,
}

#[derive(Default)]
pub(super) struct Samples {
    labels: IndexSet<Label, foldhash::fast::RandomState>,
    samples: Vec<Sample>,
    /// The index of the current document's first sample.
    document_start: usize,
}

impl Samples {
    pub(super) fn intern_label(&mut self, label: Label) -> usize {
        self.labels.insert_full(label).0
    }

    /// The names in `filter` that no interaction has.
    fn find_unknown_names(&self, filter: &Filter) -> Vec<UnknownName> {
        let tools = self.labels.iter().map(|label| (&*label.tool, &*label.tool));
        let others = Attribute::ALL.into_iter().flat_map(|attribute| {
            let names = self.labels.iter().filter_map(move |label| label.names[attribute as usize].as_deref());
            UnknownName::find_all(attribute.into(), filter.list_names(attribute), names.map(|name| (name, name)))
        });
        UnknownName::find_all("tool", &filter.tools, tools).chain(others).collect()
    }

    pub(super) fn add(&mut self, sample: Sample) {
        self.samples.push(sample);
    }

    /// Qualifies the current document's identities. Its `system_identifier` may follow its interactions.
    pub(super) fn end_document(&mut self, system: &str) {
        let samples = &mut self.samples[self.document_start..];
        samples.sort_unstable_by_key(|sample| (sample.identity, sample.position));
        for copies in samples.chunk_by_mut(|a, b| a.identity == b.identity) {
            for (occurrence, sample) in copies.iter_mut().enumerate() {
                sample.identity = sample.identity.qualify(system, occurrence);
            }
        }
        self.document_start = self.samples.len();
    }

    /// Aggregates one version of each interaction, in input order.
    pub(super) fn aggregate(
        mut self,
        options: StatsOptions,
        filter: &Filter,
        mut limits: Limits,
        locate: impl Fn(Position) -> Location<'static> + Sync,
    ) -> Stats {
        self.remove_copies(&mut limits, &locate);
        limits.runs_filtered_out += self.samples.extract_if(.., |sample| !sample.matches_filter).count() as u64;
        self.samples.sort_unstable_by_key(|sample| sample.position);
        let is_unfinished = |sample: &&Sample| self.labels[sample.label_index].status == Status::Unfinished;
        limits.unfinished_runs += self.samples.iter().filter(is_unfinished).count() as u64;
        let unknown_names = self.find_unknown_names(filter);
        aggregate(&LocatedSamples { samples: self, locate }, options, filter.redact_secrets(), limits, unknown_names)
    }

    /// Keeps a failure over any other finished version, a success last, and an unfinished version only if no other
    /// exists. An unfinished version is no conflict: the run may have ended after that export.
    fn remove_copies(&mut self, limits: &mut Limits, locate: impl Fn(Position) -> Location<'static>) {
        let get_status = |sample: &Sample| self.labels[sample.label_index].status;
        self.samples.sort_unstable_by_key(|sample| {
            let status = get_status(sample);
            let rank = (status == Status::Unfinished, !status.is_failure(), status == Status::Completed);
            (sample.identity, rank, sample.position)
        });
        let mut last_conflict = None;
        self.samples.dedup_by(|copy, kept| {
            if copy.identity != kept.identity {
                return false;
            }
            let is_equal = (copy.label_index, copy.duration_ms) == (kept.label_index, kept.duration_ms);
            if is_equal || get_status(copy) == Status::Unfinished {
                limits.repeated_records += u64::from(kept.matches_filter);
            } else if kept.matches_filter || copy.matches_filter {
                limits.conflicting_runs += u64::from(last_conflict.replace(kept.identity) != Some(kept.identity));
                if limits.unread.len() < Limits::MAX_UNREAD {
                    let cause = format!("the interaction differs from its version at {}", locate(kept.position));
                    limits.unread.push(Unread { location: locate(copy.position), cause });
                }
            }
            true
        });
    }
}

struct LocatedSamples<L> {
    samples: Samples,
    locate: L,
}

impl<L> LocatedSamples<L> {
    fn list_labelled(&self) -> impl Iterator<Item = (&Sample, &Label, RunKeys<'_>)> {
        self.samples.samples.iter().map(|sample| {
            let label = &self.samples.labels[sample.label_index];
            let attribution = Attribution::from_fn(|attribute| label.names[attribute as usize].as_deref());
            (sample, label, RunKeys { tool: &label.tool, time: sample.time, attribution })
        })
    }
}

impl<L: Fn(Position) -> Location<'static> + Sync> RunSource for LocatedSamples<L> {
    fn list_runs(&self) -> impl Iterator<Item = RunSample<'_>> {
        self.list_labelled().map(|(sample, label, keys)| RunSample {
            keys,
            status: label.status,
            duration_ms: sample.duration_ms,
            error_type: label.error_type.as_deref(),
        })
    }

    fn list_decisions(&self) -> impl Iterator<Item = DecisionKind<'_>> {
        self.list_labelled().flat_map(|(_, label, RunKeys { tool, time, attribution })| {
            label.decisions.iter().map(move |&(decision, ref stage, ref risk_type)| DecisionKind {
                tool,
                run_time: time,
                attribution,
                decision,
                stage,
                risk_type,
            })
        })
    }

    fn identify_run(&self, index: usize) -> (String, Location<'static>) {
        let sample = &self.samples.samples[index];
        (sample.id.to_string(), (self.locate)(sample.position))
    }
}
