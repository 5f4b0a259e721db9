//! Finds the credentials in `Authorization` and `Cookie` headers.

use std::ops::Range;

use memchr::memmem;

use crate::redact::literals::{find_unquoted, find_value};
use crate::redact::scan::{is_in_list, skip_backward, skip_forward};
use crate::redact::secret::MARKER;
use crate::redact::syntax::{
    is_blank, is_quote, is_token_byte, limit_lookahead, skip_blanks, skip_prefix, slice_lookahead,
};
use crate::redact::values::Requirement;

pub(in crate::redact) const SCHEMES: &str = "bearer basic token negotiate ntlm apikey api-key key bot ssws splunk";
const COOKIE_ATTRIBUTES: &str = "path domain expires max-age samesite priority version";

fn skip_opening_quote(text: &[u8], start: usize) -> usize {
    skip_forward(limit_lookahead(text, start), start, |byte| is_quote(byte) || byte == b'\\')
}

/// Finds `Basic …` and the like at `value_start`. Of a scheme with parameters, only the proof is a secret.
pub(in crate::redact) fn find_authorization(text: &[u8], value_start: usize) -> Option<Range<usize>> {
    let (window, start) = (limit_lookahead(text, value_start), skip_opening_quote(text, value_start));
    let scheme_end = skip_forward(window, start, is_token_byte);
    let (scheme, credentials) = (&text[start..scheme_end], skip_prefix(window, scheme_end, " ")?);
    if is_in_list("digest aws4-hmac-sha256 oauth", scheme) {
        let proof = ["response=", "ignature="].iter().find_map(|name| {
            memmem::find(&window[credentials..], name.as_bytes()).map(|at| credentials + at + name.len())
        });
        return find_value(text, proof.unwrap_or(credentials), Requirement::PasswordLike)
            .filter(|range| proof.is_some() || !text[range.clone()].contains(&b'='));
    }
    let range = find_unquoted(text, credentials, Requirement::Plausible).filter(|_| is_in_list(SCHEMES, scheme))?;
    let is_sentence = text.get(range.end) == Some(&b' ') && text[range.clone()].iter().all(u8::is_ascii_lowercase);
    (!is_sentence).then_some(start..range.end)
}

/// Finds the token after the word `Bearer`, which ends at `word_end`.
pub(in crate::redact) fn find_bearer_token(text: &[u8], word_end: usize) -> Option<Range<usize>> {
    let start = skip_prefix(text, word_end, " ")?;
    let is_body = |byte: u8| is_token_byte(byte) || b".~+/=".contains(&byte);
    let head = slice_lookahead(text, start);
    let head = &head[..skip_forward(head, 0, is_body)];
    let has_number = head.iter().any(u8::is_ascii_digit) && head.len() >= 6 && Requirement::Plausible.accepts(head);
    (has_number || Requirement::PasswordLike.accepts(head))
        .then(|| start..skip_backward(text, skip_forward(text, start, is_body), |byte| byte == b'.'))
}

/// Reports the value of each `name=value` pair at `value_start`. Returns the end of the pairs, if there is one.
pub(in crate::redact) fn find_cookies(
    text: &[u8],
    value_start: usize,
    mut report: impl FnMut(Range<usize>),
) -> Option<usize> {
    let (mut name_start, mut end) = (skip_opening_quote(text, value_start), None);
    loop {
        let window = limit_lookahead(text, name_start);
        let name_end = skip_forward(window, name_start, |byte| is_token_byte(byte) || byte == b'.');
        let Some(start) = skip_prefix(window, name_end, "=").filter(|_| name_end > name_start) else { return end };
        let mut value_end = skip_forward(window, start, |byte| byte.is_ascii_graphic() && !b";\"'\\".contains(&byte));
        // In `Cookie: a=b; MODE=x run`, the second pair is a shell variable.
        let is_followed = text.get(value_end).copied().is_some_and(is_blank);
        let requirement = if is_followed && end.is_some() { Requirement::PasswordLike } else { Requirement::Plausible };
        let is_attribute = is_in_list(COOKIE_ATTRIBUTES, &text[name_start..name_end]);
        if !is_attribute && !text[start..].starts_with(MARKER.as_bytes()) {
            let bounded = if value_end > start && value_end < window.len() { &text[..value_end] } else { text };
            if let Some(range) = find_value(bounded, start, requirement) {
                value_end = value_end.max(range.end);
                report(range);
            }
        }
        end = Some(value_end);
        let Some(next) = skip_prefix(text, value_end, ";") else { return end };
        name_start = skip_blanks(limit_lookahead(text, next), next);
    }
}
