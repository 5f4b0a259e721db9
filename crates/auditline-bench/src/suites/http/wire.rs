//! A no-op MCP server and its client, with only as much HTTP/1.1 as they need, so that neither limits the proxy.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

const STREAM_TOOL: &str = "open_stream";
const STREAM_RESPONSE: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n: open\n\n";

/// Starts the server on threads of this process.
pub fn start_upstream() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(thread::spawn(|| serve(stream)))));
    Ok(address)
}

/// Relies on `id` being the last member of each request.
fn serve(stream: TcpStream) -> io::Result<()> {
    static NEXT_SESSION: AtomicU64 = AtomicU64::new(0);
    stream.set_nodelay(true)?;
    let mut input = BufReader::new(&stream);
    loop {
        let request = read_message(&mut input)?.body;
        let (_, id) = request.rsplit_once(',').ok_or(io::ErrorKind::InvalidData)?;
        let (header, result) = if request.contains(STREAM_TOOL) {
            (&stream).write_all(STREAM_RESPONSE.as_bytes())?;
            continue;
        } else if request.contains(r#""initialize""#) {
            let header = format!("mcp-session-id: s{:031}\r\n", NEXT_SESSION.fetch_add(1, Ordering::Relaxed));
            (
                header,
                r#"{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"bench","version":"1"}}"#,
            )
        } else {
            (String::new(), r#"{"content":[{"type":"text","text":"ok"}]}"#)
        };
        let body = format!(r#"{{"jsonrpc":"2.0","result":{result},{id}"#);
        let head =
            format!("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n{header}content-length: {}", body.len());
        (&stream).write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    }
}

struct HttpMessage {
    session_id: Option<String>,
    /// Empty without `content-length`.
    body: String,
}

fn read_message(input: &mut impl BufRead) -> io::Result<HttpMessage> {
    let (mut line, mut length, mut session_id) = (String::new(), 0, None);
    while line != "\r\n" {
        line.clear();
        if input.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let (name, value) = line.trim_end().split_once(": ").unwrap_or_default();
        if name.eq_ignore_ascii_case("content-length") {
            length = value.parse().map_err(io::Error::other)?;
        } else if name.eq_ignore_ascii_case("mcp-session-id") {
            session_id = Some(value.to_owned());
        }
    }
    let mut body = vec![0; length];
    input.read_exact(&mut body)?;
    Ok(HttpMessage { session_id, body: String::from_utf8(body).map_err(io::Error::other)? })
}

/// One keep-alive connection, with one session at a time.
pub struct HttpClient {
    connection: BufReader<TcpStream>,
    /// The headers that every request of the session has.
    headers: String,
    address: SocketAddr,
}

impl HttpClient {
    pub fn connect(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        let mut client = Self { connection: BufReader::new(stream), headers: String::new(), address };
        client.start_session()?;
        Ok(client)
    }

    pub fn start_session(&mut self) -> io::Result<()> {
        self.headers = format!(
            "host: {}\r\ncontent-type: application/json\r\naccept: application/json, text/event-stream\r\n\
             authorization: Bearer Zx81aQ77mPw3Lk29fT5v\r\n",
            self.address
        );
        let params =
            r#"{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}"#;
        let session_id = self.send_request("initialize", params, 0)?.session_id.ok_or(io::ErrorKind::InvalidData)?;
        self.headers += &format!("mcp-session-id: {session_id}\r\nmcp-protocol-version: 2025-11-25\r\n");
        Ok(())
    }

    /// `arguments` is JSON text. Fails unless the reply is the server's result.
    pub fn call_tool(&mut self, arguments: &str, id: u64) -> io::Result<()> {
        let params = format!(r#"{{"name":"read_file","arguments":{arguments}}}"#);
        let reply = self.send_request("tools/call", &params, id)?.body;
        if reply.contains(r#""text":"ok""#) {
            Ok(())
        } else {
            Err(io::Error::other(format!("the call failed: {reply}")))
        }
    }

    /// Makes a call whose event stream stays open, and waits for the stream's first bytes.
    pub fn open_stream(&mut self) -> io::Result<()> {
        self.send_request("tools/call", &format!(r#"{{"name":"{STREAM_TOOL}"}}"#), 1)?;
        self.connection.read_exact(&mut [0])
    }

    fn send_request(&mut self, method: &str, params: &str, id: u64) -> io::Result<HttpMessage> {
        let body = format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params},"id":{id}}}"#);
        let request = format!("POST /mcp HTTP/1.1\r\n{}content-length: {}\r\n\r\n{body}", self.headers, body.len());
        self.connection.get_mut().write_all(request.as_bytes())?;
        read_message(&mut self.connection)
    }
}
