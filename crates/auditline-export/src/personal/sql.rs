//! Finds the literals and comments of SQL in any dialect. Where dialects disagree about the end of a literal, or the
//! text stops being SQL, the rest is withheld.

use std::ops::Range;
use std::sync::LazyLock;

use auditline::redact::scan::{is_in_list, skip_forward};

use super::operational::is_resource_name;

const VERBS: &str = "select insert update delete merge replace upsert with create alter drop truncate rename grant \
    revoke begin start commit rollback savepoint end explain analyze vacuum pragma show describe desc use set call \
    exec execute copy load attach detach lock declare do comment refresh reindex values";
const OTHER_KEYWORDS: &str = "add after all always and any as asc autoincrement auto_increment before between bigint \
    bigserial blob bool boolean by cascade case cast char character check collate column columns concurrently conflict \
    constraint cross current data database databases date datetime decimal default distinct double duplicate each else \
    escape except exists extension fetch first float following for foreign from full function generated group having \
    identified identity if ignore ilike in index infile inner int integer intersect interval into is join json jsonb \
    key language last lateral left like limit local login matched materialized modify natural next no not nothing null \
    nulls numeric of offset on only or order outer outfile over owner partition password plan preceding precision \
    primary privileges procedure query range real recursive references restrict returning returns right role row rows \
    schema schemas sequence serial smallint stdin stdout table tables temp temporary text then time timestamp \
    timestamptz to top transaction trigger true false type unbounded union unique unsigned user using uuid varchar \
    varying view when where window without zone";
/// Keywords after which a double-quoted token is an identifier in every dialect.
const OBJECT_KEYWORDS: &str = "from join into update table exists index view schema database column truncate";
/// `users u` is a table and its alias. One more word without a keyword or punctuation is prose.
const MAX_ADJACENT_NAMES: usize = 2;
const MAX_KEYWORD_LENGTH: usize = 16;

static KEYWORDS: LazyLock<foldhash::HashSet<&[u8]>> =
    LazyLock::new(|| VERBS.split(' ').chain(OTHER_KEYWORDS.split(' ')).map(str::as_bytes).collect());

fn is_keyword(word: &[u8]) -> bool {
    word.len() <= MAX_KEYWORD_LENGTH && KEYWORDS.contains(&word.to_ascii_lowercase()[..])
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

#[derive(Clone, Copy, PartialEq)]
enum TokenKind {
    Word,
    Number,
    Literal,
    Quoted,
    Comment,
    Punctuation,
}

/// Whether a backslash escapes a quote: it does in MySQL, and does not in standard SQL.
#[derive(Clone, Copy, PartialEq)]
enum Escaping {
    Standard,
    Backslash,
    Unknown,
}

/// Returns the ranges of `text` to withhold, or `None` if it is not SQL. `is_declared` is true if its key says that
/// it is.
pub(super) fn find_content(text: &[u8], is_declared: bool) -> Option<Vec<Range<usize>>> {
    if !is_declared && !starts_like_sql(text) {
        return None;
    }
    let (mut ranges, mut verb, mut previous) = (Vec::new(), None, &text[..0]);
    let (mut name_count, mut names_start) = (0, 0);
    for (kind, range) in tokenize(text) {
        let (token, rest) = (&text[range.clone()], text[range.end..].trim_ascii_start());
        if verb.is_none() && kind != TokenKind::Comment && !matches!(token, b"(" | b";") {
            if !is_in_list(VERBS, token) {
                ranges.push(range.start..text.len());
                break;
            }
            verb = Some(token);
        }
        let is_name = kind == TokenKind::Word && !is_keyword(token);
        (name_count, names_start) = match is_name {
            true => (name_count + 1, if name_count == 0 { range.start } else { names_start }),
            false => (0, 0),
        };
        if name_count > MAX_ADJACENT_NAMES {
            ranges.retain(|range| range.start < names_start);
            ranges.push(names_start..text.len());
            break;
        }
        let is_withheld = match kind {
            TokenKind::Literal | TokenKind::Comment => true,
            TokenKind::Number => !is_in_list("limit offset top", previous),
            TokenKind::Quoted => {
                let is_identifier = token[0] == b'`'
                    || previous == b"."
                    || rest.starts_with(b".")
                    || is_in_list(OBJECT_KEYWORDS, previous);
                !is_identifier || !token.get(1..token.len() - 1).is_some_and(is_resource_name)
            }
            TokenKind::Word if is_name => match verb {
                Some(verb) if is_in_list("grant revoke", verb) => is_in_list("to from", previous),
                Some(verb) if is_in_list("create alter drop", verb) => is_in_list("user", previous),
                _ => false,
            },
            TokenKind::Word | TokenKind::Punctuation => false,
        };
        ranges.extend(is_withheld.then_some(range));
        (verb, previous) = (verb.filter(|_| token != b";"), token);
    }
    Some(ranges)
}

/// Distinguishes a statement from a search term that starts with the same verb, such as `update Ann on the results`.
fn starts_like_sql(text: &[u8]) -> bool {
    let mut tokens = tokenize(text).filter(|(kind, _)| *kind != TokenKind::Comment).map(|(_, range)| &text[range]);
    let Some(verb) = tokens.find(|token| *token != b"(").filter(|verb| is_in_list(VERBS, verb)) else { return false };
    let Some(second) = tokens.next() else { return true };
    let mut has_later = |keyword| tokens.any(|token| is_in_list(keyword, token));
    match &verb.to_ascii_lowercase()[..] {
        _ if verb.iter().all(u8::is_ascii_uppercase) => true,
        b"select" => !second.iter().all(u8::is_ascii_alphabetic) || has_later("from ("),
        b"update" => has_later("set"),
        b"with" => has_later("as") && has_later("select"),
        b"grant" | b"revoke" => is_keyword(second),
        b"pragma" | b"truncate" | b"vacuum" => true,
        _ => is_in_list(
            "; from into or ignore select analyze table tables index unique view database databases schema user role \
             function procedure trigger temp temporary materialized extension sequence transaction",
            second,
        ),
    }
}

fn tokenize(text: &[u8]) -> impl Iterator<Item = (TokenKind, Range<usize>)> {
    let (mut end, escaping) = (0, detect_escaping(text));
    std::iter::from_fn(move || {
        let start = skip_forward(text, end, |byte| byte.is_ascii_whitespace());
        let (kind, length) = read_token(&text[start..], escaping)?;
        end = length.map_or(text.len(), |length| start + length);
        Some((if length.is_some() { kind } else { TokenKind::Literal }, start..end))
    })
}

/// Returns the kind and length of the token at the start of `text`. The length is `None` if its end is uncertain.
fn read_token(text: &[u8], escaping: Escaping) -> Option<(TokenKind, Option<usize>)> {
    let find_after = |start, end: &[u8]| memchr::memmem::find(&text[start..], end).map(|at| start + at + end.len());
    Some(match *text {
        [] => return None,
        [b'-', b'-', ..] | [b'#', ..] | [b'/', b'/', ..] => (TokenKind::Comment, memchr::memchr(b'\n', text)),
        [b'/', b'*', ..] => {
            let is_flat = |&end: &usize| memchr::memmem::find(&text[2..end], b"/*").is_none();
            (TokenKind::Comment, find_after(2, b"*/").filter(is_flat))
        }
        // Oracle's alternative quoting, and triple quotes
        [b'q' | b'Q', b'\'', ..] | [b'n' | b'N', b'q' | b'Q', b'\'', ..] | [b'"', b'"', b'"', ..] => {
            (TokenKind::Literal, None)
        }
        [b'\'', b'\'', b'\'', ..] => (TokenKind::Literal, None),
        [b'\'', ..] => (TokenKind::Literal, find_literal_end(text, escaping)),
        [b'"' | b'`', ..] => (TokenKind::Quoted, find_literal_end(text, escaping)),
        [b'$', ..] => match skip_forward(text, 1, is_word_byte) {
            end if text.get(end) == Some(&b'$') => (TokenKind::Literal, find_after(end + 1, &text[..=end])),
            // A parameter such as `$1`
            end if end <= 3 => (TokenKind::Punctuation, Some(end)),
            _ => (TokenKind::Punctuation, Some(1)),
        },
        [b'0'..=b'9', ..] => {
            (TokenKind::Number, Some(skip_forward(text, 0, |byte| is_word_byte(byte) || byte == b'.')))
        }
        // Typographic quotes
        [0xe2, 0x80, ..] | [0xc2, 0xab, ..] => (TokenKind::Literal, None),
        [first, ..] if is_word_byte(first) => (TokenKind::Word, Some(skip_forward(text, 0, is_word_byte))),
        _ => (TokenKind::Punctuation, Some(1)),
    })
}

/// Returns the offset after the quote that closes `text[0]`.
fn find_closing_quote(text: &[u8], escaping: Escaping) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr(text[0], &text[at..])? + 1;
        match escaping {
            Escaping::Unknown if follows_backslash(text, at - 1) => return None,
            Escaping::Backslash if text[0] != b'`' && follows_backslash(text, at - 1) => {}
            _ if text.get(at) == Some(&text[0]) => at += 1,
            _ => return Some(at),
        }
    }
}

