//! Phone, card and account numbers. Digit grouping or a preceding label distinguishes them from dates, versions, ids
//! and amounts.

use auditline::redact::scan::{is_in_list, skip_backward, skip_forward};

use super::checksums::{find_resident_id, is_card, passes_luhn};
use super::matches::{Category, PersonalMatch, starts_word};

const MAX_GROUPS: usize = 8;
const MIN_DIGITS: usize = 6;
const MAX_DIGITS: usize = 34;
/// The maximum distance in bytes from the start of a label to its number.
const MAX_LABEL_DISTANCE: usize = 40;

const LABELS: &[(Category, &str)] = &[
    (Category::Phone, "phone telephone tel telefon mobile cell cellphone fax whatsapp sms dial 电话 手机 手机号"),
    (Category::Card, "card creditcard visa mastercard amex 卡号 银行卡"),
    (Category::Account, "account acct konto kontonummer iban routing sort bsb 账号 帐号 账户"),
    (Category::Personal, "ssn passport 身份证 身份证号 护照 护照号"),
];
/// Words that are skipped between a label and its number.
const STOP_WORDS: &str = "no nr num number id code is was at on me us him her them my";

/// Groups of digits with short separators between them.
struct DigitGroups {
    digits: [u8; MAX_DIGITS],
    lengths: [usize; MAX_GROUPS],
    ends: [usize; MAX_GROUPS],
    /// The separator after each group: a space, `-`, `.`, `/`, or `)` for any separator with a parenthesis.
    separators: [u8; MAX_GROUPS],
    count: usize,
}

/// The first groups of a [`DigitGroups`].
struct Candidate<'a> {
    digits: &'a [u8],
    lengths: &'a [usize],
    separators: &'a [u8],
    /// Whether more groups precede or follow, as in a list of numbers.
    is_in_list: bool,
}

/// Finds a personal number that starts at `start` with a digit, `+` or `(`.
pub(super) fn find_number(text: &[u8], start: usize) -> Option<PersonalMatch> {
    let first_digit = start + text[start..].iter().take(3).position(u8::is_ascii_digit)?;
    let prefix = &text[start..first_digit];
    if !matches!(prefix, b"" | b"+" | b"(" | b"(+" | b"+(" | b"+ ") || is_token_continuation(text, start) {
        return None;
    }
    let groups = DigitGroups::parse(text, first_digit)?;
    let is_at_word_start = starts_word(text, start) || (!prefix.is_empty() && !text[start - 1].is_ascii_digit());
    if let Some(range) = find_resident_id(text, start).filter(|_| is_at_word_start) {
        return Some(PersonalMatch::from_pattern(range, Category::Personal));
    }
    let follows_number = matches!(text[..start], [.., b'0'..=b'9', b' ']);
    let candidates = (1..=groups.count).rev().filter(|&count| ends_number(text, groups.ends[count - 1]));
    let mut candidates = candidates.map(|count| {
        let candidate = groups.take_first(count, follows_number);
        // An opening parenthesis is part of the match only if the closing one is too.
        let is_enclosed = prefix.starts_with(b"(") && !candidate.separators.contains(&b')');
        (start + usize::from(is_enclosed)..groups.ends[count - 1], candidate)
    });
    let pattern_match = candidates.clone().filter(|_| is_at_word_start).find_map(|(range, candidate)| {
        let category = if prefix.contains(&b'+') { candidate.classify_international() } else { candidate.classify() };
        category.map(|category| PersonalMatch::from_pattern(range, category))
    });
    pattern_match.or_else(|| {
        let (range, candidate) = candidates
            .next()
            .filter(|(_, candidate)| candidate.digits.len() >= MIN_DIGITS && !candidate.is_date_or_dotted_number())?;
        Some(PersonalMatch::from_context(range, classify_preceding_label(text, start, &candidate)?))
    })
}

