//! Finds what to withhold of a command line: everything but its programs, operators, subcommands and plain options.

use std::ops::Range;

use auditline::redact::scan::{is_in_list, skip_forward};

use super::operational::{is_resource_name, looks_like_location};
use super::treatment::Treatment;
use super::words::has_only_common_words;

/// Programs and reserved words that are followed by another program.
const PREFIXES: &str = "sudo doas env exec time timeout nohup nice xargs npx uvx if then else elif while until do ! {";
/// Options of those programs that take no name as their value, and options that do.
const PREFIX_FLAGS: &str = "-E -H -n -y -0 -r --yes";
const PREFIX_USER_OPTIONS: &str = "-u -g";
const SHELLS: &str = "sh bash zsh dash /bin/sh /bin/bash";
const PROGRAMS_WITH_SUBCOMMANDS: &str =
    "git gh docker podman kubectl helm terraform npm pnpm yarn pip uv cargo go apt apt-get brew systemctl make";
/// The maximum depth of `sh -c '…'`. The bound keeps the search linear.
const MAX_DEPTH: usize = 2;

fn is_operator(byte: u8) -> bool {
    b";&|\n()`<>".contains(&byte)
}

/// Returns the ranges of `text` to withhold.
pub(super) fn find_content(text: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    scan_commands(text, 0, 0, &mut ranges);
    ranges
}

/// The position in a command, which determines whether its next word stays.
struct CommandState {
    expects_program: bool,
    is_prose: bool,
    program: Vec<u8>,
}

impl Default for CommandState {
    fn default() -> Self {
        Self { expects_program: true, is_prose: false, program: Vec::new() }
    }
}

impl CommandState {
    /// Whether the word after `previous` is the script of `sh -c`.
    fn expects_script(&self, previous: &[u8]) -> bool {
        !self.expects_program && is_in_list(SHELLS, &self.program) && matches!(previous, [b'-', .., b'c'])
    }

    /// Advances past the non-empty `word`, which follows `previous`. Returns whether `word` stays.
    fn accept_word(&mut self, word: &[u8], previous: &[u8]) -> bool {
        let first = word[0];
        if !self.expects_program {
            let is_subcommand = previous == self.program && is_in_list(PROGRAMS_WITH_SUBCOMMANDS, previous);
            is_option(word) || (is_subcommand && has_only_common_words(word, 1))
        } else if first == b'#'
            || (word.contains(&b'=') && first != b'-')
            || is_in_list(PREFIX_USER_OPTIONS, previous)
            || (first.is_ascii_digit() && is_in_list(PREFIXES, &self.program) && word != b"7z")
        {
            false
        } else if first == b'-' {
            // After an unknown option, the next word may be its value.
            self.expects_program = is_in_list(PREFIX_FLAGS, word) || is_in_list(PREFIX_USER_OPTIONS, word);
            is_option(word)
        } else if is_in_list(PREFIXES, word) || is_program(word) {
            self.expects_program = is_in_list(PREFIXES, word);
            word.clone_into(&mut self.program);
            true
        } else {
            // A variable or a quoted program has arguments. Anything else is not a command line.
            self.is_prose = !b"$\"'[}".contains(&first);
            self.expects_program = false;
            false
        }
    }
}

/// Classifies the items of an argument vector as the words of the equivalent command line.
#[derive(Default)]
pub(super) struct ArgumentVector {
    command: CommandState,
    previous: Vec<u8>,
    next_index: usize,
}

impl ArgumentVector {
    /// Returns the treatment of the scalar `item`. A skipped `index` was a nested container.
    pub(super) fn classify_item(&mut self, index: usize, item: &[u8]) -> Treatment {
        let needs_quotes = item.iter().any(|&byte| byte.is_ascii_whitespace() || is_operator(byte));
        self.command.expects_program &= index == self.next_index && !matches!(item, [] | [b'#', ..]);
        // A first item such as `ls -l` is a whole command line.
        let treatment = if (index == 0 && needs_quotes) || self.command.expects_script(&self.previous) {
            self.command.expects_program = false;
            Treatment::Command
        } else if !item.is_empty() && self.command.accept_word(item, &self.previous) && !needs_quotes {
            Treatment::CommandWord
        } else {
            Treatment::Content
        };
        item.clone_into(&mut self.previous);
        self.next_index = index + 1;
        treatment
    }
}

