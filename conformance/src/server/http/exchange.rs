//! Sends one HTTP request, and reads the JSON-RPC messages of its response.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::SyncSender;
use std::thread;
use std::time::Duration;

use auditline::json::Json;
use auditline_mcp::event_stream::EventParser;
use auditline_mcp::{Message, RequestId, iterate_batch};
use ureq::http::{self, Method, Response, StatusCode};
use ureq::{Agent, Body, SendBody};

use super::request::HttpRequest;

pub const SESSION_HEADER: &str = "mcp-session-id";
/// The limit on the bytes of all open responses of one client.
const MAX_RESPONSE_BYTES: usize = 64 << 20;
const MAX_EXCERPT_BYTES: usize = 4096;
const MAX_RESUMPTIONS: usize = 1000;
const RESUMPTION_DELAY: Duration = Duration::from_millis(250);

pub enum ExchangeEvent {
    Head {
        status: StatusCode,
        session_id: Option<String>,
    },
    Message {
        text: String,
        status: StatusCode,
    },
    /// The last event. It has a failure if no message was the reply to the request.
    End(Option<ExchangeFailure>),
}

/// Each message is a predicate whose subject is the server.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ExchangeFailure {
    /// The status is not 2xx, or the body is an error without an id.
    #[error("answered with HTTP {status}{}", location.as_ref().map(|url| format!(" to {url}")).unwrap_or_default())]
    Rejected { status: StatusCode, location: Option<String>, excerpt: String },
    #[error("answered with HTTP {0} and no JSON-RPC reply")]
    NoReply(StatusCode),
    #[error("sent over {} MiB in its open responses", MAX_RESPONSE_BYTES >> 20)]
    TooLarge,
    #[error("gave no response: {0}")]
    Connection(String),
}

impl ExchangeFailure {
    /// The start of the body of a rejection.
    pub fn get_excerpt(&self) -> Option<&str> {
        if let Self::Rejected { excerpt, .. } = self { Some(excerpt) } else { None }
    }
}

pub struct Exchange {
    pub number: u64,
    pub agent: Agent,
    pub request: HttpRequest,
    /// The id of the JSON-RPC request, if the body is one.
    pub id: Option<RequestId>,
    /// The request that resumes a stream, without `Last-Event-ID`, if the protocol version has one.
    pub resumption: Option<HttpRequest>,
    pub events: SyncSender<(u64, ExchangeEvent)>,
    pub byte_budget: ByteBudget,
}

/// One exchange's share of [`MAX_RESPONSE_BYTES`], which is released on drop.
pub struct ByteBudget {
    total: Arc<AtomicUsize>,
    share: usize,
}

/// What the responses of an exchange have contained so far.
#[derive(Default)]
struct ResponseState {
    is_answered: bool,
    error_without_id: Option<String>,
    last_event_id: Option<Vec<u8>>,
}

impl Exchange {
    /// Returns when the reply has arrived, the response has ended or the agent has been shut down.
    pub fn run(mut self) {
        let mut state = ResponseState::default();
        let mut result = self.send_and_read(&self.request.clone(), &mut state);
        for _ in 0..MAX_RESUMPTIONS {
            let is_resumable = matches!(result, Err(ExchangeFailure::NoReply(_)));
            let (Some(mut request), Some(event_id), true) =
                (self.resumption.clone(), &state.last_event_id, is_resumable)
            else {
                break;
            };
            request.set_header("last-event-id", event_id);
            thread::sleep(RESUMPTION_DELAY);
            match self.send_and_read(&request, &mut state) {
                // A refused resumption does not mean that the call was rejected.
                Err(ExchangeFailure::Rejected { .. }) => break,
                resumed => result = resumed,
            }
        }
        self.emit_event(ExchangeEvent::End(result.err()));
    }

