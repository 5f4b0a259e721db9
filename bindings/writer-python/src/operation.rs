//! An operation of the core, with its result type erased.

use std::sync::Mutex;

use auditline_mcp::embedded::Operation;
use auditline_util::lock;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::output::{Output, create_output};
use crate::queue::CompletionQueue;

#[pyclass(frozen, name = "Operation", module = "auditline._native")]
pub(crate) struct PyOperation(Mutex<Option<Box<dyn ErasedOperation>>>);

trait ErasedOperation: Send {
    fn wait(self: Box<Self>) -> Output;
    fn submit(self: Box<Self>, queue: &CompletionQueue, token: u64);
}

impl<T, U> ErasedOperation for (Operation<T>, fn(T) -> U)
where
    T: Send + 'static,
    U: for<'py> IntoPyObject<'py> + Send + 'static,
{
    fn wait(self: Box<Self>) -> Output {
        let (operation, convert) = *self;
        create_output(operation.wait().map(convert))
    }

    fn submit(self: Box<Self>, queue: &CompletionQueue, token: u64) {
        let ((operation, convert), callback) = (*self, queue.create_callback(token));
        operation.submit(move |result| callback(create_output(result.map(convert))));
    }
}

impl PyOperation {
    /// `convert` runs without the GIL.
    pub fn new<T, U>(operation: Operation<T>, convert: fn(T) -> U) -> Self
    where
        T: Send + 'static,
        U: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        Self(Mutex::new(Some(Box::new((operation, convert)))))
    }

    /// Creates an operation whose result is `None`.
    pub fn without_value(operation: Operation<()>) -> Self {
        Self::new(operation, |()| None::<bool>)
    }

    fn take_operation(&self) -> PyResult<Box<dyn ErasedOperation>> {
        lock(&self.0).take().ok_or_else(|| PyRuntimeError::new_err("the operation has already been started"))
    }
}

#[pymethods]
impl PyOperation {
    fn wait(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let operation = self.take_operation()?;
        py.detach(|| operation.wait())(py)
    }

    fn submit(&self, queue: &CompletionQueue, token: u64) -> PyResult<()> {
        self.take_operation().map(|operation| operation.submit(queue, token))
    }
}
