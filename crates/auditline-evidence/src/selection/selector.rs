//! Applies a filter during a scan.

use auditline::read::{Entry, MAX_LINE_BYTES};
use auditline::{Record, RunId, redact};
use foldhash::HashSet;

use super::filter::Filter;
use super::text::{SecretHandling, TextMatcher};
use crate::attribution::{Attribute, Attribution};
use crate::discovery::{Evidence, Tree};
use crate::objects;
use crate::run::RunModel;
use crate::scan::Line;
use crate::summary::DigestKey;

/// Decides which runs match a filter. An [`Analysis`](crate::Analysis) passes it each line, and then asks about
/// each run. The scan must [collect names](crate::scan::ScanOptions::collects_names).
pub struct RunSelector<'f> {
    filter: &'f Filter,
    matcher: Option<TextMatcher>,
    secret_handling: SecretHandling,
    matches: LineMatches,
    objects: ObjectSearch,
}

/// The result of searching the snapshot objects for the text, whether or not a run uses them.
#[derive(Default)]
pub struct ObjectSearch {
    pub matching: HashSet<DigestKey>,
    /// The names of the others that could not be searched whole.
    pub unsearched: Vec<String>,
}

impl ObjectSearch {
    fn search_tree(&mut self, tree: &Tree, matcher: &TextMatcher, secret_handling: SecretHandling) {
        for object in &tree.objects {
            let content = objects::read(&tree.path, object, MAX_LINE_BYTES + 1);
            let is_match = matcher.list_matching_decodings(content.as_deref().unwrap_or_default()).any(|text| {
                secret_handling == SecretHandling::Searched || matcher.is_in_text(redact::text(&text).as_bytes())
            });
            if is_match {
                self.matching.insert(object.digest.into());
            } else if !content.is_ok_and(|content| content.len() <= MAX_LINE_BYTES) {
                self.unsearched.push(object.name.clone());
            }
        }
    }
}

/// The runs that have a line which passes a criterion.
#[derive(Default)]
pub struct LineMatches {
    text_in_started: HashSet<RunId>,
    text_in_other_record: HashSet<RunId>,
    /// The text is part of a secret, which redaction also removes from the run's later records.
    text_in_secret: HashSet<RunId>,
}

impl<'f> RunSelector<'f> {
    /// Searches the snapshot objects of `evidence`, if `filter` has a text.
    pub fn new(evidence: &Evidence, filter: &'f Filter, secret_handling: SecretHandling) -> Self {
        let (matcher, mut objects) = (filter.grep.as_deref().map(TextMatcher::new), ObjectSearch::default());
        if let Some(matcher) = &matcher {
            evidence.trees.iter().for_each(|tree| objects.search_tree(tree, matcher, secret_handling));
        }
        Self { filter, matcher, secret_handling, matches: LineMatches::default(), objects }
    }

    #[inline]
    pub fn visit_line(&self, matches: &mut LineMatches, line: &Line<'_>) {
        let (Entry::Record(record), Some(run_id)) = (line.entry, line.run_id) else { return };
        if let Some(matcher) = &self.matcher
            && matcher.is_in_record(&record.source().as_json())
        {
            let runs = match record {
                _ if self.is_text_only_in_secret(matcher, record) => &mut matches.text_in_secret,
                Record::Started(_) => &mut matches.text_in_started,
                _ => &mut matches.text_in_other_record,
            };
            runs.insert(run_id);
        }
    }

    fn is_text_only_in_secret(&self, matcher: &TextMatcher, record: &Record<'_>) -> bool {
        self.secret_handling == SecretHandling::Redacted && {
            let mut records = [record.clone()];
            redact::records(&mut records, |record| record);
            !matcher.is_in_record(&records[0].source().as_json())
        }
    }

    pub fn add_matches(&mut self, matches: LineMatches) {
        self.matches.text_in_started.extend(matches.text_in_started);
        self.matches.text_in_other_record.extend(matches.text_in_other_record);
        self.matches.text_in_secret.extend(matches.text_in_secret);
    }

    pub fn into_object_search(self) -> ObjectSearch {
        self.objects
    }

    /// `tool` is the run's unredacted tool.
    pub fn is_match(&self, run: &RunModel<'_>, tool: &str) -> bool {
        let LineMatches { text_in_started, text_in_other_record, text_in_secret } = &self.matches;
        let has_text = || {
            text_in_started.contains(&run.id)
                || (text_in_other_record.contains(&run.id) && !text_in_secret.contains(&run.id))
                || run.snapshots().any(|snapshot| self.objects.matching.contains(&{ snapshot.digest }))
        };
        let has_names = || {
            run.list_name_ids().any(|ids| {
                let get_name = |attribute| Some(&*run.scan.name(ids.get(attribute)?).unredacted);
                self.filter.matches_attribution(&Attribution::from_fn(get_name))
            })
        };
        self.filter.matches_summary(Some(run.start_time()), tool, run.status())
            && (Attribute::ALL.iter().all(|&it| self.filter.list_names(it).is_empty()) || has_names())
            && (self.matcher.is_none() || has_text())
    }
}
