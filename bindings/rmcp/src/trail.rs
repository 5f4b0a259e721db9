//! [`AuditTrail`]: an open trail, and the server's functions that describe each call.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;

use auditline::json::{Json, Object};
use auditline::record::extra::Actor;
use auditline_mcp::RecordOptions;
use auditline_mcp::embedded::{AuditError, Auditor, CallContext, Connection, Exception};
use serde_json::Value;

use crate::call_info::CallInfo;

/// The error of a function passed to [`AuditTrail::with_actor`] or [`AuditTrail::with_fields`].
pub type ContextError = Box<dyn std::error::Error + Send + Sync>;

type ContextFunction<T> = Arc<dyn Fn(CallInfo<'_>) -> Result<T, ContextError> + Send + Sync>;

/// An open trail. Its clones share one writer, so use one for all the connections of a server.
///
/// Dropping the last clone, including those that transports and services hold, ends the open runs and blocks
/// until the records are synced.
#[derive(Clone)]
pub struct AuditTrail {
    guard: Arc<FlushGuard>,
    get_actor: Option<ContextFunction<Actor<'static>>>,
    get_fields: Option<ContextFunction<Value>>,
}

struct FlushGuard(Auditor);

impl Drop for FlushGuard {
    fn drop(&mut self) {
        // The core reports a failed write on stderr.
        self.0.flush().wait().ok();
    }
}

impl AuditTrail {
    /// Opens the trail that `options` describe. No file is created before the first message.
    pub fn open(options: RecordOptions) -> Result<Self, AuditError> {
        Ok(Self { guard: Arc::new(FlushGuard(Auditor::open(options)?)), get_actor: None, get_fields: None })
    }

    /// Sets the function that returns each call's `actor`. It runs on the runtime, so it must not block.
    ///
    /// If it fails or panics, the call is recorded as `failed`, the tool does not run, and the client gets an
    /// internal error without details.
    #[must_use]
    pub fn with_actor(
        self,
        get_actor: impl Fn(CallInfo<'_>) -> Result<Actor<'static>, ContextError> + Send + Sync + 'static,
    ) -> Self {
        Self { get_actor: Some(Arc::new(get_actor)), ..self }
    }

    /// Sets the function that returns each call's `fields`: a JSON object, or null for none. Failures are handled
    /// as for [`with_actor`](Self::with_actor).
    #[must_use]
    pub fn with_fields(
        self,
        get_fields: impl Fn(CallInfo<'_>) -> Result<Value, ContextError> + Send + Sync + 'static,
    ) -> Self {
        Self { get_fields: Some(Arc::new(get_fields)), ..self }
    }

    /// Ends every open run and syncs the records. Call it before an exit that runs no destructors.
    pub async fn flush(&self) -> Result<(), AuditError> {
        self.guard.0.flush().submit_async().await
    }

    /// Flushes if this is the last clone, so that dropping it does not block on a sync.
    pub(crate) async fn prepare_drop(&self) {
        if Arc::strong_count(&self.guard) == 1 {
            self.flush().await.ok();
        }
    }

    pub(crate) fn connect(&self) -> Connection {
        self.guard.0.connect()
    }

    #[cfg(feature = "http")]
    pub(crate) fn get_auditor(&self) -> &Auditor {
        &self.guard.0
    }

    #[cfg(feature = "http")]
    pub(crate) fn has_context_functions(&self) -> bool {
        self.get_actor.is_some() || self.get_fields.is_some()
    }

    /// Returns the actor and fields of `call`, or else a context that rejects it.
    pub(crate) fn create_context(&self, call: Option<CallInfo<'_>>) -> CallContext {
        let Some(call) = call else { return Default::default() };
        let (kind, message) = match panic::catch_unwind(AssertUnwindSafe(|| self.run_context_functions(call))) {
            Ok(Ok(context)) => return context,
            Ok(Err(error)) => ("ContextError", error.to_string()),
            Err(_) => ("Panic", "the actor or fields function panicked".to_owned()),
        };
        let mut context = CallContext::default();
        context.rejection = Some(Exception { kind: kind.into(), message: message.into(), is_interrupt: false });
        context
    }

    fn run_context_functions(&self, call: CallInfo<'_>) -> Result<CallContext, ContextError> {
        let mut context = CallContext::default();
        context.actor = self.get_actor.as_ref().map(|get_actor| get_actor(call)).transpose()?;
        context.fields = match self.get_fields.as_ref().map(|get_fields| get_fields(call)).transpose()? {
            None | Some(Value::Null) => None,
            Some(fields) => {
                let fields = Object::new(Json::from_serialize(&fields)?);
                Some(fields.ok_or("the fields function must return a JSON object or null")?)
            }
        };
        Ok(context)
    }
}

/// An [`AuditTrail`], or the root directory of one with the default options.
pub trait IntoAuditTrail {
    /// Opens the trail, unless it is open.
    fn into_audit_trail(self) -> Result<AuditTrail, AuditError>;
}

impl IntoAuditTrail for AuditTrail {
    fn into_audit_trail(self) -> Result<AuditTrail, AuditError> {
        Ok(self)
    }
}

impl<P: AsRef<Path>> IntoAuditTrail for P {
    fn into_audit_trail(self) -> Result<AuditTrail, AuditError> {
        AuditTrail::open(RecordOptions::new(self.as_ref()))
    }
}
