//! Finds the value after a credential name: `password=…`, `"token": "…"`, `--api-key …`, `ENV SECRET …`.
//!
//! These names also occur in prose and code, so the context selects the [`Requirement`] for the value.

use std::ops::Range;

use crate::json::Json;
use crate::redact::literals::{find_quoted, find_unquoted, find_unquoted_end, find_value, parse_quoted};
use crate::redact::names::{NameClass, is_name_byte};
use crate::redact::scan::{is_in_list, skip_backward, skip_forward};
use crate::redact::syntax::{
    contains, is_blank, is_identifier_byte, is_quote, limit_lookahead, skip_blanks, skip_keyword, skip_prefix,
    skip_whitespace, slice_line_before, slice_lookahead,
};
use crate::redact::values::{Requirement, contains_command, is_random};

/// Functions whose first argument is the secret itself, as in `password = md5('…')`.
const WRAPPERS: &str = "crypt md5 sha1 sha2 password secretstr secretstring secret some string string::from byte \
    b64encode";

/// The operator between a name and its value.
pub(in crate::redact) struct Separator {
    pub value_start: usize,
    operator: u8,
    /// No blank is before or after the operator.
    is_tight: bool,
    /// The name is in quotes, as in JSON.
    is_name_quoted: bool,
}

/// Returns the offset after the quote and bracket that close a name, or `name_end`.
pub(in crate::redact) fn skip_closing_quote(text: &[u8], name_end: usize) -> usize {
    let escapes_end = skip_forward(text, name_end, |byte| byte == b'\\');
    match text.get(escapes_end).is_some_and(|&byte| is_quote(byte) || byte == b'`') {
        true => skip_forward(text, escapes_end + 1, |byte| byte == b']'),
        false => name_end + usize::from(text.get(name_end) == Some(&b']')),
    }
}

/// Parses the assignment operator after the name that ends at `name_end`.
pub(in crate::redact) fn parse_separator(text: &[u8], name_end: usize) -> Option<Separator> {
    let text = limit_lookahead(text, name_end);
    let closed_end = skip_closing_quote(text, name_end);
    let operator = skip_blanks(text, closed_end);
    let operator_end = match text[operator..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b'=', b'>', ..] | [b':' | b'?', b'=', ..] | [b'<', b'-', ..] => operator + 2,
        [b'=' | b':', ..] => operator + 1,
        _ => return None,
    };
    let value_start = skip_blanks(text, operator_end);
    Some(Separator {
        value_start,
        operator: if operator_end == operator + 1 { text[operator] } else { b'=' },
        is_tight: value_start == name_end + 1,
        is_name_quoted: closed_end > name_end,
    })
}

