//! A tool's access to its own run.

use std::fmt;
use std::path::PathBuf;

use auditline::writer::StoredObject;
use auditline::{RunId, SecurityId, Verdict};
use auditline_mcp::embedded::{AuditError, RunHandle};
use http::request::Parts;
use rmcp::handler::server::common::{AsRequestContext, FromContextPart};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};

/// The run of the current call. A `#[tool]` function takes it as a parameter, and may move it into a task.
#[derive(Clone)]
pub struct ToolRun(RunHandle);

impl ToolRun {
    pub(crate) fn new(handle: RunHandle) -> Self {
        Self(handle)
    }

    /// Returns the run of the request, or `None` if the request is not an audited tool call.
    pub fn from_context(context: &RequestContext<RoleServer>) -> Option<Self> {
        let extensions = &context.extensions;
        extensions.get::<Self>().or_else(|| extensions.get::<Parts>()?.extensions.get()).cloned()
    }

    /// Returns the `run_id` of this run's records.
    pub fn id(&self) -> RunId {
        self.0.id()
    }

    /// Records a guard's decision. After [`Decision::Blocked`](crate::Decision), the run ends as `blocked`.
    pub async fn security(&self, verdict: Verdict<'static>) -> Result<SecurityId, ToolRunError> {
        self.0.security(verdict.into()).submit_async().await.map_err(ToolRunError)
    }

    /// Stores a copy of the file at `path` in the trail, and links it to this run.
    pub async fn snapshot(&self, path: impl Into<PathBuf>) -> Result<StoredObject, ToolRunError> {
        self.0.snapshot(path.into().into()).submit_async().await.map_err(ToolRunError)
    }
}

impl<C: AsRequestContext> FromContextPart<C> for ToolRun {
    fn from_context_part(context: &mut C) -> Result<Self, ErrorData> {
        Self::from_context(context.as_request_context()).ok_or_else(|| {
            ErrorData::internal_error(
                "the call has no run: the server must use `audit_transport` or `audit_http`",
                None,
            )
        })
    }
}

/// A security decision or a snapshot was not recorded.
///
/// In a tool, `?` converts it to an internal error that omits the cause, since the cause may contain a path.
#[derive(Debug)]
pub struct ToolRunError(pub AuditError);

impl fmt::Display for ToolRunError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for ToolRunError {}

impl From<ToolRunError> for ErrorData {
    fn from(_: ToolRunError) -> Self {
        Self::internal_error("a security decision or snapshot of the call could not be recorded", None)
    }
}
