//! Multi-pattern search for short literals, one of which occurs in every credential name and token prefix.
//!
//! The trigram at every even offset is hashed into a table that is built at compile time. The search needs no
//! initialization or copy of the text, and a probe without a match costs one load.

use std::ops::Range;

use wide::u16x8;

use super::forms::tokens::VENDOR_PREFIXES;

/// Selects the rules that examine a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PatternKind {
    /// A part of a credential's name. Matches in any ASCII case.
    Name,
    /// Like `Name`, for the start of `session`.
    Session,
    /// The end of SQL's `IDENTIFIED`. Matches in any ASCII case.
    Identified,
    /// A part of a URL whose path holds a token. Matches in any ASCII case.
    Webhook,
    /// A part of the name of a program that takes a password.
    Program,
    /// The prefix of a vendor token, whose body has at least this many consecutive alphanumeric bytes.
    Token(u8),
    /// The data center at the end of a Mailchimp key.
    Suffix,
    /// An AWS access key id.
    AwsKey,
    /// The colon in a Telegram bot token.
    BotToken,
    /// The signature in a Microsoft Entra client secret.
    EntraSecret,
    /// The prefix of a Resend API key.
    ResendKey,
    /// The dot and the payload of a JSON Web Token.
    Jwt,
    /// The first line of a PEM block.
    Pem,
    /// A part of a connection string that is not a URL.
    Connection,
    /// A JSON escape that may encode part of another pattern.
    Escape,
}

use PatternKind::*;

/// A three-byte pattern matches only before an ASCII byte.
#[rustfmt::skip]
const KEYWORDS: &[(&str, PatternKind)] = &[
    ("key", Name), ("pass", Name), ("pwd", Name), ("secret", Name), ("token", Name), ("auth", Name), ("cookie", Name),
    ("credential", Name), ("bearer", Name), ("密码", Name), ("密钥", Name), ("ootpw", Name), ("ndpw", Name),
    ("httponly", Name),  ("cvv", Name), ("pin\":", Name), ("pin\",", Name), ("pin\"}", Name),
    ("pin\\", Name), ("pin=", Name), ("pin:", Name),
    ("pin ", Name), ("\"sid", Name), (".sid", Name), ("sid=", Name),
    ("\"pw\"", Name), ("\"pw\\", Name), ("_pw", Name), ("pw=", Name), ("pw:", Name), ("jwt\"", Name), ("jwt=", Name), ("creds", Name), ("ngData", Name), ("twine ", Program), ("ypher-sh", Program),
    ("psk=", Name), ("psk\"", Name),
    ("otp\"", Name), ("otp_", Name), ("otp=", Name), ("otp:", Name), ("otp ", Name),
    ("sess", Session), ("tified", Identified),
    ("hook", Webhook), ("hc-ping.", Webhook), ("nfura.io", Webhook), ("alchemy.com", Webhook),
    ("mysql", Program), ("riadb", Program), ("7z ", Program), ("7za ", Program), ("7zz ", Program), ("rar ", Program),
    ("edis-", Program), ("ongo", Program), ("cqlsh", Program), ("radd ", Program), ("usermod ", Program),
    ("ogin", Program), ("qlcmd", Program), ("bcp ", Program), ("ipmit", Program), ("osquitto", Program),
    ("zip ", Program), ("ldap", Program), ("nssl", Program), ("plink ", Program), ("pscp", Program), ("curl", Program),
    ("smbcl", Program), ("rpccl", Program), ("lftp", Program), ("qlplus", Program), ("xpdp", Program),
    ("mpdp", Program), ("mqctl", Program), ("o-Secure", Program), ("sudo -S", Program), ("net us", Program),
    ("-us1", Suffix), ("-us2", Suffix), ("-us3", Suffix), ("-us4", Suffix), ("-us5", Suffix), ("-us6", Suffix),
    ("-us7", Suffix), ("-us8", Suffix), ("-us9", Suffix),
    ("AKIA", AwsKey), ("ASIA", AwsKey), (":AA", BotToken), ("7Q~", EntraSecret), ("8Q~", EntraSecret),
    ("re_", ResendKey),
    (".eyJ", Jwt), ("-BEGIN ", Pem), ("@tcp(", Connection), (":5432:", Connection), ("thin:", Connection),
    ("\\u002", Escape), ("\\u003", Escape), ("\\u004", Escape), ("\\u005", Escape), ("\\u006", Escape),
    ("\\u007", Escape), ("\\u5bc6", Escape), ("\\u5BC6", Escape), ("\\u7801", Escape), ("\\u94a5", Escape),
    ("\\u94A5", Escape),
];