/// Returns the range of the value that `separator` assigns to `text[name]`.
pub(in crate::redact) fn find_assigned_value(
    text: &[u8],
    name: Range<usize>,
    class: NameClass,
    separator: &Separator,
) -> Option<Range<usize>> {
    let (start, before) = (separator.value_start, slice_line_before(text, name.start));
    if before.ends_with(b"${") {
        // The default in `${PASSWORD:-…}`.
        let start = start + usize::from(text.get(start) == Some(&b'-'));
        let end = skip_forward(limit_lookahead(text, start), start, |byte| byte != b'}');
        return find_value(&text[..end], start, class.get_literal_requirement())
            .filter(|_| text.get(start) != Some(&b'?'));
    }
    let is_variable = !text[name.clone()].iter().any(u8::is_ascii_lowercase);
    let is_parameter = matches!(before, [.., b'?' | b'&' | b';']) || text[name.start] == b'-';
    let is_setting = separator.is_tight && separator.operator == b'=' && (is_parameter || is_variable);
    if parse_quoted(text, start).is_some() {
        // In `ok ? "token" : "other"`, the colon belongs to the conditional.
        let is_conditional = separator.operator == b':' && (contains(before, " ? ") || contains(before, "case "));
        let requirement = match () {
            () if is_conditional => class.get_strict_requirement(),
            () if is_setting => class.get_setting_requirement(),
            () => class.get_literal_requirement(),
        };
        return find_quoted(text, start, requirement);
    }
    if let Some(literal) = find_indirect_literal(text, start, separator.operator) {
        return find_quoted(text, literal, class.get_strict_requirement());
    }
    if separator.operator == b':'
        && let Some(range) = find_block_scalar(text, start, class)
    {
        return Some(range);
    }
    let window = limit_lookahead(text, start);
    let end = find_unquoted_end(window, start);
    let value = &text[start..end];
    if separator.is_name_quoted && separator.operator == b':' && class.is_credential() {
        if value.len() >= 4 && value.iter().all(u8::is_ascii_digit) && end < window.len().max(text.len().min(end + 1)) {
            return Some(start..end);
        } else if let Some(range) = find_json_container(window, start) {
            return Some(range);
        }
    }
    let after = &window[skip_blanks(window, end)..];
    let is_indented = !matches!(before, b"" | b" ") && before.iter().copied().all(is_blank);
    let is_member = text[name.clone()].contains(&b'.') && text[name.start] != b'-' && !before.is_empty();
    let is_plain_value = match separator.operator {
        _ if is_setting => is_parameter || !matches!(after, [b',' | b')', ..]),
        b'=' if separator.is_tight => {
            let is_argument = matches!(before.trim_ascii_end(), [.., b'(' | b',' | b'{' | b'}'])
                || matches!(after, [b',' | b')' | b'}', ..]);
            !is_argument && !is_indented && !is_member && !is_compound_identifier(value)
        }
        operator => {
            let is_whole_line =
                before.iter().all(|&byte| is_blank(byte) || byte == b'-') && matches!(after, [] | [b'\r' | b'\n', ..]);
            let is_type = value.first().is_some_and(u8::is_ascii_uppercase) && !is_variable;
            is_whole_line
                && class == NameClass::Password
                && !is_compound_identifier(value)
                && !is_type
                && (operator == b':' || !is_indented)
        }
    };
    let is_small_number = value.len() < 4 && value.iter().all(u8::is_ascii_digit);
    let is_empty_variable = text[name.end..].starts_with(b"= ");
    let is_statement = !separator.is_tight && matches!(after, [b';' | b',' | b')' | b'=' | b'|' | b'?', ..]);
    let requirement = match () {
        () if is_plain_value && !is_small_number && !is_empty_variable => class.get_setting_requirement(),
        // In a shell, `TOKEN= run` sets an empty variable for the command `run`.
        () if is_empty_variable => class.get_setting_requirement().max(Requirement::Random),
        () if is_statement && value.iter().copied().all(is_identifier_byte) && !is_random(value) => {
            class.get_setting_requirement().max(Requirement::Random)
        }
        () => class.get_strict_requirement(),
    };
    find_unquoted(text, start, requirement)
}

