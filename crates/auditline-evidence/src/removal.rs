//! The records that `prune` leaves in `removal/`.

use auditline::read::{Block, Blocks, Cursor};
use auditline::{Timestamp, layout};
use auditline_util::format_count;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::discovery::{Evidence, Tree};
use crate::error::Error;
use crate::input::open_decompressed;
use crate::location::Location;

/// A removal of whole runs. It holds no content of theirs, and no text that selected them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Removal {
    /// The version of this format: 1.
    pub removal_version: u32,
    /// When the removal began.
    pub timestamp: Timestamp,
    /// The operator's reason.
    pub reason: String,
    /// Whether the operator declared an erasure, which may remove runs younger than six months.
    pub is_erasure: bool,
    /// The names of the filters that selected the runs, such as `until` or `actor`.
    pub filters: Vec<String>,
    /// The number of removed runs.
    pub runs: u64,
    /// The number of removed lines, those of `debug/` and `session/` included.
    pub lines: u64,
    /// The number of snapshot objects that only they used.
    pub objects: u64,
    /// The number of removed sessions.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub sessions: u64,
    /// The number of removed records of definitions.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub definitions: u64,
    /// The start of the earliest removed run. Null if only lines or objects of no run were removed.
    pub first_started_at: Option<Timestamp>,
    /// The start of the latest removed run.
    pub last_started_at: Option<Timestamp>,
    /// Whether the runs were saved to an archive first.
    pub is_archived: bool,
}

pub(crate) fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Removal {
    /// What was removed, as a noun phrase.
    pub fn describe_extent(&self) -> String {
        let counts = [(self.runs, "run"), (self.lines, "line"), (self.objects, "snapshot object")];
        let [runs, lines, objects] = counts.map(|(count, noun)| format_count(count, noun));
        let period = self
            .first_started_at
            .zip(self.last_started_at)
            .map(|(first, last)| format!(", started from {first} to {last}"));
        let others =
            [(self.sessions, "session"), (self.definitions, "definition")].into_iter().filter(|&(count, _)| count > 0);
        let others: String = others.map(|(count, noun)| format!(", {}", format_count(count, noun))).collect();
        format!("{runs} ({lines}, {objects}{others}){}", period.unwrap_or_default())
    }
}

impl Tree {
    /// Reads the removal records, each with its location. A line that is no such record is skipped.
    pub fn read_removals(&self) -> Result<Vec<(Location<'static>, Removal)>, Error> {
        if !self.has_removals {
            return Ok(Vec::new());
        }
        let (mut removals, mut block) = (Vec::new(), Block::default());
        for file in Evidence::list_directories(&self.path, &[layout::REMOVAL_DIR], false)?.files {
            let unreadable = |source| Error::unreadable(&file.path, source);
            let (mut blocks, mut preceding_lines) = (Blocks::new(open_decompressed(&file).map_err(unreadable)?), 0);
            while blocks.read_full(&mut block).map_err(unreadable)? {
                let mut cursor = Cursor::default();
                while let Some((_, line)) = block.next_line(&mut cursor) {
                    let number = Some((preceding_lines + cursor.lines) as u64);
                    let location = Location { root: None, file: file.name.clone().into(), line: number };
                    removals.extend(serde_json::from_slice(line.bytes).ok().map(|removal| (location, removal)));
                }
                preceding_lines += cursor.lines;
            }
        }
        Ok(removals)
    }
}
