//! The Python classes for the core's handles. Each `&[u8]` parameter is JSON text.

use std::path::PathBuf;

use auditline::json::Json;
use auditline_mcp::embedded::{
    AuditError, Auditor, CallContext, Connection, Delivery, Exception, RunHandle, Timed, json,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::operation::PyOperation;
use crate::output::convert_error;

#[pyclass(frozen, name = "Auditor", module = "auditline._native")]
pub(crate) struct PyAuditor(Auditor);

#[pymethods]
impl PyAuditor {
    #[new]
    fn new(root: PathBuf, options: &[u8]) -> PyResult<Self> {
        parse_input(options, |text| Auditor::open(json::parse_options(root, text)?)).map(Self)
    }

    #[getter]
    fn root(&self) -> std::ffi::OsString {
        self.0.root().into()
    }

    fn start(&self, call: &[u8]) -> PyResult<PyOperation> {
        Ok(PyOperation::new(self.0.start(parse_input(call, json::parse_call)?), PyRunHandle))
    }

    fn connect(&self) -> PyConnection {
        PyConnection(self.0.connect())
    }

    fn flush(&self) -> PyOperation {
        PyOperation::without_value(self.0.flush())
    }
}

#[pyclass(frozen, name = "RunHandle", module = "auditline._native")]
pub(crate) struct PyRunHandle(RunHandle);

#[pymethods]
impl PyRunHandle {
    #[getter]
    fn id(&self) -> String {
        self.0.id().to_string()
    }

    fn security(&self, verdict: &[u8]) -> PyResult<PyOperation> {
        Ok(PyOperation::new(self.0.security(parse_input(verdict, json::parse_verdict)?), |id| id.to_string()))
    }

    fn snapshot(&self, path: PathBuf, now_us: Option<i64>) -> PyResult<PyOperation> {
        let operation = self.0.snapshot(Timed::new(path, now_us).map_err(convert_error)?);
        Ok(PyOperation::new(operation, |object| {
            (object.path.into_os_string(), object.sha256.to_string(), object.size_bytes, object.reused)
        }))
    }

    fn finish(&self, ending: &[u8]) -> PyResult<PyOperation> {
        Ok(PyOperation::without_value(self.0.finish(parse_input(ending, json::parse_ending)?)))
    }
}

#[pyclass(frozen, name = "CallContext", module = "auditline._native")]
pub(crate) struct PyCallContext(CallContext);

#[pymethods]
impl PyCallContext {
    #[new]
    fn new(context: &[u8]) -> PyResult<Self> {
        parse_input(context, json::parse_context).map(Self)
    }
}

#[pyclass(frozen, name = "Connection", module = "auditline._native")]
pub(crate) struct PyConnection(Connection);

#[derive(IntoPyObject)]
enum PyDelivery {
    Forward(Option<PyRunHandle>),
    Refuse(String),
}

#[pymethods]
impl PyConnection {
    fn open_session(&self) {
        self.0.open_session();
    }

    fn receive(&self, message: &[u8], context: Option<&PyCallContext>) -> PyOperation {
        let context = context.map(|context| context.0.clone()).unwrap_or_default();
        PyOperation::new(self.0.receive(message.to_vec(), context), |delivery| match delivery {
            Delivery::Forward(run) => PyDelivery::Forward(run.map(PyRunHandle)),
            Delivery::Refuse(responses) => PyDelivery::Refuse(responses),
        })
    }

    fn start(&self, call: &[u8], context: &PyCallContext) -> PyResult<PyOperation> {
        Ok(PyOperation::new(self.0.start(parse_input(call, json::parse_call)?, context.0.clone()), PyRunHandle))
    }

    fn send(&self, message: &[u8]) -> PyOperation {
        PyOperation::without_value(self.0.send(message.to_vec()))
    }

    fn record_exception(
        &self,
        request_id: &[u8],
        kind: String,
        message: &Bound<'_, PyString>,
        is_interrupt: bool,
    ) -> PyResult<PyOperation> {
        let request_id = Json::parse(decode_utf8(request_id)?)
            .map_err(|error| PyValueError::new_err(format!("`request_id` is not JSON: {error}")))?;
        let exception =
            Exception { kind: kind.into(), message: message.to_string_lossy().into_owned().into(), is_interrupt };
        Ok(PyOperation::without_value(self.0.raise(&request_id, exception)))
    }

    fn close(&self) -> PyOperation {
        PyOperation::without_value(self.0.close())
    }
}

fn parse_input<T>(bytes: &[u8], parse: impl FnOnce(&str) -> Result<T, AuditError>) -> PyResult<T> {
    parse(decode_utf8(bytes)?).map_err(convert_error)
}

fn decode_utf8(bytes: &[u8]) -> PyResult<&str> {
    str::from_utf8(bytes).map_err(|error| PyValueError::new_err(error.to_string()))
}
