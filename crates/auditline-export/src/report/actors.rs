//! The label of each actor, which is the same in every section.

use auditline::redact;
use auditline_evidence::session::reveal_hidden_characters;

use super::sanitizer::truncate_cell;
use crate::personal::{ActorNumbers, RunTally};

pub(super) struct ActorLabels {
    /// By id, in order of first appearance.
    labels: indexmap::IndexMap<String, String, foldhash::fast::RandomState>,
    numbers: ActorNumbers,
    shows_ids: bool,
}

impl ActorLabels {
    /// With `shows_ids`, each label is the id, whatever the policy withholds.
    pub(super) fn new(shows_ids: bool) -> Self {
        Self { labels: Default::default(), numbers: ActorNumbers::default(), shows_ids }
    }

    /// Labels a new `id` with `scrubbed_id`, in which `[ACTOR]` gets its number. `tally` is from scrubbing it.
    pub(super) fn insert(&mut self, id: &str, scrubbed_id: &str, tally: RunTally) {
        if !self.labels.contains_key(id) {
            let label = match self.shows_ids {
                // Decoding hidden text could reveal a secret that redaction did not see.
                true => redact::text(&reveal_hidden_characters(id)).into_owned(),
                false if !scrubbed_id.contains("[ACTOR]") => scrubbed_id.to_owned(),
                false => self.numbers.number_actor(scrubbed_id, tally).into_owned(),
            };
            self.labels.insert(id.to_owned(), truncate_cell(label));
        }
    }

    pub(super) fn get_label(&self, id: &str) -> Option<String> {
        self.labels.get(id).cloned()
    }

    /// Returns the position of `id` in the order of first appearance.
    pub(super) fn get_position(&self, id: &str) -> Option<usize> {
        self.labels.get_index_of(id)
    }

    pub(super) fn len(&self) -> usize {
        self.labels.len()
    }

    pub(super) fn has_pseudonyms(&self) -> bool {
        self.labels.iter().any(|(id, label)| id != label && label.starts_with("[ACTOR"))
    }
}
