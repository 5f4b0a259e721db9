//! One evidence root and its options.

use auditline_mcp::embedded::{AuditError, Auditor, json};
use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use napi_derive::napi;

use crate::connection::NativeConnection;
use crate::promise::{convert_error, submit_as_promise};
use crate::registry::{get_auditor, insert_auditor, remove_auditor};
use crate::run::NativeRun;

#[napi]
pub struct NativeAuditor {
    registry_key: u64,
}

#[napi]
impl NativeAuditor {
    #[napi(constructor, catch_unwind)]
    pub fn new(root: String, options: String) -> Result<Self> {
        let auditor = json::parse_options(root.into(), &options).and_then(Auditor::open).map_err(convert_error)?;
        Ok(Self { registry_key: insert_auditor(auditor) })
    }

    #[napi(catch_unwind)]
    pub fn start<'env>(&self, env: &'env Env, call: String) -> Result<Object<'env>> {
        let call = json::parse_call(&call).map_err(convert_error)?;
        submit_as_promise(env, self.require_open()?.start(call), NativeRun::from)
    }

    #[napi(catch_unwind)]
    pub fn connect(&self) -> Result<NativeConnection> {
        Ok(self.require_open()?.connect().into())
    }

    /// Flushes and releases the auditor. Returns `null` if it is already closed.
    #[napi(catch_unwind)]
    pub fn close<'env>(&self, env: &'env Env) -> Result<Option<Object<'env>>> {
        remove_auditor(self.registry_key).map(|auditor| submit_as_promise(env, auditor.flush(), |()| ())).transpose()
    }

    fn require_open(&self) -> Result<Auditor> {
        get_auditor(self.registry_key)
            .ok_or_else(|| convert_error(AuditError::InvalidState("the writer is closed".to_owned())))
    }
}
