//! Splits a subject that is a list into its sanitized items.

use auditline::json::{Json, Object};
use auditline::record::Started;
use auditline_evidence::{LoadedRun, split_subject};

use super::sanitizer::TextSanitizer;
use crate::personal::{Policy, Scrubber};

const MAX_ITEMS_PER_RUN: usize = 1000;

pub(super) struct SubjectList {
    pub items: Vec<String>,
    /// The number of items that exceed [`MAX_ITEMS_PER_RUN`] or a size limit of the policy.
    pub omitted_count: usize,
}

pub(super) struct SubjectSplitter<'p> {
    scrubber: Scrubber<'p>,
    sanitizer: TextSanitizer<'p>,
}

impl<'p> SubjectSplitter<'p> {
    pub(super) fn new(policy: &'p Policy) -> Self {
        Self { scrubber: Scrubber::new(policy), sanitizer: TextSanitizer::new(policy) }
    }

    /// Returns `None` unless the subject of `run` is a list of several items.
    pub(super) fn split_list(&mut self, run: &LoadedRun<'_>) -> Option<SubjectList> {
        let started = run.started()?;
        let (key, _, item_count) = split_subject(started, 0).filter(|&(.., count)| count > 1)?;
        // The items come from the scrubbed arguments, because the treatment of a value depends on its keys.
        let scrubbed = self.scrub_input(run, started);
        let list = scrubbed.as_ref().and_then(|scrubbed| split_subject(scrubbed, MAX_ITEMS_PER_RUN));
        let items = list.into_iter().filter(|(scrubbed_key, ..)| *scrubbed_key == key).flat_map(|(_, items, _)| items);
        let items: Vec<_> = items.map(|item| self.sanitizer.sanitize_scrubbed(&item.decode())).collect();
        Some(SubjectList { omitted_count: item_count.saturating_sub(items.len()), items })
    }

    fn scrub_input<'r>(&mut self, run: &LoadedRun<'_>, started: &'r Started<'_>) -> Option<Started<'r>> {
        self.scrubber.start_run(run);
        let mut scrubbed = started.clone();
        scrubbed.input = Object::new(Json::parse(self.scrubber.scrub_json(&started.input)).ok()?)?;
        Some(scrubbed)
    }
}
