//! Reads the headers of MCP, and lists those that may hold a secret.

use std::borrow::Cow;

use auditline::json::{Json, Text};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::url_path::list_path_credentials;
use crate::protocol::CallKind;

pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");

/// The first version without sessions and resumption, in which a disconnect is a cancellation.
const FIRST_STATELESS_VERSION: &str = "2026-07-28";

/// Headers that most calls have and that hold no secret, so that searching them would only cost time.
const PUBLIC_HEADERS: [&str; 11] = [
    "accept",
    "accept-encoding",
    "connection",
    "content-length",
    "content-type",
    "host",
    "mcp-method",
    "mcp-name",
    "mcp-protocol-version",
    "traceparent",
    "user-agent",
];

pub(super) fn get_protocol_version(headers: &HeaderMap) -> Option<&str> {
    headers.get(PROTOCOL_VERSION)?.to_str().ok()
}

pub(super) fn is_stateless_version(headers: &HeaderMap) -> bool {
    get_protocol_version(headers).is_some_and(|version| version >= FIRST_STATELESS_VERSION)
}

/// Returns `None` also if there are several ids, since servers differ in which they use.
pub(super) fn get_session_id(headers: &HeaderMap) -> Option<&[u8]> {
    headers.get(SESSION_ID).map(HeaderValue::as_bytes).filter(|id| !id.is_empty() && !has_conflict(headers, SESSION_ID))
}

fn has_conflict(headers: &HeaderMap, name: HeaderName) -> bool {
    let mut values = headers.get_all(name).iter();
    values.next().is_some_and(|first| values.any(|value| value != first))
}

pub(super) fn is_event_stream(headers: &HeaderMap) -> bool {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.as_bytes().split(|&byte| byte == b';').next());
    media_type.is_some_and(|name| name.trim_ascii().eq_ignore_ascii_case(b"text/event-stream"))
}

pub(super) fn announces_call(headers: &HeaderMap) -> bool {
    headers.get_all(METHOD).iter().any(|value| CallKind::ALL.iter().any(|kind| value == kind.get_method()))
}

/// Returns how the headers contradict each other, or a body whose `call` has this kind and name.
pub(super) fn find_doubt(headers: &HeaderMap, call: Option<(CallKind, Option<Text<'_>>)>) -> Option<&'static str> {
    let (kind, name) = call.unwrap_or((CallKind::Tool, None));
    let is_other_name = |value| name.as_ref().is_some_and(|name| *name != *decode_value(value));
    if headers.get_all(METHOD).iter().any(|value| value != kind.get_method()) {
        Some("the `Mcp-Method` header differs from the body")
    } else if headers.get_all(NAME).iter().any(is_other_name) {
        Some("the `Mcp-Name` header differs from the body")
    } else if has_conflict(headers, SESSION_ID) || has_conflict(headers, PROTOCOL_VERSION) {
        Some("the `Mcp-Session-Id` or `MCP-Protocol-Version` header is repeated with different values")
    } else {
        None
    }
}

/// Decodes the `=?base64?…?=` form of `Mcp-Name` and `Mcp-Param-*`.
fn decode_value(value: &HeaderValue) -> Cow<'_, str> {
    let encoded = value.as_bytes().strip_prefix(b"=?base64?").and_then(|rest| rest.strip_suffix(b"?="));
    match encoded.and_then(|encoded| STANDARD.decode(encoded).ok()) {
        Some(decoded) => String::from_utf8_lossy(&decoded).into_owned().into(),
        None => String::from_utf8_lossy(value.as_bytes()),
    }
}

/// Returns the query, the headers and the path's credentials, in which the redactor finds the secrets that a run must not repeat.
pub(super) fn list_unrecorded(parts: &Parts, body: &[u8]) -> Option<Json<'static>> {
    let mut items = Vec::from_iter(parts.uri.query().map(|query| json!(format!("http://localhost/?{query}"))));
    items.extend(list_path_credentials(parts.uri.path()).map(|segment| json!({"token": segment})));
    for (name, value) in parts.headers.iter().filter(|(name, _)| !PUBLIC_HEADERS.contains(&name.as_str())) {
        let text = String::from_utf8_lossy(value.as_bytes());
        if name.as_str().starts_with("mcp-param-") {
            // A copy of an argument is treated as that argument. Otherwise a header would erase it from the record.
            let decoded = decode_value(value);
            let key = if is_in_body(&decoded, body) { name.as_str() } else { "token" };
            items.extend([json!({ key: text }), json!({ key: decoded })]);
        } else {
            // A session id is a credential, which its header's name does not show.
            items.push(json!({ if name == SESSION_ID { "token" } else { name.as_str() }: text }));
        }
    }
    Json::from_serialize(&Some(items).filter(|items: &Vec<Value>| !items.is_empty())?).ok()
}

/// Whether `text` is a string of `body` in any escaping, or occurs in it literally.
fn is_in_body(text: &str, body: &[u8]) -> bool {
    let has_string = |body: Json<'_>| {
        body.tokens().any(|(_, token)| matches!(token, auditline::json::Token::String(string) if string == text))
    };
    memchr::memmem::find(body, text.as_bytes()).is_some()
        || str::from_utf8(body).ok().and_then(|body| Json::parse(body).ok()).is_some_and(has_string)
}
