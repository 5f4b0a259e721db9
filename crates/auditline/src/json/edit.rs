//! Rewrites an object's text so that only the edited members change.

use super::text::Text;
use super::walk::{RawMember, raw_members};

/// The offset of `part` in `whole`, of which it must be a slice.
pub(crate) fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// Appends valid JSON with each CR and LF replaced by a space. They can occur only as whitespace.
pub(crate) fn push_on_one_line(output: &mut String, json: &str) {
    match memchr::memchr2(b'\n', b'\r', json.as_bytes()) {
        None => output.push_str(json),
        Some(_) => output.push_str(&json.replace(['\n', '\r'], " ")),
    }
}

/// Replaces each LF from offset `start` with a space. A CR is preserved, because a line may contain one.
pub(crate) fn join_lines(output: &mut String, start: usize) {
    if memchr::memchr(b'\n', &output.as_bytes()[start..]).is_some() {
        let joined = output[start..].replace('\n', " ");
        output.replace_range(start.., &joined);
    }
}

/// Writes an edited copy of an object. The caller visits every existing member in order, adds new members, and
/// then calls `finish`.
pub(crate) struct ObjectEditor<'s, 'o> {
    source: &'s str,
    output: &'o mut String,
    /// The end of the last member visited.
    visited_end: usize,
    is_empty: bool,
}

impl<'s, 'o> ObjectEditor<'s, 'o> {
    pub(crate) fn new(source: &'s str, output: &'o mut String) -> Self {
        let contents = source.trim_ascii_start()[1..].trim_ascii_start();
        let visited_end = offset_in(source, contents);
        output.push_str(&source[..visited_end]);
        Self { source, output, visited_end, is_empty: true }
    }

    pub(crate) fn keep(&mut self, member: RawMember<'s>) {
        self.replace(member).push_str(member.value());
    }

    /// Keeps the member's key. The caller appends its value.
    pub(crate) fn replace(&mut self, member: RawMember<'s>) -> &mut String {
        let start = if self.is_empty { offset_in(self.source, member.key()) - 1 } else { self.visited_end };
        self.output.push_str(&self.source[start..offset_in(self.source, member.value())]);
        self.is_empty = false;
        self.remove(member);
        self.output
    }

    pub(crate) fn remove(&mut self, member: RawMember<'s>) {
        self.visited_end = offset_in(self.source, member.value()) + member.value().len();
    }

    /// Starts a new member. The caller appends its value.
    pub(crate) fn add(&mut self, escaped_key: &str) -> &mut String {
        self.output.extend([if self.is_empty { "\"" } else { ",\"" }, escaped_key, "\":"]);
        self.is_empty = false;
        self.output
    }

    pub(crate) fn finish(self) {
        self.output.push_str(&self.source[self.visited_end..]);
    }
}

/// The valid object `source` with one member set, or removed when `value` is `None`.
pub(crate) fn with_member(source: &str, key: &str, mut value: Option<&str>) -> String {
    let mut output = String::with_capacity(source.len() + value.map_or(0, |it| key.len() + it.len() + 4));
    let mut editor = ObjectEditor::new(source, &mut output);
    for member in raw_members(source) {
        if !member.is_named(key) {
            editor.keep(member);
        } else if let Some(value) = value.take() {
            push_on_one_line(editor.replace(member), value);
        } else {
            editor.remove(member);
        }
    }
    if let Some(value) = value {
        push_on_one_line(editor.add(Text::from(key).escaped()), value);
    }
    editor.finish();
    output
}
