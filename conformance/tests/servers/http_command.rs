//! Tests the command with a URL: its exit status, and that it shows no secret and dials no other address.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpListener;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::thread;

use auditline_conformance::ConformanceArgs;
use clap::Parser;
use libtest_mimic::Failed;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::harness::{HttpServer, Project, QUERY_SECRET};
use crate::mock::Hook::{self, *};
use crate::mock::{HttpFlow, TOKEN, WireRequest};

/// `servers conformance ARGUMENT…` runs the test program as the command.
pub const CONFORMANCE: &str = "conformance";

/// `ca.pem` has signed `server.pem`, which is for 127.0.0.1.
const CERTIFICATES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/auditline-http/tests/certificates");

pub const COMMAND_VARIANTS: [(&str, &[Hook]); 7] = [
    ("http-web-page", &[Respond(|wire| respond_with(wire, 200, "Content-Type: text/html\r\n", "<p>hello"))]),
    ("http-not-found", &[Respond(|wire| respond_with(wire, 404, "", &format!("no \u{1b} {}", wire.target)))]),
    ("http-closes", &[Respond(|_| {})]),
    ("http-hangs", &[Respond(|_| thread::sleep(std::time::Duration::from_secs(600)))]),
    (
        "http-floods",
        &[Respond(|wire| while wire.write_text("HTTP/1.1 200 OK\r\n\r\n") && wire.write_text(&" ".repeat(1 << 20)) {})],
    ),
    (
        "http-redirects",
        &[Respond(|wire| respond_with(wire, 307, &format!("Location: {}?a=b\r\n", wire.get_header("x-next")), ""))],
    ),
    (
        "http-repeats-secrets",
        &[
            Http(HttpFlow::RequiresToken),
            Started(|record, request| {
                record["interface"] = request.get_header("authorization").into();
                record["source_reference"] = format!("{0}{1}{0}", request.get_target(), "x".repeat(500)).into();
            }),
        ],
    ),
];

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    conformance: ConformanceArgs,
}

pub fn run_command() -> ExitCode {
    let arguments = Arguments::parse_from(std::env::args().skip(1));
    auditline_conformance::run(&arguments.conformance, &["auditline"]).unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::from(2)
    })
}

fn respond_with(wire: &WireRequest, status: u16, headers: &str, body: &str) {
    wire.write_head(status, headers);
    wire.write_text(body);
}

/// Returns the exit status, and stdout with stderr. Neither has a secret.
fn run_with_url(project: &Project, url: &str, arguments: &[&str], environment: &[(&str, &str)]) -> (i32, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([CONFORMANCE, "--server", url, "--root"]).arg(project.root()).args(arguments);
    let output = command.envs(environment.iter().copied()).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_has_no_secret(&text);
    (output.status.code().unwrap(), text)
}

fn assert_has_no_secret(text: &str) {
    assert!(!text.contains(&TOKEN[..8]) && !text.contains(&QUERY_SECRET[..8]), "{text}");
}

