//! Finds secrets in the user info, query and fragment of URLs.

use std::ops::Range;

use memchr::{memchr_iter, memchr2, memchr3, memchr3_iter, memrchr};

use crate::redact::catalog::{URL_CREDENTIALS, URL_PARAMETER, URL_QUERY};
use crate::redact::literals::find_unquoted;
use crate::redact::scan::{is_in_list, skip_backward, skip_forward};
use crate::redact::secret::{MARKER, Secret, SecretKind};
use crate::redact::syntax::{
    contains, is_placeholder, is_token_byte, limit_lookahead, slice_line_before, slice_lookahead,
};
use crate::redact::values::{Requirement, contains_command, is_program_like, is_random};

/// Names that denote a secret only as URL parameters.
const SECRET_PARAMETERS: &str = "sig signature x-amz-signature x-goog-signature jwt sas hmac otp";
/// Parameters that also hold ordinary words.
const AMBIGUOUS_PARAMETERS: &str = "key code sid session sessionid session_id ticket appid pw";

/// Prefilter: false only if no URL rule matches `text` or the JSON strings encoded in it.
#[inline]
pub(in crate::redact) fn may_contain_secret(text: &[u8]) -> bool {
    memchr3(b'@', b'?', b'#', text).is_some() && may_contain_url(text)
}

#[inline(never)]
fn may_contain_url(text: &[u8]) -> bool {
    memchr_iter(b'/', text).any(|slash| slash > 0 && matches!(text[slash - 1], b':' | b'/' | b'\\'))
        || find_query(text).is_some()
}

/// Returns the offset of the first `?name=`.
fn find_query(text: &[u8]) -> Option<usize> {
    memchr_iter(b'?', text).find(|mark| text.get(skip_forward(text, mark + 1, is_token_byte)) == Some(&b'='))
}

/// Reports the credentials and secret parameters of each URL in `text`.
pub(in crate::redact) fn find_secrets(text: &[u8], secrets: &mut Vec<Secret>) {
    if !may_contain_secret(text) {
        return;
    }
    let mut first_url = None;
    let mut scanned_end = 0;
    for slash in memchr_iter(b'/', text) {
        let Some(start) = (slash >= scanned_end).then(|| UrlStart::parse(text, slash)).flatten() else { continue };
        first_url.get_or_insert(slash);
        let authority = start.find_authority(text);
        scanned_end = authority.end;
        if let Some(user_info) = start.find_user_info(text, authority) {
            scanned_end = scanned_end.max(user_info.end);
            start.report_user_info(text, user_info, secrets);
        }
    }
    if let Some(start) = first_url.into_iter().chain(find_query(text)).min() {
        find_parameters(text, start, secrets);
    }
}

/// If `text` is a single http(s) URL, reports its user info, query and fragment.
pub(in crate::redact) fn find_in_whole_http_url(text: &[u8], secrets: &mut Vec<Secret>) {
    let url = text.trim_ascii();
    let offset = text.len() - text.trim_ascii_start().len();
    let has_scheme = |scheme: &&str| url.get(..scheme.len()).is_some_and(|s| s.eq_ignore_ascii_case(scheme.as_bytes()));
    let Some(start) = ["http://", "https://"].into_iter().find(has_scheme).map(str::len) else { return };
    if url.iter().any(u8::is_ascii_whitespace) {
        return;
    }
    let end = skip_forward(url, start, |byte| !b"/?#".contains(&byte));
    let host = memrchr(b'@', &url[start..end]).map_or(start, |at| start + at + 1);
    let is_well_formed = url.len() == text.len()
        && is_host_and_port(&url[host..end])
        && !url[start..host].iter().any(|byte| !byte.is_ascii() || b"[]\\".contains(byte));
    if !is_well_formed && contains_command(url) {
        return;
    }
    let kind = if is_well_formed { SecretKind::Url } else { SecretKind::Suspected };
    let start_of_url = UrlStart { authority: offset + start, is_http: true, quote: None };
    let credentials = match host > start {
        true => Some(offset + start..offset + host),
        false => start_of_url.find_user_info(text, offset + start..offset + end),
    };
    let rest = credentials.as_ref().map_or(offset + end, |credentials| credentials.end);
    secrets.extend(credentials.map(|range| Secret::new_deleted(range, kind, URL_CREDENTIALS)));
    if let Some(query) = memchr2(b'?', b'#', &text[rest..]) {
        secrets.push(Secret::new_deleted(rest + query..offset + url.len(), kind, URL_QUERY));
    }
}

