//! The sanitized text of a run: who acted on what, why, and why it did not succeed.

use auditline::Digest;
use auditline::json::Text;
use auditline::record::Decision;
use auditline_evidence::{LoadedRun, Status};

use super::sanitizer::TextSanitizer;
use crate::reason::find_reason;
use crate::timeline::describe_decision;

const MAX_BLOCK_REASONS: usize = 10;

pub(super) struct RunText {
    /// A withheld actor is not numbered yet.
    pub actor: Option<String>,
    pub subject: Option<String>,
    /// Present for every refusal and failure.
    pub reason: Option<String>,
    pub definition_sha256: Option<Digest>,
    /// The other fields of its context, each with its label.
    pub details: Vec<(&'static str, String)>,
}

impl RunText {
    /// Call it within [`TextSanitizer::with_run_context`].
    pub(super) fn new(run: &LoadedRun<'_>, sanitizer: &mut TextSanitizer<'_>) -> Self {
        let context = sanitizer.scrub_context(run);
        let mut sanitize = |text: Option<Text<'_>>| text.map(|text| sanitizer.sanitize_scrubbed(&text.decode()));
        let details = [
            ("Intent", context.user_intent),
            ("Rationale", context.reason),
            ("Model", context.model),
            ("Client", context.client),
            ("Session", context.session_id),
            ("Trace", context.traceparent),
        ];
        Self {
            actor: sanitize(context.actor),
            subject: sanitize(context.subject),
            details: details.into_iter().filter_map(|(label, text)| Some((label, sanitize(text)?))).collect(),
            reason: describe_reason(run, sanitizer),
            definition_sha256: context.definition_sha256,
        }
    }
}

fn describe_reason(run: &LoadedRun<'_>, sanitizer: &mut TextSanitizer<'_>) -> Option<String> {
    if matches!(run.status, Status::Completed | Status::InputRequired) {
        return None;
    }
    let blocks = run.decisions().filter(|event| event.decision == Decision::Blocked).map(describe_decision);
    let mut parts = sanitizer.sanitize_lines(blocks.collect(), MAX_BLOCK_REASONS);
    let error_type =
        run.terminal().and_then(|end| end.error.as_ref()).map(|error| sanitizer.sanitize_name(&error.kind));
    let message = find_reason(run).map(|message| sanitizer.sanitize_message(message));
    // The default type adds nothing to a message.
    let error_type = error_type
        .filter(|name| run.status.default_error_type() != Some(name) || message.as_ref().is_none_or(String::is_empty));
    let error = [error_type, message].into_iter().flatten().filter(|part| !part.is_empty());
    parts.extend(error.reduce(|error_type, message| format!("{error_type}: {message}")));
    let default = match run.status {
        Status::Unfinished => "No end was recorded: the call was still running, or the recorder stopped",
        Status::Blocked => "The evidence has no decision for this run",
        _ => "No reason was recorded",
    };
    Some(if parts.is_empty() { default.to_owned() } else { parts.join("; ") })
}
