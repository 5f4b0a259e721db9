//! The changes that the proxy makes to headers.

use std::net::IpAddr;

use http::header::{
    ACCEPT_ENCODING, CONNECTION, CONTENT_LENGTH, EXPECT, LOCATION, ORIGIN, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TE,
    TRAILER, TRANSFER_ENCODING, UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::content_coding::ContentCoding;
use crate::upstream_url::UpstreamUrl;

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// Yields the items of a header whose values are comma-separated lists.
pub(crate) fn split_list(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let items = headers.get_all(name).into_iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    items.map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

pub(crate) fn rewrite_request_headers(headers: &mut HeaderMap, peer_address: IpAddr) {
    remove_hop_by_hop(headers);
    // The whole body is sent at once.
    headers.remove(EXPECT);
    narrow_accept_encoding(headers);
    // A server that trusts local proxies would take a remote client for a local one, or believe its own header.
    if !peer_address.is_loopback() {
        let peer_address = peer_address.to_string();
        let addresses: Vec<_> = split_list(headers, FORWARDED_FOR).chain([peer_address.as_bytes()]).collect();
        headers.insert(FORWARDED_FOR, join_list(&addresses));
    }
}

/// A server that ignores a request's body may parse it as the next request, which would not be recorded. So the
/// connection is not reused, unless the body is a JSON object or array: no request line starts like one.
pub(crate) fn prevent_smuggling(headers: &mut HeaderMap, body: &[u8]) {
    if !matches!(body, [] | [b'{' | b'[', ..]) {
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
}

pub(crate) fn rewrite_response_headers(headers: &mut HeaderMap, upstream: &UpstreamUrl) {
    remove_hop_by_hop(headers);
    if let http::header::Entry::Occupied(mut locations) = headers.entry(LOCATION) {
        for location in locations.iter_mut() {
            let relative = upstream.make_relative(&String::from_utf8_lossy(location.as_bytes()));
            relative.and_then(|text| text.try_into().ok()).into_iter().for_each(|value| *location = value);
        }
    }
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    if headers.remove(TRANSFER_ENCODING).is_some() {
        headers.remove(CONTENT_LENGTH);
    }
    let listed: Vec<_> = split_list(headers, CONNECTION).filter_map(|name| HeaderName::from_bytes(name).ok()).collect();
    let standard = [CONNECTION, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TE, TRAILER, UPGRADE];
    let legacy = const { [HeaderName::from_static("keep-alive"), HeaderName::from_static("proxy-connection")] };
    // The server needs `Origin` for its own check.
    for name in listed.into_iter().filter(|name| name != ORIGIN).chain(standard).chain(legacy) {
        headers.remove(name);
    }
}

/// Removes the codings in which a reply could not be read.
fn narrow_accept_encoding(headers: &mut HeaderMap) {
    let is_supported = |item: &&[u8]| {
        ContentCoding::from_name(item.split(|&byte| byte == b';').next().unwrap_or_default().trim_ascii()).is_some()
    };
    if !split_list(headers, ACCEPT_ENCODING).all(|item| is_supported(&item)) {
        let supported: Vec<_> = split_list(headers, ACCEPT_ENCODING).filter(is_supported).collect();
        let value = if supported.is_empty() { HeaderValue::from_static("identity") } else { join_list(&supported) };
        headers.insert(ACCEPT_ENCODING, value);
    }
}

fn join_list(items: &[&[u8]]) -> HeaderValue {
    HeaderValue::try_from(items.join(&b", "[..])).expect("each item is part of a valid header value")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_peer_is_appended_to_forwarded_for() {
        for (peer, expected) in [("192.0.2.1", "127.0.0.1, 192.0.2.1"), ("::1", "127.0.0.1")] {
            let mut headers = HeaderMap::from_iter([(FORWARDED_FOR, HeaderValue::from_static("127.0.0.1"))]);
            rewrite_request_headers(&mut headers, peer.parse().unwrap());
            assert_eq!(headers[FORWARDED_FOR], expected);
        }
    }
}
