//! The proxy's own responses.

use auditline_mcp::streamable_http::{BufferError, format_error};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};

/// An error aborts the client's connection.
pub(crate) type ResponseBody = UnsyncBoxBody<Bytes, std::io::Error>;

/// Why a request is not forwarded. The status is never 400, 404 or 405, from which clients infer the server's
/// protocol version and transport.
#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn into_response(self) -> Response<ResponseBody> {
        create_json_response(self.status, format_error(&format!("auditline refused the request: {}", self.message)))
    }
}

impl From<BufferError> for Refusal {
    fn from(error: BufferError) -> Self {
        let status = match error {
            BufferError::TooLong(_) => StatusCode::PAYLOAD_TOO_LARGE,
            BufferError::TotalExceeded => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }
}

pub(crate) fn create_json_response(status: StatusCode, json: String) -> Response<ResponseBody> {
    let mut response = Response::new(Full::from(json).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