/// Whether `value` is an identifier such as `raw_header`, `rawHeader` or `self.header`.
fn is_compound_identifier(value: &[u8]) -> bool {
    value.iter().all(|&byte| is_identifier_byte(byte) || b".*&".contains(&byte))
        && (value.iter().any(|byte| b"_.*&".contains(byte))
            || value.windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
}

/// Returns the start of the literal in `: str = "…"`, `= md5("…")` or `: ["…"]`.
fn find_indirect_literal(text: &[u8], start: usize, operator: u8) -> Option<usize> {
    let text = &text[..text.len().min(start + 48)];
    let type_end = skip_forward(text, start, |byte| is_identifier_byte(byte) || b"&[]|?:' ".contains(&byte));
    let callee = text[start..type_end].rsplit(|byte| b" ]".contains(byte)).next()?;
    let literal = match text.get(type_end) {
        Some(b'=') if operator == b':' => skip_blanks(text, type_end + 1),
        Some(b'(') if is_in_list(WRAPPERS, callee) => type_end + 1,
        _ => skip_prefix(text, start, "[")?,
    };
    parse_quoted(text, literal).map(|_| literal)
}

/// Finds the value on the line after `password: |` or `password:`.
fn find_block_scalar(text: &[u8], start: usize, class: NameClass) -> Option<Range<usize>> {
    let window = limit_lookahead(text, start);
    let indicator_end = skip_forward(window, start, |byte| b"|>-+\r".contains(&byte));
    let value_start = skip_blanks(window, skip_prefix(window, indicator_end, "\n")?);
    let range =
        find_value(text, value_start, class.get_strict_requirement()).filter(|_| value_start > indicator_end + 1)?;
    let value = &text[range.clone()];
    let is_whole_line = matches!(text.get(range.end), None | Some(b'\r' | b'\n')) && !value.ends_with(b":");
    (is_whole_line && (matches!(text[start], b'|' | b'>') || is_random(value))).then_some(range)
}

/// Whether `text` starts with a container that describes a value, as in a JSON Schema or a package manifest.
pub(in crate::redact) fn starts_description(text: &[u8]) -> bool {
    const KEYS: &str = "version description $ref title anyOf oneOf allOf import require types properties";
    let text = slice_lookahead(text, 0);
    if skip_prefix(text, 0, "[").is_some_and(|at| text[skip_whitespace(text, at)..].starts_with(b"\"./")) {
        return true;
    }
    let Some(key) = skip_prefix(text, 0, "{").and_then(|at| parse_quoted(text, skip_whitespace(text, at))) else {
        return false;
    };
    let value = parse_separator(text, key.content.end).and_then(|separator| parse_quoted(text, separator.value_start));
    let has_type =
        value.is_some_and(|value| is_in_list("string object array boolean integer number", &text[value.content]));
    has_type || is_in_list(KEYS, &text[key.content])
}

/// Finds a JSON object or array of one line.
fn find_json_container(text: &[u8], start: usize) -> Option<Range<usize>> {
    if !matches!(text[start..], [b'{' | b'[', b'"', ..]) || starts_description(&text[start..]) {
        return None;
    }
    let (mut depth, mut at) = (0_usize, start);
    while at == start || depth > 0 {
        match text.get(at)? {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => {
                let string = parse_quoted(text, at)?;
                at = string.end.filter(|_| !contains_command(&text[string.content]))? - 1;
            }
            b'\n' => return None,
            _ => {}
        }
        at += 1;
    }
    Json::parse(str::from_utf8(&text[start..at]).ok()?).is_ok().then_some(start..at)
}

/// Finds a value that only blanks separate from its name: an option, a directive, or a `.netrc` entry.
pub(in crate::redact) fn find_directive_value(
    text: &[u8],
    name: Range<usize>,
    class: NameClass,
) -> Option<Range<usize>> {
    let window = limit_lookahead(text, name.end);
    let start = skip_blanks(window, name.end);
    if start == name.end || matches!(window.get(start), None | Some(b'-')) {
        return None;
    }
    let before = slice_line_before(text, name.start).trim_ascii_end();
    let previous_word = &before[skip_backward(before, before.len(), is_name_byte)..];
    let is_variable =
        text[name.clone()].iter().any(|byte| b"_.".contains(byte)) || text[name.start].is_ascii_uppercase();
    let is_option = text[name.start..].starts_with(b"--") || (text[name.start] == b'-' && class == NameClass::Password);
    let is_switch = ["--no-", "--ask-", "--use-", "--with-", "--show-"]
        .iter()
        .any(|prefix| skip_prefix(text, name.start, prefix).is_some());
    let requirement = match () {
        () if is_switch => return None,
        () if is_option || &text[name.clone()] == b"requirepass" => class.get_setting_requirement(),
        () if is_variable && (previous_word == b"ENV" || is_in_list("setx setenv", previous_word)) => {
            class.get_setting_requirement()
        }
        () if is_variable && previous_word == b"set" && contains(before, "config") => class.get_setting_requirement(),
        () if &text[name.clone()] == b"password" && is_netrc_entry(text, name.start) => Requirement::Literal,
        () if class == NameClass::Password || class == NameClass::Code && is_variable => class.get_strict_requirement(),
        () if class == NameClass::Generic => Requirement::Random,
        () => return None,
    };
    find_value(text, start, requirement).or_else(|| {
        // `the password is …`, and Go's `password string = "…"`.
        let start = skip_keyword(window, start, "is was to like provided string")?;
        let start = skip_blanks(window, skip_forward(window, start, |byte| byte == b':' || byte == b'='));
        find_value(text, start, requirement.max(Requirement::PasswordLike)).filter(|_| !is_option)
    })
}

/// Whether `machine HOST` or `default`, and an optional `login USER`, precede `offset`.
fn is_netrc_entry(text: &[u8], offset: usize) -> bool {
    let words =
        text[offset.saturating_sub(160)..offset].rsplit(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let words: Vec<_> = words.take(4).collect();
    let is_machine = |word: &[u8]| word.ends_with(b"machine");
    match words[..] {
        [_, b"login", b"default", ..] => true,
        [_, b"login", _, first] => is_machine(first),
        [host, first, ..] => is_machine(first) && host.contains(&b'.'),
        _ => false,
    }
}
