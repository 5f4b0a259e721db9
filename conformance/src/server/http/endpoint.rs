//! The URL of a server, with the user's headers and the settings of a connection to it.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use auditline_mcp::streamable_http::{list_path_credentials, redact_path};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::credentials::{Credential, SecretMask, strip_label};
use super::request::HttpRequest;
use crate::verify::value::REDACTED;

/// The client sets these headers, and those that start with `mcp-`.
const RESERVED_HEADERS: [&str; 7] = [
    "accept",
    "accept-encoding",
    "content-encoding",
    "content-length",
    "content-type",
    "last-event-id",
    "transfer-encoding",
];

/// The endpoint of a Streamable HTTP server. `Display` and `Debug` omit its credentials and its query.
#[derive(Clone)]
pub struct Endpoint {
    template: HttpRequest,
    tls: TlsConfig,
    proxy: Option<Proxy>,
    credentials: Vec<Credential>,
    mask: Arc<SecretMask>,
}

impl Endpoint {
    /// Whether `text` starts with a scheme, and so is not a command.
    pub fn is_url(text: &str) -> bool {
        text.trim().split_once("://").is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()))
    }

    /// Credentials in `url` are sent as Basic authentication. No error contains a part of `url` or a header's value.
    pub fn new(url: &str, headers: &[(String, String)]) -> Result<Self> {
        let uri: Uri = url.trim().parse().map_err(|error| anyhow!("the URL of --server is invalid: {error}"))?;
        let scheme = uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme));
        let scheme = scheme.context("the URL of --server must start with http:// or https://")?;
        let (user_info, address) = split_authority(&uri);
        let host = uri.host().filter(|host| !host.is_empty()).context("the URL of --server has no host")?;
        ensure!(address == host || uri.port_u16().is_some(), "the URL of --server has an invalid port");
        let template = HttpRequest {
            method: Method::POST,
            origin: format!("{scheme}://{address}"),
            path: uri.path().to_owned(),
            query: uri.query().map(str::to_owned),
            headers: HeaderMap::new(),
            body: Vec::new(),
            is_chunked: false,
        };
        let mut endpoint = Self {
            template,
            tls: if scheme == "https" { load_tls_config()? } else { TlsConfig::default() },
            proxy: if is_local_host(host) { None } else { Proxy::try_from_env() },
            credentials: Vec::new(),
            mask: Arc::default(),
        };
        headers.iter().try_for_each(|(name, value)| endpoint.add_header(name, value.trim()))?;
        user_info.into_iter().try_for_each(|user_info| endpoint.add_user_info(user_info))?;
        for parameter in uri.query().into_iter().flat_map(|query| query.split('&')) {
            endpoint.add_url_credential("a value of the URL's query", strip_label(parameter, '='));
        }
        endpoint.credentials.iter().for_each(|credential| endpoint.mask.add_secret(&credential.value));
        list_path_credentials(uri.path()).for_each(|segment| endpoint.mask.add_secret(segment));
        Ok(endpoint)
    }

    fn add_header(&mut self, name: &str, value: &str) -> Result<()> {
        let name = HeaderName::try_from(name).ok().context("the name of a header is not an HTTP token")?;
        let is_reserved = RESERVED_HEADERS.contains(&name.as_str()) || name.as_str().starts_with("mcp-");
        ensure!(!is_reserved, "the header `{name}` is set by the client");
        ensure!(!value.is_empty(), "the value of the header `{name}` is empty");
        let parsed = HeaderValue::from_str(value).ok();
        let parsed = parsed.with_context(|| format!("the value of the header `{name}` has a control character"))?;
        self.credentials.extend(Credential::list_in_header(name.as_str(), value));
        self.template.headers.append(name, parsed);
        Ok(())
    }

    fn add_user_info(&mut self, user_info: &str) -> Result<()> {
        let has_header = self.template.headers.contains_key(header::AUTHORIZATION);
        ensure!(!has_header, "give credentials in the URL or in the header `authorization`, but not in both");
        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        // A server may record the user name as the actor, unless it is the only secret.
        self.add_url_credential("the URL's password", if password.is_empty() { user } else { password });
        self.mask.add_secret(user);
        let pair: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
        self.add_header("authorization", &format!("Basic {}", BASE64_STANDARD.encode(pair)))
    }

    fn add_url_credential(&mut self, description: &str, encoded: &str) {
        let decoded = percent_decode_str(encoded).decode_utf8_lossy();
        self.credentials.extend(Credential::new(description, encoded));
        self.credentials.extend(Credential::new(description, &decoded).filter(|_| decoded != encoded));
    }

    /// Formats a `url` that [`Self::new`] accepts, with a placeholder for its credentials and for its query.
    pub(crate) fn format_masked_url(url: &str) -> String {
        let Ok(uri) = url.trim().parse::<Uri>() else { return REDACTED.to_owned() };
        let (user_info, address) = split_authority(&uri);
        let user_info = user_info.map(|_| format!("{REDACTED}@")).unwrap_or_default();
        let query = uri.query().map(|_| format!("?{REDACTED}")).unwrap_or_default();
        format!("{}://{user_info}{address}{}{query}", uri.scheme_str().unwrap_or_default(), redact_path(uri.path()))
    }

    /// Omits a part of the endpoint itself, such as the value of `Host`, which a server may record.
    pub(in crate::server) fn list_credentials(&self) -> Vec<Credential> {
        let url = self.to_string();
        self.credentials.iter().filter(|credential| !url.contains(&credential.value)).cloned().collect()
    }

    pub(in crate::server) fn get_mask(&self) -> &SecretMask {
        &self.mask
    }

    /// Returns a POST request with the user's headers and no body.
    pub(super) fn create_request(&self) -> HttpRequest {
        self.template.clone()
    }

    /// Each request has its own agent, because shutting down an agent is the only way to close a connection in use.
    pub(super) fn create_agent(&self, connect_timeout: Duration, total_timeout: Option<Duration>) -> Agent {
        Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(self.proxy.clone())
            .tls_config(self.tls.clone())
            .user_agent(concat!("auditline/", env!("CARGO_PKG_VERSION")))
            .accept_encoding("identity")
            .timeout_connect(Some(connect_timeout))
            .timeout_global(total_timeout)
            .build()
            .new_agent()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.template.origin, redact_path(&self.template.path))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// Returns the credentials, and the host with its port.