fn is_host_and_port(authority: &[u8]) -> bool {
    let Ok(authority) = str::from_utf8(authority) else { return false };
    let (host, port) = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((authority, ""));
    let is_host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "-._~%".contains(c)),
    };
    is_host && (port.is_empty() || (!port.starts_with('+') && port.parse::<u16>().is_ok()))
}

/// The `scheme://`, `scheme:/` or `//` that opens a URL.
struct UrlStart {
    authority: usize,
    is_http: bool,
    /// The quote before the URL, which also ends it.
    quote: Option<u8>,
}

impl UrlStart {
    fn parse(text: &[u8], slash: usize) -> Option<Self> {
        let is_double = text.get(slash + 1) == Some(&b'/');
        let (before, scheme) = match text[..slash].strip_suffix(b":") {
            Some(head) => {
                head.split_at(head.len() - head.iter().rev().take_while(|b| b.is_ascii_alphanumeric()).count())
            }
            None => (&text[..slash], &[][..]),
        };
        // A one-letter scheme before a single slash is a Windows drive.
        (is_double || scheme.len() > 1).then(|| UrlStart {
            authority: slash + 1 + usize::from(is_double),
            is_http: is_double && is_in_list("http https", scheme),
            quote: before.last().copied().filter(|byte| b"'`".contains(byte)),
        })
    }

    fn is_url_byte(&self, byte: u8) -> bool {
        !byte.is_ascii_whitespace() && byte != b'"' && Some(byte) != self.quote
    }

    fn find_authority(&self, text: &[u8]) -> Range<usize> {
        self.authority..skip_forward(text, self.authority, |byte| self.is_url_byte(byte) && !b"/?#".contains(&byte))
    }

    /// Returns the range of `user:password@`, even if the password contains an unescaped `/`, `?` or `#`.
    fn find_user_info(&self, text: &[u8], authority: Range<usize>) -> Option<Range<usize>> {
        let start = authority.start;
        let first_item = text[authority.clone()].split(|byte| b",;)]>|\\".contains(byte)).next()?;
        // In `//db:1433;user=a@b` and `//a.example,ann@b.example`, the URL has ended before the `@`.
        let rest = &text[start + first_item.len()..authority.end];
        let is_list = starts_parameter(rest) || (first_item.contains(&b'.') && !first_item.contains(&b':'));
        if is_host_and_port(first_item) && (rest.is_empty() || is_list) {
            return None;
        }
        let at = memrchr(b'@', &text[authority.clone()]).or_else(|| {
            let has_invalid_port =
                first_item.contains(&b':') && !first_item.starts_with(b"[") && !is_host_and_port(first_item);
            let find_last_at =
                |rest: &[u8]| memrchr(b'@', &rest[..skip_forward(rest, 0, |byte| self.is_url_byte(byte))]);
            (has_invalid_port && find_last_at(slice_lookahead(text, start)).is_some())
                .then(|| find_last_at(&text[start..]))?
        })?;
        Some(start..start + at + 1)
    }

    /// Reports `range`, which ends with `@`, if it holds a password or a token.
    fn report_user_info(&self, text: &[u8], range: Range<usize>, secrets: &mut Vec<Secret>) {
        let user_info = &text[range.start..range.end - 1];
        let colon = memchr::memchr(b':', user_info);
        let is_secret = match colon.map(|colon| &user_info[colon + 1..]) {
            Some([]) => self.is_http,
            Some(password) => !is_placeholder(password) && !is_in_list("pass password passwd pwd bar", password),
            // A user without a password is an account name in ssh, but often a token in HTTP.
            None => self.is_http && !is_placeholder(user_info) && !is_in_list("user username git", user_info),
        };
        if !is_secret || text[range.end..].starts_with(b"sha256:") {
            return;
        } else if !contains_command(user_info) {
            return secrets.push(Secret::new_deleted(range, SecretKind::Suspected, URL_CREDENTIALS));
        }
        // The shell operators and the commands between them stay.
        let mut start = range.start + colon.map_or(0, |colon| colon + 1);
        for part in text[start..range.end - 1].split(|byte| b";|&`$(){}<>".contains(byte)) {
            if part.len() >= 6 && !is_program_like(part) && !contains(part, MARKER) {
                secrets.push(Secret::new_in_text(start..start + part.len(), URL_CREDENTIALS));
            }
            start += part.len() + 1;
        }
    }
}

