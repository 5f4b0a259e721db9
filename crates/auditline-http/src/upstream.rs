//! The pool of connections to the upstream.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use auditline_util::decode_text;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Uri;
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tower_service::Service;

use crate::client_socket::{KEEPALIVE_TIME, MAX_BUFFER_BYTES};
use crate::options::ProxyOptions;

/// Node and uvicorn close a connection that is idle for 5 s. A call that is sent at that moment has no known outcome.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// It sends a request on another connection only if no byte of it was written to the first.
pub(crate) type UpstreamClient = Client<TimedConnector, Full<Bytes>>;

/// Applies one timeout to name resolution, the TCP handshake and the TLS handshake.
#[derive(Clone)]
pub(crate) struct TimedConnector {
    connector: HttpsConnector<HttpConnector>,
    timeout: Duration,
}

pub(crate) fn create_client(options: &ProxyOptions) -> io::Result<UpstreamClient> {
    let mut roots = RootCertStore::empty();
    if options.upstream.is_https() {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    if let Some(path) = &options.upstream_ca {
        add_certificates(path, &mut roots)
            .map_err(|error| io::Error::other(format!("cannot read certificates from {}: {error}", path.display())))?;
    }
    if options.upstream.is_https() && roots.is_empty() {
        return Err(io::Error::other("the system has no root certificates, and no CA file is given for the upstream"));
    }
    #[allow(deprecated, reason = "`ring` has no post-quantum key exchange, but builds in a fraction of the time")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE_TIME));
    let connector =
        HttpsConnectorBuilder::new().with_tls_config(config).https_or_http().enable_http1().wrap_connector(tcp);
    Ok(Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(POOL_IDLE_TIMEOUT)
        .http1_max_buf_size(MAX_BUFFER_BYTES)
        .build(TimedConnector { connector, timeout: options.limits.connect_timeout }))
}

fn add_certificates(path: &Path, roots: &mut RootCertStore) -> Result<(), Box<dyn Error>> {
    let initial_count = roots.len();
    let mut text = Vec::new();
    decode_text(File::open(path)?).read_to_end(&mut text)?;
    // A PEM error may quote a line of the file, which may be a private key.
    for certificate in CertificateDer::pem_slice_iter(&text) {
        roots.add(certificate.map_err(|_| "the file is not valid PEM")?)?;
    }
    if roots.len() == initial_count { Err("the file has no PEM certificate".into()) } else { Ok(()) }
}

/// Returns the innermost cause of `error`, which names no URL.
pub(crate) fn describe_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

impl Service<Uri> for TimedConnector {
    type Response = <HttpsConnector<HttpConnector> as Service<Uri>>::Response;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.connector.poll_ready(context)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let (connecting, timeout) = (self.connector.call(uri), self.timeout);
        Box::pin(async move {
            tokio::time::timeout(timeout, connecting).await.map_err(|_| format!("no connection within {timeout:?}"))?
        })
    }
}
