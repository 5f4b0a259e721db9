//! Extracts the values to search for from the secrets that the rules found.

use std::collections::BTreeMap;

use super::escapes::normalize;
use super::radix::BASE64;
use super::scope::MatchScope;
use crate::json::{Json, Text, Token};
use crate::redact::forms::headers;
use crate::redact::scan::is_in_list;
use crate::redact::secret::{Replacement, Secret};
use crate::redact::syntax::is_placeholder;
use crate::redact::{Rules, looks_like_credential};

/// Authorization schemes besides those of the header rule.
const OTHER_SCHEMES: &str = "dpop jwt oauth";
/// Shorter values give too many false positives.
const MIN_LENGTH: usize = 3;
/// The number of ordinary words that one call may declare secret. A dictionary would erase every error message.
const MAX_WORD_COUNT: usize = 16;

/// Collects values, each with the first scope that redacts it.
#[derive(Default)]
pub(crate) struct SecretCollector {
    pub(super) values: BTreeMap<String, MatchScope>,
    word_count: usize,
}

impl SecretCollector {
    /// Adds the `secrets` that `rules` found in `value`.
    pub fn add_secrets(&mut self, rules: &Rules, value: &Json<'_>, secrets: &[Secret]) {
        for secret in secrets {
            let escaped = &value.as_str()[secret.range.clone()];
            match secret.replacement {
                Replacement::String(depth) => self.add_json(escaped, depth),
                Replacement::Marker => self.add_with_parts(&Text::from_escaped(escaped).decode()),
                Replacement::Delete => self.add_url_part(rules, &Text::from_escaped(escaped).decode()),
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.values.iter().for_each(|(value, &scope)| _ = self.insert(value, scope));
    }

    /// Adds every string, number and nested key of `arguments`, and each of their words, for [`MatchScope::Action`].
    pub fn add_all_values(&mut self, arguments: &Json<'_>) {
        for (_, argument) in arguments.members() {
            for (_, token) in argument.tokens() {
                let text = match &token {
                    Token::String(string) | Token::Key(string) => string.decode(),
                    Token::Number(number) => number.as_str().into(),
                    _ => continue,
                };
                let words = text.split(|it: char| !it.is_alphanumeric()).filter(|word| word.len() >= MIN_LENGTH);
                for value in words.chain(text.contains(char::is_alphanumeric).then_some(text.trim())) {
                    self.insert(value, MatchScope::Action);
                }
            }
        }
    }

    fn add_json(&mut self, escaped: &str, embedding_depth: u32) {
        if embedding_depth > 0 {
            return self.add_json(&Text::from_escaped(escaped).decode(), embedding_depth - 1);
        }
        for (_, token) in Json::from_valid(escaped).tokens() {
            match token {
                Token::String(string) => self.add_with_parts(&string.decode()),
                Token::Number(number) => self.add(number.as_str(), MatchScope::Any),
                _ => {}
            }
        }
    }

    /// An error may quote only the token of `Bearer …`, the password in `Basic …`, one cookie or one line of a key.
    fn add_with_parts(&mut self, value: &str) {
        let value = value.trim();
        self.add(value, MatchScope::Action);
        if let Some((scheme, credentials)) = value.split_once(' ')
            && [headers::SCHEMES, OTHER_SCHEMES].iter().any(|list| is_in_list(list, scheme.as_bytes()))
        {
            self.add(credentials, MatchScope::Action);
            if scheme.eq_ignore_ascii_case("basic")
                && let Some(Ok(decoded)) = BASE64.decode_whole(credentials.as_bytes()).map(String::from_utf8)
                && let Some((_, password)) = decoded.split_once(':')
            {
                self.add(password, MatchScope::Action);
            }
        }
        let parts = value.split(|it: char| it.is_whitespace() || ";,=:\"".contains(it));
        let parts = parts.filter(|part| part.len() < value.len() && looks_like_credential(part.as_bytes()));
        // The parts of any other value could be the operands of a command.
        let is_cookie_list = value.split(';').all(|pair| pair.contains('=') && !pair.trim().contains(' '));
        parts.for_each(|part| self.add(part, if is_cookie_list { MatchScope::Action } else { MatchScope::Field }));
    }

    /// `part` is `user:password@`, or a query and fragment.
    fn add_url_part(&mut self, rules: &Rules, part: &str) {
        if let Some(user_info) = part.strip_suffix('@').filter(|_| !part.starts_with(['?', '#'])) {
            let password = user_info.split_once(':').map_or(user_info, |(_, password)| password);
            return self.add_url_encoded(password, MatchScope::Action);
        }
        self.add(part.trim_start_matches(['?', '#']), MatchScope::Any);
        for pair in part.split(['?', '&', '#']) {
            let value = pair.split_once('=').map_or(pair, |(_, value)| value);
            // Most parameters are not secrets, although the format removes them all.
            if value.len() >= 12 || looks_like_credential(value.as_bytes()) {
                let is_secret = !rules.find_in_text(&format!("see https://host/?{pair}")).is_empty();
                self.add_url_encoded(value, if is_secret { MatchScope::Action } else { MatchScope::Any });
            }
        }
    }

    /// The scope is that of the decoded value, so that encoding a command does not make it look random.
    fn add_url_encoded(&mut self, value: &str, min_scope: MatchScope) {
        let decoded = normalize(value.as_bytes());
        if let Some(scope) = MatchScope::classify(&String::from_utf8_lossy(&decoded)) {
            self.add(value, scope.max(min_scope));
        }
    }

    fn add(&mut self, value: &str, min_scope: MatchScope) {
        if value.len() < MIN_LENGTH || is_placeholder(value.as_bytes()) {
            return;
        }
        let Some(scope) = MatchScope::classify(value) else { return };
        let is_word = scope == MatchScope::Any && value.chars().all(char::is_alphabetic);
        if !is_word || self.word_count < MAX_WORD_COUNT {
            let is_new = self.insert(value, scope.max(min_scope));
            self.word_count += usize::from(is_word && is_new);
        }
    }

    /// Returns whether `value` is new.
    fn insert(&mut self, value: &str, scope: MatchScope) -> bool {
        match self.values.get_mut(value) {
            Some(earlier) => *earlier = scope.min(*earlier),
            None => return self.values.insert(value.to_owned(), scope).is_none(),
        }
        false
    }
}