    fn send_and_read(&mut self, request: &HttpRequest, state: &mut ResponseState) -> Result<(), ExchangeFailure> {
        let (head, body) = send_request(&self.agent, request)?.into_parts();
        let get_header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let status = head.status;
        self.emit_event(ExchangeEvent::Head { status, session_id: get_header(SESSION_HEADER).map(str::to_owned) });
        let content_type = get_header("content-type").unwrap_or_default().to_ascii_lowercase();
        let mut parser = content_type.starts_with("text/event-stream").then(|| EventParser::new(MAX_RESPONSE_BYTES));
        let (mut reader, mut chunk, mut content) = (body.into_reader(), vec![0; 16 << 10], Vec::new());
        while !state.is_answered
            && let Ok(count @ 1..) = reader.read(&mut chunk)
        {
            self.byte_budget.reserve(count)?;
            match &mut parser {
                Some(parser) => self.read_events(parser, &chunk[..count], status, state)?,
                None => content.extend(&chunk[..count]),
            }
        }
        self.read_messages(&content, status, state);
        if state.is_answered {
            return Ok(());
        }
        if status.is_success() && state.error_without_id.is_none() {
            return Err(ExchangeFailure::NoReply(status));
        }
        let excerpt = state.error_without_id.take().unwrap_or_else(|| format_excerpt(&content));
        let location = get_header("location").filter(|_| status.is_redirection()).map(strip_url_secrets);
        Err(ExchangeFailure::Rejected { status, location, excerpt })
    }

    fn read_events(
        &self,
        parser: &mut EventParser,
        chunk: &[u8],
        status: StatusCode,
        state: &mut ResponseState,
    ) -> Result<(), ExchangeFailure> {
        let mut events = Vec::new();
        parser.push(chunk, &mut events).map_err(|_| ExchangeFailure::TooLarge)?;
        for event in events {
            state.last_event_id = event.id.or(state.last_event_id.take());
            if let (b"" | b"message", Some(data)) = (&event.name[..], event.data) {
                self.read_messages(&data, status, state);
            }
        }
        Ok(())
    }

    fn read_messages(&self, bytes: &[u8], status: StatusCode, state: &mut ResponseState) {
        let Ok(json) = Json::parse_allowing_repeated_keys(String::from_utf8_lossy(bytes)) else { return };
        for item in iterate_batch(&json) {
            match Message::from_json(&item) {
                Some(Message::Response { id, reply: Err(_) }) if id == RequestId::Invalid(Json::NULL) => {
                    state.error_without_id = Some(format_excerpt(item.as_str().as_bytes()));
                    continue;
                }
                Some(Message::Response { id, .. }) if Some(&id) == self.id.as_ref() => state.is_answered = true,
                // A proxy that audits another call cannot see its reply in this response, so it does not count.
                Some(Message::Response { .. }) => continue,
                Some(_) if status.is_success() => {}
                _ => continue,
            }
            self.emit_event(ExchangeEvent::Message { text: item.as_str().to_owned(), status });
        }
    }

    /// Blocks until the client takes `event`. It fails only if the client has been dropped.
    fn emit_event(&self, event: ExchangeEvent) {
        let _ = self.events.send((self.number, event));
    }
}

impl ByteBudget {
    pub fn new(total: &Arc<AtomicUsize>) -> Self {
        Self { total: Arc::clone(total), share: 0 }
    }

    fn reserve(&mut self, count: usize) -> Result<(), ExchangeFailure> {
        self.share += count;
        let total = self.total.fetch_add(count, Relaxed) + count;
        if total <= MAX_RESPONSE_BYTES { Ok(()) } else { Err(ExchangeFailure::TooLarge) }
    }
}

impl Drop for ByteBudget {
    fn drop(&mut self) {
        self.total.fetch_sub(self.share, Relaxed);
    }
}

pub fn send_request(agent: &Agent, request: &HttpRequest) -> Result<Response<Body>, ExchangeFailure> {
    let send = || {
        let mut head = http::Request::builder().method(&request.method).uri(request.format_url()).body(())?;
        head.headers_mut().clone_from(&request.headers);
        let mut body = &request.body[..];
        match request.method {
            Method::POST if request.is_chunked => agent.run(head.map(|()| SendBody::from_reader(&mut body))),
            Method::POST => agent.run(head.map(|()| body)),
            _ => agent.run(head),
        }
    };
    send().map_err(|error| ExchangeFailure::Connection(error.into_io().to_string()))
}

fn format_excerpt(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_EXCERPT_BYTES)]).trim().to_owned()
}

/// `url` may be relative.
fn strip_url_secrets(url: &str) -> String {
    auditline::redact::text(url.split(['?', '#']).next().unwrap_or_default()).into_owned()
}
