//! Finds repetitions of known secrets, where no key or pattern identifies them.

mod collector;
mod escapes;
mod matcher;
mod radix;
mod scope;
#[cfg(test)]
mod tests;
mod truncated;

use std::ops::Range;
use std::sync::OnceLock;

pub(crate) use self::collector::SecretCollector;
use self::matcher::ValueMatcher;
use self::radix::{BASE64, HEX};
pub(crate) use self::scope::MatchScope;
use self::truncated::{FragmentIndex, find_ellipses};
use super::secret::{self, MARKER, Secret, SecretKind, merge_overlapping, to_escaped_ranges};
use crate::json::{Json, Text, Token};

/// A value of at least this length also matches inside a longer word.
const MIN_SUBSTRING_LENGTH: usize = 8;
/// A shorter value would match by chance in decoded base64 or hex.
const MIN_ENCODED_LENGTH: usize = 5;
/// A setting of at least this length is redacted in every scope, even if it is a passphrase.
const MIN_PASSPHRASE_LENGTH: usize = 16;

/// Where a set of values comes from.
#[derive(Clone, Copy, Default, PartialEq)]
enum SecretOrigin {
    /// The secrets in a call.
    #[default]
    Call,
    /// The secrets in the server's settings, which a caller cannot choose.
    Settings,
    /// The values of arguments that are not recorded.
    Arguments,
}

/// The values that are redacted from one scope on.
struct ValueGroup {
    scope: MatchScope,
    /// Each form of each value, tagged with the value's index.
    matcher: ValueMatcher<usize>,
    min_length: usize,
    /// Built on demand, since most texts contain no ellipsis.
    fragment_index: OnceLock<FragmentIndex<usize>>,
}

/// A set of values to redact in any case, escaping or encoding.
#[derive(Default)]
pub(crate) struct KnownSecrets {
    origin: SecretOrigin,
    /// Sorted by scope.
    groups: Vec<ValueGroup>,
    /// By index, whether the value stays in the recorded input.
    is_recorded: Vec<bool>,
}

impl KnownSecrets {
    /// The id of the rule that removes the values of arguments.
    pub(crate) const ARGUMENT_VALUE_RULE: &str = "argument-value";

    pub(crate) fn create_collector() -> SecretCollector {
        SecretCollector::default()
    }

    #[inline]
    pub(crate) fn from_call(collector: SecretCollector) -> Self {
        Self::new(collector, SecretOrigin::Call)
    }

    pub(crate) fn from_settings(collector: SecretCollector) -> Self {
        Self::new(collector, SecretOrigin::Settings)
    }

    #[inline]
    pub(crate) fn from_arguments(collector: SecretCollector) -> Self {
        Self::new(collector, SecretOrigin::Arguments)
    }

    #[inline]
    fn new(collector: SecretCollector, origin: SecretOrigin) -> Self {
        if collector.values.is_empty() { Self::default() } else { Self::build(collector, origin) }
    }

    fn build(collector: SecretCollector, origin: SecretOrigin) -> Self {
        let is_recorded = vec![false; collector.values.len()];
        let mut forms = MatchScope::ALL.map(|_| Vec::new());
        for (index, (value, scope)) in collector.values.into_iter().enumerate() {
            let is_passphrase = value.len() >= MIN_PASSPHRASE_LENGTH && !value.contains(['/', '\\']);
            let is_distinctive = scope == MatchScope::Argument || (scope == MatchScope::Field && is_passphrase);
            let scope = if origin == SecretOrigin::Settings && is_distinctive { MatchScope::Action } else { scope };
            forms[scope as usize].extend(list_forms(value).into_iter().map(|form| (form, index)));
        }
        let groups = MatchScope::ALL.into_iter().zip(forms).filter_map(|(scope, forms)| {
            let min_length = forms.iter().map(|(form, _)| form.len()).min()?;
            Some(ValueGroup { scope, matcher: ValueMatcher::new(forms), min_length, fragment_index: OnceLock::new() })
        });
        Self { origin, groups: groups.collect(), is_recorded }
    }

