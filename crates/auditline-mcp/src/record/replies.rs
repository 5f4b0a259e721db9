//! Relays the server's output. Bytes are forwarded as they arrive, but the last byte of a reply's JSON value only
//! after its terminal event is written, whether or not a line feed follows.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Mutex;

use auditline_util::lock;

use super::lines::{LineReader, MAX_LINE_BYTES};
use super::refusal_queue::RefusalQueue;
use super::reply_parser::ReplyParser;
use super::state::SessionState;
use crate::session::EndReason;

/// Closes the refusal queue when the server's output ends or the client's is closed, including by a panic.
struct CloseOnDrop<'a>(&'a RefusalQueue);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

struct ClientOutput<W> {
    stream: W,
    /// Whether the last byte written is not a line feed.
    is_mid_line: bool,
}

impl<W: Write> ClientOutput<W> {
    fn write_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.is_mid_line = bytes.last().map_or(self.is_mid_line, |&byte| byte != b'\n');
        self.stream.write_all(bytes)
    }
}

/// Returns when `server` has reached EOF and all output is delivered.
pub(super) fn relay_replies(state: &SessionState, server: impl Read, client: impl Write + Send) -> io::Result<()> {
    let client = &Mutex::new(ClientOutput { stream: client, is_mid_line: false });
    let result = std::thread::scope(|scope| {
        let _guard = CloseOnDrop(&state.refusals);
        scope.spawn(|| write_refusals(&state.refusals, client));
        relay_output(state, server, client)
    });
    state.update_tracker(|tracker, _| tracker.end_handshake());
    match result {
        Err(error) if !is_disconnect(&error) => {
            Err(io::Error::new(error.kind(), format!("cannot forward the server's output: {error}")))
        }
        _ => Ok(()),
    }
}

fn write_refusals(refusals: &RefusalQueue, client: &Mutex<ClientOutput<impl Write>>) -> io::Result<()> {
    let _guard = CloseOnDrop(refusals);
    while let Some(lines) = refusals.take_lines() {
        let mut client = lock(client);
        // `is_mid_line` is true here only if the server's output ended without a line feed.
        if client.is_mid_line {
            client.write_bytes(b"\n")?;
        }
        client.write_bytes(lines.as_bytes())?;
    }
    Ok(())
}

pub(super) fn is_disconnect(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset)
}

/// After a write to `client` fails, keeps reading `server` until no call is open, and then closes it.
fn relay_output(state: &SessionState, server: impl Read, client: &Mutex<ClientOutput<impl Write>>) -> io::Result<()> {
    let mut reader = LineReader::new(server, MAX_LINE_BYTES);
    let mut parser = ReplyParser::new(state);
    let mut write_result = Ok(());
    // Held while a line is partly written, so that no refusal is interleaved with it.
    let mut partial_line_guard = None;
    while let Some(chunk) = state.server_stall.read_chunk(&mut reader, || state.notify_activity())? {
        parser.parse_chunk(&chunk);
        state.notify_activity();
        if write_result.is_ok() {
            let mut client = partial_line_guard.take().unwrap_or_else(|| lock(client));
            write_result = client.write_bytes(chunk.new_bytes);
            partial_line_guard = Some(client).filter(|client| client.is_mid_line);
        }
        if write_result.is_err() && !lock(&state.tracker).has_open_calls() {
            break;
        }
    }
    // This precedes the end of the client's input, to which the client may react by closing its output.
    state
        .end_reason
        .get_or_init(|| if write_result.is_ok() { EndReason::ServerExited } else { EndReason::ClientClosed });
    write_result
}
