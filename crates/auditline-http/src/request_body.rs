//! Reads a request's body in the one form that is both recorded and forwarded.

use std::time::Duration;

use auditline_mcp::streamable_http::BufferLimits;
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};

use crate::content_coding::{DecodeError, Decoder};
use crate::headers::split_list;
use crate::options::Limits;
use crate::refusal::Refusal;

/// The charsets in which every ASCII character is its own byte, and no other bytes stand for one.
const ASCII_CHARSETS: [&str; 5] = ["utf-8", "utf8", "us-ascii", "iso-8859-1", "windows-1252"];

pub(crate) struct BodyReader {
    limits: BufferLimits,
    max_bytes: usize,
    timeout: Duration,
}

impl BodyReader {
    pub fn new(limits: &Limits) -> Self {
        Self {
            limits: BufferLimits::new(limits.max_message_bytes, limits.max_total_bytes),
            max_bytes: limits.max_message_bytes,
            timeout: limits.client_timeout,
        }
    }

    /// Returns the body without its codings and trailers, and makes `headers` describe it. A server whose decoder
    /// differs from the proxy's could otherwise read a call that was not recorded.
    pub async fn read_body(&self, headers: &mut HeaderMap, body: Incoming) -> Result<Bytes, Refusal> {
        if body.is_end_stream() {
            return Ok(Bytes::new());
        }
        if !split_list(headers, TRANSFER_ENCODING).all(|name| name.eq_ignore_ascii_case(b"chunked")) {
            return Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, "`Transfer-Encoding` must be `chunked`"));
        }
        check_charset(headers)?;
        self.limits.check_length(body.size_hint().lower())?;
        // Every stage counts toward the decoder's limit, and the last one also toward the buffer's.
        let decoder = Decoder::new(split_list(headers, CONTENT_ENCODING), self.max_bytes.saturating_mul(2), 0)?;
        let mut bytes = tokio::time::timeout(self.timeout, self.collect_frames(body)).await.map_err(|_| {
            Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive within {:?}", self.timeout))
        })??;
        if !decoder.is_identity() && !bytes.is_empty() {
            let limits = self.limits.clone();
            let decoding = tokio::task::spawn_blocking(move || decode_body(decoder, &bytes, &limits));
            bytes = decoding.await.map_err(|_| DecodeError::Corrupt)??;
            headers.remove(CONTENT_ENCODING);
        }
        headers.remove(TRANSFER_ENCODING);
        headers.insert(CONTENT_LENGTH, bytes.len().into());
        Ok(bytes)
    }

    async fn collect_frames(&self, mut body: Incoming) -> Result<Bytes, Refusal> {
        let mut buffer = self.limits.create_buffer();
        while !body.is_end_stream()
            && let Some(frame) = body.frame().await
        {
            let frame = frame.map_err(|_| {
                Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "the body is truncated or wrongly chunked")
            })?;
            frame.data_ref().map_or(Ok(()), |data| buffer.push(data))?;
        }
        Ok(buffer.into_bytes())
    }
}

fn decode_body(mut decoder: Decoder, encoded: &[u8], limits: &BufferLimits) -> Result<Bytes, Refusal> {
    let mut buffer = limits.create_buffer();
    decoder.push::<Refusal>(encoded, &mut |block| Ok(buffer.push(block)?))?;
    if decoder.is_complete() { Ok(buffer.into_bytes()) } else { Err(DecodeError::Corrupt.into()) }
}

/// In a charset such as UTF-7 or EBCDIC, a server would read a call that the recorder cannot detect.
fn check_charset(headers: &HeaderMap) -> Result<(), Refusal> {
    let is_allowed = |rest: &str| {
        let value = rest.split(';').next().unwrap_or_default().trim().strip_prefix('=');
        value.is_some_and(|value| ASCII_CHARSETS.contains(&value.trim().trim_matches('"')))
    };
    for value in headers.get_all(CONTENT_TYPE) {
        if !String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase().split("charset").skip(1).all(is_allowed) {
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the body's charset must be UTF-8"));
        }
    }
    Ok(())
}

impl From<DecodeError> for Refusal {
    fn from(error: DecodeError) -> Self {
        let status = match error {
            DecodeError::Unsupported => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            DecodeError::Corrupt => StatusCode::UNPROCESSABLE_ENTITY,
            DecodeError::TooLong => StatusCode::PAYLOAD_TOO_LARGE,
        };
        Self::new(status, error.to_string())
    }
}