/// Whether `text` starts with a separator, a name and `=`. A password may contain these in any other order.
fn starts_parameter(text: &[u8]) -> bool {
    let name = text.get(1..).unwrap_or_default();
    let length = skip_forward(name, 0, |byte| byte.is_ascii_alphabetic() || b"_.".contains(&byte));
    length >= 3 && name.get(length) == Some(&b'=')
}

fn find_parameters(text: &[u8], from: usize, secrets: &mut Vec<Secret>) {
    for mark in memchr3_iter(b'?', b'&', b'#', &text[from..]) {
        let name = from + mark + 1..skip_forward(text, from + mark + 1, is_token_byte);
        let requirement = match &text[name.clone()] {
            _ if text.get(name.end) != Some(&b'=') => continue,
            name if is_in_list(SECRET_PARAMETERS, name) => Requirement::Literal,
            name if is_in_list(AMBIGUOUS_PARAMETERS, name) => Requirement::PasswordLike,
            _ => continue,
        };
        let end = skip_forward(text, name.end + 1, |byte| !b"?&#,".contains(&byte));
        let value = find_unquoted(&text[..end], name.end + 1, requirement);
        secrets.extend(value.map(|range| Secret::new_in_text(range, URL_PARAMETER)));
    }
}

/// Reports the generated tokens among the path segments after `offset`, if that is in a URL. Returns the end of the
/// examined text.
pub(in crate::redact) fn find_path_tokens(text: &[u8], offset: usize, mut report: impl FnMut(Range<usize>)) -> usize {
    let is_path_byte = |byte: u8| is_token_byte(byte) || b"/.@:%=".contains(&byte);
    let before = slice_line_before(text, offset);
    let prefix = &before[skip_backward(before, before.len(), is_path_byte)..];
    let first_segment = skip_forward(text, offset, |byte| byte != b'/' && is_path_byte(byte));
    if !contains(prefix, "://") && !contains(prefix, ".com/") && !text[offset..first_segment].ends_with(b".com") {
        return first_segment;
    }
    // Zapier's tokens are short, and Slack's follow the ids of a team and a bot.
    let min_length = if contains(&text[offset..first_segment], "zapier") { 6 } else { 16 };
    let (mut start, end) = (first_segment, skip_forward(text, first_segment, is_path_byte));
    for segment in text[first_segment..end].split(|&byte| byte == b'/') {
        let token = &segment[..skip_backward(segment, segment.len(), |byte| b".:".contains(&byte))];
        let is_mixed = token.iter().any(u8::is_ascii_digit) && token.iter().any(u8::is_ascii_alphabetic);
        if token.len() >= min_length && !token.contains(&b'.') && (is_random(token) || (min_length < 16 && is_mixed)) {
            report(start..start + token.len());
        }
        start += segment.len() + 1;
    }
    end
}

/// Finds the password in `user:…@tcp(host)`, `thin:user/…@host` or the `.pgpass` line `host:5432:db:user:…`.
pub(in crate::redact) fn find_connection_password(text: &[u8], mark: Range<usize>) -> Option<Range<usize>> {
    let is_word_byte = |byte: u8| byte.is_ascii_graphic() && !b"\"'".contains(&byte);
    let window = limit_lookahead(text, mark.end);
    let rest = &window[mark.end..skip_forward(window, mark.end, is_word_byte)];
    let (start, end) = match text[mark.start] {
        b'@' => {
            let before = slice_line_before(text, mark.start);
            let word = &before[skip_backward(before, before.len(), is_word_byte)..];
            (mark.start - word.len() + memchr::memchr(b':', word)? + 1, mark.start)
        }
        b':' => (mark.end + memchr_iter(b':', rest).nth(1)? + 1, mark.end + rest.len()),
        _ => (mark.end + memchr::memchr(b'/', rest)? + 1, mark.end + memrchr(b'@', rest)?),
    };
    (start < end).then(|| find_unquoted(&text[..end], start, Requirement::Plausible))?
}
