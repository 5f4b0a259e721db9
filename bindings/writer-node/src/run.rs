//! One open run.

use auditline::writer::StoredObject;
use auditline_mcp::embedded::{RunHandle, Timed, json};
use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use napi_derive::napi;

use crate::promise::{convert_error, submit_as_promise};

#[napi]
pub struct NativeRun {
    handle: RunHandle,
}

#[napi(object, object_from_js = false)]
pub struct NativeSnapshot {
    pub path: String,
    #[napi(js_name = "sha256")]
    pub sha256: String,
    pub size_bytes: f64,
    pub reused: bool,
}

#[napi]
impl NativeRun {
    #[napi(catch_unwind)]
    pub fn get_id(&self) -> String {
        self.handle.id().to_string()
    }

    #[napi(catch_unwind)]
    pub fn security<'env>(&self, env: &'env Env, verdict: String) -> Result<Object<'env>> {
        let verdict = json::parse_verdict(&verdict).map_err(convert_error)?;
        submit_as_promise(env, self.handle.security(verdict), |id| id.to_string())
    }

    #[napi(catch_unwind)]
    pub fn snapshot<'env>(&self, env: &'env Env, path: String, now_us: Option<i64>) -> Result<Object<'env>> {
        let path = Timed::new(path.into(), now_us).map_err(convert_error)?;
        submit_as_promise(env, self.handle.snapshot(path), NativeSnapshot::from)
    }

    #[napi(catch_unwind)]
    pub fn finish<'env>(&self, env: &'env Env, ending: String) -> Result<Object<'env>> {
        let ending = json::parse_ending(&ending).map_err(convert_error)?;
        submit_as_promise(env, self.handle.finish(ending), |()| ())
    }
}

impl From<RunHandle> for NativeRun {
    fn from(handle: RunHandle) -> Self {
        Self { handle }
    }
}

impl From<StoredObject> for NativeSnapshot {
    fn from(object: StoredObject) -> Self {
        Self {
            path: object.path.to_string_lossy().into_owned(),
            sha256: object.sha256.to_string(),
            size_bytes: object.size_bytes as f64,
            reused: object.reused,
        }
    }
}