/// Trigrams that are frequent in records. A longer pattern is located by other trigrams.
const FREQUENT_TRIGRAMS: &[&[u8; 3]] =
    &[b"age", b"ata", b"che", b"lin", b"pat", b"red", b"sec", b"tat", b"tif", b"ith", b"use", b"ser"];

/// Returns the offset of the first two consecutive trigrams of `pattern` that are not frequent, or else 0.
const fn choose_anchor(pattern: &[u8]) -> usize {
    let (mut anchor, mut offset) = (0, 0);
    while offset < anchor + 2 && offset + 3 <= pattern.len() {
        let hash = hash_trigram([pattern[offset], pattern[offset + 1], pattern[offset + 2]]);
        offset += 1;
        let mut index = 0;
        while index < FREQUENT_TRIGRAMS.len() {
            if hash == hash_trigram(*FREQUENT_TRIGRAMS[index]) {
                anchor = offset;
            }
            index += 1;
        }
    }
    if anchor + 4 <= pattern.len() { anchor } else { 0 }
}

const PATTERN_COUNT: usize = KEYWORDS.len() + VENDOR_PREFIXES.len();

/// Chosen for the fewest hash collisions with the patterns on sample ledgers and prose.
const HASH_MULTIPLIER: u16 = 0x154b;
const BLOCK_SIZE: usize = 16;
const BUCKET_COUNT: usize = 1 << 10;
/// Flags of [`Tables::trigrams`]: a pattern has the trigram at its anchor, or one byte later.
const AT_FIRST_BYTE: u8 = 2;
const AT_SECOND_BYTE: u8 = 1;

struct Tables {
    /// Indexed by trigram hash.
    trigrams: [u8; 1 << u16::BITS],
    /// The 1-based index of the first pattern in the chain for a trigram hash, or 0.
    buckets: [u8; BUCKET_COUNT],
    patterns: [Entry; PATTERN_COUNT],
}

#[derive(Clone, Copy)]
struct Entry {
    pattern: &'static [u8],
    kind: PatternKind,
    /// The offset of the first trigram in the tables.
    anchor: u8,
    /// The 1-based index of the next entry in the chain, or 0.
    next: u8,
}

static TABLES: Tables = {
    assert!(PATTERN_COUNT <= u8::MAX as usize);
    let mut tables = Tables {
        trigrams: [0; 1 << u16::BITS],
        buckets: [0; BUCKET_COUNT],
        patterns: [Entry { pattern: b"", kind: Escape, anchor: 0, next: 0 }; PATTERN_COUNT],
    };
    let mut index = 0;
    while index < PATTERN_COUNT {
        let (pattern, kind) = match index.checked_sub(KEYWORDS.len()) {
            None => KEYWORDS[index],
            Some(index) => (VENDOR_PREFIXES[index].0, Token(VENDOR_PREFIXES[index].1)),
        };
        let (whole, anchor) = (pattern.as_bytes(), choose_anchor(pattern.as_bytes()));
        let pattern = whole.split_at(anchor).1;
        let hash = hash_trigram([pattern[0], pattern[1], pattern[2]]);
        tables.trigrams[hash] |= AT_FIRST_BYTE;
        tables.patterns[index] =
            Entry { pattern: whole, kind, anchor: anchor as u8, next: tables.buckets[hash % BUCKET_COUNT] };
        index += 1;
        tables.buckets[hash % BUCKET_COUNT] = index as u8;
        let (mut fourth, last) = if pattern.len() > 3 { (pattern[3], pattern[3]) } else { (0, 0x7f) };
        while fourth <= last {
            tables.trigrams[hash_trigram([pattern[1], pattern[2], fourth])] |= AT_SECOND_BYTE;
            fourth += 1;
        }
    }
    tables
};

/// Hashes three bytes, ignoring ASCII case.
#[inline]
const fn hash_trigram([first, second, third]: [u8; 3]) -> usize {
    u16::from_le_bytes([first | 0x20, second | 0x20]).wrapping_add(HASH_MULTIPLIER.wrapping_mul((third | 0x20) as u16))
        as usize
}

/// Computes [`hash_trigram`] at each even offset of `block`.
#[inline]
fn hash_block(block: &[u8; BLOCK_SIZE + 2]) -> [u16; BLOCK_SIZE / 2] {
    let pairs = |from: usize| {
        let (pairs, _) = block[from..].as_chunks();
        u16x8::from_array(std::array::from_fn(|pair| u16::from_le_bytes(pairs[pair]))) | u16x8::splat(0x2020)
    };
    (pairs(0) + (pairs(2) & u16x8::splat(0xff)) * u16x8::splat(HASH_MULTIPLIER)).to_array()
}

