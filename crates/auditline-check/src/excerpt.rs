//! Shows the structure of a line around a byte range, and masks its free text.
//!
//! A corrupt line cannot be searched for secrets reliably, so only what is known to be safe is shown: punctuation,
//! simple key names, and the ids, times and keywords of the format.

use std::collections::VecDeque;
use std::ops::Range;

use auditline::json::lenient::{TokenKind, Tokenizer};
use auditline::record::{Decision, Outcome, StepEvent};
use auditline::{Digest, RunId, SecurityId, Timestamp, redact};

const CONTEXT_LENGTH: usize = 40;
const MAX_MARKED_LENGTH: usize = 72;

/// Part of a line, with `…` for whatever is not known to be safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The text. Each character is one column wide.
    pub text: String,
    /// The offending characters. They may lie just past the end.
    pub marked: Range<usize>,
}

impl Excerpt {
    pub(crate) fn new(line: &[u8], range: Range<usize>) -> Self {
        let (mut before, mut marked, mut after) = (VecDeque::new(), String::new(), String::new());
        let (mut tokens, mut masker) = (Tokenizer::new(line), Masker::default());
        while after.len() < CONTEXT_LENGTH
            && marked.len() < MAX_MARKED_LENGTH
            && let Some(token) = tokens.next()
        {
            let is_key = token.kind == TokenKind::String && tokens.remainder().trim_ascii_start().starts_with(b":");
            let shown = masker.mask(token.kind, &line[token.range.clone()], is_key);
            if token.range.end <= range.start {
                before.extend(shown.chars());
                before.drain(..before.len().saturating_sub(CONTEXT_LENGTH + 1));
            } else if token.range.start <= range.start || token.range.start < range.end {
                marked.push_str(shown);
            } else {
                after.push_str(shown);
            }
        }
        if before.len() > CONTEXT_LENGTH {
            before[0] = '…';
        }
        let (start, ellipsis) = (before.len(), if tokens.remainder().is_empty() { "" } else { "…" });
        let text = before.into_iter().collect::<String>() + &marked + &after + ellipsis;
        Self { text, marked: start..start + marked.chars().count().max(1) }
    }
}

#[derive(Default)]
struct Masker<'a> {
    key: &'a str,
    /// After the name of a credential, even a key could be part of its value.
    is_after_credential: bool,
}

impl<'a> Masker<'a> {
    fn mask(&mut self, kind: TokenKind, token: &'a [u8], is_key: bool) -> &'a str {
        let text = str::from_utf8(token).unwrap_or("");
        let (is_safe, mask) = match (kind, text.get(1..text.len().saturating_sub(1))) {
            (TokenKind::String, Some(key)) if is_key => {
                let is_simple = key.len() <= 24 && key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
                let is_safe = is_simple && !self.is_after_credential;
                self.key = if is_safe { key } else { "" };
                self.is_after_credential |= redact::may_contain_secret(text);
                (is_safe, "\"…\"")
            }
            (TokenKind::String, value) => {
                (value.is_some_and(|value| value == redact::MARKER || is_format_string(self.key, value)), "\"…\"")
            }
            (TokenKind::UnterminatedString, _) => (false, "\"…"),
            (TokenKind::Literal, _) => (is_format_literal(self.key, text), "…"),
            (TokenKind::Whitespace, _) => (false, " "),
            _ => (true, ""),
        };
        if is_safe { text } else { mask }
    }
}

fn is_format_string(key: &str, value: &str) -> bool {
    match key {
        "run_id" => value.parse::<RunId>().is_ok(),
        "security_event_id" | "security_event_ids" => value.len() < 60 && value.parse::<SecurityId>().is_ok(),
        "timestamp" | "created_at" => value.len() < 40 && value.parse::<Timestamp>().is_ok(),
        "snapshot_sha256" => value.parse::<Digest>().is_ok(),
        "event" => {
            Outcome::ALL.iter().any(|keyword| keyword.as_str() == value)
                || StepEvent::ALL.iter().any(|keyword| keyword.as_str() == value)
        }
        "decision" => Decision::ALL.iter().any(|keyword| keyword.as_str() == value),
        _ => false,
    }
}

fn is_format_literal(key: &str, literal: &str) -> bool {
    let is_count = matches!(key, "schema_version" | "duration_ms" | "size_bytes") && literal.len() <= 12;
    matches!(literal, "true" | "false" | "null" | "NaN" | "Infinity" | "-Infinity")
        || (is_count && literal.parse::<f64>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_excerpt(line: &str, marked: &str) -> (String, String) {
        let start = line.find(marked).unwrap();
        let Excerpt { text, marked } = Excerpt::new(line.as_bytes(), start..start + marked.len());
        let marked = text.chars().skip(marked.start).take(marked.len()).collect();
        (text, marked)
    }

    #[test]
    fn only_format_values_are_shown() {
        let (text, marked) =
            create_excerpt(r#"{"event":"started","input":{"pin":1234,"x":Infinity,"Note":"a\"b"}}"#, "Infinity");
        assert_eq!(text, r#"{"event":"started","input":{"pin":…,"x":Infinity,"…":"…"}}"#);
        assert_eq!(marked, "Infinity");
    }

    #[test]
    fn secret_is_masked_as_a_key_and_outside_quotes() {
        assert_eq!(create_excerpt(r#"{"token":{"hunter":1}}"#, "1").0, r#"{"token":{"…":…}}"#);
        assert_eq!(create_excerpt(r#"{"a":"torn{"password":"hunter"}"#, "hunter").0, r#"{"a":"…"…"…"…"…"#);
    }

    #[test]
    fn long_line_is_truncated_on_both_sides() {
        let line = format!("{0}NaN,{0}", "[],".repeat(100));
        let (text, marked) = create_excerpt(&line, "NaN");
        assert_eq!((text.chars().count(), marked.as_str()), (85, "NaN"));
        assert!(text.starts_with('…') && text.ends_with('…'));
    }

    #[test]
    fn end_of_a_torn_line_can_be_marked() {
        assert_eq!(Excerpt::new(b"{\"a\":\"b\\", 8..8), Excerpt { text: "{\"a\":\"…".into(), marked: 7..8 });
    }
}