fn scan_commands(text: &[u8], mut at: usize, depth: usize, ranges: &mut Vec<Range<usize>>) {
    let (mut command, mut previous) = (CommandState::default(), &text[..0]);
    let (mut heredoc_delimiter, mut is_in_backticks) = (None, false);
    loop {
        let start = skip_forward(text, at, |byte| b" \t\r".contains(&byte));
        let Some(&first) = text.get(start) else { return };
        if is_operator(first) {
            at = start + 1;
            is_in_backticks ^= first == b'`';
            // Prose has semicolons and line breaks, but no `&&` or `||`.
            command.is_prose &= !matches!(text[..at], [.., b'&', b'&'] | [.., b'|', b'|']);
            command.expects_program = match first {
                _ if command.is_prose => false,
                b'`' => is_in_backticks,
                b'(' => command.expects_program || matches!(text[..start], [.., b'$' | b'<' | b'>']),
                b'&' => !text[..start].ends_with(b">") && !text[at..].starts_with(b">"),
                _ => b";|\n".contains(&first),
            };
            previous = &text[start - usize::from(text[..start].ends_with(b"<"))..at];
            if let Some(delimiter) = heredoc_delimiter.take_if(|_| first == b'\n') {
                let body = at..find_heredoc_end(text, at, delimiter);
                at = body.end;
                ranges.extend((!body.is_empty()).then_some(body));
            }
            continue;
        }
        at = if first == b'#' { skip_forward(text, start, |byte| byte != b'\n') } else { find_word_end(text, start) };
        let word = &text[start..at];
        if previous == b"<<" && !text[..start].trim_ascii_end().ends_with(b"<<<") {
            // A second here-document on one line is not parsed.
            at = if heredoc_delimiter.replace(word).is_some() { text.len() } else { at };
        }
        let is_descriptor =
            matches!(word, b"1" | b"2") && (text[at..].starts_with(b">") || text[..start].ends_with(b">&"));
        let is_kept = if word == b"$" || word == b"\\\n" || is_descriptor {
            true
        } else if let [quote @ (b'\'' | b'"'), inner @ .., last] = word
            && command.expects_script(previous)
            && (last == quote && !inner.contains(quote) && !inner.contains(&b'\\') && depth < MAX_DEPTH)
        {
            scan_commands(&text[..at - 1], start + 1, depth + 1, ranges);
            true
        } else {
            command.accept_word(word, previous)
        };
        previous = word;
        match ranges.last_mut() {
            _ if is_kept => {}
            Some(last)
                if text[last.end..start].iter().all(|&byte| byte == b' ' || (command.is_prose && byte == b'\n')) =>
            {
                last.end = at
            }
            _ => ranges.push(start..at),
        }
    }
}

/// A capitalized word starts a sentence, unless it is a PowerShell command such as `Get-Item`.
fn is_program(word: &[u8]) -> bool {
    let is_cmdlet =
        || word.iter().position(|&byte| byte == b'-').is_some_and(|at| has_only_common_words(&word[..at], 1));
    let is_name = word[0].is_ascii_lowercase() || is_in_list(". R Rscript 7z", word) || is_cmdlet();
    let has_plain_bytes = word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-+./\\~:".contains(byte));
    has_plain_bytes && (looks_like_location(word) || (is_name && is_resource_name(word)))
}

/// Whether `word` is an option without an attached value.
fn is_option(word: &[u8]) -> bool {
    match word {
        [b'-', b'-', name @ ..] => !name.contains(&b'=') && has_only_common_words(name, 3),
        [b'-', letters @ ..] => letters.len() <= 2 && letters.iter().all(u8::is_ascii_alphabetic),
        _ => false,
    }
}

/// An unclosed quote extends to the end of `text`.
fn find_word_end(text: &[u8], mut at: usize) -> usize {
    let mut quote = None;
    while let Some(&byte) = text.get(at) {
        match (quote, byte) {
            (None | Some(b'"' | b'$'), b'\\') => at += 1,
            // In `$'…'`, a backslash escapes the quote.
            (None, b'\'') if text[..at].ends_with(b"$") => quote = Some(b'$'),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, _) if byte.is_ascii_whitespace() && byte != 0x0c || is_operator(byte) => break,
            (Some(b'$' | b'\''), b'\'') | (Some(b'"'), b'"') => quote = None,
            _ => {}
        }
        at += 1;
    }
    at.min(text.len())
}

/// Returns the end of the line that closes the here-document whose body starts at `start`.
fn find_heredoc_end(text: &[u8], start: usize, delimiter: &[u8]) -> usize {
    let delimiter = delimiter.strip_prefix(b"-").unwrap_or(delimiter);
    let delimiter = Vec::from_iter(delimiter.iter().copied().filter(|byte| !b"'\"\\".contains(byte)));
    let mut line_start = start;
    for end in memchr::memchr_iter(b'\n', &text[start..]).map(|offset| start + offset) {
        if !delimiter.is_empty() && text[line_start..end] == delimiter {
            return end;
        }
        line_start = end + 1;
    }
    text.len()
}
