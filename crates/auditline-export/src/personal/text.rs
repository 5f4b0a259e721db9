//! Finds personal data in free text by dispatching each trigger byte to its rule.

use auditline::redact::scan::skip_forward;

use super::keys::KeyClassifier;
use super::matches::{Category, PersonalMatch, merge_overlapping};
use super::normalize::{self, NormalizedText};
use super::{checksums, email, home, ip, labelled, numbers};

static IS_TRIGGER_BYTE: [bool; 256] = {
    let (mut table, mut index) = ([false; 256], 0);
    while index < table.len() {
        let byte = index as u8;
        table[index] = matches!(byte, b'0'..=b'9' | b'@' | b'+' | b'(' | b'/' | b'\\' | b'~' | b':' | b'=')
            || normalize::is_leading_byte(byte);
        index += 1;
    }
    table
};

/// Returns the personal data in WTF-8 `text`, sorted and without overlap.
#[inline]
pub(super) fn find_matches(text: &[u8], classifier: &mut KeyClassifier) -> Vec<PersonalMatch> {
    if !text.iter().any(|&byte| IS_TRIGGER_BYTE[usize::from(byte)]) {
        return Vec::new();
    }
    apply_rules(text, classifier, true).unwrap_or_else(|| {
        let normalized = NormalizedText::new(text);
        let mut matches = apply_rules(&normalized.text, classifier, false).unwrap_or_default();
        matches.iter_mut().for_each(|matched| matched.range = normalized.to_original_range(&matched.range));
        matches
    })
}

/// Returns `None` if `may_normalize` is set and `text` contains an alternate encoding.
fn apply_rules(text: &[u8], classifier: &mut KeyClassifier, may_normalize: bool) -> Option<Vec<PersonalMatch>> {
    let (mut matches, mut at) = (Vec::new(), 0);
    while let Some(offset) = text[at..].iter().position(|&byte| IS_TRIGGER_BYTE[usize::from(byte)]) {
        at += offset;
        let mut next = at + 1;
        let matched = match text[at] {
            b'0'..=b'9' => {
                next = skip_forward(text, at, |byte| byte.is_ascii_alphanumeric());
                let iban =
                    checksums::find_iban(text, at).map(|range| PersonalMatch::from_pattern(range, Category::Account));
                iban.or_else(|| ip::find_v4(text, at)).or_else(|| numbers::find_number(text, at))
            }
            b'+' | b'(' => numbers::find_number(text, at),
            b'@' => email::find_address(text, at).map(|range| PersonalMatch::from_pattern(range, Category::Email)),
            b':' => ip::find_v6(text, at).or_else(|| labelled::find_value_after(text, at, classifier)),
            _ if may_normalize && normalize::decode_alternate_encoding(&text[at..]).is_some() => return None,
            b'=' => labelled::find_value_after(text, at, classifier),
            b'/' | b'\\' | b'~' => {
                home::find_user_name(text, at).map(|range| PersonalMatch::from_context(range, Category::User))
            }
            _ => None,
        };
        at = matched.as_ref().map_or(next, |matched| matched.range.end.max(at + 1));
        matches.extend(matched);
    }
    Some(merge_overlapping(matches))
}
