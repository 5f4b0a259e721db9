//! Finds a secret among the arguments of a function call.

use std::ops::Range;

use super::assignments::skip_closing_quote;
use crate::redact::literals::{find_quoted, find_unquoted, parse_quoted};
use crate::redact::names::NameClass;
use crate::redact::scan::{is_in_list, skip_forward};
use crate::redact::syntax::{
    is_identifier_byte, limit_lookahead, skip_blanks, skip_prefix, skip_whitespace, slice_line_before,
};
use crate::redact::values::Requirement;

/// Finds the secret in `password("…")`, `getenv("API_KEY", "…")`, `env.TOKEN || "…"` or `auth=("ann", "…")`.
pub(in crate::redact) fn find_argument(text: &[u8], name: Range<usize>, class: NameClass) -> Option<Range<usize>> {
    let (window, word) = (limit_lookahead(text, name.end), &text[name.clone()]);
    let requirement = class.get_strict_requirement();
    let open = skip_forward(window, name.end, |byte| b" =:".contains(&byte));
    if matches!(window.get(open), Some(b'(' | b'['))
        && skip_prefix(word, word.len().saturating_sub(4), "auth").is_some()
    {
        return find_second_argument(text, open + 1);
    }
    if let Some(start) = skip_prefix(window, name.end, "(").filter(|_| class.is_credential()) {
        // Stata's options are calls with unquoted arguments, separated by blanks.
        let is_option = is_in_list("password pwd", word) && slice_line_before(text, name.start).ends_with(b") ");
        let is_function = is_in_list("password", word);
        let close = skip_forward(window, start, |byte| byte != b')');
        return find_quoted(text, start, if is_function { Requirement::Plausible } else { requirement })
            .or_else(|| find_second_argument(text, start))
            .or_else(|| {
                let requirement = if is_option { Requirement::Plausible } else { requirement };
                find_unquoted(&text[..close], start, requirement).filter(|_| is_option || is_function)
            });
    }
    // A selector such as `input[name='password']` has two closing quotes.
    let closed_end = skip_closing_quote(window, skip_closing_quote(window, name.end));
    let operator = skip_blanks(window, skip_forward(window, closed_end, |byte| byte == b')'));
    let start = match window[operator..] {
        [b',', ..]
            if closed_end > name.end
                && operator == closed_end
                && class != NameClass::Partial
                && is_first_item(text, name.start) =>
        {
            let start = skip_whitespace(window, operator + 1);
            skip_prefix(window, start, "default=").unwrap_or(start)
        }
        [b'|', b'|', ..] | [b'?', b'?' | b':', ..] | [b'o', b'r', b' ', ..] => skip_blanks(window, operator + 2),
        [b'=' | b'!', b'=', ..] => skip_forward(window, operator + 2, |byte| b"= ".contains(&byte)),
        [b'.', ..] => {
            let method_end = skip_forward(window, operator + 1, is_identifier_byte);
            let is_input = is_in_list(
                "fill type send_keys sendKeys pressSequentially setValue unwrap_or",
                &window[operator + 1..method_end],
            );
            skip_prefix(window, method_end, "(").filter(|_| is_input)?
        }
        _ => return None,
    };
    find_quoted(text, start, requirement)
}

/// Whether the string literal that contains `offset` is an option, or the first item in its brackets.
fn is_first_item(text: &[u8], offset: usize) -> bool {
    let before = &text[offset.saturating_sub(64)..offset];
    let bracket = before.iter().rposition(|byte| b"([,".contains(byte));
    text[offset] == b'-' || bracket.is_some_and(|at| before[at] != b',')
}

/// Finds the password in the arguments `"ann", "…")`, which begin at `start`.
pub(in crate::redact) fn find_second_argument(text: &[u8], start: usize) -> Option<Range<usize>> {
    let comma = parse_quoted(text, start)?.end?;
    let window = limit_lookahead(text, comma);
    find_quoted(text, skip_blanks(window, skip_prefix(window, comma, ",")?), Requirement::PasswordLike)
}
