//! Decides from the form of a secret where its repetitions are redacted.
//!
//! The caller chooses its secrets, and could hide an action by passing a part of it as `password`. So the more a text
//! says about the action, the less a value may resemble a name to be redacted in it.

use super::radix::BASE64;
use crate::redact::looks_like_credential;
use crate::redact::scan::is_in_list;

/// Substrings of the keys whose values say what a call does, or to what.
const ACTION_KEY_PARTS: &str = "command cmd arg script code sql query statement path file dir folder url uri host \
    table database db repo branch bucket name id target source dest program";
/// Words that say how a call failed, and the keywords of configuration files.
const DIAGNOSTIC_WORDS: &str = "access allowed blocked cannot could deleted denied directory error exception exist \
    exists failed failure false file forbidden found invalid no none not null operation permission permitted refused \
    rejected removed such timeout true unauthorized unknown yes";
/// Bytes that separate the parts of a path, an address or a command line.
const DELIMITERS: &[u8] = b"/\\.:@;,|&<>$`(){}'\"";

/// The kind of text that is searched. Each kind loses the secrets of the previous kind, and more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MatchScope {
    /// A command, a path, a name or a key. It loses only random-looking values.
    Action,
    /// Any other argument. It also loses a password that could be a name, such as `hunter2`.
    Argument,
    /// A field that the server supplies, such as an artifact or `error.type`. It also loses a passphrase.
    Field,
    /// An error message or a response, which may quote any input. It also loses a single word.
    Any,
}

impl MatchScope {
    pub(super) const ALL: [Self; 4] = [Self::Action, Self::Argument, Self::Field, Self::Any];

    /// Returns the scope of the value of `key` in an object that has this scope.
    pub(super) fn narrow_to_member(self, key: &str) -> Self {
        let is_action_key = |key: String| ACTION_KEY_PARTS.split_ascii_whitespace().any(|part| key.contains(part));
        if self == Self::Argument && is_action_key(key.to_ascii_lowercase()) { Self::Action } else { self }
    }

    /// Returns the first scope in which `secret` is redacted, or `None` if it is too common to be secret.
    pub(super) fn classify(secret: &str) -> Option<Self> {
        let bytes = secret.as_bytes();
        if looks_like_credential(bytes) && !has_delimited_word(bytes) && !is_encoded_command(bytes) {
            let has_password_symbol = bytes.iter().any(|byte| b"!#%^".contains(byte));
            return Some(if has_password_symbol || is_random(bytes) { Self::Action } else { Self::Argument });
        }
        let is_identifier = bytes.iter().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(byte));
        if is_diagnostic(secret) {
            None
        } else if bytes.len() < 8 || is_path(secret) || (is_identifier && !is_random(bytes)) {
            Some(Self::Any)
        } else {
            Some(Self::Field)
        }
    }
}

fn is_path(value: &str) -> bool {
    value.starts_with(['/', '~', '.'])
}

/// Whether `value` changes between lowercase letters, uppercase letters and digits more often than a name does.
fn is_random(value: &[u8]) -> bool {
    let get_class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let is_transition = |&index: &usize| {
        let (left, right) = (value[index - 1], value[index]);
        let starts_word = left.is_ascii_uppercase()
            && value.get(index..index + 2).is_some_and(|rest| rest.iter().all(u8::is_ascii_lowercase));
        left.is_ascii_alphanumeric()
            && right.is_ascii_alphanumeric()
            && get_class(left) != get_class(right)
            && !starts_word
    };
    let transition_count = (1..value.len()).filter(is_transition).count();
    value.len() >= 8 && transition_count >= (value.len() / 4).clamp(4, 8)
}

/// Whether `value` has a word between delimiters, as `Xk29fLq0Zt;reboot` and `db1.example` do.
fn has_delimited_word(value: &[u8]) -> bool {
    let is_word = |part: &[u8]| match part {
        [first, rest @ ..] if first.is_ascii_alphabetic() && !rest.is_empty() && part.len() < value.len() => {
            rest.iter().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(byte))
                || (part.len() >= 3 && part.iter().all(u8::is_ascii_uppercase))
        }
        _ => false,
    };
    value.split(|byte| DELIMITERS.contains(byte)).any(is_word)
}

/// Whether `value` is the base64 of several words, as in `echo … | base64 -d | sh`.
fn is_encoded_command(value: &[u8]) -> bool {
    BASE64.decode_whole(value).is_some_and(|decoded| {
        decoded.contains(&b' ') && decoded.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
    })
}

/// Whether at least half of the words of `value` are in [`DIAGNOSTIC_WORDS`].
fn is_diagnostic(value: &str) -> bool {
    let words = || value.split_whitespace().map(|word| word.trim_end_matches([':', ',', '.']));
    let is_listed = |word: &&str| is_in_list(DIAGNOSTIC_WORDS, word.as_bytes());
    value.len() <= 256 && !words().any(|word| is_random(word.as_bytes())) && {
        2 * words().filter(is_listed).count() >= words().count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scope_follows_from_the_form_of_the_value() {
        let cases: [(_, &[&str]); 5] = [
            (Some(MatchScope::Action), &["Xk29fLq0Zt", "9f86d081884c7d65", "Xk29/fLq0+Zt7Rw=", "Winter2031!"]),
            (Some(MatchScope::Argument), &["hunter2"]),
            (Some(MatchScope::Field), &["rm -rf /data", "Xk29fLq0Zt;reboot", "db1.example", "cm0gLXJmIC9kYXRh"]),
            (Some(MatchScope::Any), &["letmein", "OutcomeUnknown", "/srv/db1/Xk29fLq0Zt", "4711"]),
            (None, &["denied", "Permission denied", "true"]),
        ];
        for (expected, values) in cases {
            values.iter().for_each(|value| assert_eq!(MatchScope::classify(value), expected, "{value}"));
        }
    }
}