    /// Stops redacting the values that the redacted `input` still contains. Redacting one elsewhere would protect
    /// nothing, lose evidence, and show the reader that it is the secret.
    pub(crate) fn exclude_recorded_values(&mut self, input: &Json<'_>) {
        for group in self.groups.iter().filter(|group| group.scope > MatchScope::Action) {
            for (_, token) in input.tokens() {
                let Token::String(string) = token else { continue };
                let text = string.to_wtf8();
                for (range, &index) in group.matcher.find_matches(&text) {
                    self.is_recorded[index] |= is_separate_value(&text, &range);
                }
            }
        }
    }

    /// Whether any value is redacted in `scope` and fits in `length` bytes. A message may hold a truncated one.
    #[inline]
    fn may_match(&self, length: usize, scope: MatchScope) -> bool {
        self.groups.iter().any(|group| group.scope <= scope && (group.min_length <= length || scope == MatchScope::Any))
    }

    /// Adds the repetitions in the strings and keys of `value` to `secrets`, which stay sorted and disjoint.
    #[inline]
    pub(crate) fn find_in_json(&self, value: &Json<'_>, scope: MatchScope, secrets: &mut Vec<Secret>) {
        if self.may_match(value.as_str().len(), scope) {
            self.search_tokens(value, scope, secrets);
        }
    }

    fn search_tokens(&self, value: &Json<'_>, scope: MatchScope, secrets: &mut Vec<Secret>) {
        let (initial_count, mut last_key) = (secrets.len(), Text::default());
        let has_argument_group = self.groups.iter().any(|group| group.scope == MatchScope::Argument);
        for (quoted, token) in value.tokens() {
            let found = match token {
                // A word of an argument may equal a key that the format defines.
                Token::Key(_) if self.origin == SecretOrigin::Arguments => continue,
                Token::Key(key) => {
                    last_key = key;
                    self.list_repetitions(&last_key, MatchScope::Action)
                }
                Token::String(string) if has_argument_group => {
                    // A long key is not searched again for each item of its array.
                    let key = last_key.escaped();
                    self.list_repetitions(&string, scope.narrow_to_member(&key[..key.floor_char_boundary(64)]))
                }
                Token::String(string) => self.list_repetitions(&string, scope),
                _ => continue,
            };
            secrets.extend(found.into_iter().map(|it| it.shift(quoted.start + 1, SecretKind::Suspected)));
        }
        if secrets.len() > initial_count {
            *secrets = merge_overlapping(std::mem::take(secrets));
        }
    }

    /// Adds the repetitions in `string` to `secrets`, which stay sorted and disjoint.
    #[inline]
    pub(crate) fn find_in_string(&self, string: &Text<'_>, scope: MatchScope, secrets: &mut Vec<Secret>) {
        if self.may_match(string.escaped().len(), scope) {
            secrets.extend(self.list_repetitions(string, scope));
            *secrets = merge_overlapping(std::mem::take(secrets));
        }
    }

    fn list_repetitions(&self, string: &Text<'_>, scope: MatchScope) -> Vec<Secret> {
        if !self.may_match(string.escaped().len(), scope) {
            return Vec::new();
        }
        let text = string.to_wtf8();
        // A caller does not have the server's secrets to encode, and decoding would slow every call.
        let ranges = if self.origin == SecretOrigin::Settings && scope <= MatchScope::Argument {
            self.find_literal(&text, scope, is_separate_value)
        } else {
            let find = |text: &[u8]| self.find_literal_or_encoded(text, scope);
            [find(&text), escapes::find_escaped(&text, &find)].concat()
        };
        let secrets = ranges.into_iter().map(|range| match self.origin {
            SecretOrigin::Arguments => Secret::new_in_text(range, Self::ARGUMENT_VALUE_RULE),
            SecretOrigin::Call | SecretOrigin::Settings => Secret::new_masked(range),
        });
        to_escaped_ranges(string, merge_overlapping(secrets.collect()))
    }

