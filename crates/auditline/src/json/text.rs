//! JSON strings.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

/// A JSON string, stored in escaped form and decoded on demand.
///
/// Unlike a Rust string, it can contain an unpaired surrogate. Equality compares the unescaped text.
///
/// ```
/// use auditline::json::{Json, Text};
///
/// let value = Json::parse(r#""caf\u00e9""#)?;
/// assert_eq!(value.as_text(), Some(Text::from("café")));
/// # Ok::<(), auditline::json::SyntaxError>(())
/// ```
#[derive(Clone, Default)]
pub struct Text<'a>(Cow<'a, str>);

impl<'a> Text<'a> {
    /// Wraps the contents of a valid JSON string, without the quotes.
    #[inline]
    pub(crate) fn from_escaped(escaped: impl Into<Cow<'a, str>>) -> Self {
        Self(escaped.into())
    }

    /// The source text between the quotes, including escapes.
    #[inline]
    pub fn escaped(&self) -> &str {
        &self.0
    }

    /// The unescaped text. An unpaired surrogate becomes U+FFFD.
    #[inline]
    pub fn decode(&self) -> Cow<'_, str> {
        self.borrowed().into_decoded()
    }

    /// Like [`decode`](Self::decode), but the result may outlive `self`.
    #[inline]
    pub fn into_decoded(self) -> Cow<'a, str> {
        if has_escape(self.0.as_bytes()) { Cow::Owned(decode_lossy(&self.0)) } else { self.0 }
    }

    /// The exact text as WTF-8, the superset of UTF-8 that allows unpaired surrogates.
    #[inline]
    pub fn to_wtf8(&self) -> Cow<'_, [u8]> {
        unescape(self.0.as_bytes())
    }

    /// Whether the text has no characters.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A copy that borrows from `self`.
    #[inline]
    pub fn borrowed(&self) -> Text<'_> {
        Text(Cow::Borrowed(&self.0))
    }

    /// Copies all borrowed data.
    pub fn into_owned(self) -> Text<'static> {
        Text(Cow::Owned(self.0.into_owned()))
    }
}

#[inline]
fn has_escape(escaped: &[u8]) -> bool {
    // Most strings are keys and names, for which two overlapping words are quicker than a call.
    let has_backslash = |word: u64| {
        const ONES: u64 = u64::MAX / 0xff;
        let difference = word ^ (ONES * u64::from(b'\\'));
        difference.wrapping_sub(ONES) & !difference & (ONES << 7) != 0
    };
    match (escaped.first_chunk().zip(escaped.last_chunk()), escaped.len()) {
        (Some((first, last)), ..=16) => {
            has_backslash(u64::from_le_bytes(*first)) | has_backslash(u64::from_le_bytes(*last))
        }
        (Some(_), _) => memchr::memchr(b'\\', escaped).is_some(),
        (None, _) => escaped.contains(&b'\\'),
    }
}

/// Decodes the contents of a valid JSON string to WTF-8.
#[inline]
pub(super) fn unescape(escaped: &[u8]) -> Cow<'_, [u8]> {
    if has_escape(escaped) { Cow::Owned(unescape_with_serde(escaped)) } else { Cow::Borrowed(escaped) }
}

/// `deserialize_bytes` keeps the unpaired surrogates that serde_json rejects in a string.
fn unescape_with_serde(escaped: &[u8]) -> Vec<u8> {
    struct Bytes;
    impl serde::de::Visitor<'_> for Bytes {
        type Value = Vec<u8>;
        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("a string")
        }
        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    let quoted = [b"\"", escaped, b"\""].concat();
    serde::Deserializer::deserialize_bytes(&mut serde_json::Deserializer::from_slice(&quoted), Bytes)
        .expect("a `Text` contains a valid JSON string")
}

fn decode_lossy(escaped: &str) -> String {
    String::from_utf8(unescape_with_serde(escaped.as_bytes())).unwrap_or_else(|error| {
        let mut decoded = String::new();
        for chunk in error.as_bytes().utf8_chunks() {
            decoded.push_str(chunk.valid());
            // A surrogate yields three invalid chunks, of which the first is 0xED.
            if chunk.invalid() == [0xed] {
                decoded.push(char::REPLACEMENT_CHARACTER);
            }
        }
        decoded
    })
}

impl<'a> From<Cow<'a, str>> for Text<'a> {
    fn from(unescaped: Cow<'a, str>) -> Self {
        // The fold has no early exit, so the compiler vectorizes it.
        if !unescaped.bytes().fold(false, |any, byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
            return Self(unescaped);
        }
        let quoted = serde_json::Value::from(unescaped).to_string();
        Self(Cow::Owned(quoted[1..quoted.len() - 1].to_owned()))
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(unescaped: &'a str) -> Self {
        Cow::Borrowed(unescaped).into()
    }
}

impl From<String> for Text<'_> {
    fn from(unescaped: String) -> Self {
        Cow::<str>::Owned(unescaped).into()
    }
}

impl PartialEq<Text<'_>> for Text<'_> {
    #[inline]
    fn eq(&self, other: &Text<'_>) -> bool {
        self.0 == other.0 || self.to_wtf8() == other.to_wtf8()
    }
}

impl Eq for Text<'_> {}

impl PartialEq<str> for Text<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn eq(&self, unescaped: &str) -> bool {
        // An escape is always longer than the character that it encodes.
        match self.0.len().cmp(&unescaped.len()) {
            Ordering::Less => false,
            Ordering::Equal => self.0 == unescaped && unescaped.bytes().all(|byte| byte != b'\\'),
            Ordering::Greater => {
                let may_match_first_byte = |first| first == b'\\' || unescaped.as_bytes().first() == Some(&first);
                may_match_first_byte(self.0.as_bytes()[0]) && *self.to_wtf8() == *unescaped.as_bytes()
            }
        }
    }
}

impl PartialEq<&str> for Text<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn eq(&self, unescaped: &&str) -> bool {
        self == *unescaped
    }
}

impl Hash for Text<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.to_wtf8().hash(state);
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.decode())
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{}\"", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backslash_is_found_at_every_offset() {
        for length in 0..40 {
            let text: Vec<_> = (0..length).map(|index| [b'[', b']', 0xdc, b'a'][index % 4]).collect();
            assert!(!has_escape(&text));
            assert!((0..length).all(|index| has_escape(&[&text[..index], b"\\", &text[index + 1..]].concat())));
        }
    }
}
