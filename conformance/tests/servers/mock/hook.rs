//! The points at which a variant changes the mock server.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::Value;

use super::wire::WireRequest;

/// A `tools/call`, not yet validated.
#[derive(Default)]
pub struct Request {
    pub id: Option<Value>,
    pub params: Value,
    /// The `params` of `initialize`, with the negotiated version.
    pub handshake: Value,
    pub size_bytes: usize,
    pub is_batched: bool,
    /// Whether the line had a non-finite number.
    pub has_non_finite: bool,
    pub wire: Option<Arc<WireRequest>>,
    pub is_session_deleted: Arc<AtomicBool>,
}

impl Request {
    pub fn tool(&self) -> &str {
        self.params["name"].as_str().unwrap_or("unknown_tool")
    }

    pub fn arguments(&self) -> &Value {
        &self.params["arguments"]
    }

    pub fn get_header(&self, name: &str) -> &str {
        self.wire.as_ref().map_or("", |wire| wire.get_header(name))
    }

    pub fn get_target(&self) -> &str {
        self.wire.as_ref().map_or("", |wire| &wire.target)
    }

    pub fn has_invalid_params(&self) -> bool {
        !self.params["name"].is_string() || !(self.arguments().is_object() || self.arguments().is_null())
    }
}

#[derive(Clone, Copy)]
pub enum Hook {
    /// Changes the `started` record.
    Started(fn(&mut Value, &Request)),
    /// Changes the terminal event. `null` omits it.
    Terminal(fn(&mut Value, &Request)),
    /// Changes the security record. `null` omits it.
    Security(fn(&mut Value)),
    /// Changes the text of each record, which includes its line feed.
    Line(fn(String) -> String),
    /// Returns the path of a tool's ledger, relative to `audit/`, from its name and the record.
    Ledger(fn(&str, &Value) -> String),
    /// Rejects a matching call with this error code, and does not audit it.
    Reject(i32, fn(&Request) -> bool),
    /// Handles a matching call, and does not audit it.
    SkipAudit(fn(&Request) -> bool),
    /// Answers a line of over this many bytes with an error that has no id.
    LineLimit(usize),
    /// Exits at a line of over this many bytes.
    ExitAtLineLimit(usize),
    Listing(Listing),
    Flow(Flow),
    Http(HttpFlow),
    /// Answers every HTTP request, instead of the MCP server.
    Respond(fn(&WireRequest)),
}

/// Without any, the server has a handshake and no sessions, and replies in JSON.
#[derive(Clone, Copy, PartialEq)]
pub enum HttpFlow {
    Sessions,
    Streams,
    /// The reply to a slow call is sent only on a resumed stream.
    ClosesStreams,
    /// Each stream also has a result for the next request id.
    SendsStrayReplies,
    SpeaksBothEras,
    RefusesDelete,
    RequiresToken,
    /// Any path and content type, gzip, and a byte-order mark.
    AcceptsAnySpelling,
    IgnoresHeaders,
    HasOtherClients,
}

/// How `tools/list` pages. The tools that are named like probes are always on the last page.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    /// The second page has the cursor `""`.
    EmptyCursor,
    /// The first page is returned for every cursor, with the cursor `""`.
    RepeatedCursor,
    /// Each page has a new cursor.
    Endless,
    SecondPageFails,
    Unsupported,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Sequential,
    Stateless,
    NegotiatesOlderVersion,
    RepliesFirst,
    SendsProgress,
    AnswersNotifications,
    AcceptsNonFinite,
    AcceptsBatches,
    AcceptsAnyId,
    DropsInvalidLines,
    ExitsOnInvalidLine,
    ExitsAfterInvalidStart,
    CrashesOnInvalidParams,
    RefusesAsToolError,
    RefusesUntilRestart,
    RetriesWrite,
    RecordsRefusalLater,
    ExitsIfUnwritable,
    IgnoresWriteErrors,
    ReportsWriteErrorAfterRun,
    StopsAuditingAfterWriteError,
    FallsBackToOtherFile,
    StartsLate,
    FinishesEarly,
    OmitsCancelledTerminal,
    KeysRunsById,
    BuffersTerminals,
    AuditsTwice,
    AuditsListing,
    LogsArguments,
    TruncatesOnStart,
    RotatesLedgers,
    RewritesStarted,
    WritesInPieces,
    WorldReadable,
    OtherRoot,
}

/// Yields the fields of each hook of one variant.
macro_rules! select_hooks {
    ($hooks:expr, $pattern:pat => $fields:expr) => {
        $hooks.iter().filter_map(|hook| if let $pattern = *hook { Some($fields) } else { None })
    };
}
pub(super) use select_hooks;

pub fn has_flow(hooks: &[Hook], expected: Flow) -> bool {
    select_hooks!(hooks, Hook::Flow(flow) => flow).any(|flow| flow == expected)
}
