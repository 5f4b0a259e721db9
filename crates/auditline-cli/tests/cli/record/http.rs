//! `auditline record --listen` as a process. `auditline-http` tests the traffic itself.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, ChildStderr, Stdio};
use std::time::Duration;

use super::{CALL, REPLY, create_isolated_command, read_line, read_records, send_signal, wait_for_exit, wait_until};
use crate::project::AUDITLINE;

struct ProxyProcess {
    child: Child,
    stderr: BufReader<ChildStderr>,
    address: String,
    upstream: TcpListener,
}

impl ProxyProcess {
    /// `shell_setup` runs first, in the shell that becomes the proxy.
    fn spawn(shell_setup: &str, root: &Path, options: &[&str]) -> Self {
        let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/a/mcp?key=Vn47sGd2Yh85bRc1", upstream.local_addr().unwrap());
        let mut command = create_isolated_command("sh");
        command.args(["-c", &format!(r#"{shell_setup} exec "$@""#), "sh", AUDITLINE, "record", "--listen", "0"]);
        command.args(["--upstream", &url, "--dir"]).arg(root).args(options);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        let line = read_line(&mut stderr);
        let port =
            line.strip_prefix("auditline: listening on http://127.0.0.1:").and_then(|it| it.strip_suffix("/a/mcp"));
        Self { child, stderr, address: format!("127.0.0.1:{}", port.expect(&line)), upstream }
    }

    fn send_call(&self) -> BufReader<TcpStream> {
        let mut client = TcpStream::connect(&self.address).unwrap();
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let headers = format!("host: mcp.test\r\nx-user: ada\r\ncontent-length: {}", CALL.len());
        client.write_all(format!("POST /a/mcp HTTP/1.1\r\n{headers}\r\n\r\n{CALL}").as_bytes()).unwrap();
        BufReader::new(client)
    }

    fn accept_call(&self) -> TcpStream {
        let server = self.upstream.accept().unwrap().0;
        BufReader::new(&server).lines().find(|line| line.as_ref().unwrap() == CALL.trim_end());
        server
    }

    fn complete_call(&self) {
        let mut client = self.send_call();
        write!(self.accept_call(), "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{REPLY}").unwrap();
        assert_eq!(read_line(&mut client), "HTTP/1.1 200 OK");
    }

    /// Returns the exit code and the rest of standard error.
    fn stop(&mut self, signal: &str) -> (Option<i32>, String) {
        send_signal(signal, self.child.id());
        let (status, mut text) = (wait_for_exit(&mut self.child), String::new());
        self.stderr.read_to_string(&mut text).unwrap();
        (status.code(), text)
    }
}

impl Drop for ProxyProcess {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

#[test]
fn a_signal_ends_the_open_runs_and_exits_with_0() {
    for signal in ["TERM", "INT"] {
        let root = tempfile::tempdir().unwrap();
        let options =
            ["--allow-host", "mcp.test", "--actor-header", "x-user", "--actor-from-token", "--keep-content", "4"];
        let mut proxy = ProxyProcess::spawn("", root.path(), &options);
        proxy.complete_call();
        let _open_call = (proxy.send_call(), proxy.accept_call());
        assert_eq!(proxy.stop(signal), (Some(0), String::new()));
        let records = read_records(root.path());
        assert_eq!([&records[0]["actor"]["id"], &records[1]["response"]["parts"][0]["content"]], ["ada", "abcd"]);
        assert_eq!(records[3]["event"], "interrupted");
        assert_eq!(records[3]["error"]["message"], format!("the recorder received SIG{signal} before the outcome"));
    }
}

#[test]
fn a_terminal_event_that_cannot_be_written_gives_2() {
    let root = tempfile::tempdir().unwrap();
    let mut proxy = ProxyProcess::spawn("", root.path(), &["--allow-host", "mcp.test"]);
    let (mut client, mut server) = (proxy.send_call(), proxy.accept_call());
    let ledger_path = root.path().join("audit/t.jsonl");
    fs::remove_file(&ledger_path).and_then(|()| fs::create_dir(&ledger_path)).unwrap();
    write!(server, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{REPLY}", REPLY.len()).unwrap();
    assert_eq!(read_line(&mut client), "HTTP/1.1 200 OK");
    let (code, stderr) = proxy.stop("TERM");
    assert!(code == Some(2) && stderr.contains("1 terminal event could not be written"), "{code:?} {stderr}");
}

#[test]
fn the_proxy_serves_again_after_it_runs_out_of_descriptors() {
    let root = tempfile::tempdir().unwrap();
    // The connections that are served, with those that await their refusal, exceed this limit.
    let mut proxy = ProxyProcess::spawn("ulimit -n 32 &&", root.path(), &["--allow-host", "mcp.test"]);
    let clients: Vec<_> = (0..64).map(|_| TcpStream::connect(&proxy.address).unwrap()).collect();
    assert!(read_line(&mut proxy.stderr).starts_with("auditline: the limit of 8 connections is reached"));
    drop(clients);
    wait_until(|| {
        let mut client = TcpStream::connect(&proxy.address).unwrap();
        let mut status_line = [0; 12];
        client.write_all(b"TRACE / HTTP/1.1\r\n\r\n").and_then(|()| client.read_exact(&mut status_line)).ok();
        status_line == *b"HTTP/1.1 501"
    });
    proxy.complete_call();
    assert_eq!(proxy.stop("TERM").0, Some(0));
    assert_eq!(read_records(root.path()).len(), 2);
}

#[test]
fn invalid_options_give_2_and_repeat_no_secret() {
    let (root, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    File::create(root.path().join("empty.pem")).unwrap();
    let valid = format!("--listen 0 --upstream http://{address}/");
    for (options, expected) in [
        ("--listen 0".to_owned(), "--upstream <URL>"),
        ("--actor-from-token -- true".to_owned(), "cannot be used with"),
        (format!("{valid} -- true"), "cannot be used with"),
        (valid.replace("0 ", "name:0 "), "expected PORT or IP:PORT"),
        (valid.replace("0 ", &format!("{address} ")), "cannot listen on"),
        (valid.replace("http://", "ftp://ada:Vn47sGd2@"), "--upstream: expected an `http://` or `https://` URL"),
        (format!("{valid} --upstream-ca empty.pem"), "empty.pem: the file has no PEM certificate"),
        (format!("{valid} --allow-origin app.test"), "is not of the form SCHEME://NAME[:PORT]"),
        (format!("{valid} --allow-host *"), "is not of the form NAME or NAME:PORT"),
    ] {
        let mut command = create_isolated_command(AUDITLINE);
        let output =
            command.args(["record", "--dir", "root"]).args(options.split(' ')).current_dir(&root).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && stderr.contains(expected) && !stderr.contains("Vn47"),
            "{options}: {stderr}"
        );
    }
}