fn split_authority(uri: &Uri) -> (Option<&str>, &str) {
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    authority.rsplit_once('@').map_or((None, authority), |(user_info, address)| (Some(user_info), address))
}

/// Trusts the system's certificates, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
fn load_tls_config() -> Result<TlsConfig> {
    let found = rustls_native_certs::load_native_certs();
    let roots: Vec<_> = found.certs.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    ensure!(!roots.is_empty(), "no trusted certificate was found; set SSL_CERT_FILE to a PEM file");
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, and the other provider is slow to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots));
    Ok(builder.unversioned_rustls_crypto_provider(provider).build())
}

fn is_local_host(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse().map(|address: IpAddr| address.to_canonical());
    let last_label = host.trim_end_matches('.').rsplit('.').next();
    address.is_ok_and(|address| address.is_loopback() || address.is_unspecified())
        || last_label.is_some_and(|label| label.eq_ignore_ascii_case("localhost"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_in_the_url_become_basic_authentication() {
        // The user name, the password and the header's value are from RFC 7617.
        let url = "HTTP://Aladdin:open%20sesame@localhost:1/mcp?key=abcdefgh&a=b#c";
        let endpoint = Endpoint::new(url, &[]).unwrap();
        let request = endpoint.create_request();
        assert_eq!(request.headers["authorization"], "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
        assert_eq!(request.format_url(), "http://localhost:1/mcp?key=abcdefgh&a=b");
        assert_eq!(format!("{endpoint:?}"), "http://localhost:1/mcp");
        assert_eq!(Endpoint::format_masked_url(url), "http://[REDACTED]@localhost:1/mcp?[REDACTED]");
        assert_eq!(endpoint.mask.mask_text("open sesame, abcdefgh"), "[REDACTED], [REDACTED]");
    }

    #[test]
    fn credential_in_the_path_is_sent_and_never_shown() {
        let (url, expected) = ("http://localhost/Xk29fLq0ZtB7mW4nRc81/mcp", "http://localhost/[REDACTED]/mcp");
        let endpoint = Endpoint::new(url, &[]).unwrap();
        assert_eq!(endpoint.create_request().format_url(), url);
        assert_eq!(
            [endpoint.to_string(), Endpoint::format_masked_url(url), endpoint.mask.mask_text(url)],
            [expected; 3]
        );
    }

    #[test]
    fn invalid_input_is_refused_without_its_value() {
        for (url, name, value, expected) in [
            ("ws://ann:hunter2@localhost/", "a", "b", "must start with http://"),
            ("http://ann:hunter2/x@localhost/", "a", "b", "invalid"),
            ("http://localhost/?hunter2 x", "a", "b", "is invalid"),
            ("http://localhost:65536/", "a", "b", "invalid"),
            ("http://ann:hunter2@localhost/", "Authorization", "hunter2", "not in both"),
            ("http://localhost/", "Bearer hunter2", "b", "not an HTTP token"),
            ("http://localhost/", "Mcp-Session-Id", "hunter2", "is set by the client"),
            ("http://localhost/", "a", "hunter2\r\nb: c", "has a control character"),
            ("http://localhost/", "a", " ", "is empty"),
        ] {
            let error = format!("{:#}", Endpoint::new(url, &[(name.into(), value.into())]).unwrap_err());
            assert!(error.contains(expected) && !error.contains("hunter2"), "{url}: {error}");
        }
    }

    #[test]
    fn only_local_hosts_bypass_the_proxy() {
        for host in ["localhost", "a.LOCALHOST.", "127.0.0.2", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"] {
            assert!(is_local_host(host), "{host}");
        }
        for host in ["localhost.example.test", "127.0.0.1.example.test", "192.0.2.1", "[2001:db8::1]"] {
            assert!(!is_local_host(host), "{host}");
        }
    }
}
