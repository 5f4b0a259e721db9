//! Enough HTTP/1.1 for the mock server: one request on each connection.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};

pub struct WireRequest {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// By lowercase name.
    headers: HashMap<String, String>,
    pub body: Vec<u8>,
    stream: TcpStream,
}

impl WireRequest {
    pub fn read(stream: TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(stream.try_clone()?);
        let request_line = read_line(&mut reader)?;
        let mut words = request_line.split(' ').map(str::to_owned);
        let (method, target) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let mut request = Self { method, target, headers: HashMap::new(), body: Vec::new(), stream };
        while let Some((name, value)) = read_line(&mut reader)?.split_once(':') {
            request.headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
        }
        let length = request.get_header("content-length").parse().unwrap_or(0);
        (&mut reader).take(length).read_to_end(&mut request.body)?;
        let mut has_chunks = request.get_header("transfer-encoding") == "chunked";
        while has_chunks {
            let length = u64::from_str_radix(&read_line(&mut reader)?, 16).map_err(io::Error::other)?;
            has_chunks = (&mut reader).take(length).read_to_end(&mut request.body)? > 0;
            read_line(&mut reader)?;
        }
        Ok(request)
    }

    /// Returns "" for an absent header.
    pub fn get_header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn is_disconnected(&self) -> bool {
        self.stream.set_nonblocking(true).unwrap();
        let result = self.stream.peek(&mut [0]);
        self.stream.set_nonblocking(false).unwrap();
        !result.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Each line of `headers` ends in CRLF. The body ends when the request is dropped.
    pub fn write_head(&self, status: u16, headers: &str) {
        self.write_text(&format!("HTTP/1.1 {status} Status\r\nConnection: close\r\n{headers}\r\n"));
    }

    pub fn close(&self) {
        self.stream.shutdown(Shutdown::Both).ok();
    }

    /// Returns false if the client has disconnected.
    pub fn write_text(&self, text: &str) -> bool {
        (&self.stream).write_all(text.as_bytes()).is_ok()
    }
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    reader.read_line(&mut line)?;
    Ok(line.trim_end().to_owned())
}
