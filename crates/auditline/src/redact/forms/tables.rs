//! Finds the cells under a credential's column name, in delimited text and in `INSERT` statements.

use std::ops::Range;

use crate::redact::literals::{find_in_range, find_quoted, parse_quoted};
use crate::redact::names::{NameClass, classify_name, is_name_byte};
use crate::redact::scan::{skip_backward, skip_forward};
use crate::redact::syntax::{
    MAX_LOOKAHEAD, find_line_end, is_identifier_byte, is_quote, limit_lookahead, skip_keyword, skip_prefix,
    skip_whitespace, slice_line_before, trim_range,
};
use crate::redact::values::Requirement;

const DELIMITERS: &[u8] = b",\t|;";

/// Splits `text` from `start` into trimmed cells. Returns the offset of the terminator outside quotes and parentheses.
fn split_row(text: &[u8], start: usize, delimiter: u8, terminator: u8, cells: &mut Vec<Range<usize>>) -> usize {
    cells.clear();
    let (mut cell_start, mut at, mut depth) = (start, start, 0_usize);
    let is_sql = terminator == b')';
    while let Some(&byte) = text.get(at).filter(|&&byte| byte != terminator || depth > 0) {
        match byte {
            b'(' if is_sql => depth += 1,
            b')' if is_sql => depth -= 1,
            _ if byte == delimiter && depth == 0 => {
                cells.push(trim_range(text, cell_start..at));
                cell_start = at + 1;
            }
            _ if is_quote(byte) && (is_sql || at <= cell_start + 1) => {
                at = parse_quoted(text, at).and_then(|quoted| quoted.end).map_or(at, |end| end - 1);
            }
            _ => {}
        }
        at += 1;
    }
    cells.push(trim_range(text, cell_start..at));
    at
}

fn is_header_byte(byte: u8) -> bool {
    is_name_byte(byte) || b" \t\r\"'`[]".contains(&byte)
}

fn classify_columns(text: &[u8], cells: &[Range<usize>]) -> Vec<Option<NameClass>> {
    cells.iter().map(|cell| classify_name(&text[cell.clone()])).collect()
}

/// Reports the credential cells of a CSV, TSV or Markdown table whose header has `name`. Returns the end of the
/// examined text, if `name` is next to a delimiter.
pub(in crate::redact) fn find_delimited_cells(
    text: &[u8],
    name: Range<usize>,
    mut report: impl FnMut(Range<usize>),
) -> Option<usize> {
    let (before, window) = (slice_line_before(text, name.start), limit_lookahead(text, name.end));
    let is_padding = |byte: u8| byte != b'\t' && is_header_byte(byte);
    let neighbors = [
        window.get(skip_forward(window, name.end, is_padding)),
        before[..skip_backward(before, before.len(), is_padding)].last(),
    ];
    let delimiter = *neighbors.into_iter().flatten().find(|byte| DELIMITERS.contains(byte))?;
    let header = name.start - before.len()..find_line_end(window, name.end);
    let is_names = text[header.clone()]
        .iter()
        .all(|&byte| byte == delimiter || is_header_byte(byte) || b"()/#".contains(&byte) && !before.contains(&b'('));
    if !is_names || text.get(header.end) != Some(&b'\n') {
        return Some(header.end);
    }
    let mut cells = Vec::new();
    let mut end = split_row(text, header.start, delimiter, b'\n', &mut cells);
    let columns = classify_columns(text, &cells);
    // A list in source code is indented, and ends a line with a delimiter or has a blank after one.
    let is_indented = text[header.start].is_ascii_whitespace();
    let is_markdown = delimiter == b'|' && cells[0].is_empty();
    let is_continued = !is_markdown && cells.iter().any(|cell| matches!(text[cell.clone()], [] | [b'\'' | b'"']));
    if cells.iter().filter(|cell| !cell.is_empty()).count() < 2 || (is_indented && is_continued) {
        return Some(end);
    }
    let is_code_like = is_indented || cells.iter().any(|cell| text[header.start..cell.start].ends_with(b" "));
    while end < text.len() {
        let row_end = split_row(text, end + 1, delimiter, b'\n', &mut cells);
        if cells.len() != columns.len() {
            break;
        }
        end = row_end;
        for (cell, class) in cells.iter().zip(&columns).filter_map(|(cell, class)| Some((cell.clone(), (*class)?))) {
            // A shell runs the word after `;` or `|`, and the first word of a line.
            let may_be_command =
                b";|".contains(&delimiter) || (cell.start == cells[0].start && text.get(cell.end) != Some(&b','));
            let requirement = if is_code_like || may_be_command {
                class.get_strict_requirement()
            } else {
                class.get_literal_requirement()
            };
            let row = &text[..cell.end];
            let range = match parse_quoted(row, cell.start) {
                Some(_) => find_quoted(row, cell.start, requirement),
                None => find_in_range(row, cell, requirement),
            };
            range.into_iter().for_each(&mut report);
        }
    }
    Some(end)
}

/// Reports the credential values of `(id, password) VALUES (…), (…)`, where `name` is a column. Returns the end of
/// the rows.
pub(in crate::redact) fn find_inserted_values(
    text: &[u8],
    name: Range<usize>,
    mut report: impl FnMut(Range<usize>),
) -> Option<usize> {
    let is_list_byte = |byte: u8| is_header_byte(byte) || b",\n\\".contains(&byte);
    let window = limit_lookahead(text, name.end);
    let close = skip_forward(window, name.end, is_list_byte);
    let mut at = skip_keyword(window, skip_prefix(window, close, ")")?, "values value")?;
    let from = name.start.saturating_sub(MAX_LOOKAHEAD);
    let open = from + skip_backward(&text[from..], name.start - from, is_list_byte);
    let mut cells = Vec::new();
    split_row(&text[..close], open, b',', b')', &mut cells);
    let columns = classify_columns(text, &cells);
    while let Some(start) = skip_prefix(text, at, "(") {
        at = split_row(text, start, b',', b')', &mut cells);
        for (cell, class) in cells.iter().zip(&columns).filter_map(|(cell, class)| Some((cell, (*class)?))) {
            let requirement =
                if class.is_credential() { Requirement::Literal } else { class.get_setting_requirement() };
            // The literal may be the first argument of a hash function.
            let row = &text[..cell.end];
            let start = skip_prefix(row, skip_forward(row, cell.start, is_identifier_byte), "(").unwrap_or(cell.start);
            find_quoted(row, start, requirement).into_iter().for_each(&mut report);
        }
        let comma = skip_prefix(text, at, ")").and_then(|end| skip_prefix(text, skip_whitespace(text, end), ","));
        let Some(next) = comma else { break };
        at = skip_whitespace(text, next);
    }
    Some(at)
}