/// One occurrence of a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PatternMatch {
    pub start: usize,
    pub end: usize,
    pub kind: PatternKind,
}

/// Calls `accept` for each match in `text`, from left to right, and returns true as soon as `accept` does.
#[inline]
pub(super) fn any_match(text: &[u8], accept: impl FnMut(PatternMatch) -> bool) -> bool {
    any_match_in_range(text, 0..text.len(), accept)
}

/// Like [`any_match`], but may omit a match whose anchor is outside `range`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn any_match_in_range(
    text: &[u8],
    range: Range<usize>,
    mut accept: impl FnMut(PatternMatch) -> bool,
) -> bool {
    let mut offset = range.start;
    // An anchor at an odd distance is found by the trigram after it.
    while offset <= range.end {
        let Some(block) = text.get(offset..offset + BLOCK_SIZE + 2).and_then(<[u8]>::first_chunk) else {
            return any_in_tail(text, offset, &mut accept);
        };
        if is_candidate(block) && any_in_block(text, offset, block, &mut accept) {
            return true;
        }
        offset += BLOCK_SIZE;
    }
    false
}

/// Searches from `offset`, where less than a block remains.
#[inline(never)]
fn any_in_tail(text: &[u8], offset: usize, accept: &mut dyn FnMut(PatternMatch) -> bool) -> bool {
    // The last block overlaps the previous one, and covers the rest without a copy.
    if text.last_chunk().is_some_and(|block| !is_candidate(block)) {
        return false;
    }
    let mut padded = [0; BLOCK_SIZE + 2];
    padded[..text.len() - offset].copy_from_slice(&text[offset..]);
    is_candidate(&padded) && any_in_block(text, offset, &padded, accept)
}

#[inline]
fn is_candidate(block: &[u8; BLOCK_SIZE + 2]) -> bool {
    hash_block(block).into_iter().fold(0, |entries, hash| entries | TABLES.trigrams[usize::from(hash)]) != 0
}

#[inline(never)]
fn any_in_block(
    text: &[u8],
    offset: usize,
    block: &[u8; BLOCK_SIZE + 2],
    accept: &mut dyn FnMut(PatternMatch) -> bool,
) -> bool {
    let mut candidates = hash_block(block)
        .into_iter()
        .rfold(0_u32, |bits, hash| bits << 2 | u32::from(TABLES.trigrams[usize::from(hash)]));
    while candidates != 0 {
        // Bit `n` stands for an anchor at `offset + n - 1`.
        let start = (offset + candidates.trailing_zeros() as usize).checked_sub(1);
        if start.is_some_and(|start| any_at(text, start, accept)) {
            return true;
        }
        candidates &= candidates - 1;
    }
    false
}

#[inline]
fn any_at(text: &[u8], at: usize, accept: &mut dyn FnMut(PatternMatch) -> bool) -> bool {
    let Some(&[first, second, third, fourth, ..]) = text.get(at..) else { return false };
    let mut number = TABLES.buckets[hash_trigram([first, second, third]) % BUCKET_COUNT];
    while let Some(&Entry { pattern, kind, anchor, next }) = TABLES.patterns.get(usize::from(number).wrapping_sub(1)) {
        let anchor = usize::from(anchor);
        let has_fourth = pattern.get(anchor + 3).map_or(fourth.is_ascii(), |expected| expected | 0x20 == fourth | 0x20);
        let is_equal = |start: &[u8]| match kind {
            Name | Session | Identified | Webhook => start.eq_ignore_ascii_case(pattern),
            _ => start == pattern,
        };
        if has_fourth
            && let Some(start) = at.checked_sub(anchor)
            && text.get(start..start + pattern.len()).is_some_and(is_equal)
            && accept(PatternMatch { start, end: start + pattern.len(), kind })
        {
            return true;
        }
        number = next;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_matches_once_at_every_offset() {
        for Entry { pattern, kind, .. } in TABLES.patterns {
            let pattern = str::from_utf8(pattern).unwrap();
            for (start, after) in
                (0..40).flat_map(|start| (usize::from(pattern.len() == 3)..20).map(move |n| (start, n)))
            {
                let text = format!("{}{pattern}{}", " ".repeat(start), "\"".repeat(after));
                let mut matches = Vec::new();
                any_match(text.as_bytes(), |matched| {
                    matches.push(matched);
                    false
                });
                let expected = PatternMatch { start, end: start + pattern.len(), kind };
                assert_eq!(matches.iter().filter(|&&matched| matched == expected).count(), 1, "{text:?}");
            }
        }
    }
}
