//! The members of the outermost object of a scan.

use std::ops::Range;

use super::keys::MAX_KEY_COUNT;
use super::walk::{Member, RawMember, Span};

/// Has the value of each key of a [`KeyTable`](super::KeyTable) at the index of that key, and lists the other members.
#[derive(Debug)]
pub(crate) struct MemberIndex {
    /// One bit for each index of `values` that is set.
    key_set: u64,
    /// Whether a key of the table was inserted twice.
    has_duplicate: bool,
    values: [Span; MAX_KEY_COUNT],
    others: Vec<Member>,
}

impl Default for MemberIndex {
    fn default() -> Self {
        Self { key_set: 0, has_duplicate: false, values: [Span::new(0, 0); _], others: Vec::new() }
    }
}

impl MemberIndex {
    #[inline]
    pub(super) fn clear(&mut self) {
        (self.key_set, self.has_duplicate) = (0, false);
        self.others.clear();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn insert_known(&mut self, index: usize, value: Span) {
        if self.key_set & 1 << index != 0 {
            std::hint::cold_path();
            self.has_duplicate = true;
        }
        self.key_set |= 1 << index;
        self.values[index] = value;
    }

    #[inline]
    pub(super) fn has_duplicate(&self) -> bool {
        self.has_duplicate
    }

    #[inline]
    pub(super) fn insert_other(&mut self, member: Member) {
        self.others.push(member);
    }

    /// One bit for the index of each key of the table that the object has.
    #[inline]
    pub(crate) fn key_set(&self) -> u64 {
        self.key_set
    }

    /// The value of the key at `index` of the table. `text` is the text that was scanned.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn get<'a>(&self, text: &'a str, index: usize) -> Option<&'a str> {
        if self.key_set & 1 << index == 0 { None } else { Some(self.values[index].slice(text)) }
    }

    /// The ranges of the values of the keys in `key_set`, and of the members whose keys the table lacks.
    #[inline]
    pub(crate) fn list_ranges(&self, key_set: u64) -> impl Iterator<Item = Range<usize>> {
        let mut key_set = key_set & self.key_set;
        let mut others = self.others.iter();
        std::iter::from_fn(move || match self.values.get(key_set.trailing_zeros() as usize) {
            Some(value) => {
                key_set &= key_set - 1;
                Some(value.range())
            }
            // The range starts at the key's opening quote.
            None => others.next().map(|member| member.key.range().start - 1..member.value.range().end),
        })
    }

    /// The members whose keys the table lacks, in source order.
    #[inline]
    pub(crate) fn list_others<'a>(&self, text: &'a str) -> impl ExactSizeIterator<Item = RawMember<'a>> {
        self.others.iter().map(move |&member| RawMember { text, member })
    }
}
