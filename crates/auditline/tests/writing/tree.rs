//! A temporary evidence root.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use auditline::{Reader, Syncing, Timestamp, Writer};
use serde_json::Value;

/// 2026-08-30T08:30:15.123456Z
const START_MICROS: i64 = 1_788_078_615_123_456;

pub struct Tree {
    pub directory: tempfile::TempDir,
    pub writer: Writer,
    now: Arc<AtomicI64>,
}

impl Tree {
    pub fn new() -> Self {
        Self::with_syncing(Syncing::Never)
    }

    pub fn with_syncing(syncing: Syncing) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let now = Arc::new(AtomicI64::new(START_MICROS));
        let clock = Arc::clone(&now);
        let writer = Writer::open_with(directory.path().join("project/root"), syncing).unwrap();
        let writer = writer.with_clock(move || Timestamp::from_unix_micros(clock.load(Ordering::Relaxed)).unwrap());
        Self { directory, writer, now }
    }

    pub fn advance_clock(&self, micros: i64) {
        self.now.fetch_add(micros, Ordering::Relaxed);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.writer.root().join(name)
    }

    pub fn read_text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The number of records in the file `name`. Panics on any line that is not a valid record.
    pub fn count_records(&self, name: &str) -> usize {
        let mut reader = Reader::new(File::open(self.path(name)).unwrap());
        let mut count = 0;
        while let Some(line) = reader.next_line().unwrap() {
            line.entry.into_record().unwrap();
            count += 1;
        }
        count
    }

    pub fn read_records(&self, name: &str) -> Vec<Value> {
        let records: Vec<_> = self.read_text(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(self.count_records(name), records.len());
        records
    }
}
