//! The secrets in a URL and in headers, and their removal from text that is shown.

use std::collections::HashSet;
use std::sync::Mutex;

use auditline_util::lock;

use crate::verify::value::REDACTED;

/// A shorter value cannot be distinguished from other text.
pub const MIN_SECRET_BYTES: usize = 8;

/// A value that must not appear in the tree.
#[derive(Clone, PartialEq, Eq)]
pub struct Credential {
    /// Names the value in a message, as in "the session id".
    pub description: String,
    pub value: String,
}

impl Credential {
    /// Returns `None` if `value` is too short to search for.
    pub fn new(description: &str, value: &str) -> Option<Self> {
        (value.len() >= MIN_SECRET_BYTES).then(|| Self { description: description.to_owned(), value: value.to_owned() })
    }

    /// Splits off the scheme of an `Authorization` value and the names of cookies, which a server may store.
    pub fn list_in_header(name: &str, value: &str) -> Vec<Self> {
        let values = match name {
            "cookie" => value.split(';').map(|cookie| strip_label(cookie, '=').trim_matches('"')).collect(),
            "authorization" | "proxy-authorization" => vec![strip_label(value, ' ')],
            _ => vec![value],
        };
        let description = format!("the value of the header `{name}`");
        values.into_iter().filter_map(|value| Self::new(&description, value)).collect()
    }
}

/// Returns the part of `text` after the first `separator`, or all of it.
pub fn strip_label(text: &str, separator: char) -> &str {
    text.split_once(separator).map_or(text, |(_, value)| value).trim()
}

/// Replaces each run of [`MIN_SECRET_BYTES`] or more bytes of a secret, so that a truncated secret is hidden too.
#[derive(Default)]
pub struct SecretMask {
    fragments: Mutex<HashSet<Vec<u8>>>,
}

impl SecretMask {
    pub fn add_secret(&self, secret: &str) {
        lock(&self.fragments).extend(secret.as_bytes().windows(MIN_SECRET_BYTES).map(<[u8]>::to_vec));
    }

    pub fn mask_text(&self, text: &str) -> String {
        let fragments = lock(&self.fragments);
        let (mut masked, mut copied_end) = (String::new(), None);
        let windows = text.as_bytes().windows(MIN_SECRET_BYTES).enumerate();
        for (start, _) in windows.filter(|(_, window)| fragments.contains(*window)) {
            if copied_end.is_none_or(|end| end < start) {
                masked += &text[copied_end.unwrap_or(0)..text.floor_char_boundary(start)];
                masked += REDACTED;
            }
            copied_end = Some(text.ceil_char_boundary(start + MIN_SECRET_BYTES));
        }
        masked + &text[copied_end.unwrap_or(0)..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_and_truncated_secrets_are_masked() {
        let mask = SecretMask::default();
        mask.add_secret("0123456789abcdéf");
        for (text, expected) in [
            ("0123456789abcdéf", "[REDACTED]"),
            ("é 012345678…9abcdéf!", "é [REDACTED]…[REDACTED]!"),
            ("789abcdè", "[REDACTED]"),
            ("0123456 short", "0123456 short"),
        ] {
            assert_eq!(mask.mask_text(text), expected);
        }
    }

    #[test]
    fn schemes_and_cookie_names_are_not_secrets() {
        let list_values = |name, value| -> Vec<_> {
            Credential::list_in_header(name, value).into_iter().map(|credential| credential.value).collect()
        };
        assert_eq!(list_values("authorization", "Bearer  abcdefgh"), ["abcdefgh"]);
        assert_eq!(list_values("cookie", r#"language=en; session_id="abcd=fgh""#), ["abcd=fgh"]);
        assert_eq!(list_values("x-api-key", "abcd efgh"), ["abcd efgh"]);
    }
}
