//! [`UpstreamUrl`]: the one server that the proxy connects to.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use auditline_mcp::streamable_http::redact_path;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{AUTHORIZATION, HOST};
use http::request::Parts;
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;

/// An `http` or `https` URL. It is displayed without its credentials and query.
#[derive(Clone)]
pub struct UpstreamUrl {
    source: String,
    scheme: Scheme,
    /// Without credentials.
    authority: Authority,
    host_header: HeaderValue,
    target: PathAndQuery,
    basic_credentials: Option<HeaderValue>,
}

/// It does not contain the URL, which may hold a secret.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("expected an `http://` or `https://` URL with a host, such as `http://127.0.0.1:3000/mcp`")]
pub struct InvalidUrl;

impl FromStr for UpstreamUrl {
    type Err = InvalidUrl;

    fn from_str(source: &str) -> Result<Self, InvalidUrl> {
        Self::parse(source).ok_or(InvalidUrl)
    }
}

impl UpstreamUrl {
    fn parse(source: &str) -> Option<Self> {
        let uri: Uri = source.parse().ok()?;
        let scheme = uri.scheme().filter(|scheme| [Scheme::HTTP, Scheme::HTTPS].contains(scheme))?.clone();
        let authority = uri.authority()?.as_str();
        let (user_info, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let basic_credentials = Some(user_info).filter(|text| !text.is_empty()).and_then(|text| {
            let mut decoded: Vec<u8> = percent_decode_str(text).collect();
            decoded.extend((!text.contains(':')).then_some(b':'));
            HeaderValue::try_from(format!("Basic {}", STANDARD.encode(decoded))).ok()
        });
        Some(Self {
            source: source.to_owned(),
            scheme,
            authority: parse_authority(host)?,
            host_header: host.parse().ok()?,
            target: uri.path_and_query()?.clone(),
            basic_credentials,
        })
    }

    /// The URL with its secrets.
    pub(crate) fn get_source(&self) -> &str {
        &self.source
    }

    pub(crate) fn get_path(&self) -> &str {
        self.target.path()
    }

    pub(crate) fn is_https(&self) -> bool {
        self.scheme == Scheme::HTTPS
    }

    /// Whether a request to this URL is known to reach a listener at `address`.
    pub(crate) fn is_address(&self, address: SocketAddr) -> bool {
        let host = self.authority.host();
        let is_same_host = match parse_ip_host(host) {
            Some(ip) => ip == address.ip() || (ip.is_loopback() && address.ip().is_unspecified()),
            None => is_loopback_host(host) && (address.ip().is_loopback() || address.ip().is_unspecified()),
        };
        is_same_host && self.get_port() == address.port()
    }

    /// Redacts the credentials in `path`.
    pub(crate) fn format_with_path(&self, path: &str) -> String {
        [self.scheme.as_str(), "://", self.authority.as_str(), &redact_path(path)].concat()
    }

    /// Addresses `request` to the upstream. This URL's credentials and query are added only at its own path.
    pub(crate) fn address_request(&self, request: &mut Parts) -> Result<(), http::Error> {
        let mut target = request.uri.path_and_query().cloned().unwrap_or_else(|| PathAndQuery::from_static("/"));
        if target.path().trim_end_matches('/') == self.get_path().trim_end_matches('/') {
            if let Some(credentials) = &self.basic_credentials {
                request.headers.entry(AUTHORIZATION).or_insert_with(|| credentials.clone());
            }
            target = match (self.target.query(), target.query()) {
                (Some(own), None) => format!("{}?{own}", target.path()).parse()?,
                (Some(own), Some(query)) if !query.contains(own) => format!("{target}&{own}").parse()?,
                _ => target,
            };
        }
        let builder = Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone());
        request.uri = builder.path_and_query(target).build()?;
        request.headers.insert(HOST, self.host_header.clone());
        Ok(())
    }

