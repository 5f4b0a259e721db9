//! Finds a secret in an XML element, or in the `value` field after a field that names a credential.

use std::ops::Range;

use super::assignments::parse_separator;
use crate::redact::literals::{find_in_range, find_value, parse_quoted};
use crate::redact::names::{NameClass, is_name_byte};
use crate::redact::scan::{is_in_list, skip_backward, skip_forward};
use crate::redact::syntax::{contains, limit_lookahead, skip_blanks, skip_prefix, slice_line_before, trim_range};
use crate::redact::values::Requirement;

const NAME_FIELDS: &str = "name key id type parameterkey param-name variable";
const VALUE_FIELDS: &str = "value parametervalue param-value string default";
/// Words that may occur between a name and its value field.
const MAX_SKIPPED_WORDS: usize = 5;

/// Finds the content of `<password>…</password>` or `<entry key="password">…</entry>`.
pub(in crate::redact) fn find_element_content(
    text: &[u8],
    name: Range<usize>,
    class: NameClass,
) -> Option<Range<usize>> {
    let before = slice_line_before(text, name.start);
    let tag = &before[memchr::memrchr2(b'<', b'>', before)?..];
    let is_tag_name = tag[1..].iter().all(|&byte| is_name_byte(byte) || byte == b':');
    if tag[0] != b'<' || !(is_tag_name || is_field_value(before)) {
        return None;
    }
    let tag_end = skip_forward(limit_lookahead(text, name.end), name.end, |byte| byte != b'>' && byte != b'<');
    let start = skip_prefix(text, tag_end, ">").filter(|_| text[tag_end - 1] != b'/')?;
    find_content(text, start, class.get_setting_requirement())
}

fn find_content(text: &[u8], start: usize, requirement: Requirement) -> Option<Range<usize>> {
    let window = limit_lookahead(text, start);
    let (start, terminator) = skip_prefix(window, start, "<![CDATA[").map_or((start, "</"), |start| (start, "]]>"));
    let Some(length) = memchr::memmem::find(&window[start..], terminator.as_bytes()) else {
        return find_value(text, start, requirement.max(Requirement::Random));
    };
    let content = trim_range(text, start..start + length);
    // A word on a line of its own may be a command.
    let requirement = if content.len() < length { requirement.max(Requirement::PasswordLike) } else { requirement };
    let has_child = terminator == "</" && text[content.clone()].contains(&b'<');
    find_in_range(text, content, requirement).filter(|_| !has_child)
}

/// Whether `before` ends with the start of a name field's value: `name: `, `key="`, `<name>` or `--name /app/`.
fn is_field_value(before: &[u8]) -> bool {
    let path_start = skip_backward(before, before.len(), |byte| is_name_byte(byte) || b"/:".contains(&byte));
    let end = skip_backward(before, path_start, |byte| b" :=\"'\\>".contains(&byte));
    let field = &before[skip_backward(before, end, is_name_byte)..end];
    is_in_list(NAME_FIELDS, field.strip_prefix(b"--").unwrap_or(field))
}

/// Finds the value in `name: PASSWORD`, `value: …` and its equivalents in XML, JSON, HCL and options.
pub(in crate::redact) fn find_paired_value(text: &[u8], name: Range<usize>, class: NameClass) -> Option<Range<usize>> {
    if !text[..name.start].ends_with(b"<") && !is_field_value(slice_line_before(text, name.start)) {
        return None;
    }
    let (window, requirement) = (limit_lookahead(text, name.end), class.get_setting_requirement());
    let mut end = name.end;
    for _ in 0..=MAX_SKIPPED_WORDS {
        let start = skip_forward(window, end, |byte| !byte.is_ascii_alphanumeric());
        let gap = &window[end..start];
        // The next list item or element has a name of its own.
        if contains(gap, "- ") || contains(gap, "/>") || gap.iter().any(|byte| b"};".contains(byte)) {
            return None;
        }
        end = skip_forward(window, start, is_name_byte);
        let word = &window[start..end];
        if is_in_list("name key", word) && !gap.ends_with(b"</") && gap.contains(&b'\n') {
            return None;
        } else if !is_in_list(VALUE_FIELDS, word) {
            continue;
        } else if gap.ends_with(b"<") {
            return find_content(text, skip_prefix(window, end, ">")?, requirement);
        } else if gap.ends_with(b"--") && window.get(end) == Some(&b' ') {
            return find_value(text, skip_blanks(window, end), requirement);
        } else if let Some(separator) = parse_separator(text, end) {
            let is_code = parse_quoted(text, separator.value_start).is_none() && gap.contains(&b',');
            return find_value(
                text,
                separator.value_start,
                if is_code { class.get_strict_requirement() } else { requirement },
            );
        }
    }
    None
}
