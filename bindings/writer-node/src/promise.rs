//! Converts the core's operations to promises, and its errors to exceptions.

use auditline_mcp::embedded::{AuditError, Operation};
use napi::bindgen_prelude::{Object, ToNapiValue};
use napi::{Env, Error, Result, Status};

/// Submits `operation`, and returns a promise that keeps the event loop alive until it settles.
pub fn submit_as_promise<'env, T: Send + 'static, V: ToNapiValue + 'static>(
    env: &'env Env,
    operation: Operation<T>,
    convert_value: fn(T) -> V,
) -> Result<Object<'env>> {
    let (deferred, promise) = env.create_deferred()?;
    operation.submit(move |result| deferred.resolve(move |_| result.map(convert_value).map_err(convert_error)));
    Ok(promise)
}

/// The status becomes the exception's `code`, which `lib/errors.cjs` maps to a public one.
pub fn convert_error(error: AuditError) -> Error {
    let status = match error {
        AuditError::Write(_) => Status::GenericFailure,
        AuditError::InvalidInput(_) => Status::InvalidArg,
        AuditError::InvalidState(_) => Status::Closing,
    };
    Error::new(status, error.to_string())
}
