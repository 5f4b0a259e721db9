//! Finds tokens that identify themselves by their format.

use std::ops::Range;

use memchr::memmem;

use crate::redact::scan::{skip_backward, skip_forward};
use crate::redact::syntax::{is_token_byte, slice_lookahead};
use crate::redact::values::is_random;

/// The prefix of a vendor's tokens, and the minimum length of the longest alphanumeric run after it.
#[rustfmt::skip]
pub(in crate::redact) const VENDOR_PREFIXES: &[(&str, u8)] = &[
    // Source hosting and CI.
    ("ghp_", 16), ("gho_", 16), ("ghu_", 16), ("ghs_", 16), ("ghr_", 16), ("github_pat_", 16),
    ("glpat-", 6), ("gldt-", 8), ("glrt-", 8), ("glptt-", 8), ("glcbt-", 8), ("gloas-", 8),
    ("ATATT3", 16), ("ATBB", 24), ("CCIPAT_", 16), ("bkua_", 24), ("sqp_", 24), ("squ_", 24), ("sqa_", 24),
    // Package registries.
    ("npm_", 30), ("pypi-AgE", 16), ("rubygems_", 24), ("dckr_pat_", 10), ("AKCp", 24),
    // Model providers.
    ("sk-", 16), ("gsk_", 24), ("xai-", 24), ("pplx-", 24), ("hf_", 30), ("r8_", 30), ("nvapi-", 16), ("fw_", 20),
    ("tvly-", 20), ("pcsk_", 20), ("lsv2_", 20), ("csk-", 24), ("ABSK", 40),
    // Cloud and hosting.
    ("AIza", 10), ("ya29.", 16), ("GOCSPX-", 10), ("dop_v1_", 24), ("doo_v1_", 24), ("dor_v1_", 24), ("LTAI", 12),
    ("dapi", 32), ("hvs.", 16), ("hvb.", 16), ("dp.pt.", 24), ("dp.st.", 24), ("sbp_", 24), ("sb_secret_", 10),
    ("nfp_", 24), ("rnd_", 20), ("fo1_", 16), ("fm2_", 24), ("HRKU-", 12), ("pscale_", 16), ("tskey-", 12),
    ("pul-", 30), ("vcp_", 20), ("ops_eyJ", 24), ("AGE-SECRET-KEY-1", 40),
    // Payments and commerce.
    ("sk_", 20), ("sk_live_", 16), ("sk_test_", 16), ("rk_live_", 16), ("rk_test_", 16), ("whsec_", 16),
    ("sq0atp-", 10), ("sq0csp-", 10), ("EAAA", 40), ("shpat_", 24), ("shpss_", 24), ("shpca_", 24), ("shppa_", 24),
    // Messaging.
    ("xoxb-", 8), ("xoxp-", 8), ("xoxa-", 8), ("xoxs-", 8), ("xoxr-", 8), ("xoxc-", 8), ("xoxe", 16), ("xapp-1-", 8),
    ("SG.", 16), ("xkeysib-", 24), ("key-", 32),
    // Monitoring and workplace tools.
    ("glsa_", 24), ("glc_", 24), ("sntrys_", 24), ("sntryu_", 24), ("NRAK-", 20), ("PMAK-", 20), ("phx_", 24),
    ("lin_api_", 24), ("ntn_", 24), ("secret_", 40), ("figd_", 16), ("pat-na1-", 12), ("pat-eu1-", 12),
];

/// Whether `at` is at a word boundary. The letter of a literal escape such as `\n` is not part of a word.
fn starts_word(text: &[u8], at: usize) -> bool {
    matches!(text[..at], [.., b'\\', _]) || !text[..at].last().is_some_and(u8::is_ascii_alphanumeric)
}

/// Finds the token that starts with `text[prefix]`, an entry of [`VENDOR_PREFIXES`].
pub(in crate::redact) fn find_vendor_token(text: &[u8], prefix: Range<usize>, min_run: u8) -> Option<Range<usize>> {
    // `+` and `/` precede a coincidental match in base64 data, and `-` one in a longer name.
    let is_ambiguous = text[prefix.clone()].iter().all(u8::is_ascii_alphanumeric) || &text[prefix.clone()] == b"key-";
    if !starts_word(text, prefix.start)
        || (is_ambiguous && matches!(text[..prefix.start], [.., b'+' | b'/' | b'-' | b'_']))
    {
        return None;
    }
    let has_dots = text[prefix.clone()].contains(&b'.');
    let is_body = |byte: u8| is_token_byte(byte) || (has_dots && byte == b'.');
    let lookahead = slice_lookahead(text, prefix.end);
    let body = &lookahead[..skip_forward(lookahead, 0, is_body)];
    let is_token_run = |run: &[u8]| {
        run.len() >= min_run.into()
            && (run.iter().any(u8::is_ascii_digit)
                || is_random(run)
                || run.len() >= 24 && run.iter().all(u8::is_ascii_lowercase))
    };
    // In a base64url body, `-` and `_` may interrupt every run.
    let is_long = body.len() >= 2 * usize::from(min_run) && body.iter().any(u8::is_ascii_uppercase) && is_random(body);
    (is_long || body.split(|byte| !byte.is_ascii_alphanumeric()).any(is_token_run))
        .then(|| prefix.start..skip_backward(text, skip_forward(text, prefix.end, is_body), |byte| byte == b'.'))
}