/// Whether the digits at `start` continue a decimal, a time, a version, a run id or a UUID.
fn is_token_continuation(text: &[u8], start: usize) -> bool {
    match text[..start] {
        [.., b'0'..=b'9', b'.' | b'-' | b':'] | [.., b'0'..=b'9', b'Z', b'_'] => text[start].is_ascii_digit(),
        [.., b'0'..=b'9', b'e' | b'E'] => text[start] == b'+',
        [.., a, b'-', b, c, d, e, b'-'] | [.., a, _, _, _, b, c, d, e, b'-'] => {
            [a, b, c, d, e].iter().all(u8::is_ascii_hexdigit)
        }
        _ => false,
    }
}

fn ends_number(text: &[u8], end: usize) -> bool {
    match text[end..] {
        [b'x', b'0'..=b'9', ..] | [b'e', b'x', b't', ..] | [] => true,
        [b'.' | b'-' | b':', b'0'..=b'9', ..] => false,
        [b'-', a, b, c, d, b'-', ..] => ![a, b, c, d].iter().all(u8::is_ascii_hexdigit),
        [next, ..] => !next.is_ascii_alphanumeric(),
    }
}

impl DigitGroups {
    /// Returns `None` if there are fewer than [`MIN_DIGITS`] digits.
    fn parse(text: &[u8], mut at: usize) -> Option<Self> {
        let (lengths, ends, separators) = Default::default();
        let (mut groups, mut total) = (Self { digits: [0; MAX_DIGITS], lengths, ends, separators, count: 0 }, 0);
        while groups.count < MAX_GROUPS {
            let end = skip_forward(text, at, |byte| byte.is_ascii_digit());
            let Some(destination) = groups.digits.get_mut(total..total + end - at).filter(|_| end > at) else { break };
            destination.copy_from_slice(&text[at..end]);
            total += end - at;
            let (separator, width) = match text[end..] {
                [b')', b' ', b'(', ..] => (b')', 3),
                [b')', b' ' | b'-' | b'.', ..] | [b' ' | b'-', b'(', ..] => (b')', 2),
                [b')' | b'(', ..] => (b')', 1),
                [b' ', separator @ (b'-' | b'/'), b' ', ..] => (separator, 3),
                [separator @ (b' ' | b'-' | b'.' | b'/'), ..] => (separator, 1),
                _ => (0, 0),
            };
            (groups.lengths[groups.count], groups.ends[groups.count], groups.separators[groups.count]) =
                (end - at, end, separator);
            groups.count += 1;
            at = end + width;
        }
        (total >= MIN_DIGITS).then_some(groups)
    }

    fn take_first(&self, count: usize, follows_number: bool) -> Candidate<'_> {
        let lengths = &self.lengths[..count];
        let is_in_list = follows_number || (count < self.count && self.separators[count - 1] == b' ');
        let digits = &self.digits[..lengths.iter().sum()];
        Candidate { digits, lengths, separators: &self.separators[..count - 1], is_in_list }
    }
}

