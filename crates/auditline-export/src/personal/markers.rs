//! Replacements for removed data: markers, keyed hashes and size metadata.

use std::fmt::Write;

use super::matches::Category;
use super::normalize::normalize;
use super::policy::{Level, Policy};

impl Policy {
    /// Appends `[EMAIL]` or `[WITHHELD 12 bytes]`, or with a key `[EMAIL:0123456789abcdef]`.
    pub(super) fn write_marker(&self, category: Category, value: &[u8], out: &mut String) {
        out.extend(["[", category.into()]);
        if category == Category::Withheld {
            let _ = write!(out, " {} {}", value.len(), if value.len() == 1 { "byte" } else { "bytes" });
        }
        if let Some(key) = &self.hash_key {
            out.extend([":", &key.hash_short(&canonicalize(category, value))]);
        }
        out.push(']');
    }

    /// Appends the metadata that replaces oversized `content`. An unkeyed digest allows a dictionary attack, so only
    /// [`Level::Full`] has one.
    pub(super) fn write_omission(&self, kind: &str, content: &[u8], out: &mut String) {
        let _ = write!(out, r#"{{"omitted":"{kind}","size_bytes":{}"#, content.len());
        let _ = match (self.level, &self.hash_key) {
            (Level::Full, _) => write!(out, r#","sha256":"{}""#, auditline::Digest::from_bytes(content)),
            (_, Some(key)) => write!(out, r#","hmac_sha256":"{}""#, const_hex::encode(key.hash(content))),
            (_, None) => Ok(()),
        };
        out.push('}');
    }
}

/// Returns the canonical form of `value`, so that `Ann@example.com` and `ann%40example.com` have the same hash.
fn canonicalize(category: Category, value: &[u8]) -> Vec<u8> {
    if matches!(category, Category::Withheld | Category::Actor) {
        return value.to_vec();
    }
    let mut bytes = normalize(value).trim_ascii().to_ascii_lowercase();
    if matches!(category, Category::Phone | Category::Card | Category::Account) {
        bytes.retain(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    }
    bytes
}

/// Appends `wtf8` as JSON string content. An unpaired surrogate is written as a `\u` escape.
pub(super) fn write_escaped(mut wtf8: &[u8], out: &mut String) {
    while let Some(chunk) = wtf8.utf8_chunks().next() {
        out.push_str(auditline::json::Text::from(chunk.valid()).escaped());
        wtf8 = match wtf8[chunk.valid().len()..] {
            [0xed, middle, last, ref rest @ ..] => {
                let _ = write!(out, "\\u{:04x}", 0xd000 | u32::from(middle & 0x3f) << 6 | u32::from(last & 0x3f));
                rest
            }
            // Drops the remainder of a character that a rule's length limit split.
            [_, ref rest @ ..] => rest,
            [] => return,
        };
    }
}
