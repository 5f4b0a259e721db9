//! Helpers with which variants modify records.

use serde_json::Value;

use crate::reference::json;

pub fn remove_field(record: &mut Value, key: &str) {
    remove_field_if(record, key, |_| true);
}

pub fn remove_field_if(record: &mut Value, key: &str, should_remove: impl Fn(&Value) -> bool) {
    if let Value::Object(fields) = record {
        fields.retain(|name, value| name != key || !should_remove(value));
    }
}

/// Sets a field, or removes it if the value is null.
pub fn set_field(record: &mut Value, key: &str, value: Value) {
    record[key] = value;
    remove_field_if(record, key, Value::is_null);
}

/// Replaces the value of `key` with the result of `transform`, if the record has that key.
pub fn update_field<T: Into<Value>>(record: &mut Value, key: &str, transform: impl FnOnce(&Value) -> T) {
    if let Some(value) = record.get_mut(key) {
        *value = transform(value).into();
    }
}

/// Replaces `error.message`, if the record has one, with the result of `transform` for its text.
pub fn map_message(record: &mut Value, transform: impl FnOnce(&str) -> String) {
    if let Some(error) = record.get_mut("error") {
        update_field(error, "message", |message| transform(&json::to_text(message)));
    }
}

/// Applies `transform` to the array under `key`, if the record has one.
pub fn update_list(record: &mut Value, key: &str, transform: impl FnOnce(&mut Vec<Value>)) {
    record.get_mut(key).and_then(Value::as_array_mut).map(transform);
}

/// Returns true for the values that Go's `omitempty` omits and Python's `if value:` skips.
pub fn is_falsy(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

/// Applies `transform` to every string in `value`, excluding keys.
pub fn map_strings(value: &mut Value, transform: fn(&str) -> String) {
    json::walk(value, &|value| {
        if let Some(text) = json::as_string(value) {
            *value = transform(text).into();
        }
    });
}

/// Applies `transform` to the text of every number in `value`.
pub fn map_numbers(value: &mut Value, transform: fn(&str) -> Value) {
    json::walk(value, &|value| {
        if let Some(digits) = json::get_digits(value) {
            *value = transform(&digits);
        }
    });
}

/// Applies `transform` to every array in `value`.
pub fn map_lists(value: &mut Value, transform: fn(&mut Vec<Value>)) {
    json::walk(value, &|value| value.as_array_mut().map_or((), transform));
}

/// Renames each key in `value`, or removes its member if `new_key` returns `None`.
pub fn map_keys(value: &mut Value, new_key: fn(&str, &Value) -> Option<String>) {
    json::walk(value, &|value| {
        if let Value::Object(fields) = value {
            let renamed = |(key, item): (String, Value)| Some((new_key(&key, &item)?, item));
            *fields = std::mem::take(fields).into_iter().filter_map(renamed).collect();
        }
    });
}

pub fn parse_f64(digits: &str) -> f64 {
    digits.parse().expect("a JSON number")
}

/// Returns the number after a round trip through `JSON.parse` and `JSON.stringify`.
pub fn round_trip_as_javascript(digits: &str) -> Value {
    match parse_f64(digits) {
        number if !number.is_finite() => Value::Null,
        0.0 => 0.into(),
        number if (1e-6..1e21).contains(&number.abs()) => json::create_number(&number.to_string()),
        number => json::create_number(&format!("{number:e}")),
    }
}

/// Replaces each lone surrogate with U+FFFD, as Go's decoder does.
pub fn replace_surrogates(text: &str) -> String {
    text.replace(|character| json::decode_surrogate(character).is_some(), "\u{FFFD}")
}

pub fn take_chars(text: &str, max_count: usize) -> String {
    text.chars().take(max_count).collect()
}
