//! Finds secrets in JSON: under credential keys, in name-value pairs, and inside strings.

use std::ops::Range;

use super::catalog::{CREDENTIAL_KEY, CUSTOM_KEY, URL_QUERY};
use super::custom::{CustomRules, NO_CUSTOM_RULES};
use super::forms::{assignments, urls};
use super::names::{NameClass, classify_name, is_documented_key};
use super::prefilter::{self, PatternKind, PatternMatch};
use super::scan::{Container, Visitor, is_in_list, parse_embedded_json, skip_forward, walk_json};
use super::secret::{MARKER, Secret, SecretKind, merge_overlapping, to_escaped_ranges};
use super::siblings::{SiblingRules, Siblings};
use super::syntax::is_placeholder;
use super::text;
use super::values::{contains_password_like_word, is_location, is_non_secret_form};
use crate::json::{Json, Text, Token, Tokens};

/// Prefilter for JSON text or the escaped content of one string. False means that there is no secret.
#[cfg_attr(not(debug_assertions), inline)]
pub fn may_contain_secret(raw_json: &str) -> bool {
    may_contain_secret_in_ranges(raw_json, std::iter::once(0..raw_json.len()))
}

/// Like [`may_contain_secret`], for JSON text that has no pattern outside `ranges`. Each is a whole value or member.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn may_contain_secret_in_ranges(raw_json: &str, mut ranges: impl Iterator<Item = Range<usize>>) -> bool {
    let raw = raw_json.as_bytes();
    ranges.any(|range| prefilter::any_match_in_range(raw, range, |matched| !is_exempt(raw, matched)))
        || urls::may_contain_secret(raw)
}

/// Whether no rule can accept `matched`, for the cases that are frequent in records.
fn is_exempt(raw: &[u8], matched: PatternMatch) -> bool {
    match (matched.kind, &raw[matched.end..]) {
        // `risk_type`. A backslash may start an escape for a word boundary.
        (PatternKind::Token(_), _) => {
            let before = &raw[matched.start.saturating_sub(6)..matched.start];
            before.last().is_some_and(u8::is_ascii_alphanumeric) && !before.contains(&b'\\')
        }
        // `store_id`. A key has another underscore after eight characters.
        (PatternKind::ResendKey, rest) => rest.get(8) != Some(&b'_') && !rest.iter().take(9).any(|&byte| byte == b'\\'),
        (PatternKind::Name, rest) if rest.starts_with(b"board") => true,
        (PatternKind::Session, rest) if rest.starts_with(br#"ion_id":"#) => true,
        (_, rest) => rest.starts_with(br#"":"[REDACTED]""#) || rest.starts_with(br#"": "[REDACTED]""#),
    }
}

/// Returns the secrets in `value` as ranges of [`Json::as_str`], sorted and without overlap.
///
/// Applies [`may_contain_secret`] first, so the caller need not.
#[inline]
pub fn find(value: &Json<'_>) -> Vec<Secret> {
    Search::BUILT_IN.find(value)
}

/// Returns the secrets in a JSON string as ranges of [`Text::escaped`].
#[inline]
pub fn find_in_string(string: &Text<'_>) -> Vec<Secret> {
    Search::BUILT_IN.find_in_string(string)
}

/// Returns the secrets in plain text.
pub fn find_in_text(text: &str) -> Vec<Secret> {
    Search::BUILT_IN.find_in_decoded(text.as_bytes())
}

/// The parameters of a search.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    custom: &'a CustomRules,
    /// The number of JSON strings that enclose the input.
    embedding_depth: u32,
    /// A key that is a URL keeps its query, except for secret parameters.
    is_key: bool,
}

impl<'a> Search<'a> {
    pub const BUILT_IN: Search<'static> = Search::new(&NO_CUSTOM_RULES);

    pub const fn new(custom: &'a CustomRules) -> Self {
        Self { custom, embedding_depth: 0, is_key: false }
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn may_match(self, raw_json: &str) -> bool {
        !self.custom.is_empty() || may_contain_secret(raw_json)
    }

    #[cfg_attr(not(debug_assertions), inline)]
    pub fn find(self, value: &Json<'_>) -> Vec<Secret> {
        if self.may_match(value.as_str()) { self.find_in_json(value) } else { Vec::new() }
    }

    pub fn find_in_json(self, value: &Json<'_>) -> Vec<Secret> {
        let mut visitor = SecretVisitor {
            source: value.as_str(),
            search: self,
            siblings: SiblingRules::new(value.as_str(), self.embedding_depth > 0),
            secrets: Vec::new(),
        };
        walk_json(value, &mut Vec::new(), &mut visitor);
        visitor.secrets.append(&mut visitor.siblings.secrets);
        merge_overlapping(visitor.secrets)
    }

    #[cfg_attr(not(debug_assertions), inline)]
    pub fn find_in_string(self, string: &Text<'_>) -> Vec<Secret> {
        if !self.may_match(string.escaped()) {
            return Vec::new();
        }
        to_escaped_ranges(string, self.find_in_decoded(&string.to_wtf8()))
    }

    /// Searches a decoded string, which may itself be JSON.
    pub fn find_in_decoded(self, content: &[u8]) -> Vec<Secret> {
        let Some(embedded) = parse_embedded_json(content.trim_ascii(), self.embedding_depth) else {
            let mut secrets = Vec::new();
            if !self.is_key {
                urls::find_in_whole_http_url(content, &mut secrets);
                // The content of a JSON file keeps links such as `https://example.org/#readme`.
                secrets.retain(|secret| {
                    let part = &content[secret.range.clone()];
                    self.embedding_depth == 0
                        || (secret.rule == URL_QUERY
                            && !part.starts_with(b"#/definitions/")
                            && contains_password_like_word(part))
                });
            }
            text::find_secrets(content, self.custom, &mut secrets);
            return merge_overlapping(secrets);
        };
        let offset = content.len() - content.trim_ascii_start().len();
        let secrets = Self { embedding_depth: self.embedding_depth + 1, ..self }.find_in_json(&embedded);
        secrets.into_iter().map(|secret| secret.shift(offset, SecretKind::Suspected)).collect()
    }
}

struct SecretVisitor<'a> {
    source: &'a str,
    search: Search<'a>,
    siblings: SiblingRules<'a>,
    secrets: Vec<Secret>,
}

impl Visitor for SecretVisitor<'_> {
    type State = Siblings;

    #[inline]
    fn visit_key(
        &mut self,
        object: &mut Container<Siblings>,
        key: &Text<'_>,
        range: Range<usize>,
        tokens: &mut Tokens<'_>,
    ) {
        let name = key.to_wtf8();
        SiblingRules::visit_key(&mut object.state, &name);
        if !self.may_match_token(&range) {
            return;
        }
        self.search_string(Search { is_key: true, ..self.search }, key, range.start, SecretKind::Suspected);
        let is_required = is_documented_key(&name) && self.search.embedding_depth == 0;
        let is_custom = self.search.custom.contains_key(&name);
        let Some(class) = classify_name(&name).or(is_custom.then_some(NameClass::Password)) else { return };
        let source = self.source.as_bytes();
        let rest = &source[skip_forward(source, range.end, |byte| byte == b':' || byte.is_ascii_whitespace())..];
        // The members of such a container are searched instead.
        let is_open = !class.is_credential()
            || (self.search.embedding_depth > 0
                && (assignments::starts_description(rest) || name.contains(&b'/') || name.ends_with(b"auth")));
        if matches!(rest, [b'{' | b'[', ..]) && is_open && !is_custom {
            return;
        }
        let mut after_value = tokens.clone();
        let Some(range) = after_value.skip_value() else { return };
        let value = Json::from_valid(&self.source[range.clone()]);
        let (kind, rule) = match () {
            () if value.as_text().is_some_and(|string| string == MARKER) => return,
            () if is_required => (SecretKind::DocumentedKey, CREDENTIAL_KEY),
            () if is_custom => (SecretKind::Suspected, CUSTOM_KEY),
            () if self.is_secret_member(&name, class, &value) => (SecretKind::Suspected, CREDENTIAL_KEY),
            () => return,
        };
        self.secrets.push(Secret::new_json_value(range, kind, rule));
        *tokens = after_value;
    }

    #[inline]
    fn visit_leaf(&mut self, parent: &mut Container<Siblings>, token: &Token<'_>, range: Range<usize>) {
        match token {
            Token::String(string) => {
                let has_pattern = self.may_match_token(&range);
                if has_pattern {
                    self.search_string(self.search, string, range.start, SecretKind::Url);
                }
                self.siblings.visit_scalar(parent, Some(string), range, has_pattern);
            }
            Token::Number(_) => self.siblings.visit_scalar(parent, None, range, false),
            _ => {}
        }
    }

    #[inline]
    fn enter_container(&mut self, parent: &Container<Siblings>, is_array: bool, _: usize) -> Siblings {
        self.siblings.enter_container(parent, is_array)
    }

    #[inline]
    fn leave_container(&mut self, _: &Container<Siblings>, closed: Container<Siblings>, _: usize) {
        self.siblings.leave_container(closed);
    }
}

