//! The keys and patterns that a user adds to the built-in rules.

#[cfg(feature = "patterns")]
use super::pattern::Pattern;

#[derive(Clone, Debug, Default)]
pub(super) struct CustomRules {
    /// Normalized by [`normalize_key`].
    keys: Vec<Vec<u8>>,
    #[cfg(feature = "patterns")]
    pub patterns: Vec<Pattern>,
}

pub(super) static NO_CUSTOM_RULES: CustomRules = CustomRules {
    keys: Vec::new(),
    #[cfg(feature = "patterns")]
    patterns: Vec::new(),
};

fn normalize_key(key: &[u8]) -> impl Iterator<Item = u8> {
    key.iter().filter(|byte| !b"_- ".contains(byte)).map(u8::to_ascii_lowercase)
}

impl CustomRules {
    pub fn add_key(&mut self, key: &str) {
        self.keys.extend(Some(normalize_key(key.as_bytes()).collect::<Vec<_>>()).filter(|key| !key.is_empty()));
    }

    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn contains_key(&self, name: &[u8]) -> bool {
        self.keys.iter().any(|key| normalize_key(name).eq(key.iter().copied()))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        #[cfg(feature = "patterns")]
        if !self.patterns.is_empty() {
            return false;
        }
        self.keys.is_empty()
    }
}
