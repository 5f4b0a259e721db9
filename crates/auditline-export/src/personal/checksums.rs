//! Numbers with a check digit: payment cards, IBANs and Chinese resident ids.

use std::ops::Range;

use auditline_util::is_lowercase_hex;

use super::matches::starts_word;

pub(super) fn passes_luhn(ascii_digits: &[u8]) -> bool {
    const DOUBLED: [u32; 10] = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let value = |(index, digit): (usize, &u8)| match index % 2 {
        0 => u32::from(digit - b'0'),
        _ => DOUBLED[usize::from(digit - b'0')],
    };
    ascii_digits.iter().rev().enumerate().map(value).sum::<u32>() % 10 == 0
}

/// Whether `digits` has the prefix and length of a payment network and passes the Luhn check. No Unix timestamp or
/// `YYYYMMDDhhmmss` has such a prefix.
pub(super) fn is_card(digits: &[u8]) -> bool {
    let is_issued = matches!(
        (digits, digits.len()),
        ([b'4', ..], 13 | 16 | 19)
            | ([b'2', b'2'..=b'7', ..], 16)
            | ([b'3', b'4' | b'7', ..], 15)
            | ([b'3', b'0' | b'6' | b'8' | b'9', ..], 14 | 16)
            | ([b'3', b'5', ..] | [b'5', b'0'..=b'8', ..] | [b'6', ..], 16..=19)
    );
    is_issued && passes_luhn(digits)
}

/// Whether a JSON number is a card number. Lengths other than 15 and 16 give too many false positives on ids.
pub(super) fn is_card_number(number: &str) -> bool {
    matches!(number.len(), 15 | 16) && number.bytes().all(|byte| byte.is_ascii_digit()) && is_card(number.as_bytes())
}

/// Finds a resident id (GB 11643) that starts at `at`: a region, a date of birth and a check character.
pub(super) fn find_resident_id(text: &[u8], at: usize) -> Option<Range<usize>> {
    let (digits, [check, rest @ ..]) = text[at..].split_first_chunk::<17>()? else { return None };
    let has_format = digits.iter().all(u8::is_ascii_digit)
        && matches!(digits[6..11], [b'1', b'9', _, _, b'0' | b'1'] | [b'2', b'0', _, _, b'0' | b'1'])
        && !rest.first().is_some_and(u8::is_ascii_alphanumeric);
    let sum = || digits.iter().fold(0, |sum, digit| (sum + usize::from(digit - b'0')) * 2 % 11);
    (has_format && b"10X98765432"[sum()] == check.to_ascii_uppercase()).then_some(at..at + 18)
}

/// The countries of the IBAN registry, by the length of their numbers.
const IBAN_COUNTRIES: &[(usize, &str)] = &[
    (15, "NO"),
    (16, "BE"),
    (18, "DK FI FK FO GL NL SD"),
    (19, "MK SI"),
    (20, "AT BA EE KZ LT LU MN XK"),
    (21, "CH HR LI LV"),
    (22, "BG BH CR DE GB GE IE ME RS VA"),
    (23, "AE GI IL IQ OM SO TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"),
    (25, "LY PT ST"),
    (26, "IS TR"),
    (27, "BI DJ FR GR IT MC MR SM"),
    (28, "AL AZ BY CY DO GT HN HU LB NI PL SV"),
    (29, "BR EG PS QA UA"),
    (30, "JO KW MU YE"),
    (31, "MT SC"),
    (32, "LC"),
    (33, "RU"),
];

/// Finds an IBAN, with or without separators, whose check digits start at `at`.
pub(super) fn find_iban(text: &[u8], at: usize) -> Option<Range<usize>> {
    let start = at.checked_sub(2)?;
    let &[first, second, _, b'0'..=b'9'] = text[start..].first_chunk()? else { return None };
    if !first.is_ascii_alphabetic() || !second.is_ascii_alphabetic() || !starts_word(text, start) {
        return None;
    }
    let is_country = |code: &[u8]| code[..2].eq_ignore_ascii_case(&[first, second]);
    let &(length, _) = IBAN_COUNTRIES.iter().find(|(_, codes)| codes.as_bytes().chunks(3).any(is_country))?;
    let (mut number, mut end) = (Vec::with_capacity(length), start);
    while number.len() < length {
        end += usize::from(matches!(text.get(end), Some(b' ' | b'-')));
        number.push(char::from(*text.get(end)?).to_digit(36)?);
        end += 1;
    }
    // A span id, or the suffix of a run id, can match the Belgian format.
    let is_hex_id = is_lowercase_hex(&text[start..end], 16);
    number.rotate_left(4);
    let remainder = number.iter().fold(0, |sum, &value| (sum * if value < 10 { 10 } else { 100 } + value) % 97);
    (remainder == 1 && !is_hex_id && !text.get(end).is_some_and(u8::is_ascii_alphanumeric)).then_some(start..end)
}
