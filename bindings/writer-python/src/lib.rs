//! The module `auditline._native`. It only converts values and waits: the audit logic is in
//! [`auditline_mcp::embedded`], and the public API in the Python sources.

mod encode;
mod handles;
mod operation;
mod output;
mod queue;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("WriteError", module.py().get_type::<output::WriteError>())?;
    module.add_function(wrap_pyfunction!(encode::encode_plain, module)?)?;
    module.add_class::<handles::PyAuditor>()?;
    module.add_class::<handles::PyCallContext>()?;
    module.add_class::<handles::PyConnection>()?;
    module.add_class::<handles::PyRunHandle>()?;
    module.add_class::<operation::PyOperation>()?;
    module.add_class::<queue::CompletionQueue>()
}
