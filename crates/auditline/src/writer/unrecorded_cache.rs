//! The secrets of recent [`Call::unrecorded`](super::Call::unrecorded) values. A client sends the same credentials
//! with each call, and detecting them costs more than the rest of a small record.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use auditline_util::lock;

use crate::json::Json;
use crate::redact::{KnownSecrets, Rules, SecretCollector};

/// A full cache is cleared.
const MAX_CACHED_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct UnrecordedCache(Mutex<CacheContents>);

#[derive(Default)]
struct CacheContents {
    secrets_by_text: HashMap<String, Arc<SecretCollector>>,
    /// The total length of the keys.
    byte_count: usize,
}

impl UnrecordedCache {
    /// `rules` must be the same in every call.
    pub(super) fn collect_secrets(&self, rules: &Rules, value: &Json<'_>) -> Arc<SecretCollector> {
        let text = value.as_str();
        if let Some(secrets) = lock(&self.0).secrets_by_text.get(text) {
            return Arc::clone(secrets);
        }
        let mut collector = KnownSecrets::create_collector();
        collector.add_secrets(rules, value, &rules.find(value));
        let secrets = Arc::new(collector);
        if text.len() <= MAX_CACHED_BYTES {
            let mut contents = lock(&self.0);
            if contents.byte_count + text.len() > MAX_CACHED_BYTES {
                *contents = CacheContents::default();
            }
            contents.byte_count += text.len();
            contents.secrets_by_text.insert(text.to_owned(), Arc::clone(&secrets));
        }
        secrets
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_value_is_shared_until_the_cache_is_full() {
        let (cache, rules) = (UnrecordedCache::default(), Rules::default());
        let collect = |number: usize| {
            let value = Json::parse(format!(r#"{{"token":"Xk29fLq0Zt{number:01000}"}}"#)).unwrap();
            cache.collect_secrets(&rules, &value)
        };
        let first = collect(0);
        assert!(Arc::ptr_eq(&first, &collect(0)) && !Arc::ptr_eq(&first, &collect(1)));
        (2..MAX_CACHED_BYTES / 1000).for_each(|number| drop(collect(number)));
        assert!(!Arc::ptr_eq(&first, &collect(0)));
    }
}
