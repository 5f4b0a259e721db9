//! The source text that makes a decoded object lossless.

use std::borrow::Cow;
use std::fmt;

use crate::json::{Json, RawMember, parse_member_at, raw_members, with_member};

/// The text that an object was decoded from. It preserves the object's unknown fields, key order
/// and formatting for encoding. An object created in code has `Source::default()`.
#[derive(Clone)]
pub struct Source<'a> {
    text: Cow<'a, str>,
    /// The offsets of the keys of the unknown members, followed by zeros. `None` if `text` must be searched.
    unknown_offsets: Option<[u16; 7]>,
}

impl<'a> Source<'a> {
    #[inline]
    pub(crate) fn new(object: &'a str) -> Self {
        Self { text: Cow::Borrowed(object), unknown_offsets: None }
    }

    /// Like [`new`](Self::new), for a caller that has found all the `unknown_members`.
    #[inline]
    pub(crate) fn with_unknown_members(object: &'a str, unknown_members: impl Iterator<Item = RawMember<'a>>) -> Self {
        let mut offsets = [0; _];
        let has_all = unknown_members.enumerate().try_for_each(|(index, raw)| {
            *offsets.get_mut(index)? = raw.key_offset().try_into().ok()?;
            Some(())
        });
        Self { text: Cow::Borrowed(object), unknown_offsets: has_all.map(|()| offsets) }
    }

    /// The source text. It does not reflect later edits to known fields.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The source text as a JSON value.
    #[inline]
    pub fn as_json(&self) -> Json<'_> {
        Json::from_valid(self.text.trim_ascii())
    }

    pub(super) fn into_owned(self) -> Source<'static> {
        Source { text: Cow::Owned(self.text.into_owned()), unknown_offsets: self.unknown_offsets }
    }

    #[inline]
    pub(super) fn unknown_members(&self, known_keys: &'static [&str]) -> impl Iterator<Item = RawMember<'_>> + Clone {
        let mut offsets = self.unknown_offsets.as_ref().map(|offsets| offsets.iter());
        let mut members = raw_members(if offsets.is_some() { "" } else { &self.text });
        std::iter::from_fn(move || match &mut offsets {
            Some(offsets) => parse_member_at(&self.text, usize::from(*offsets.next().filter(|&&offset| offset > 0)?)),
            None => members.find(|member| !known_keys.iter().any(|key| member.is_named(key))),
        })
    }

    pub(crate) fn set_unknown_member(&mut self, known_keys: &[&str], key: &str, value: Option<&Json<'_>>) {
        assert!(!known_keys.contains(&key), "`{key}` is a known field: set it on the struct");
        *self = Self { text: with_member(&self.text, key, value.map(Json::as_str)).into(), unknown_offsets: None };
    }
}

impl Default for Source<'_> {
    fn default() -> Self {
        Self::new("{}")
    }
}

impl fmt::Debug for Source<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("..")
    }
}
