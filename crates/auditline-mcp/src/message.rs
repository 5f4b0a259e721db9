//! JSON-RPC messages, borrowed from their source text.

use auditline::json::{Integer, Json, Text, Type};

use crate::id::RequestId;

/// One JSON-RPC message. Absent `params` are read as `null`.
///
/// ```
/// use auditline::json::Json;
/// use auditline_mcp::{Message, RequestId};
///
/// let line = Json::parse(r#"{"jsonrpc":"2.0","id":7,"error":{"code":-32602,"message":"Unknown tool"}}"#)?;
/// let Some(Message::Response { id, reply: Err(error) }) = Message::from_json(&line) else { panic!() };
/// assert_eq!((id, error.message()), (RequestId::Integer(7), "Unknown tool".into()));
/// # Ok::<(), auditline::json::SyntaxError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message<'a> {
    Request {
        id: Json<'a>,
        method: Text<'a>,
        params: Json<'a>,
    },
    Notification {
        method: Text<'a>,
        params: Json<'a>,
    },
    /// A response. A missing `id` is read as `null`.
    Response {
        id: RequestId,
        reply: Reply<'a>,
    },
}

/// The `result` or `error` member of a response.
pub type Reply<'a> = Result<Json<'a>, RpcError<'a>>;

impl<'a> Message<'a> {
    /// Returns `None` when `value` is not a message. Like most peers, accepts a missing `jsonrpc` member.
    pub fn from_json(value: &'a Json<'_>) -> Option<Self> {
        let [id, method, params, result, error] = get_members(value, ["id", "method", "params", "result", "error"]);
        if let Some(method) = method.and_then(Json::into_text) {
            let params = params.unwrap_or(Json::NULL);
            return Some(match id {
                Some(id) => Self::Request { id, method, params },
                None => Self::Notification { method, params },
            });
        }
        let reply = match error.filter(|error| error.kind() != Type::Null) {
            Some(error) => Err(RpcError(error)),
            None => Ok(result?),
        };
        Some(Self::Response { id: RequestId::from_json(&id.unwrap_or(Json::NULL)), reply })
    }
}

/// The `error` of a response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RpcError<'a>(pub Json<'a>);

impl RpcError<'_> {
    pub fn code(&self) -> Option<Integer<'static>> {
        Integer::new(self.0.get("code")?.as_number()?.into_owned())
    }

    pub(crate) fn has_code(&self, code: i32) -> bool {
        self.0.get("code").and_then(|actual| actual.as_number()?.to_i128()) == Some(code.into())
    }

    /// The error's message; empty when it has none.
    pub fn message(&self) -> Text<'_> {
        self.0.get("message").unwrap_or(self.0.borrowed()).into_text().unwrap_or_default()
    }
}

/// Yields each item if `value` is an array (a batch), and otherwise `value` itself.
pub fn iterate_batch<'a>(value: &'a Json<'_>) -> impl Iterator<Item = Json<'a>> {
    value.items().chain((value.kind() != Type::Array).then(|| value.borrowed()))
}

/// Returns the values of `keys` in one pass over `object`. The last duplicate of a key is used, as in most parsers.
pub(crate) fn get_members<'a, const N: usize>(object: &'a Json<'_>, keys: [&str; N]) -> [Option<Json<'a>>; N] {
    let mut values = [const { None }; N];
    for (key, value) in object.members() {
        let key = key.decode();
        if let Some(index) = keys.iter().position(|expected| *expected == key) {
            values[index] = Some(value);
        }
    }
    values
}