    /// Converts a `location` that names the upstream to a reference that a client resolves against the proxy.
    pub(crate) fn make_relative(&self, location: &str) -> Option<String> {
        let (scheme, rest) = location.split_once("//")?;
        let default_port = match &*scheme.to_ascii_lowercase() {
            "http:" => 80,
            "https:" => 443,
            "" => self.get_default_port(),
            _ => return None,
        };
        let (authority, target) = rest.split_at(rest.find(['/', '\\', '?', '#']).unwrap_or(rest.len()));
        let authority: Authority = authority.parse().ok()?;
        let hosts = [&authority, &self.authority].map(|authority| authority.host().trim_end_matches('.'));
        let is_same_host = hosts[0].eq_ignore_ascii_case(hosts[1]) || hosts.into_iter().all(is_loopback_host);
        // A server behind a TLS terminator names itself with the other scheme.
        let ports = [authority.port_u16().unwrap_or(default_port), self.get_port()];
        let is_same_port = ports[0] == ports[1] || ports.iter().all(|port| [80, 443].contains(port));
        let path = target.strip_prefix(['/', '\\']).unwrap_or(target);
        // A reference that starts with two slashes would name a host.
        let prefix = if path.starts_with(['/', '\\']) { "/./" } else { "/" };
        (is_same_host && is_same_port).then(|| [prefix, path].concat())
    }

    fn get_port(&self) -> u16 {
        self.authority.port_u16().unwrap_or(self.get_default_port())
    }

    fn get_default_port(&self) -> u16 {
        if self.is_https() { 443 } else { 80 }
    }
}

/// Accepts only `HOST` and `HOST:PORT`.
pub(crate) fn parse_authority(text: &str) -> Option<Authority> {
    let authority: Authority = text.parse().ok()?;
    let has_valid_port = authority.port_u16().is_some() || authority.host() == text;
    (has_valid_port && !authority.host().is_empty() && !text.contains('@')).then_some(authority)
}

/// Parses an IP address in the form of a URL's host.
pub(crate) fn parse_ip_host(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

pub(crate) fn is_loopback_host(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || parse_ip_host(host).is_some_and(|address| address.is_loopback())
}

impl fmt::Display for UpstreamUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&auditline::redact::text(&self.format_with_path(self.get_path())))
    }
}

impl fmt::Debug for UpstreamUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_http_urls_with_a_host_and_a_valid_port_are_accepted() {
        for text in ["localhost:3000", "/mcp", "ws://a/", "http://", "http://:80/", "http://a:65536/", "http://a:b/"] {
            assert!(text.parse::<UpstreamUrl>().is_err(), "{text}");
        }
        for (text, expected) in [
            ("HTTP://a", "http://a/"),
            ("http://a/Xk29fLq0ZtB7mW4nRc81/m", "http://a/[REDACTED]/m"),
            ("https://u:p@[::1]:8/m?key=1#f", "https://[::1]:8/m"),
        ] {
            assert_eq!(text.parse::<UpstreamUrl>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn only_a_location_that_names_the_upstream_becomes_relative() {
        for (upstream, location, expected) in [
            ("https://a.test/mcp", "https://A.test:443/mcp/?x=1#y", Some("/mcp/?x=1#y")),
            ("https://a.test/mcp", "http://a.test./mcp/", Some("/mcp/")),
            ("https://a.test/mcp", "//a.test?x", Some("/?x")),
            ("https://a.test/mcp", "https://a.test//b.test/", Some("/.//b.test/")),
            ("http://127.0.0.1:8/mcp", "http://localhost:8", Some("/")),
            ("http://127.0.0.1:8/mcp", "http://localhost:9/callback", None),
            ("https://a.test/mcp", "https://a.test@b.test/", None),
            ("https://a.test/mcp", "/login?next=https://a.test/", None),
        ] {
            let upstream: UpstreamUrl = upstream.parse().unwrap();
            assert_eq!(upstream.make_relative(location).as_deref(), expected, "{location}");
        }
    }
}
