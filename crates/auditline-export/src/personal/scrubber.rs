//! The entry points of the scrubber.

use std::borrow::Cow;

use auditline::json::{Json, Text};
use auditline::record::extra::PROMPT_INTERFACE;
use auditline::redact;
use auditline_evidence::{Catalog, Filter, Limits, LoadedRun, Unread};

use super::keys::KeyClassifier;
use super::policy::Policy;
use super::strings::decode_string;
use super::tally::RunTally;
use super::treatment::{Section, Treatment};
use super::walk::JsonScrubber;

/// Actor types whose id is not personal data.
const NON_PERSONAL_ACTOR_TYPES: &[&str] = &["agent", "service", "system", "application", "bot"];

/// What a string outside a JSON value holds.
#[derive(Clone, Copy)]
pub enum TextKind<'a> {
    /// The name of a tool, ledger, server or type. It is searched only for personal forms, because statistics group
    /// by these names.
    Name,
    /// Error text. It is also searched for the values that were removed from its run.
    Message,
    /// A path or URL.
    Location,
    /// The value of this field of a record.
    RecordField(&'a str),
    /// The value of a member of a record's field: the field's key, and the member's key.
    RecordMember(&'a str, &'a str),
    /// The id of an actor of this type.
    ActorId(Option<&'a Text<'a>>),
}

/// Copies values from evidence without the data that a [`Policy`] withholds. Use one per thread.
pub struct Scrubber<'p>(JsonScrubber<'p>);

