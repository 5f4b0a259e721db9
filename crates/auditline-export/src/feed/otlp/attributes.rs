//! Writes a list of OTLP `KeyValue` messages.

use crate::feed::json_writer::{JsonWriter, MAX_NAME_BYTES, MAX_TEXT_BYTES};

pub(super) struct AttributeWriter<'w, 'o> {
    json: &'w mut JsonWriter<'o>,
    truncated_keys: Vec<&'static str>,
}

/// Writes the member `attributes`. It ends with `auditline.truncated`, if anything was truncated.
pub(super) fn write_attributes(json: &mut JsonWriter<'_>, add_attributes: impl FnOnce(&mut AttributeWriter<'_, '_>)) {
    json.write_array("attributes", |json| {
        let mut writer = AttributeWriter { json, truncated_keys: Vec::new() };
        add_attributes(&mut writer);
        let AttributeWriter { json, truncated_keys } = writer;
        let mut names = json.take_truncated_fields();
        names.extend(truncated_keys.into_iter().map(str::to_owned));
        if !names.is_empty() {
            let write_name = |json: &mut JsonWriter<'_>, name| json.write_plain("stringValue", name);
            write_key_value(json, "auditline.truncated", |json| {
                json.write_object("arrayValue", |json| json.write_objects("values", names, MAX_TEXT_BYTES, write_name));
            });
        }
    });
}

impl AttributeWriter<'_, '_> {
    pub(super) fn add_name(&mut self, key: &'static str, name: Option<impl AsRef<str>>) {
        self.add_string(key, name, MAX_NAME_BYTES);
    }

    pub(super) fn add_text(&mut self, key: &'static str, text: Option<impl AsRef<str>>) {
        self.add_string(key, text, MAX_TEXT_BYTES);
    }

    pub(super) fn add_string(&mut self, key: &'static str, text: Option<impl AsRef<str>>, max_bytes: usize) {
        let Some(text) = text else { return };
        write_key_value(self.json, key, |json| {
            let content = json.write_string("stringValue", text.as_ref());
            self.truncated_keys.extend(json.truncate_string(content, max_bytes).then_some(key));
        });
    }

    pub(super) fn add_integer(&mut self, key: &'static str, value: Option<impl Into<i64>>) {
        if let Some(value) = value {
            write_key_value(self.json, key, |json| json.write_plain("intValue", value.into()));
        }
    }

    /// Adds `key` only if `is_set`.
    pub(super) fn add_flag(&mut self, key: &'static str, is_set: bool) {
        if is_set {
            write_key_value(self.json, key, |json| json.write_raw("boolValue", true));
        }
    }
}

fn write_key_value(json: &mut JsonWriter<'_>, key: &str, write_value: impl FnOnce(&mut JsonWriter<'_>)) {
    json.write_object("", |json| {
        json.write_plain("key", key);
        json.write_object("value", write_value);
    });
}
