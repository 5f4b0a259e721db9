//! The upstream's certificate is verified. The fixture is valid for 127.0.0.1 only, from 2020 to 2120.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use auditline_http::ProxyOptions;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::evidence::list_outcomes;
use crate::harness::*;
use crate::peer::Peer;

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/certificates").join(name)
}

fn enable_tls(options: &mut ProxyOptions, host: &str, ca_path: &Path) {
    options.upstream =
        options.upstream.to_string().replace("http://127.0.0.1", &format!("https://{host}")).parse().unwrap();
    options.upstream_ca = Some(ca_path.to_owned());
}

fn accept_tls(harness: &Harness) -> Peer<StreamOwned<ServerConnection, TcpStream>> {
    let certificate = CertificateDer::from_pem_file(get_fixture_path("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(get_fixture_path("server.key")).unwrap();
    #[allow(deprecated, reason = "the proxy has the same provider")]
    let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    let stream = harness.accept_connection().0.into_inner();
    Peer(BufReader::new(StreamOwned::new(ServerConnection::new(Arc::new(config)).unwrap(), stream)))
}

#[test]
fn a_certificate_from_the_given_ca_is_accepted() {
    let text = std::fs::read_to_string(get_fixture_path("ca.pem")).unwrap();
    let with_mark = format!("\u{feff}{text}");
    let utf16 = with_mark.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [text.into_bytes(), with_mark.into_bytes(), utf16].iter().for_each(|ca_bytes| assert_trusted(ca_bytes));
}

fn assert_trusted(ca_bytes: &[u8]) {
    let ca_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&ca_file, ca_bytes).unwrap();
    let mut harness = Harness::with_options(|options| enable_tls(options, "127.0.0.1", ca_file.path()));
    let mut client = harness.send("POST /mcp", &[], format_call(1));
    let mut server = accept_tls(&harness);
    assert_eq!(server.read_message().body, format_call(1).as_bytes());
    server.respond(200, &[], format_reply(1, false));
    assert_eq!(client.read_message().get_status(), 200);
    assert_eq!(list_outcomes(&harness.stop()), ["completed"]);
}

#[test]
fn a_certificate_from_another_issuer_or_for_another_name_is_rejected() {
    for (host, ca_file, cause) in
        [("127.0.0.1", "server.pem", "UnknownIssuer"), ("localhost", "ca.pem", "not valid for name")]
    {
        let mut harness = Harness::with_options(|options| enable_tls(options, host, &get_fixture_path(ca_file)));
        let client = harness.send("POST /mcp", &[], format_call(1));
        assert!(accept_tls(&harness).0.fill_buf().is_err());
        harness.assert_refused(client, 502);
        let runs = harness.stop();
        assert_eq!(list_outcomes(&runs), ["failed UpstreamUnreachable"]);
        assert!(runs[0].end["error"]["message"].as_str().unwrap().contains(cause), "{runs:?}");
    }
}

#[test]
fn a_handshake_that_stalls_times_out() {
    let mut harness = Harness::with_options(|options| {
        enable_tls(options, "127.0.0.1", &get_fixture_path("ca.pem"));
        options.limits.connect_timeout = Duration::from_millis(20);
    });
    assert_eq!(harness.send("POST /mcp", &[], format_call(1)).read_message().get_status(), 502);
    assert_eq!(list_outcomes(&harness.stop()), ["failed UpstreamUnreachable"]);
}