impl SecretVisitor<'_> {
    /// Applies the prefilter to a string and the punctuation after it, which a short pattern includes.
    fn may_match_token(&self, range: &Range<usize>) -> bool {
        self.search.may_match(&self.source[range.start..self.source.len().min(range.end + 1)])
    }

    /// Whether `value` is a secret under `name`, which the format does not require to be redacted.
    fn is_secret_member(&self, name: &[u8], class: NameClass, value: &Json<'_>) -> bool {
        let string = value.as_text();
        let decoded = string.as_ref().map(Text::to_wtf8);
        let content = decoded.as_deref().unwrap_or(value.as_str().as_bytes());
        match class {
            // The `key` of a store or a map, and the `session` of a tool, say what the call acted on.
            NameClass::Ambiguous if is_in_list("key session sessionid sid", name) => false,
            NameClass::Partial | NameClass::Ambiguous | NameClass::Code => {
                class.get_setting_requirement().accepts(content)
            }
            _ if string.is_none() => !is_in_list("true false null [] {}", content) && !is_in_list("pass", name),
            _ if is_placeholder(content) => false,
            NameClass::Password if self.search.embedding_depth == 0 => {
                !(is_in_list("pwd", name) && is_location(content))
            }
            // A URL or a path may contain the credential that the name announces.
            _ => !is_non_secret_form(content) || content.contains(&b':') || contains_password_like_word(content),
        }
    }

    /// Reports the secrets in `string`, whose opening quote is at `offset`.
    fn search_string(&mut self, search: Search<'_>, string: &Text<'_>, offset: usize, best_kind: SecretKind) {
        self.secrets
            .extend(search.find_in_string(string).into_iter().map(|secret| secret.shift(offset + 1, best_kind)));
    }
}
