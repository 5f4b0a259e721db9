//! The location of a secret, and its replacement.

use std::ops::Range;

use super::catalog::URL_QUERY;
use crate::json::Text;

/// The text that replaces a secret.
pub const MARKER: &str = "[REDACTED]";

/// The class of the rule that matched a secret, in descending order of confidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SecretKind {
    /// The value of `password`, `secret`, `token`, `authorization` or `api_key`, in any ASCII case.
    DocumentedKey,
    /// The credentials, or the query and fragment, of a string that is one well-formed http(s) URL.
    Url,
    /// Anything else that is probably a secret.
    Suspected,
}

/// The location of a secret. It does not contain the secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    /// The byte range in the text that was searched.
    pub range: Range<usize>,
    /// How certain the match is.
    pub kind: SecretKind,
    /// The stable id of the rule that matched, such as `credential-key` or `url-query`.
    pub rule: &'static str,
    pub(super) replacement: Replacement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Replacement {
    Delete,
    Marker,
    /// The marker as a JSON string, nested in this many other JSON strings.
    String(u32),
}

impl Secret {
    /// Returns the names of the parameters that the rule `url-query` removes, in order, and nothing for other rules.
    /// `searched` is the text that [`range`](Self::range) refers to. A name that may itself be a secret is omitted.
    pub fn list_parameter_names<'a>(&self, searched: &'a str) -> Vec<&'a str> {
        let query = if self.rule == URL_QUERY { &searched[self.range.clone()] } else { "" };
        let is_name = |name: &&str| {
            (1..=64).contains(&name.len())
                && name.chars().all(|c| c.is_alphanumeric() || "_-.[]%$:".contains(c))
                && name.replace("%5B", "").replace("%5D", "").bytes().filter(u8::is_ascii_digit).count() <= 2
        };
        // Some JSON encoders escape `&` and `=`.
        let pairs = query.split(['?', '&', '#']).flat_map(|pair| pair.split("\\u0026"));
        let pairs = pairs.filter_map(|pair| pair.split_once("\\u003d").or_else(|| pair.split_once('=')));
        // In `?c2VjcmV0==`, the equals signs are base64 padding.
        let has_value = |(name, value): &(&str, &str)| !value.trim_matches('=').is_empty() || name.len() < 8;
        pairs.filter(has_value).map(|(name, _)| name).filter(is_name).collect()
    }

    pub(super) fn new_deleted(range: Range<usize>, kind: SecretKind, rule: &'static str) -> Self {
        Self { range, kind, rule, replacement: Replacement::Delete }
    }

    /// A repetition of a known secret.
    pub(super) fn new_masked(range: Range<usize>) -> Self {
        Self::new_in_text(range, "repeated-value")
    }

    pub(super) fn new_in_text(range: Range<usize>, rule: &'static str) -> Self {
        Self { range, kind: SecretKind::Suspected, rule, replacement: Replacement::Marker }
    }

    pub(super) fn new_json_value(range: Range<usize>, kind: SecretKind, rule: &'static str) -> Self {
        Self { range, kind, rule, replacement: Replacement::String(0) }
    }

    /// Adds `offset` to the range, and lowers the confidence to at most that of `best_kind`.
    pub(super) fn shift(self, offset: usize, best_kind: SecretKind) -> Self {
        Self { range: offset + self.range.start..offset + self.range.end, kind: self.kind.max(best_kind), ..self }
    }
}

/// Applies the replacements of `secrets`, which are sorted and do not overlap.
pub(super) fn replace(text: &str, secrets: &[Secret]) -> String {
    let mut out = String::with_capacity(text.len());
    let mut copied = 0;
    for secret in secrets {
        out.push_str(&text[copied..secret.range.start]);
        match secret.replacement {
            Replacement::Delete => {}
            Replacement::Marker => out.push_str(MARKER),
            Replacement::String(embedding_depth) => {
                let escapes = "\\".repeat((1 << embedding_depth) - 1);
                out.extend([&escapes, "\"", MARKER, &escapes, "\""]);
            }
        }
        copied = secret.range.end;
    }
    out + &text[copied..]
}

/// Sorts `secrets` and merges overlapping ranges.
pub(super) fn merge_overlapping(mut secrets: Vec<Secret>) -> Vec<Secret> {
    secrets.sort_by_key(|secret| (secret.range.start, std::cmp::Reverse(secret.range.end), secret.kind));
    secrets.dedup_by(|later, earlier| {
        let overlaps = later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
            earlier.kind = earlier.kind.min(later.kind);
        }
        overlaps
    });
    secrets
}

/// Converts sorted ranges of the decoded `string` into ranges of [`Text::escaped`].
pub(super) fn to_escaped_ranges(string: &Text<'_>, mut secrets: Vec<Secret>) -> Vec<Secret> {
    let escaped = string.escaped();
    let (mut escaped_offset, mut decoded_offset) = (0, 0);
    let mut advance_to = |target: usize| {
        while decoded_offset < target {
            let (escaped_length, decoded_length) = measure_first_character(&escaped.as_bytes()[escaped_offset..]);
            escaped_offset += escaped_length;
            decoded_offset += decoded_length;
        }
        escaped_offset
    };
    for secret in &mut secrets {
        secret.range = advance_to(secret.range.start)..advance_to(secret.range.end);
        if let Replacement::String(embedding_depth) = &mut secret.replacement {
            *embedding_depth += 1;
        }
    }
    secrets
}

/// Returns the length of the first escape or byte of `escaped`, before and after decoding to WTF-8.
fn measure_first_character(escaped: &[u8]) -> (usize, usize) {
    let parse_code_unit = |at: usize| {
        let digits = escaped.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    match (escaped[0], parse_code_unit(0)) {
        (_, Some(0xd800..0xdc00)) if matches!(parse_code_unit(6), Some(0xdc00..0xe000)) => (12, 4),
        (_, Some(unit)) => (6, char::from_u32(unit.into()).map_or(3, char::len_utf8)),
        (b'\\', None) => (2, 1),
        _ => (1, 1),
    }
}
