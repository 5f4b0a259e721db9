//! One MCP connection.

use auditline::json::Json;
use auditline_mcp::embedded::{CallContext, Connection, Delivery, Exception, json};
use napi::bindgen_prelude::{Either, Object, Uint8ArraySlice};
use napi::{Env, Result};
use napi_derive::napi;

use crate::promise::{convert_error, submit_as_promise};
use crate::run::NativeRun;

#[napi]
pub struct NativeConnection {
    connection: Connection,
}

#[napi(object, object_to_js = false)]
pub struct NativeException {
    #[napi(js_name = "type")]
    pub kind: String,
    pub message: String,
}

#[napi]
impl NativeConnection {
    /// Gives the connection a session of its own.
    #[napi(catch_unwind)]
    pub fn open_session(&self) {
        self.connection.open_session();
    }

    /// Resolves to the call's run, to the error lines of a refusal, or to `null` for any other message.
    #[napi(catch_unwind)]
    pub fn receive<'env>(
        &self,
        env: &'env Env,
        message: Either<String, Uint8ArraySlice<'_>>,
        context: Option<String>,
    ) -> Result<Object<'env>> {
        let operation = self.connection.receive(copy_bytes(message), parse_context(context)?);
        submit_as_promise(env, operation, |delivery| match delivery {
            Delivery::Forward(handle) => handle.map(|handle| Either::A(NativeRun::from(handle))),
            Delivery::Refuse(lines) => Some(Either::B(lines)),
        })
    }

    /// Like `receive`, for a message that cannot start a run, so that nothing waits for the result.
    #[napi(catch_unwind)]
    pub fn receive_detached(
        &self,
        message: Either<String, Uint8ArraySlice<'_>>,
        context: Option<String>,
    ) -> Result<()> {
        self.connection.receive(copy_bytes(message), parse_context(context)?).submit(|_| ());
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn send<'env>(&self, env: &'env Env, message: String) -> Result<Object<'env>> {
        submit_as_promise(env, self.connection.send(message.into_bytes()), |()| ())
    }

    /// Like `send`, for a message that cannot end a run.
    #[napi(catch_unwind)]
    pub fn send_detached(&self, message: String) {
        self.connection.send(message.into_bytes()).submit(|_| ());
    }

    /// Ends the call whose id has the JSON text `request_id` with an exception.
    #[napi(catch_unwind)]
    pub fn raise<'env>(&self, env: &'env Env, request_id: String, exception: NativeException) -> Result<Object<'env>> {
        let request_id = Json::parse(request_id).unwrap_or(Json::NULL);
        let exception =
            Exception { kind: exception.kind.into(), message: exception.message.into(), is_interrupt: false };
        submit_as_promise(env, self.connection.raise(&request_id, exception), |()| ())
    }

    #[napi(catch_unwind)]
    pub fn close<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        submit_as_promise(env, self.connection.close(), |()| ())
    }
}

impl From<Connection> for NativeConnection {
    fn from(connection: Connection) -> Self {
        Self { connection }
    }
}

/// Throws if `receive` would reject `context`.
#[napi(catch_unwind)]
pub fn validate_context(context: String) -> Result<()> {
    json::parse_context(&context).map(|_| ()).map_err(convert_error)
}

fn parse_context(context: Option<String>) -> Result<CallContext> {
    context.map_or_else(|| Ok(CallContext::default()), |text| json::parse_context(&text).map_err(convert_error))
}

fn copy_bytes(message: Either<String, Uint8ArraySlice<'_>>) -> Vec<u8> {
    match message {
        Either::A(text) => text.into_bytes(),
        Either::B(bytes) => bytes.to_vec(),
    }
}
