//! IP addresses. Loopback and unspecified addresses identify nobody, and stay.

use std::net::{IpAddr, Ipv6Addr};
use std::ops::Range;

use auditline::redact::scan::{is_in_list, skip_backward, skip_forward};

use super::matches::{Category, PersonalMatch, starts_word};

/// The maximum length of an address with a port. The bound keeps the search linear.
const MAX_LENGTH: usize = 52;

/// In a file name with one of these extensions, four dotted numbers are a version.
const PACKAGE_EXTENSIONS: &str = "jar war ear aar pom whl gem nupkg rpm deb dll msi exe";

/// Finds an IPv4 address that starts at `start`.
pub(super) fn find_v4(text: &[u8], start: usize) -> Option<PersonalMatch> {
    let (mut octets, mut end) = ([0; 4], start);
    for (index, octet) in octets.iter_mut().enumerate() {
        let from = if index == 0 { start } else { text.get(end).filter(|&&byte| byte == b'.').map(|_| end + 1)? };
        end = from + text[from..].iter().take(4).take_while(|byte| byte.is_ascii_digit()).count();
        *octet = str::from_utf8(&text[from..end]).ok().filter(|digits| digits.len() < 4)?.parse().ok()?;
    }
    let is_package = text[..start].ends_with(b"-")
        && text[end..].strip_prefix(b".").is_some_and(|rest| {
            is_in_list(PACKAGE_EXTENSIONS, &rest[..skip_forward(rest, 0, |byte| byte.is_ascii_alphanumeric())])
        });
    let is_version = is_package
        || matches!(text[..start], [.., b'0'..=b'9', b'.'])
        || text[..start].trim_ascii_end().ends_with(b"ersion")
        || matches!(text[end..], [b'.', b'0'..=b'9', ..] | [b'a'..=b'z' | b'A'..=b'Z', ..]);
    create_match(start..end, octets.into()).filter(|_| starts_word(text, start) && !is_version)
}

/// Finds an IPv6 address whose first colon is at offset `at`.
pub(super) fn find_v6(text: &[u8], at: usize) -> Option<PersonalMatch> {
    let window = &text[..text.len().min(at + MAX_LENGTH)];
    let start = skip_backward(text, at, |byte| byte.is_ascii_hexdigit());
    let end = skip_forward(window, at, |byte| byte.is_ascii_hexdigit() || byte == b':' || byte == b'.');
    // `std::f64` and `Face::add` are module paths.
    let is_delimited = starts_word(text, start) && !text.get(end).is_some_and(u8::is_ascii_alphanumeric);
    if !is_delimited || memchr::memchr(b':', &text[at + 1..end]).is_none() || text[..start].ends_with(b"::") {
        return None;
    }
    let whole = str::from_utf8(&text[start..end]).ok()?.trim_end_matches('.');
    let without_port = whole.rsplit_once(':').map_or(whole, |(address, _)| address);
    let (address, length) =
        [whole, without_port].into_iter().find_map(|text| Some((text.parse::<Ipv6Addr>().ok()?, text.len())))?;
    let has_full_group = whole.split([':', '.']).any(|group| group.len() == 4);
    let is_plausible = has_full_group && whole.contains(|character: char| character.is_ascii_digit());
    create_match(start..start + length, address.to_canonical()).filter(|_| is_plausible)
}

fn create_match(range: Range<usize>, address: IpAddr) -> Option<PersonalMatch> {
    (!address.is_loopback() && !address.is_unspecified()).then(|| PersonalMatch::from_pattern(range, Category::Ip))
}
