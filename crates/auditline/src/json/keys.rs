//! Maps a member's key to an index without branching on the key, because some writers shuffle keys.

use wide::u8x16;

use super::lex::{LANES, get_window};
use super::text::unescape;
use super::walk::{RawMember, Span};

/// A set of keys is a `u64`.
pub(super) const MAX_KEY_COUNT: usize = u64::BITS as usize;
const SLOT_BITS: u32 = 8;

/// The start of a key, and then any bytes.
type KeyWindow = [u8; LANES];

/// A perfect hash table of known keys, built at compile time.
#[derive(Debug)]
pub(crate) struct KeyTable {
    names: [&'static str; MAX_KEY_COUNT],
    windows: [KeyWindow; MAX_KEY_COUNT],
    /// The length of each key, above one bit for each byte of its window.
    signatures: [u32; MAX_KEY_COUNT],
    key_count: usize,
    multiplier: u32,
    /// For each slot, the index of a key. An empty slot has 0, which the comparison then rejects.
    indexes: [u8; 1 << SLOT_BITS],
}

impl KeyTable {
    /// Numbers the distinct keys of `key_lists`, in order.
    pub(crate) const fn new(mut key_lists: &[&[&'static str]]) -> Self {
        let mut table = Self {
            names: [""; _],
            windows: [[0; _]; _],
            signatures: [0; _],
            key_count: 0,
            multiplier: 1,
            indexes: [0; _],
        };
        while let [keys, other_lists @ ..] = key_lists {
            let mut keys = *keys;
            while let [key, other_keys @ ..] = keys {
                if table.search(key).is_none() {
                    let length = if key.len() < LANES { key.len() } else { LANES };
                    let window = table.windows[table.key_count].split_at_mut(length).0;
                    window.copy_from_slice(key.as_bytes().split_at(length).0);
                    table.signatures[table.key_count] = (key.len() as u32) << LANES | ((1 << length) - 1);
                    table.names[table.key_count] = key;
                    table.key_count += 1;
                }
                keys = other_keys;
            }
            key_lists = other_lists;
        }
        let mut attempt_count = 0;
        while !table.assign_slots() {
            assert!(attempt_count < 2000, "two keys have the same length, first two bytes and last two bytes");
            (table.multiplier, attempt_count) = (table.multiplier.wrapping_mul(0x9e37_79b1), attempt_count + 1);
        }
        table
    }

    /// Returns false if two keys have the same slot.
    const fn assign_slots(&mut self) -> bool {
        let (mut is_used, mut index) = ([false; 1 << SLOT_BITS], 0);
        self.indexes = [0; _];
        while index < self.key_count {
            let key = self.names[index].as_bytes();
            let (Some(first), Some(last)) = (key.first_chunk(), key.last_chunk()) else {
                panic!("a key has under 2 bytes")
            };
            let slot = self.compute_slot(*first, *last, key.len());
            if is_used[slot] {
                return false;
            }
            (is_used[slot], self.indexes[slot]) = (true, index as u8);
            index += 1;
        }
        true
    }

    /// The index of `key`, for use at compile time.
    pub(crate) const fn get_index(&self, key: &str) -> usize {
        self.search(key).expect("the table has the key")
    }

    const fn search(&self, key: &str) -> Option<usize> {
        let mut index = 0;
        // `==` is not `const`. No two known keys differ only in case.
        while index < self.key_count && !self.names[index].eq_ignore_ascii_case(key) {
            index += 1;
        }
        if index < self.key_count { Some(index) } else { None }
    }

    /// The index of `key`, which is in `text`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn find_index(&self, text: &[u8], key: Span, is_escaped: bool) -> Option<usize> {
        match get_window(text, key.start as usize) {
            Some(window) if !is_escaped && (2..=LANES).contains(&key.len()) => self.find_in_window(window, key.len()),
            _ => self.find_key(key.bytes(text), is_escaped),
        }
    }

    /// The index of the key of `raw`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn find_member(&self, raw: &RawMember<'_>) -> Option<usize> {
        self.find_index(raw.text.as_bytes(), raw.member.key, raw.member.key_is_escaped)
    }

    #[inline(never)]
    fn find_key(&self, key: &[u8], is_escaped: bool) -> Option<usize> {
        let key = if is_escaped { &unescape(key) } else { key };
        let index = self.get_candidate(*key.first_chunk()?, *key.last_chunk()?, key.len());
        (self.names[index].as_bytes() == key).then_some(index)
    }

    /// `window` starts with a key of `length` bytes, at least 2.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn find_in_window(&self, window: &KeyWindow, length: usize) -> Option<usize> {
        let index = self.get_candidate([window[0], window[1]], *window[length - 2..].first_chunk()?, length);
        let equal_bytes = u8x16::from_array(*window).simd_eq(u8x16::from_array(self.windows[index])).to_bitmask();
        (equal_bytes & self.signatures[index] | (length as u32) << LANES == self.signatures[index]).then_some(index)
    }

    /// The index of the only key that can have these `first` and `last` bytes and this `length`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get_candidate(&self, first: [u8; 2], last: [u8; 2], length: usize) -> usize {
        usize::from(self.indexes[self.compute_slot(first, last, length)]) % MAX_KEY_COUNT
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    const fn compute_slot(&self, first: [u8; 2], last: [u8; 2], length: usize) -> usize {
        let sample = u32::from_le_bytes([first[0], first[1], last[0], last[1]]) ^ length as u32;
        (sample.wrapping_mul(self.multiplier) >> (32 - SLOT_BITS)) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::raw_members;

    fn find_key(table: &KeyTable, escaped_key: &str) -> [Option<usize>; 2] {
        // A key at the end of the text has no whole window.
        ["1}", "\"a value that is longer than a window\"}"].map(|rest| {
            let text = format!("{{\"{escaped_key}\":{rest}");
            table.find_member(&raw_members(&text).next().unwrap())
        })
    }

    #[test]
    fn only_the_same_key_is_found() {
        for key in (2..=2 * LANES).map(|length| &"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"[..length]) {
            let table = KeyTable::new(&[&["other"], &["other", key]]);
            assert_eq!(find_key(&table, key), [Some(1); 2]);
            assert_eq!(find_key(&table, &key.replacen('a', r"\u0061", 1)), [Some(1); 2]);
            let edits = (0..key.len()).map(|index| [&key[..index], "b", &key[index + 1..]].concat());
            for other in edits.chain([key[1..].to_owned(), format!("{key}a"), format!(r#"{key}\"\u0000"#)]) {
                assert_eq!(find_key(&table, &other), [None; 2], "{other}");
            }
        }
    }
}
