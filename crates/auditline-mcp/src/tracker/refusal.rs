//! The error responses for a client message that is not forwarded.

use std::io::ErrorKind;

use auditline::json::{Json, Type};

use super::detection::CallRequest;
use super::repair;
use crate::message::{Message, iterate_batch};

/// JSON-RPC's "internal error".
const REFUSAL_CODE: i32 = -32603;

/// Only `cause` is disclosed, never a path.
pub(super) fn format_refusal(bytes: &[u8], cause: ErrorKind) -> String {
    format_errors(bytes, &format!("The call was not made, because its audit record could not be written: {cause}"))
}

/// Returns one response line for each request or batch in `bytes`.
pub(super) fn format_errors(bytes: &[u8], message: &str) -> String {
    let format_response = |id: Json<'_>| format_error_response(&id, message);
    let (mut lines, mut has_value) = (String::new(), false);
    repair::visit_values(bytes, |value, _| {
        has_value = true;
        let responses: Vec<_> =
            iterate_batch(value).filter_map(|message| get_request_id(&message).map(format_response)).collect();
        match (responses.join(","), value.kind()) {
            _ if responses.is_empty() => {}
            (batch, Type::Array) => lines.extend(["[", &batch, "]\n"]),
            (response, _) => lines.extend([&response, "\n"]),
        }
    });
    if has_value { lines } else { format_response(Json::NULL) + "\n" }
}

pub(crate) fn format_error_response(id: &Json<'_>, message: &str) -> String {
    let error = serde_json::json!({"code": REFUSAL_CODE, "message": message});
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#)
}

fn get_request_id<'a>(message: &'a Json<'_>) -> Option<Json<'a>> {
    match (CallRequest::from_json(message), Message::from_json(message)) {
        (Some(call), _) => call.id,
        (None, Some(Message::Request { id, .. })) => Some(id),
        _ => None,
    }
}