pub(in crate::redact) fn find_aws_key(text: &[u8], prefix: Range<usize>) -> Option<Range<usize>> {
    let lookahead = slice_lookahead(text, prefix.end);
    let body = &lookahead[..skip_forward(lookahead, 0, |byte| byte.is_ascii_alphanumeric())];
    (starts_word(text, prefix.start) && body.len() == 16 && !body.iter().any(u8::is_ascii_lowercase))
        .then_some(prefix.start..prefix.end + body.len())
}

/// Finds the 32 hexadecimal digits of a Mailchimp key, which end at `end`.
pub(in crate::redact) fn find_hex_key(text: &[u8], end: usize) -> Option<Range<usize>> {
    Some(skip_backward(text, end, |byte| byte.is_ascii_alphanumeric())..end)
        .filter(|key| key.len() == 32 && text[key.clone()].iter().all(u8::is_ascii_hexdigit))
}

/// Finds a Telegram bot token after the bot's id. `text[mark]` is `:AA`.
pub(in crate::redact) fn find_bot_token(text: &[u8], mark: Range<usize>) -> Option<Range<usize>> {
    let has_id = mark.start - skip_backward(text, mark.start, |byte| byte.is_ascii_digit()) >= 6;
    has_id.then(|| mark.start + 1..skip_forward(text, mark.end, is_token_byte)).filter(|token| token.len() >= 30)
}

/// Finds a Microsoft Entra client secret, which has `Q~` after four characters.
pub(in crate::redact) fn find_entra_secret(text: &[u8], mark: Range<usize>) -> Option<Range<usize>> {
    let is_body = |byte: u8| is_token_byte(byte) || b"~.".contains(&byte);
    let start = mark.start.checked_sub(3).filter(|&start| text[start..mark.start].iter().copied().all(is_body))?;
    let end = mark.end + skip_forward(slice_lookahead(text, mark.end), 0, is_body);
    (starts_word(text, start) && (37..=41).contains(&(end - start))).then_some(start..end)
}

/// Finds a Resend key, which has 8 and 24 characters after `re_`. The id of a Stripe refund has only the 24.
pub(in crate::redact) fn find_resend_key(text: &[u8], prefix: Range<usize>) -> Option<Range<usize>> {
    if !starts_word(text, prefix.start) {
        return None;
    }
    let lookahead = slice_lookahead(text, prefix.end);
    let body = &lookahead[..skip_forward(lookahead, 0, is_token_byte)];
    let has_form = body.split(|&byte| byte == b'_').map(<[u8]>::len).eq([8, 24]);
    (has_form && is_random(body)).then_some(prefix.start..prefix.end + body.len())
}

/// Finds the JSON Web Token in which `text[mark]` is `.eyJ`.
pub(in crate::redact) fn find_jwt(text: &[u8], mark: Range<usize>) -> Option<Range<usize>> {
    let word = skip_backward(text, mark.start, is_token_byte);
    let header = word + memmem::find(&text[word..mark.start], b"eyJ")?;
    let payload_end = skip_forward(text, mark.end, is_token_byte);
    let is_signed = text.get(payload_end) == Some(&b'.');
    Some(header..if is_signed { skip_forward(text, payload_end + 1, is_token_byte) } else { payload_end })
}

#[cfg(test)]
mod tests {
    use super::VENDOR_PREFIXES;
    use crate::redact::text;

    #[test]
    fn each_prefix_matches_before_a_token_and_not_before_words() {
        for &(prefix, min_run) in VENDOR_PREFIXES {
            let body = &"t4Rk9wQzB7".repeat(5)[..usize::from(min_run).max(20)];
            assert_eq!(text(&format!("use {prefix}{body}, then")), "use [REDACTED], then", "{prefix}");
            for negative in [format!("use {prefix}load_default_settings"), format!("use x{prefix}{}", &body[..5])] {
                assert_eq!(text(&negative), negative);
            }
        }
    }
}
