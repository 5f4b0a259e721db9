//! Checks `Host` and `Origin`. The upstream gets its own name as `Host`, so only the proxy can stop DNS rebinding.

use std::io;

use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;
use http::{Method, StatusCode};

use crate::options::ProxyOptions;
use crate::refusal::Refusal;
use crate::upstream_url::{is_loopback_host, parse_authority, parse_ip_host};

pub(crate) struct Guard {
    is_loopback: bool,
    allowed_hosts: Vec<Authority>,
    allowed_origins: Vec<Origin>,
}

#[derive(PartialEq)]
struct Origin {
    /// In lower case.
    scheme: String,
    /// Without the scheme's default port.
    authority: Authority,
}

impl Origin {
    fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (scheme, authority) = text.strip_suffix('/').unwrap_or(&text).split_once("://")?;
        let default_port = match scheme {
            "http" => ":80",
            "https" => ":443",
            _ => "",
        };
        let authority = parse_authority(authority.strip_suffix(default_port).unwrap_or(authority))?;
        Some(Self { scheme: scheme.to_owned(), authority })
    }
}

impl Guard {
    pub fn new(options: &ProxyOptions) -> io::Result<Self> {
        Ok(Self {
            is_loopback: options.listen_address.ip().is_loopback(),
            allowed_hosts: parse_allowed(&options.allowed_hosts, parse_authority, "host", "NAME or NAME:PORT")?,
            allowed_origins: parse_allowed(&options.allowed_origins, Origin::parse, "origin", "SCHEME://NAME[:PORT]")?,
        })
    }

    pub fn check_request(&self, request: &Parts) -> Result<(), Refusal> {
        // A tunnel would carry calls that are not recorded, and TRACE would return the upstream URL's credentials.
        if matches!(request.method, Method::CONNECT | Method::TRACE) || !request.uri.path().starts_with('/') {
            let message = "CONNECT, TRACE and targets other than a path are not supported";
            return Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, message));
        }
        let mut hosts = request.headers.get_all(HOST).iter();
        let host =
            hosts.next().filter(|_| hosts.next().is_none()).and_then(|host| parse_authority(host.to_str().ok()?));
        let is_target_allowed = request.uri.authority().is_none_or(|target| self.is_host_allowed(target));
        let Some(host) = host.filter(|host| is_target_allowed && self.is_host_allowed(host)) else {
            return Err(Refusal::new(StatusCode::FORBIDDEN, "its `Host` is not allowed; see `--allow-host`"));
        };
        let mut origins = request.headers.get_all(ORIGIN).iter().map(|origin| Origin::parse(origin.to_str().ok()?));
        if !origins.all(|origin| origin.is_some_and(|origin| self.is_origin_allowed(&origin, &host))) {
            return Err(Refusal::new(StatusCode::FORBIDDEN, "its `Origin` is not allowed; see `--allow-origin`"));
        }
        Ok(())
    }

    /// Rebinding needs a name, so any address is allowed where the proxy may have several.
    fn is_host_allowed(&self, host: &Authority) -> bool {
        let matches = |allowed: &Authority| {
            allowed.host().eq_ignore_ascii_case(host.host())
                && allowed
                    .port_u16()
                    .is_none_or(|port| host.port_u16().map_or(matches!(port, 80 | 443), |it| it == port))
        };
        is_loopback_host(host.host())
            || (!self.is_loopback && parse_ip_host(host.host()).is_some())
            || self.allowed_hosts.iter().any(matches)
    }

    fn is_origin_allowed(&self, origin: &Origin, host: &Authority) -> bool {
        let is_local = self.is_loopback && is_loopback_host(origin.authority.host());
        // Without a port, the page may come from port 80 and the request go to a TLS terminator on port 443.
        let is_same_origin = origin.authority == *host && (host.port().is_some() || origin.scheme == "https");
        is_local || is_same_origin || self.allowed_origins.contains(origin)
    }
}

fn parse_allowed<T>(texts: &[String], parse: fn(&str) -> Option<T>, noun: &str, form: &str) -> io::Result<Vec<T>> {
    let create_error = |text: &str| {
        let message = format!("the allowed {noun} `{}` is not of the form {form}", auditline::redact::text(text));
        io::Error::new(io::ErrorKind::InvalidInput, message)
    };
    texts.iter().map(|text| parse(text).filter(|_| !text.contains('*')).ok_or_else(|| create_error(text))).collect()
}

#[cfg(test)]
mod tests {
    use auditline_mcp::RecordOptions;

    use super::*;

    #[test]
    fn a_public_listener_allows_addresses_listed_names_and_its_own_origin() {
        let (address, upstream) = ("0.0.0.0:8".parse().unwrap(), "http://localhost/".parse().unwrap());
        let mut options = ProxyOptions::new(RecordOptions::new("unused"), address, upstream);
        options.allowed_hosts = vec!["a.test".into(), "b.test:8".into()];
        options.allowed_origins = vec!["https://App.test:443/".into()];
        let guard = Guard::new(&options).unwrap();
        for (host, origin, is_allowed) in [
            ("192.0.2.1:8", None, true),
            ("[2001:db8::1]", None, true),
            ("A.test:9", None, true),
            ("b.test:8", Some("http://b.test:8"), true),
            ("a.test", Some("https://a.test"), true),
            ("a.test", Some("https://app.test"), true),
            ("b.test:9", None, false),
            ("c.test:8", Some("http://c.test:8"), false),
            ("a.test", Some("http://a.test"), false),
            ("a.test", Some("http://app.test"), false),
            ("a.test", Some("http://localhost:6274"), false),
            ("192.0.2.1:8", Some("http://192.0.2.2:8"), false),
        ] {
            let (mut request, ()) = http::Request::new(()).into_parts();
            request.headers.insert(HOST, host.parse().unwrap());
            request.headers.extend(origin.map(|origin| (ORIGIN, origin.parse().unwrap())));
            assert_eq!(guard.check_request(&request).is_ok(), is_allowed, "{host} {origin:?}");
        }
    }
}
