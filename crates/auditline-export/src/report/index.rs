//! Reads every run once, on all cores, and keeps a fixed-size entry for each run and each item of a list subject.
//! Tables group these entries, and load the text of only the rows that they show.

use auditline::Digest;
use auditline_evidence::{Catalog, LoadedRun, RunSummary};
use sha2::{Digest as _, Sha256};

use super::actors::ActorLabels;
use super::outcome::Outcome;
use super::run_text::RunText;
use super::sampling::{StratumKey, TextStrata, classify_reason, classify_subject, hash_stratum};
use super::sanitizer::TextSanitizer;
use super::subject_list::SubjectSplitter;
use crate::Error;
use crate::personal::Policy;

pub(super) struct RunIndex<'c> {
    pub catalog: &'c Catalog<'c>,
    /// Parallel to the runs of `catalog`.
    pub entries: Vec<IndexEntry>,
    pub actors: ActorLabels,
    /// The number of runs of each definition.
    pub definition_counts: foldhash::HashMap<Digest, usize>,
    /// The items of each subject that is a list, by the index of its run.
    list_items: foldhash::HashMap<usize, Vec<TextKey>>,
    /// The number of items that `list_items` lacks.
    omitted_item_count: usize,
}

pub(super) struct IndexEntry {
    pub outcome: Outcome,
    pub subject: Option<TextKey>,
    pub reason: Option<TextKey>,
    /// Identifies the server and the tool.
    pub tool_stratum: StratumKey,
    /// Identifies the actor and the outcome.
    pub actor_stratum: StratumKey,
}

pub(super) struct Totals {
    pub actors: usize,
    pub servers: usize,
    pub subjects: usize,
    pub runs_without_subject: usize,
    /// The number of items of list subjects that are in no row.
    pub omitted_items: usize,
    pub refusals: usize,
    pub failures: usize,
    /// The number of runs with each outcome.
    pub outcomes: Vec<(Outcome, usize)>,
}

/// Stands for a sanitized text, so that no count tells withheld values apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TextKey {
    digest: [u8; 16],
    pub strata: TextStrata,
}

impl TextKey {
    fn new(text: &str, classify: fn(&str) -> TextStrata) -> Self {
        let digest = *Sha256::digest(text).first_chunk().expect("a SHA-256 digest has 32 bytes");
        Self { digest, strata: classify(text) }
    }
}

impl IndexEntry {
    /// The nested strata of a run: by tool, by actor and outcome, and by the form of `text`.
    pub(super) fn list_strata(&self, text: Option<TextKey>) -> [StratumKey; 5] {
        let [coarse, medium, fine] = text.map_or([0; 3], |text| text.strata);
        [self.tool_stratum, self.actor_stratum, coarse, medium, fine]
    }
}

impl<'c> RunIndex<'c> {
    pub(super) fn build(catalog: &'c Catalog<'c>, policy: &Policy, names_actors: bool) -> Result<Self, Error> {
        let (entries, actors) = (Vec::with_capacity(catalog.runs().len()), ActorLabels::new(names_actors));
        let (definition_counts, list_items, omitted_item_count) = Default::default();
        let mut index = Self { catalog, entries, actors, definition_counts, list_items, omitted_item_count };
        let read_run = |(sanitizer, splitter): &mut (TextSanitizer<'_>, SubjectSplitter<'_>),
                        run: &LoadedRun<'_>,
                        _: &mut String| {
            let (text, tally) = sanitizer.with_run_context(run, |sanitizer| RunText::new(run, sanitizer));
            let subject = text.subject.map(|subject| TextKey::new(&subject, classify_subject));
            let reason = text.reason.map(|reason| TextKey::new(&reason, classify_reason));
            let list = splitter.split_list(run).map(|list| {
                (Vec::from_iter(list.items.iter().map(|item| TextKey::new(item, classify_subject))), list.omitted_count)
            });
            let actor = text.actor.map(|actor| (actor, tally));
            (Outcome::from_run(run), subject, list, reason, text.definition_sha256, actor)
        };
        catalog.render(
            catalog.runs(),
            || (TextSanitizer::new(policy), SubjectSplitter::new(policy)),
            read_run,
            |run, _, values| {
                let (outcome, subject, list, reason, definition, actor) = values;
                if let Some((items, omitted_count)) = list {
                    index.list_items.insert(index.entries.len(), items);
                    index.omitted_item_count += omitted_count;
                }
                let attribution = catalog.attribution(run);
                if let (Some(id), Some((scrubbed_id, tally))) = (attribution.actor, actor) {
                    index.actors.insert(id, &scrubbed_id, tally);
                }
                definition.into_iter().for_each(|digest| *index.definition_counts.entry(digest).or_default() += 1);
                let tool_stratum = hash_stratum((attribution.server, catalog.tool(run)));
                let actor_stratum = hash_stratum((attribution.actor, outcome));
                index.entries.push(IndexEntry { outcome, subject, reason, tool_stratum, actor_stratum });
                Ok::<_, Error>(())
            },
        )?;
        Ok(index)
    }

    pub(super) fn count_totals(&self) -> Totals {
        let mut outcomes: Vec<_> = Outcome::list_all().map(|outcome| (outcome, 0)).collect();
        self.entries.iter().for_each(|entry| outcomes[entry.outcome.to_index()].1 += 1);
        let sum_outcomes = |is_counted: fn(Outcome) -> bool| {
            outcomes.iter().filter(|&&(outcome, _)| is_counted(outcome)).map(|&(_, count)| count).sum()
        };
        let servers: foldhash::HashSet<_> = (0..self.entries.len()).filter_map(|run| self.get_server(run)).collect();
        let subjects: foldhash::HashSet<_> = (0..self.entries.len()).flat_map(|run| self.list_subjects(run)).collect();
        let has_no_subject = |run: &usize| self.entries[*run].subject.is_none() && !self.list_items.contains_key(run);
        Totals {
            actors: self.actors.len(),
            servers: servers.len(),
            subjects: subjects.len(),
            runs_without_subject: (0..self.entries.len()).filter(has_no_subject).count(),
            omitted_items: self.omitted_item_count,
            refusals: sum_outcomes(Outcome::is_refusal),
            failures: sum_outcomes(Outcome::is_failure),
            outcomes,
        }
    }

    /// Returns the items of the run's subject if that is a list, and otherwise its subject.
    pub(super) fn list_subjects(&self, index: usize) -> &[TextKey] {
        self.list_items.get(&index).map_or(self.entries[index].subject.as_slice(), Vec::as_slice)
    }

    pub(super) fn get_run(&self, index: usize) -> &'c RunSummary {
        &self.catalog.runs()[index]
    }

    pub(super) fn get_actor(&self, index: usize) -> Option<&'c str> {
        self.catalog.attribution(self.get_run(index)).actor
    }

    pub(super) fn get_server(&self, index: usize) -> Option<&'c str> {
        self.catalog.attribution(self.get_run(index)).server
    }

    pub(super) fn get_tool(&self, index: usize) -> &'c str {
        self.catalog.tool(self.get_run(index))
    }
}
