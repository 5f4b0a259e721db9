//! Sanitizes evidence text for the page. The template then applies HTML escaping.

use std::fmt::Display;

use auditline::json::Json;
use auditline::redact;
use auditline_evidence::session::reveal_hidden_characters;
use auditline_evidence::{LoadedRun, RunContext};
use auditline_util::truncate;

use crate::personal::{Policy, RunTally, Scrubber, TextKind};

const MAX_NAME_CHARS: usize = 200;
const MAX_TEXT_CHARS: usize = 2000;
const MAX_CELL_CHARS: usize = 300;
pub(super) const TRUNCATION_MARKER: &str = "… [cut]";

/// Applies the policy, reveals invisible characters and truncates long text.
pub(super) struct TextSanitizer<'p>(Scrubber<'p>);

impl<'p> TextSanitizer<'p> {
    pub(super) fn new(policy: &'p Policy) -> Self {
        Self(Scrubber::new(policy))
    }

    /// Calls `describe` with the values that are withheld from `run` known, so that they are removed from all of its
    /// text. Also returns what `describe` withheld.
    pub(super) fn with_run_context<T>(
        &mut self,
        run: &LoadedRun<'_>,
        describe: impl FnOnce(&mut Self) -> T,
    ) -> (T, RunTally) {
        self.0.start_run(run);
        (describe(self), self.0.finish_run())
    }

    /// Each text of the result still needs [`sanitize_scrubbed`](Self::sanitize_scrubbed).
    pub(super) fn scrub_context<'r>(&mut self, run: &'r LoadedRun<'_>) -> RunContext<'r> {
        self.0.scrub_context(run)
    }

    /// For an actor of unknown type that has no run.
    pub(super) fn sanitize_actor(&mut self, id: &str) -> (String, RunTally) {
        self.0.finish_run();
        (self.sanitize(id, TextKind::ActorId(None), MAX_NAME_CHARS), self.0.finish_run())
    }

    pub(super) fn is_personal_key(&mut self, key: &str) -> bool {
        self.0.is_personal_key(key)
    }

    pub(super) fn sanitize_name(&mut self, name: impl Display) -> String {
        self.sanitize(name, TextKind::Name, MAX_NAME_CHARS)
    }

    /// For a name that a record has under `key`, which the operator may have declared personal.
    pub(super) fn sanitize_field(&mut self, key: &str, name: impl Display) -> String {
        let kind = self.0.classify_name(key);
        self.sanitize(name, kind, MAX_NAME_CHARS)
    }

    pub(super) fn sanitize_session_id(&mut self, id: &str) -> String {
        self.sanitize(id, TextKind::RecordField("session_id"), MAX_NAME_CHARS)
    }

    /// For our own sentences, which may quote a name.
    pub(super) fn sanitize_text(&mut self, text: impl Display) -> String {
        self.sanitize(text, TextKind::Name, MAX_TEXT_CHARS)
    }

    /// Sanitizes the first `max_lines` of our own sentences, and counts the others.
    pub(super) fn sanitize_lines(&mut self, lines: Vec<String>, max_lines: usize) -> Vec<String> {
        let more = (lines.len() > max_lines).then(|| format!("and {} more", lines.len() - max_lines));
        lines.iter().take(max_lines).map(|line| self.sanitize_text(line)).chain(more).collect()
    }

    /// For a server's own text. Only the policy limits its length.
    pub(super) fn sanitize_documentation(&mut self, line: &str) -> String {
        // Padding is counted first, so that it cannot push text past that limit.
        self.sanitize(reveal_hidden_characters(line), TextKind::Name, usize::MAX)
    }

    /// For text that may repeat a withheld value.
    pub(super) fn sanitize_message(&mut self, message: impl Display) -> String {
        self.sanitize(message, TextKind::Message, MAX_TEXT_CHARS)
    }

    pub(super) fn sanitize_json(&mut self, value: &Json<'_>) -> String {
        let mut scrubbed = String::new();
        self.0.write_json(value, &mut scrubbed);
        self.sanitize_scrubbed(&scrubbed)
    }

    /// For text to which the policy has been applied.
    pub(super) fn sanitize_scrubbed(&mut self, text: &str) -> String {
        self.truncate_and_reveal(text, MAX_TEXT_CHARS)
    }

    fn sanitize(&mut self, text: impl Display, kind: TextKind<'_>, max_chars: usize) -> String {
        let text = text.to_string();
        let scrubbed = self.0.scrub_text(redact::text(&text), kind);
        self.truncate_and_reveal(&scrubbed, max_chars)
    }

    fn truncate_and_reveal(&mut self, text: &str, max_chars: usize) -> String {
        let text = truncate(text, max_chars, TRUNCATION_MARKER);
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return text.into_owned();
        }
        match reveal_hidden_characters(&text) {
            // Decoded tag characters may spell a secret or personal data.
            revealed if revealed.contains('⟦') => {
                self.0.scrub_text(redact::text(&revealed), TextKind::Name).into_owned()
            }
            revealed => revealed,
        }
    }
}

/// Shortens sanitized `text` for a row. The details of its run have all of it.
pub(super) fn truncate_cell(text: String) -> String {
    truncate(&text, MAX_CELL_CHARS, TRUNCATION_MARKER).into_owned()
}
