use std::ops::Range;

use super::words::{is_accent, is_unspaced_script};

/// The maximum length of a local part or domain. The bound keeps the search linear.
const MAX_PART_LENGTH: usize = 255;

/// Returns the range of the address that contains the `@` at offset `at`.
pub(super) fn find_address(text: &[u8], at: usize) -> Option<Range<usize>> {
    let from = at.saturating_sub(MAX_PART_LENGTH);
    let before = text[from..at].utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty())?.valid();
    let after = text[at + 1..text.len().min(at + 1 + MAX_PART_LENGTH)].utf8_chunks().next()?.valid();
    let (local, domain) = (parse_local_part(before), parse_domain(after)?);
    let is_address = !local.is_empty() && local != "git";
    is_address.then(|| at - local.len()..at + 1 + domain.len())
}

fn is_letter(character: char, unspaced: bool) -> bool {
    is_accent(character) || (character.is_alphanumeric() && (unspaced || !is_unspaced_script(character)))
}

fn parse_local_part(before: &str) -> &str {
    if let Some(quote) = before.strip_suffix('"').and_then(|inside| inside.rfind('"')) {
        return &before[quote..];
    }
    let unspaced = before.trim_end_matches(|character: char| character.is_ascii_digit()).ends_with(is_unspaced_script);
    let outside = before.trim_end_matches(|character| is_letter(character, unspaced) || "._%+-'".contains(character));
    let local = &before[outside.len()..];
    // Excludes the letter of a literal escape such as `\n`.
    let local = local.strip_prefix(['n', 'r', 't']).filter(|_| outside.ends_with('\\')).unwrap_or(local);
    local.trim_start_matches(['.', '\'', '-'])
}

fn parse_domain(after: &str) -> Option<&str> {
    if let Some(literal) = after.strip_prefix('[') {
        let rest = literal.trim_start_matches(|character: char| character.is_ascii_digit() || character == '.');
        return (rest.starts_with(']') && literal.len() > rest.len() + 6).then(|| &after[..=after.len() - rest.len()]);
    }
    let (mut rest, mut end, mut labels) = (after, 0, 0);
    loop {
        let unspaced = rest.starts_with(is_unspaced_script) && (labels == 0 || after.starts_with(is_unspaced_script));
        let tail = rest.trim_start_matches(|character| is_letter(character, unspaced) || character == '-');
        let label = rest[..rest.len() - tail.len()].trim_end_matches('-');
        if labels > 0 && label.chars().take(2).filter(|character| character.is_alphabetic()).count() == 2 {
            end = after.len() - rest.len() + label.len();
        }
        labels += 1;
        match tail.strip_prefix('.') {
            Some(next) if !label.is_empty() => rest = next,
            _ => break,
        }
    }
    // `left-pad@1.3.0-rc.final` and `icon@2x.png`
    let is_version_or_scale = matches!(
        after.trim_start_matches('v').trim_start_matches(|character: char| character.is_ascii_digit()).as_bytes(),
        [b'.', b'0'..=b'9', ..]
    ) || matches!(after.as_bytes(), [b'1'..=b'4', b'x', b'.', ..]);
    (end > 0 && !is_version_or_scale).then(|| &after[..end])
}
