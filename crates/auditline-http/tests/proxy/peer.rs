//! One end of an HTTP/1.1 connection, whose every byte the test controls.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

/// Turns a hang into a failure.
pub const READ_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Peer<S = TcpStream>(pub BufReader<S>);

/// A request or a response.
#[derive(Debug)]
pub struct HttpMessage {
    pub start_line: String,
    /// The names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl HttpMessage {
    pub fn get_status(&self) -> u16 {
        self.start_line[9..12].parse().unwrap()
    }

    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn parse_json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub fn format_head(start_line: &str, headers: &[&str]) -> String {
    [&[start_line], headers, &["", ""]].concat().join("\r\n")
}

pub fn format_chunk(data: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat()
}

impl Peer {
    pub fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(READ_TIMEOUT)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }
}

impl<S: Read + Write> Peer<S> {
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    /// Adds `Content-Length`.
    pub fn send(&mut self, start_line: &str, headers: &[&str], body: impl AsRef<[u8]>) {
        let length = format!("content-length: {}", body.as_ref().len());
        self.write([format_head(start_line, &[headers, &[&length]].concat()).as_bytes(), body.as_ref()].concat());
    }

    /// Closes the connection with the response, so that each request comes on a new one.
    pub fn respond(mut self, status: u16, headers: &[&str], body: impl AsRef<[u8]>) {
        let headers = [headers, &["content-type: application/json", "connection: close"]].concat();
        self.send(&format!("HTTP/1.1 {status} X"), &headers, body);
    }

    pub fn start_stream(&mut self, headers: &[&str]) {
        let fixed =
            ["content-type: Text/Event-Stream; charset=utf-8", "transfer-encoding: chunked", "connection: close"];
        self.write(format_head("HTTP/1.1 200 OK", &[headers, &fixed].concat()));
    }

    pub fn write_chunk(&mut self, data: impl AsRef<[u8]>) {
        self.write(format_chunk(data.as_ref()));
    }

    pub fn read_head(&mut self) -> HttpMessage {
        let mut lines = self.0.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let start_line = lines.next().expect("the connection closed before a message");
        let parse_header =
            |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        HttpMessage { start_line, headers: lines.filter_map(parse_header).collect(), body: Vec::new() }
    }

    /// Returns an empty chunk at the body's end, and `None` if the connection closes first.
    pub fn read_chunk(&mut self) -> Option<Vec<u8>> {
        let size_line = self.0.by_ref().lines().next()?.unwrap();
        let mut data = self.read_bytes(usize::from_str_radix(&size_line, 16).unwrap() + 2);
        data.truncate(data.len() - 2);
        Some(data)
    }

    /// Asserts that the next chunks hold `expected`, however they divide it.
    pub fn expect_data(&mut self, expected: impl AsRef<[u8]>) {
        let mut data = Vec::new();
        while data.len() < expected.as_ref().len() {
            data.extend(self.read_chunk().filter(|chunk| !chunk.is_empty()).expect("the body ended early"));
        }
        assert!(data == expected.as_ref(), "{}", String::from_utf8_lossy(&data));
    }

    pub fn read_bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    pub fn read_message(&mut self) -> HttpMessage {
        let mut message = self.read_head();
        if let Some(length) = message.get_header("content-length") {
            message.body = self.read_bytes(length.parse().unwrap());
        } else if message.get_header("transfer-encoding").is_some() {
            message.body =
                std::iter::from_fn(|| Some(self.read_chunk().unwrap()).filter(|it| !it.is_empty())).flatten().collect();
        }
        message
    }

    /// Discards input until the other end closes the connection.
    pub fn wait_until_closed(&mut self) {
        if let Err(error) = io::copy(&mut self.0, &mut io::sink()) {
            assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
        }
    }
}
