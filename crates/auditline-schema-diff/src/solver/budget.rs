//! Limits the solver's time and memory. It counts steps instead of time, so that results are deterministic.

use std::cell::Cell;

use serde_json::Value;

const MAX_STEPS_PER_SEARCH: usize = 10_000_000;
const MAX_STEPS_PER_FILE: usize = 100_000_000;
/// Copying a value costs one step for this many bytes, so the step limit also bounds memory.
const BYTES_PER_STEP: usize = 8;

/// The steps that all searches for one pair of files have used.
#[derive(Default)]
pub struct StepBudget(Cell<usize>);

impl StepBudget {
    pub fn consume(&self, step_count: usize) {
        self.0.set(self.0.get().saturating_add(step_count));
    }

    /// The step limit for the next search. A search that ends in a few steps is always allowed, so that an unchanged
    /// definition is still proved compatible.
    pub fn get_search_limit(&self) -> usize {
        MAX_STEPS_PER_FILE.saturating_sub(self.0.get()).clamp(1000, MAX_STEPS_PER_SEARCH)
    }
}

/// The number of steps that one copy of `value` costs.
pub fn measure_copy(value: &Value) -> usize {
    /// An estimate of the memory of an object's table.
    const BYTES_PER_OBJECT: usize = 512;
    let (own_bytes, nested_steps) = match value {
        Value::String(text) => (text.len(), 0),
        Value::Array(items) => (0, items.iter().map(measure_copy).sum()),
        Value::Object(members) => (
            BYTES_PER_OBJECT + members.keys().map(|name| size_of::<String>() + name.len()).sum::<usize>(),
            members.values().map(measure_copy).sum(),
        ),
        _ => (0, 0),
    };
    (size_of::<Value>() + own_bytes) / BYTES_PER_STEP + nested_steps
}