impl<'p> Scrubber<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        Self(JsonScrubber::new(policy))
    }

    /// Calls `write` to append the values of one run. If a removed value may be repeated elsewhere in the output,
    /// discards the output and calls `write` again with that value known.
    pub fn write_run(&mut self, out: &mut String, mut write: impl FnMut(&mut Self, &mut String)) -> RunTally {
        let start = out.len();
        self.finish_run();
        write(self, out);
        if self.0.strings.known_values.enable_matching() {
            out.truncate(start);
            self.0.strings.tally = RunTally::default();
            write(self, out);
        }
        self.finish_run()
    }

    /// Collects the values that are withheld from the durable records of `run`. Their repetitions are then removed from all text, until
    /// [`finish_run`](Self::finish_run). This is for output that shows only a part of each record.
    pub(crate) fn start_run(&mut self, run: &LoadedRun<'_>) {
        self.finish_run();
        if self.0.strings.is_enabled() {
            self.set_prompt_name(run);
            let mut discarded = String::with_capacity(2048);
            for line in run.records.iter().filter(|line| !line.record.kind().is_debug()) {
                self.write_record(&line.record.source().as_json(), |_| false, &mut discarded);
            }
            self.0.strings.known_values.add_kept_text();
            self.0.strings.known_values.enable_matching();
            self.0.strings.tally.withheld = Default::default();
        }
    }

    /// Keeps the argument `name` of a run that gets a prompt, since it is operational like the name of a tool.
    pub(crate) fn set_prompt_name(&mut self, run: &LoadedRun<'_>) {
        let prompt = run.started().filter(|started| started.interface == PROMPT_INTERFACE);
        prompt.map_or("", |started| started.source_reference.escaped()).clone_into(&mut self.0.strings.prompt_name);
    }

    pub(crate) fn finish_run(&mut self) -> RunTally {
        self.0.strings.known_values.clear();
        std::mem::take(&mut self.0.strings.tally)
    }

    /// Appends the arguments or the context of a call as compact JSON.
    pub fn write_json(&mut self, value: &Json<'_>, out: &mut String) {
        self.0.write(value, Treatment::Unknown, &|_| false, out);
    }

    /// Appends the value of the field `key` of a record.
    pub(crate) fn write_record_field(&mut self, key: &str, value: &Json<'_>, out: &mut String) {
        let treatment = resolve_record_path(&[key], &mut self.0.strings.classifier);
        self.0.write(value, treatment, &|_| false, out);
    }

    /// Whether the policy removes the whole value of `key`.
    pub fn is_personal_key(&mut self, key: &str) -> bool {
        let strings = &mut self.0.strings;
        strings.is_enabled() && matches!(strings.classifier.classify(key.as_bytes()), Treatment::Personal(_))
    }

    /// The kind of a name that a record has under `key`, which the operator may have declared personal.
    pub(crate) fn classify_name<'k>(&mut self, key: &'k str) -> TextKind<'k> {
        if self.is_personal_key(key) { TextKind::RecordField(key) } else { TextKind::Name }
    }

    #[inline]
    pub(super) fn keeps_everything(&self) -> bool {
        self.0.strings.policy.keeps_everything()
    }

    /// Appends the content of a response part, treated as the value of the key `text`.
    pub(crate) fn write_response_text(&mut self, value: &Json<'_>, out: &mut String) {
        let treatment = self.0.strings.classifier.classify(b"text");
        self.0.strings.known_values.is_in_response = true;
        self.0.write(value, treatment, &|_| false, out);
    }

    /// Calls `scrub` without counting what it withholds, for a value that the output has twice.
    pub(crate) fn scrub_uncounted<T>(&mut self, scrub: impl FnOnce(&mut Self) -> T) -> T {
        let counts = self.0.strings.tally.withheld;
        let scrubbed = scrub(self);
        self.0.strings.tally.withheld = counts;
        scrubbed
    }

    /// Appends `record` without the members whose key satisfies `skip_key`. The format's own fields stay readable.
    pub fn write_record(&mut self, record: &Json<'_>, skip_key: impl Fn(&[u8]) -> bool, out: &mut String) {
        self.0.write(record, Treatment::Section(Section::Record), &skip_key, out);
    }

    /// Appends `record` without the member `key`. Its text is otherwise unchanged if the policy keeps everything.
    pub(crate) fn write_record_without(&mut self, record: &Json<'_>, key: &str, out: &mut String) {
        match self.keeps_everything() {
            true => out.extend(record.split_around_member(key)),
            false => self.write_record(record, |other| other == key.as_bytes(), out),
        }
    }

    /// Appends `text` as JSON string content. Oversized text is truncated and followed by its original size.
    #[inline]
    pub fn write_text(&mut self, text: &Text<'_>, kind: TextKind<'_>, out: &mut String) {
        let strings = &mut self.0.strings;
        let treatment = match kind {
            TextKind::Name => Treatment::Label,
            TextKind::Message => Treatment::Message,
            TextKind::Location => Treatment::Location,
            TextKind::RecordField(key) => resolve_record_path(&[key], &mut strings.classifier),
            TextKind::RecordMember(field, key) => resolve_record_path(&[field, key], &mut strings.classifier),
            TextKind::ActorId(actor_type) => {
                let is_software =
                    actor_type.is_some_and(|kind| NON_PERSONAL_ACTOR_TYPES.iter().any(|name| kind == name));
                if is_software && strings.is_plain_name(&text.to_wtf8()) {
                    Treatment::Label
                } else {
                    Treatment::ActorId
                }
            }
        };
        strings.write_truncated(text, treatment, out);
    }

    /// Like [`write_text`](Self::write_text), for unescaped text.
    #[inline]
    pub fn scrub_text<'t>(&mut self, plain: impl Into<Cow<'t, str>>, kind: TextKind<'_>) -> Cow<'t, str> {
        if self.keeps_everything() { plain.into() } else { self.apply_policy(plain.into(), kind) }
    }

    fn apply_policy<'t>(&mut self, plain: Cow<'t, str>, kind: TextKind<'_>) -> Cow<'t, str> {
        let (text, mut escaped) = (Text::from(&*plain), String::with_capacity(plain.len()));
        self.write_text(&text, kind, &mut escaped);
        if escaped == text.escaped() { plain } else { decode_string(&escaped).into() }
    }

    /// Like [`write_json`](Self::write_json), but returns the original text if the policy keeps everything.
    pub(crate) fn scrub_json<'t>(&mut self, value: &'t Json<'_>) -> Cow<'t, str> {
        self.scrub_value(value, Treatment::Unknown)
    }

    /// Like [`scrub_json`](Self::scrub_json), for a whole record.
    pub(crate) fn scrub_record<'t>(&mut self, record: &'t Json<'_>) -> Cow<'t, str> {
        self.scrub_value(record, Treatment::Section(Section::Record))
    }

    fn scrub_value<'t>(&mut self, value: &'t Json<'_>, treatment: Treatment) -> Cow<'t, str> {
        if self.keeps_everything() {
            return value.as_str().into();
        }
        let mut scrubbed = String::with_capacity(value.as_str().len());
        self.0.write(value, treatment, &|_| false, &mut scrubbed);
        scrubbed.into()
    }

    /// Returns the filter and limits of `catalog`, with their names and paths scrubbed.
    pub fn scrub_scope(&mut self, catalog: &Catalog<'_>) -> (Filter, Limits) {
        let (mut filter, mut limits) = (catalog.filter().clone(), catalog.limits().clone());
        for tool in &mut filter.tools {
            *tool = self.scrub_text(redact::text(tool), TextKind::Name).into_owned();
        }
        for value in filter.list_personal_values() {
            *value = self.scrub_text(&**value, TextKind::ActorId(None)).into_owned();
        }
        for Unread { location, cause } in &mut limits.unread {
            for path in location.root.iter_mut().chain([&mut location.file]) {
                *path = self.scrub_text(&**path, TextKind::Name).into_owned().into();
            }
            *cause = self.scrub_text(&**cause, TextKind::Name).into_owned();
        }
        (filter, limits)
    }
}

/// Returns the treatment of the value at the nested `keys` of a record.
fn resolve_record_path(keys: &[&str], classifier: &mut KeyClassifier) -> Treatment {
    keys.iter().fold(Treatment::Section(Section::Record), |parent, key| match parent {
        Treatment::Personal(_) => parent,
        _ => parent.resolve_member(key, classifier.classify(key.as_bytes())),
    })
}
