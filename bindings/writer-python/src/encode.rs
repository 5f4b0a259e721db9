//! The fast path of `auditline._json`, for values that have only JSON's own types.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString};

/// Bounds the recursion, and so also ends it on a cycle.
const MAX_DEPTH: usize = 32;

/// Returns the JSON text of `value`, or `None` if any part of it needs the general encoder. Runs no Python code.
#[pyfunction]
pub(crate) fn encode_plain<'py>(value: &Bound<'py, PyAny>) -> Option<Bound<'py, PyBytes>> {
    let mut text = Vec::with_capacity(256);
    write_value(&mut text, value, MAX_DEPTH)?;
    Some(PyBytes::new(value.py(), &text))
}

fn write_value(text: &mut Vec<u8>, value: &Bound<'_, PyAny>, remaining_depth: usize) -> Option<()> {
    if value.is_exact_instance_of::<PyString>() {
        write_string(text, value)
    } else if value.is_exact_instance_of::<PyInt>() {
        serde_json::to_writer(text, &value.extract::<i64>().ok()?).ok()
    } else if let Ok(object) = value.cast_exact::<PyDict>() {
        let remaining_depth = remaining_depth.checked_sub(1)?;
        write_items(text, b"{}", object.iter(), |text, (key, member)| {
            write_string(text, &key)?;
            text.push(b':');
            write_value(text, &member, remaining_depth)
        })
    } else if let Ok(list) = value.cast_exact::<PyList>() {
        let remaining_depth = remaining_depth.checked_sub(1)?;
        write_items(text, b"[]", list.iter(), |text, item| write_value(text, &item, remaining_depth))
    } else if let Ok(flag) = value.cast_exact::<PyBool>() {
        serde_json::to_writer(text, &flag.is_true()).ok()
    } else if let Ok(number) = value.cast_exact::<PyFloat>() {
        serde_json::to_writer(text, &Some(number.value()).filter(|number| number.is_finite())?).ok()
    } else {
        value.is_none().then(|| text.extend(b"null"))
    }
}

/// Returns `None` for another type, and for a string with a lone surrogate.
fn write_string(text: &mut Vec<u8>, value: &Bound<'_, PyAny>) -> Option<()> {
    serde_json::to_writer(text, value.cast_exact::<PyString>().ok()?.to_str().ok()?).ok()
}

fn write_items<T>(
    text: &mut Vec<u8>,
    &[opening, closing]: &[u8; 2],
    items: impl Iterator<Item = T>,
    write_item: impl Fn(&mut Vec<u8>, T) -> Option<()>,
) -> Option<()> {
    text.push(opening);
    for (index, item) in items.enumerate() {
        if index > 0 {
            text.push(b',');
        }
        write_item(text, item)?;
    }
    text.push(closing);
    Some(())
}
