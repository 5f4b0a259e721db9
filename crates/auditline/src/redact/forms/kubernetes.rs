//! Finds the values of a Kubernetes `Secret` in YAML.

use std::ops::Range;

use memchr::memmem;

use crate::redact::literals::{find_unquoted, find_value};
use crate::redact::scan::{is_in_list, skip_forward};
use crate::redact::syntax::{find_line_end, is_quote, skip_blanks, slice_line_before};
use crate::redact::values::Requirement;

/// Whether the word at `name` is the `Secret` of `kind: Secret`.
pub(in crate::redact) fn is_secret_kind(text: &[u8], name: Range<usize>) -> bool {
    &text[name.clone()] == b"Secret" && {
        let before = slice_line_before(text, name.start);
        before.strip_suffix(b"\"").or(before.strip_suffix(b"'")).unwrap_or(before).trim_ascii_end().ends_with(b"kind:")
    }
}

/// Reports the values under `data` and `stringData` in the document that contains `offset` and starts at or after
/// `from`. Returns the end of the document.
pub(in crate::redact) fn find_data_values(
    text: &[u8],
    from: usize,
    offset: usize,
    mut report: impl FnMut(Range<usize>),
) -> usize {
    let mut start = memmem::rfind(&text[from..offset], b"\n---").map_or(from, |at| from + at + 1);
    let end = memmem::find(&text[offset..], b"\n---").map_or(text.len(), |at| offset + at);
    // The indentation of `data:`, and of the keys under it.
    let (mut data_indent, mut key_indent) = (None, None);
    while start < end {
        let line = &text[..find_line_end(&text[..end], start)];
        let content = skip_blanks(line, start);
        let (indent, colon) = (content - start, skip_forward(line, content, |byte| byte != b':'));
        let mut value = skip_blanks(line, line.len().min(colon + 1));
        start = line.len() + 1;
        if line[content..].trim_ascii().is_empty() || line[content] == b'#' {
            continue;
        }
        if data_indent.is_none_or(|data_indent| indent <= data_indent) {
            (data_indent, key_indent) = (is_in_list("data stringData", &line[content..colon]).then_some(indent), None);
            // A flow mapping: `data: {a: b, c: d}`.
            while data_indent.is_some()
                && let Some(at) = memmem::find(&line[value..], b": ")
            {
                let range = find_value(line, value + at + 2, Requirement::Literal);
                value = range.as_ref().map_or(value + at + 2, |range| range.end);
                range.into_iter().for_each(&mut report);
            }
        } else if indent <= *key_indent.get_or_insert(indent) {
            let is_single_value =
                line.get(value).copied().is_some_and(is_quote) || !line[value..].trim_ascii().contains(&b' ');
            let requirement = if is_single_value { Requirement::Literal } else { Requirement::PasswordLike };
            find_value(line, value, requirement).into_iter().for_each(&mut report);
        } else if colon == line.len() {
            // A line of a block scalar.
            find_unquoted(line, content, Requirement::PasswordLike).into_iter().for_each(&mut report);
        }
    }
    end
}
