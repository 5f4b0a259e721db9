//! Passes a response to the client as it arrives, each part after the terminal events of the replies that it completes.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use auditline_mcp::streamable_http::{Exchange, ExchangeEnd, LegacyTransport, format_error};
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::response::Parts;
use http::{Response, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use tokio::time::{Instant, timeout_at};

use crate::content_coding::{DecodeError, Decoder};
use crate::headers::split_list;
use crate::refusal::{ResponseBody, create_json_response};
use crate::upstream::describe_cause;

/// How long the head of a call's stream waits for the first event, so that a quick reply takes one write.
const STREAM_HEAD_DELAY: Duration = Duration::from_millis(1);
/// How long the head of a stream that may be the HTTP+SSE transport waits for its `endpoint` event.
const LEGACY_HEAD_DELAY: Duration = Duration::from_millis(200);
/// How long, and for how many bytes, any other head waits for its body. A client acts on an error's status alone.
const HEAD_DELAY: Duration = Duration::from_secs(1);
const MAX_HELD_BYTES: usize = 64 << 10;
/// About the highest ratio of gzip.
const MAX_COMPRESSION_RATIO: u64 = 1024;

pub(crate) struct Relay {
    exchange: Exchange,
    body: Incoming,
    /// `None` if the body is not parsed.
    decoder: Option<Decoder>,
    /// The bytes that the client may now have.
    ready_chunks: VecDeque<Bytes>,
    /// Whether an event can be appended to the bytes so far.
    can_append_event: bool,
    state: RelayState,
}

enum RelayState {
    Open,
    Ended,
    /// With the message for the client.
    Failed(String),
}

enum ParseError {
    Decode(DecodeError),
    Legacy(LegacyTransport),
}

impl From<DecodeError> for ParseError {
    fn from(error: DecodeError) -> Self {
        Self::Decode(error)
    }
}

impl Relay {
    /// `may_be_legacy` is whether the request could be the first of the HTTP+SSE transport.
    pub async fn start(
        mut exchange: Exchange,
        head: Parts,
        body: Incoming,
        may_be_legacy: bool,
        max_message_bytes: usize,
    ) -> Response<ResponseBody> {
        exchange.record_head(head.status, &head.headers).await;
        let (is_stream, is_success) = (exchange.is_event_stream(), head.status.is_success());
        let decoder =
            Decoder::new(split_list(&head.headers, CONTENT_ENCODING), max_message_bytes, MAX_COMPRESSION_RATIO);
        if let Err(error) = decoder {
            exchange.finish(ExchangeEnd::Unreadable(describe_decode_error(error))).await;
        }
        let decoder = decoder.ok().filter(|_| is_stream || exchange.is_pending());
        let is_plain = decoder.as_ref().is_some_and(Decoder::is_identity) && !head.headers.contains_key(CONTENT_LENGTH);
        let (ready_chunks, state) = (VecDeque::new(), RelayState::Open);
        let mut relay = Self { exchange, body, decoder, ready_chunks, can_append_event: is_stream && is_plain, state };
        match (is_stream && is_success, may_be_legacy) {
            (true, true) => relay.read_ahead(LEGACY_HEAD_DELAY, 1).await,
            (true, false) => relay.read_ahead(STREAM_HEAD_DELAY, 1).await,
            (false, _) => {
                relay.read_ahead(HEAD_DELAY, if relay.exchange.is_pending() { MAX_HELD_BYTES } else { 0 }).await
            }
        }
        match &relay.state {
            _ if !is_success => relay.exchange.finish(ExchangeEnd::Complete).await,
            RelayState::Failed(message) => return create_gateway_error(&relay.exchange, message),
            _ => relay.exchange.record_messages().await,
        }
        let frames = futures_util::stream::unfold(Box::new(relay), |mut relay| async {
            relay.next_chunk().await.map(|chunk| (chunk.map(Frame::data), relay))
        });
        Response::from_parts(head, StreamBody::new(frames).boxed_unsync())
    }

    /// Reads until `min_bytes` are ready, the body ends, the last reply is recorded or `timeout` has passed.
    async fn read_ahead(&mut self, timeout: Duration, min_bytes: usize) {
        let (deadline, was_pending, mut ready_bytes) = (Instant::now() + timeout, self.exchange.is_pending(), 0);
        while matches!(self.state, RelayState::Open)
            && ready_bytes < min_bytes
            && self.exchange.is_pending() == was_pending
            && let Ok(frame) = timeout_at(deadline, self.body.frame()).await
        {
            ready_bytes += self.handle_frame(frame).await;
        }
    }

    async fn next_chunk(&mut self) -> Option<io::Result<Bytes>> {
        loop {
            if let Some(chunk) = self.ready_chunks.pop_front() {
                return Some(Ok(chunk));
            }
            match &self.state {
                RelayState::Open => {
                    let frame = self.body.frame().await;
                    self.handle_frame(frame).await;
                }
                RelayState::Ended => return None,
                RelayState::Failed(message) => {
                    // hyper writes the earlier chunks only when the body is pending, and discards them at an error.
                    tokio::task::yield_now().await;
                    return Some(Err(io::Error::other(message.clone())));
                }
            }
        }
    }

    /// Returns the number of bytes in `frame`. Trailers are dropped.
    async fn handle_frame(&mut self, frame: Option<hyper::Result<Frame<Bytes>>>) -> usize {
        let (chunk, is_last) = match frame {
            Some(Ok(frame)) => (frame.into_data().unwrap_or_default(), self.body.is_end_stream()),
            Some(Err(error)) => {
                self.abort(format_failure(&describe_cause(&error)), ExchangeEnd::Broken).await;
                return 0;
            }
            None => (Bytes::new(), true),
        };
        let parse = &mut |block: &[u8]| self.exchange.parse_body(block).map_err(ParseError::Legacy);
        let result = self.decoder.as_mut().map_or(Ok(()), |decoder| decoder.push(&chunk, parse));
        self.exchange.record_messages().await;
        match result {
            Ok(()) => {}
            Err(ParseError::Decode(error)) => {
                self.decoder = None;
                self.exchange.finish(ExchangeEnd::Unreadable(describe_decode_error(error))).await;
            }
            Err(ParseError::Legacy(error)) => {
                let end = ExchangeEnd::Unreadable("the response has the `endpoint` event of the HTTP+SSE transport");
                self.abort(format!("auditline refused the response: {error}"), end).await;
                return 0;
            }
        }
        // With a `Content-Length`, the client sees the end in the last chunk.
        if is_last {
            self.exchange.finish(ExchangeEnd::Complete).await;
            self.state = RelayState::Ended;
        }
        let length = chunk.len();
        self.ready_chunks.extend((length > 0).then_some(chunk));
        length
    }

    async fn abort(&mut self, message: String, end: ExchangeEnd<'_>) {
        // A client that cannot resume the stream would otherwise wait for its own timeout.
        if self.can_append_event && !self.exchange.is_resumable() && !self.exchange.is_inside_event() {
            let events = self.exchange.format_errors(&message).into_iter();
            self.ready_chunks.extend(events.map(|error| format!("event: message\ndata: {error}\n\n").into()));
        }
        self.exchange.finish(end).await;
        self.state = RelayState::Failed(message);
    }
}

pub(crate) fn format_failure(cause: &str) -> String {
    format!("auditline lost its connection to the server, so the request's outcome is not known: {cause}")
}

/// Returns the status 502, with a JSON-RPC error for each unanswered request.
pub(crate) fn create_gateway_error(exchange: &Exchange, message: &str) -> Response<ResponseBody> {
    let json = match &exchange.format_errors(message)[..] {
        [] => format_error(message),
        [error] => error.clone(),
        errors => format!("[{}]", errors.join(",")),
    };
    create_json_response(StatusCode::BAD_GATEWAY, json)
}

fn describe_decode_error(error: DecodeError) -> &'static str {
    match error {
        DecodeError::Unsupported => "the response has an unsupported `Content-Encoding`",
        DecodeError::Corrupt => "the response is not valid in its `Content-Encoding`",
        DecodeError::TooLong => "the response exceeds the limit on decompression",
    }
}