    fn find_literal_or_encoded(&self, text: &[u8], scope: MatchScope) -> Vec<Range<usize>> {
        let mut ranges = self.find_literal(text, scope, is_separate_value);
        let lengths = self.groups.iter().filter(|group| group.scope <= scope).map(|group| group.min_length);
        let min_length = lengths.min().unwrap_or(0).max(MIN_ENCODED_LENGTH);
        let find = |decoded: &[u8]| self.find_literal(decoded, scope, |_, range| range.len() >= MIN_ENCODED_LENGTH);
        [&BASE64, &HEX].into_iter().for_each(|radix| radix.find_encoded(text, min_length, find, &mut ranges));
        if scope == MatchScope::Any {
            self.find_truncated(text, &mut ranges);
        }
        merge_ranges(ranges)
    }

    fn find_truncated(&self, text: &[u8], ranges: &mut Vec<Range<usize>>) {
        let ellipses = find_ellipses(text);
        for group in self.groups.iter().filter(|_| !ellipses.is_empty()) {
            let fragment_index = group.fragment_index.get_or_init(|| FragmentIndex::new(group.matcher.values()));
            let fragments = fragment_index.find_fragments(text, &ellipses).into_iter();
            let fragments =
                fragments.filter(|(range, index)| !self.is_recorded[*index] && is_separate_value(text, range));
            ranges.extend(fragments.map(|(range, _)| range));
        }
    }

    fn find_literal(
        &self,
        text: &[u8],
        scope: MatchScope,
        accept: fn(&[u8], &Range<usize>) -> bool,
    ) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        for group in self.groups.iter().filter(|group| group.scope <= scope && group.min_length <= text.len()) {
            let may_be_name = scope == MatchScope::Argument && group.scope == scope;
            for (range, &index) in group.matcher.find_matches(text) {
                if !self.is_recorded[index] && accept(text, &range) && !(may_be_name && is_in_path(text, &range)) {
                    ranges.push(range);
                }
            }
        }
        merge_ranges(ranges)
    }
}

impl Secret {
    /// Replaces `secrets`, which are sorted and disjoint ranges of `text`.
    pub(crate) fn replace_all(text: &str, secrets: &[Self]) -> String {
        secret::replace(text, secrets)
    }
}

/// Returns `value` and the variants that the matcher does not derive: non-ASCII case, `+` for a space, and normal forms.
fn list_forms(value: String) -> Vec<Vec<u8>> {
    let mut variants = if value.is_ascii() { Vec::new() } else { vec![value.to_lowercase(), value.to_uppercase()] };
    variants.extend(value.contains(' ').then(|| value.replace(' ', "+")));
    let min_length = value.len().min(3);
    variants.push(value);
    let normal_forms = variants.iter().map(|variant| escapes::normalize(variant.as_bytes()).into_owned());
    let mut forms: Vec<_> = normal_forms.filter(|form| form.len() >= min_length).collect();
    forms.extend(variants.into_iter().map(String::into_bytes));
    forms.sort_unstable();
    forms.dedup();
    forms
}

fn merge_ranges(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
        overlaps
    });
    ranges
}

/// Whether the match at `range` is long or a whole word, and is not a part of the marker.
fn is_separate_value(text: &[u8], range: &Range<usize>) -> bool {
    let is_alphanumeric = |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
    let is_whole_word = !is_alphanumeric(range.start.checked_sub(1)) && !is_alphanumeric(Some(range.end));
    let is_in_marker =
        (range.end.saturating_sub(MARKER.len())..=range.start).any(|at| text[at..].starts_with(MARKER.as_bytes()));
    (is_whole_word || range.len() >= MIN_SUBSTRING_LENGTH) && !is_in_marker
}

/// Whether the match at `range` is a segment of a path, a file name or a host name.
fn is_in_path(text: &[u8], range: &Range<usize>) -> bool {
    matches!(text[..range.start], [.., b'/' | b'\\' | b'.' | b'@'])
        || matches!(text[range.end..], [b'/' | b'\\', ..] | [b'.', b'a'..=b'z' | b'A'..=b'Z', ..])
}