impl Candidate<'_> {
    /// E.164: a country code and up to 15 digits in all.
    fn classify_international(&self) -> Option<Category> {
        // `+1.5550100123` is the WHOIS format of a phone number, while `+3.14159265` is a decimal.
        let is_decimal =
            self.separators.first() == Some(&b'.') && self.separators.get(1) != Some(&b'.') && self.lengths != [1, 10];
        ((8..=15).contains(&self.digits.len()) && self.digits[0] != b'0' && !is_decimal).then_some(Category::Phone)
    }

    fn classify(&self) -> Option<Category> {
        let has_uniform_separator = self.separators.iter().all(|&separator| separator == self.separators[0]);
        match (self.lengths, self.separators) {
            ([13..=19], _) if is_card(self.digits) => Some(Category::Card),
            ([4, 4, 4, 4] | [4, 4, 4, 4, 3] | [4, 6, 4 | 5] | [4, 4, 4, 1 | 3] | [6, 13], _)
                if has_uniform_separator =>
            {
                // One in ten lists of years or round amounts passes the Luhn check.
                let is_list = self.separators[0] == b' '
                    && self.digits.chunks(4).all(|group| is_year(group) || group.ends_with(b"000"));
                let passes = is_card(self.digits) || (passes_luhn(self.digits) && self.lengths == [4, 4, 4, 4]);
                (passes && !is_list).then_some(Category::Card)
            }
            ([3, 2, 4], b"--") => Some(Category::Personal),
            _ => self.is_national_phone().then_some(Category::Phone),
        }
    }

    fn is_national_phone(&self) -> bool {
        let is_spaced = self.separators.iter().all(|&separator| separator == b' ');
        match (self.digits, self.lengths) {
            _ if self.is_date_or_dotted_number() => false,
            // North America
            ([b'1', ..], [1, 3, 3, 4]) | (_, [3, 3, 4]) if !is_spaced => !self.separators.contains(&b'/'),
            ([b'1', b'2'..=b'9', ..], [1, 3, 3, 4]) | ([b'2'..=b'9', ..], [3, 3, 4]) => !self.is_in_list,
            // Chinese mobiles, with or without the country code
            ([b'1', b'3'..=b'9', ..], [11] | [3, 4, 4]) | ([b'8', b'6', b'1', b'3'..=b'9', ..], [13] | [2, 11]) => true,
            // France
            ([b'0', b'1'..=b'9', ..], [2, 2, ..]) => self.lengths == [2; 5] && !self.is_in_list,
            // A trunk prefix, or the international one
            ([b'0', b'1'..=b'9', ..], [length]) => matches!(length, 10..=12),
            ([b'0', b'1'..=b'9', ..], [2..=5, rest @ ..]) => matches!(self.digits.len(), 9..=12) && !rest.contains(&1),
            ([b'0', b'0', b'1'..=b'9', ..], lengths) => matches!(self.digits.len(), 11..=16) && lengths[0] != 3,
            // An area code in parentheses
            (_, [2..=4, 3..=5, 4]) => self.separators[0] == b')',
            _ => false,
        }
    }

    /// A date, a decimal, or an IPv4 address or version.
    fn is_date_or_dotted_number(&self) -> bool {
        match (self.lengths, self.separators) {
            ([4, 1 | 2, 1 | 2, ..], _) => is_year(&self.digits[..4]),
            ([day @ (1 | 2), month @ (1 | 2), 4, ..], _) => is_year(&self.digits[day + month..][..4]),
            ([_, _], b".") | ([1..=3, 1..=3, 1..=3, 1..=3], b"...") => true,
            _ => false,
        }
    }
}

fn is_year(digits: &[u8]) -> bool {
    matches!(digits, [b'1', b'9', _, _] | [b'2', b'0', _, _])
}

fn classify_preceding_label(text: &[u8], start: usize, candidate: &Candidate<'_>) -> Option<Category> {
    let mut before = &text[start.saturating_sub(MAX_LABEL_DISTANCE)..start];
    loop {
        before = &before[..skip_backward(before, before.len(), |byte| b" \t:#=._-'\"".contains(&byte))];
        if before.is_empty() {
            return None;
        }
        if let Some(rest) = ["号码", "是", "为"].iter().find_map(|stop_word| before.strip_suffix(stop_word.as_bytes()))
        {
            before = rest;
            continue;
        }
        let (rest, word) = before.split_at(skip_backward(before, before.len(), |byte| byte.is_ascii_alphabetic()));
        let is_label = |label: &str| match label.is_ascii() {
            true => word.eq_ignore_ascii_case(label.as_bytes()),
            false => before.ends_with(label.as_bytes()),
        };
        if let Some(&(category, _)) = LABELS.iter().find(|(_, labels)| labels.split(' ').any(is_label)) {
            return Some(category);
        }
        // In `call 1234567 failed` the number is the call's id.
        if is_in_list("call text ring", word)
            && (candidate.lengths.len() > 1 || matches!(candidate.digits.len(), 10 | 11))
        {
            return Some(Category::Phone);
        }
        if !is_in_list(STOP_WORDS, word) {
            return None;
        }
        before = rest;
    }
}