/// Whether an odd number of backslashes precedes offset `at`.
fn follows_backslash(text: &[u8], at: usize) -> bool {
    text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

/// Like [`find_closing_quote`], but returns `None` if the literal seems to continue after the quote.
fn find_literal_end(text: &[u8], escaping: Escaping) -> Option<usize> {
    let end = find_closing_quote(text, escaping)?;
    // `'O'Brien'` has an unescaped quote, and `'dear \' Ann` may be a truncated MySQL literal.
    let precedes_name = || {
        let rest = text[end..].trim_ascii_start();
        let word = &rest[..skip_forward(rest, 0, is_word_byte)];
        !word.is_empty() && !is_keyword(word)
    };
    let continues =
        text.get(end).copied().is_some_and(is_word_byte) || (follows_backslash(text, end - 1) && precedes_name());
    (!continues).then_some(end)
}

/// Returns the only escaping under which every quote of `text` is closed, or `Unknown`.
fn detect_escaping(text: &[u8]) -> Escaping {
    if !memchr::memchr_iter(b'\\', text).any(|at| matches!(text.get(at + 1), Some(b'\'' | b'"' | b'`'))) {
        return Escaping::Unknown;
    }
    match [Escaping::Standard, Escaping::Backslash].map(|escaping| has_unclosed_quote(text, escaping)) {
        [Some(false), Some(true)] => Escaping::Standard,
        [Some(true), Some(false)] => Escaping::Backslash,
        _ => Escaping::Unknown,
    }
}

/// Returns false also if the end of another token is uncertain, since that does not exclude `escaping`.
/// Returns `None` if `text` may use both escapings.
fn has_unclosed_quote(mut text: &[u8], escaping: Escaping) -> Option<bool> {
    loop {
        text = text.trim_ascii_start();
        let length = match text {
            // PostgreSQL's `E'…'` has backslash escapes, even if the other literals have none.
            [b'e' | b'E', b'\'', ..] if escaping == Escaping::Standard => return None,
            [b'\'' | b'"' | b'`', ..] => find_closing_quote(text, escaping),
            _ => match read_token(text, escaping) {
                Some((_, Some(length))) => Some(length),
                _ => return Some(false),
            },
        };
        let Some(length) = length else { return Some(true) };
        text = &text[length..];
    }
}
