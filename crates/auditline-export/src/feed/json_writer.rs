//! Writes JSON whose strings have a size limit. The limit applies after escaping, which serde cannot express.

use std::fmt::{Display, Write};
use std::ops::Range;

use super::json_string::push_string;

/// The size limits of an escaped name, and of an escaped message, path or other text.
pub(super) const MAX_NAME_BYTES: usize = 1024;
pub(super) const MAX_TEXT_BYTES: usize = 8192;

const ELLIPSIS: &str = "…";

/// Appends one JSON value to a buffer. An empty key stands for an item of an array, or for the root.
pub(super) struct JsonWriter<'o> {
    out: &'o mut String,
    /// The offset of the value in `out`.
    start: usize,
    /// The keys of the open containers.
    path: Vec<&'static str>,
    /// The dotted names of the fields that were truncated.
    truncated_fields: Vec<String>,
}

impl<'o> JsonWriter<'o> {
    pub(super) fn new(out: &'o mut String) -> Self {
        Self { start: out.len(), out, path: Vec::with_capacity(8), truncated_fields: Vec::new() }
    }

    pub(super) fn count_bytes(&self) -> usize {
        self.out.len() - self.start
    }

    /// Writes an object, unless `write_members` writes nothing.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write_object(&mut self, key: &'static str, write_members: impl FnOnce(&mut Self)) {
        let start = self.out.len();
        self.write_container(key, ['{', '}'], write_members);
        if self.out.ends_with("{}") {
            self.out.truncate(start);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write_array(&mut self, key: &'static str, write_items: impl FnOnce(&mut Self)) {
        self.write_container(key, ['[', ']'], write_items);
    }

    /// Writes an array of objects, and omits the `items` after the one that exceeds `max_bytes`.
    pub(super) fn write_objects<T>(
        &mut self,
        key: &'static str,
        items: impl IntoIterator<Item = T>,
        max_bytes: usize,
        mut write_members: impl FnMut(&mut Self, T),
    ) {
        self.write_array(key, |json| {
            let max_length = json.out.len() + max_bytes;
            for item in items {
                if json.out.len() > max_length {
                    return json.add_truncated_field("");
                }
                json.write_object("", |json| write_members(json, item));
            }
        });
    }

    /// Writes a value whose `Display` output is valid JSON.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write_raw(&mut self, key: &str, value: impl Display) {
        self.write_key(key);
        let _ = write!(self.out, "{value}");
    }

    /// Writes a constant or the name of an enum variant, which needs no escaping.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write_keyword(&mut self, key: &str, keyword: &'static str) {
        self.write_key(key);
        self.out.push('"');
        self.out.push_str(keyword);
        self.out.push('"');
    }

    /// Writes as a string a value that needs no escaping, such as an id or a time.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write_plain(&mut self, key: &str, value: impl Display) {
        self.write_key(key);
        self.out.push('"');
        let _ = write!(self.out, "{value}");
        self.out.push('"');
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write_name(&mut self, key: &str, name: Option<impl AsRef<str>>) {
        self.write_optional(key, name, MAX_NAME_BYTES);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write_text(&mut self, key: &str, text: Option<impl AsRef<str>>) {
        self.write_optional(key, text, MAX_TEXT_BYTES);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write_optional(&mut self, key: &str, text: Option<impl AsRef<str>>, max_bytes: usize) {
        if let Some(text) = text {
            let content = self.write_string(key, text.as_ref());
            if self.truncate_string(content, max_bytes) {
                self.add_truncated_field(key);
            }
        }
    }

    /// Writes all of `text`, and returns the range of its content for [`truncate_string`](Self::truncate_string).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write_string(&mut self, key: &str, text: &str) -> Range<usize> {
        self.write_key(key);
        push_string(self.out, text)
    }

    /// Shortens a string's `content` to `max_bytes`, and returns whether it was longer. Later ranges become invalid.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn truncate_string(&mut self, content: Range<usize>, max_bytes: usize) -> bool {
        let is_too_long = content.len() > max_bytes;
        if is_too_long {
            self.replace_excess(content, max_bytes);
        }
        is_too_long
    }

    #[cold]
    fn replace_excess(&mut self, content: Range<usize>, max_bytes: usize) {
        let kept_length = find_boundary(&self.out[content.clone()], max_bytes.saturating_sub(ELLIPSIS.len()));
        self.out.replace_range(content.start + kept_length..content.end, ELLIPSIS);
    }

    /// Returns the names of the fields that were truncated so far, for the caller to state.
    pub(super) fn take_truncated_fields(&mut self) -> Vec<String> {
        std::mem::take(&mut self.truncated_fields)
    }

    #[cold]
    fn add_truncated_field(&mut self, key: &str) {
        let keys = self.path.iter().copied().chain([key]).filter(|key| !key.is_empty());
        let name = keys.collect::<Vec<_>>().join(".");
        if !self.truncated_fields.contains(&name) {
            self.truncated_fields.push(name);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write_container(&mut self, key: &'static str, [open, close]: [char; 2], write: impl FnOnce(&mut Self)) {
        self.write_key(key);
        self.out.push(open);
        self.path.push(key);
        write(self);
        self.path.pop();
        self.out.push(close);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write_key(&mut self, key: &str) {
        if !matches!(self.out.as_bytes()[self.start..].last(), None | Some(b'{' | b'[')) {
            self.out.push(',');
        }
        if !key.is_empty() {
            self.out.push('"');
            self.out.push_str(key);
            self.out.push_str("\":");
        }
    }
}

/// Returns the greatest length up to `max_bytes` that splits no character or escape sequence of `escaped`.
fn find_boundary(escaped: &str, max_bytes: usize) -> usize {
    let (end, mut offset) = (escaped.floor_char_boundary(max_bytes), 0);
    while let Some(start) = escaped[offset..end].find('\\').map(|distance| offset + distance) {
        offset = start + if escaped.as_bytes()[start + 1] == b'u' { r"\u0000".len() } else { r"\n".len() };
        if offset > end {
            return start;
        }
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn string_is_valid_at_every_limit() {
        let text = "a\"\\u€\n\u{1}\u{7f}😀\\";
        for max_bytes in ELLIPSIS.len()..40 {
            let mut out = String::new();
            let mut json = JsonWriter::new(&mut out);
            let content = json.write_string("", text);
            let is_truncated = json.truncate_string(content, max_bytes);
            let parsed: String = serde_json::from_str(&out).unwrap();
            assert!(out.len() - 2 <= max_bytes, "{out}");
            assert_eq!(is_truncated, parsed != text, "{out}");
            assert!(!is_truncated || text.starts_with(parsed.strip_suffix(ELLIPSIS).unwrap()), "{out}");
        }
    }
}
