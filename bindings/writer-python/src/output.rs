//! The result of an operation, which any thread can hold without the GIL.

use auditline_mcp::embedded::AuditError;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, create_exception};

create_exception!(auditline, WriteError, PyOSError, "Evidence could not be written or synced.");

/// A value that is converted once a Python thread takes it.
pub(crate) type Output = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

pub(crate) fn create_output<T>(result: Result<T, AuditError>) -> Output
where
    T: for<'py> IntoPyObject<'py> + Send + 'static,
{
    Box::new(|py| result.map_err(convert_error)?.into_py_any(py))
}

pub(crate) fn convert_error(error: AuditError) -> PyErr {
    match error {
        AuditError::Write(error) => WriteError::new_err(error.to_string()),
        AuditError::InvalidInput(message) => PyValueError::new_err(message),
        AuditError::InvalidState(message) => PyRuntimeError::new_err(message),
    }
}