fn assert_not_dialled(listener: &TcpListener) {
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

pub fn unusable_url_exits_with_2() -> Result<(), Failed> {
    let other_origin = TcpListener::bind("127.0.0.1:0")?;
    let header = format!("X-Next:http://{}/mcp", other_origin.local_addr()?);
    for (variant, timeout, expected) in [
        ("http-web-page", "60", "answered with HTTP 200 OK and no JSON-RPC reply"),
        ("http-not-found", "60", "answered with HTTP 404 Not Found: no "),
        ("http-closes", "60", "gave no response"),
        ("http-hangs", "0.1", "did not answer the handshake in 200ms"),
        ("http-floods", "60", "sent over 64 MiB"),
        ("http-redirects", "60", "answered with HTTP 307 Temporary Redirect to "),
        ("http-resumed-streams", "60", "answered with HTTP 401 Unauthorized"),
    ] {
        let project = Project::new();
        let server = HttpServer::start(variant, &project.root())?;
        let (status, text) = run_with_url(&project, &server.url, &["--timeout", timeout, "--header", &header], &[]);
        assert!(status == 2 && text.contains(expected) && !text.contains('\u{1b}'), "{variant}: {text}");
    }
    assert_not_dialled(&other_origin);
    Ok(())
}

pub fn server_that_is_down_exits_with_2() -> Result<(), Failed> {
    // The client's end of a connection holds a port on which nothing listens.
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let stream = std::net::TcpStream::connect(listener.local_addr()?)?;
    let url = format!("http://ann:{TOKEN}@{}/mcp", stream.local_addr()?);
    let (status, text) = run_with_url(&Project::new(), &url, &[], &[]);
    assert!(status == 2 && text.contains("cannot test http://127.0.0.1:") && text.contains("refused"), "{text}");
    Ok(())
}

pub fn certificate_is_verified() -> Result<(), Failed> {
    let chain = vec![CertificateDer::from_pem_file(format!("{CERTIFICATES}/server.pem"))?];
    let key = PrivateKeyDer::from_pem_file(format!("{CERTIFICATES}/server.key"))?;
    #[allow(deprecated, reason = "the client uses ring too")]
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config =
        Arc::new(builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key)?);
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("https://{}/mcp", listener.local_addr()?);
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
            stream.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n").ok();
            stream.read_to_end(&mut Vec::new()).ok();
        }
    });
    for (roots, expected) in [("ca.pem", "HTTP 404"), ("server.pem", "invalid peer certificate")] {
        let environment = [("SSL_CERT_FILE", &*format!("{CERTIFICATES}/{roots}")), ("SSL_CERT_DIR", "")];
        let (status, text) = run_with_url(&Project::new(), &url, &["--timeout", "60"], &environment);
        assert!(status == 2 && text.contains(expected), "{roots}: {text}");
    }
    Ok(())
}

pub fn loopback_ignores_proxy_variables() -> Result<(), Failed> {
    let (project, proxy) = (Project::new(), TcpListener::bind("127.0.0.1:0")?);
    let server = HttpServer::start("http-json", &project.root())?;
    let url = format!("http://{}", proxy.local_addr()?);
    let environment = [("ALL_PROXY", &*url), ("http_proxy", &url), ("NO_PROXY", ""), ("no_proxy", "")];
    let (status, text) = run_with_url(&project, &server.url, &["--timeout", "60", "input/types"], &environment);
    assert_eq!(status, 0, "{text}");
    assert_not_dialled(&proxy);
    Ok(())
}

pub fn no_output_has_a_secret() -> Result<(), Failed> {
    let project = Project::new();
    let server = HttpServer::start("http-repeats-secrets", &project.root())?;
    let value = format!("Bearer {TOKEN}");
    let files = ["json", "junit", "markdown", "baseline"].map(|name| (name, project.root().with_file_name(name)));
    let options = files.each_ref().map(|(name, path)| format!("--{name}={}", path.display()));
    let common = ["--timeout", "60", "--trace", "--github", "http/given-credentials"];

    let arguments = [&common[..], &["--header-from-env", "Authorization:SECRET"]].concat();
    let (status, text) = run_with_url(&project, &server.url, &arguments, &[("SECRET", &value)]);
    assert!(status == 1 && text.contains("Bearer [REDACTED]") && text.contains("Authorization:SECRET"), "{text}");

    let header = format!("--header=Authorization: {value}");
    let arguments = [&common[..], &options.each_ref().map(String::as_str), &[&header, "--update-baseline"]].concat();
    let (status, text) = run_with_url(&project, &server.url, &arguments, &[]);
    assert_eq!(status, 0, "{text}");
    files.iter().for_each(|(_, path)| assert_has_no_secret(&fs::read_to_string(path).unwrap()));
    assert!(fs::read_to_string(&files[0].1)?.contains("--header 'Authorization:[REDACTED]'"));

    let (status, text) = run_with_url(&project, &server.url, &[&common[..], &[&header, &options[3]]].concat(), &[]);
    assert_eq!(status, 0, "{text}");
    Ok(())
}

pub fn earlier_leak_is_not_reported_again() -> Result<(), Failed> {
    let project = Project::new();
    for (variant, expected) in [("http-stores-query", 1), ("http-json", 0), ("http-stores-query", 1)] {
        assert_eq!(project.run(variant, |id| id == "http/given-credentials")?.exit_status(true), expected, "{variant}");
    }
    Ok(())
}
