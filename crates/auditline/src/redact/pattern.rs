//! A user's regular expression for secrets.

use std::error::Error;
use std::ops::Range;

use memchr::memmem;
use regex_automata::util::syntax;
use regex_automata::{Input, meta};

use super::secret::MARKER;

/// A match must be confirmed within this many bytes of its start. Iterating over the matches of a regular expression
/// is quadratic in the worst case, unless each search is bounded.
const WINDOW_SIZE: usize = 8 << 10;

/// A pattern that [`Rules::add_pattern`](super::Rules::add_pattern) rejects. The message does not quote the pattern,
/// which may be a literal secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("invalid redaction pattern: {cause}")]
pub struct PatternError {
    cause: String,
}

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    regex: meta::Regex,
    /// The index of the group to redact.
    group: usize,
}

impl Pattern {
    pub fn parse(pattern: &str) -> Result<Self, PatternError> {
        let to_error = |error: &dyn Error| {
            // The last line of a syntax error is its cause; the others quote the pattern.
            let message = error.source().unwrap_or(error).to_string();
            PatternError { cause: message.lines().last().unwrap_or_default().trim_start_matches("error: ").into() }
        };
        let config = syntax::Config::new().unicode(false).utf8(false);
        let tree = syntax::parse_with(pattern, &config).map_err(|error| to_error(&error))?;
        if tree.properties().minimum_len() == Some(0) {
            return Err(PatternError { cause: "it matches the empty string".into() });
        }
        let regex = meta::Builder::new().build_from_hir(&tree).map_err(|error| to_error(&error))?;
        let group = regex.group_info().to_index(regex_automata::PatternID::ZERO, "secret").unwrap_or(0);
        Ok(Self { regex, group })
    }

    /// Calls `report` for each match, widened to character boundaries. Markers are not searched.
    pub fn find_matches(&self, text: &[u8], mut report: impl FnMut(Range<usize>)) {
        let mut captures = self.regex.create_captures();
        let is_continuation = |at: &usize| text.get(*at).is_some_and(|byte| byte & 0xc0 == 0x80);
        let mut start = 0;
        for segment_end in memmem::find_iter(text, MARKER).chain([text.len()]) {
            let mut window_size = 2 * WINDOW_SIZE;
            while start < segment_end {
                let end = segment_end.min(start + window_size);
                self.regex.search_captures(&Input::new(text).range(start..end), &mut captures);
                match captures.get_match() {
                    None if end == segment_end => break,
                    None => start = end - WINDOW_SIZE,
                    Some(matched) if end < segment_end && matched.end() + WINDOW_SIZE > end => window_size *= 2,
                    Some(matched) => {
                        (start, window_size) = (matched.end(), 2 * WINDOW_SIZE);
                        if let Some(span) = captures.get_group(self.group).filter(|span| !span.is_empty()) {
                            let before = (0..=span.start).rev().take_while(is_continuation).count();
                            report(span.start - before..span.end + (span.end..).take_while(is_continuation).count());
                        }
                    }
                }
            }
            start = segment_end + MARKER.len();
        }
    }
}
