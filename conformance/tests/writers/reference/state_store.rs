//! State that a variant keeps between requests.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::{Value, json};

/// A key-value store for the caches, counters and globals of variants.
#[derive(Default)]
pub struct StateStore(Mutex<HashMap<String, Value>>);

impl StateStore {
    /// Applies `modify` to the value under `key`, initially null, and returns the result.
    pub fn update(&self, key: &str, modify: impl FnOnce(&mut Value)) -> Value {
        let mut values = self.0.lock().unwrap();
        let value = values.entry(key.to_owned()).or_default();
        modify(value);
        value.clone()
    }

    pub(super) fn clear(&self) {
        self.0.lock().unwrap().clear();
    }

    pub fn get(&self, key: &str) -> Value {
        self.update(key, |_| {})
    }

    /// Stores `value` and returns the previous value.
    pub fn replace_value(&self, key: &str, value: Value) -> Value {
        self.0.lock().unwrap().insert(key.to_owned(), value).unwrap_or_default()
    }

    /// Stores `value` if `key` has none, and returns the stored value.
    pub fn get_or_insert(&self, key: &str, value: Value) -> Value {
        self.update(key, |stored| *stored = if stored.is_null() { value } else { stored.take() })
    }

    /// Stores `value` unless it is null, and returns the stored value.
    pub fn update_unless_null(&self, key: &str, value: Value) -> Value {
        self.update(key, |stored| *stored = if value.is_null() { stored.take() } else { value })
    }

    /// Increments the counter under `key`, initially 0, and returns the new count.
    pub fn increment(&self, key: &str) -> u64 {
        let next = |count: &mut Value| *count = json!(count.as_u64().unwrap_or_default() + 1);
        self.update(key, next).as_u64().unwrap_or_default()
    }
}
