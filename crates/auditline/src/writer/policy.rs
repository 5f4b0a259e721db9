//! A writer's redaction settings.

use super::unrecorded_cache::UnrecordedCache;
use crate::json::{Json, Object, Type};
use crate::redact::{KnownSecrets, Rules};

/// What the user configured.
#[derive(Clone, Default)]
pub(super) struct RedactionOptions {
    pub rules: Rules,
    /// The values to search for secrets that every run redacts.
    pub settings: Vec<Json<'static>>,
    pub omits_argument_values: bool,
}

#[derive(Default)]
pub(super) struct RedactionPolicy {
    pub options: RedactionOptions,
    /// The secrets in `options.settings`.
    pub global_secrets: KnownSecrets,
    pub unrecorded_cache: UnrecordedCache,
}

impl RedactionPolicy {
    pub fn new(options: RedactionOptions) -> Self {
        let mut collector = KnownSecrets::create_collector();
        for settings in &options.settings {
            collector.add_secrets(&options.rules, settings, &options.rules.find(settings));
        }
        Self {
            options,
            global_secrets: KnownSecrets::from_settings(collector),
            unrecorded_cache: UnrecordedCache::default(),
        }
    }
}

/// Returns `object` with each member's value replaced by its `type` and `size_bytes`, as
/// [`Writer::without_argument_values`](crate::Writer::without_argument_values) records arguments.
///
/// The size is that of a string's UTF-8, or of any other value's JSON. A boolean has none, since it would give the
/// value away.
pub fn describe_members(object: &Json<'_>) -> Object<'static> {
    let described = object.map_members(|_, value| {
        let json_size = Some(value.as_str().len());
        let (name, size) = match value.kind() {
            Type::Null => ("null", None),
            Type::Bool => ("boolean", None),
            Type::Number => ("number", json_size),
            Type::String => ("string", value.as_text().map(|text| text.to_wtf8().len())),
            Type::Array => ("array", json_size),
            Type::Object => ("object", json_size),
        };
        let size = size.map(|size| format!(r#","size_bytes":{size}"#)).unwrap_or_default();
        Json::from_valid(format!(r#"{{"type":"{name}"{size}}}"#))
    });
    Object::new(Json::from_valid(described)).unwrap_or_default()
}
