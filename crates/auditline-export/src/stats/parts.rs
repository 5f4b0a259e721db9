//! Finds the absent parts of split exports.

use std::collections::BTreeMap;

use auditline_evidence::{Location, Unread};

/// The parts that were read, by export and then by part number.
#[derive(Default)]
pub(super) struct Parts(BTreeMap<String, BTreeMap<u64, Part>>);

pub(super) struct Part {
    pub location: Location<'static>,
    pub is_last: bool,
}

impl Parts {
    pub(super) fn add(&mut self, export_key: String, number: u64, part: Part) {
        self.0.entry(export_key).or_default().entry(number).or_insert(part);
    }

    /// Returns each range of absent parts, with its minimum length. Its location is an adjacent part.
    pub(super) fn list_absent(&self) -> Vec<(u64, Unread)> {
        let mut absent = Vec::new();
        for parts in self.0.values() {
            let mut add = |count, part: &Part, range: String| {
                let cause = format!("the input lacks {range} of this split export");
                absent.push((count, Unread { location: part.location.clone(), cause }));
            };
            let mut previous = 0;
            for (&number, part) in parts {
                match number.saturating_sub(previous + 1) {
                    0 => {}
                    1 => add(1, part, format!("part {}", previous + 1)),
                    count => add(count, part, format!("parts {} to {}", previous + 1, number - 1)),
                }
                previous = number;
            }
            if let Some((number, part)) = parts.last_key_value().filter(|(_, part)| !part.is_last) {
                add(1, part, format!("every part after part {number}"));
            }
        }
        absent
    }
}
