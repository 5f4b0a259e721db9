//! Serializes records in the style of a `Shape`, and appends them to a tree's files.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use auditline::layout;
use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter, Serializer};
use serde_json::{Value, json};

use super::shape::Shape;

/// Output is buffered because thousands of files cannot stay open. The buffer is small because a child's peak
/// memory includes its parent's.
const MAX_BUFFERED_BYTES: usize = 2 << 20;

pub struct TreeWriter {
    root: PathBuf,
    shape: Shape,
    rng: fastrand::Rng,
    pending: HashMap<String, Vec<u8>>,
    pending_bytes: usize,
}

impl TreeWriter {
    pub fn create(root: &Path, shape: Shape, seed: u64) -> io::Result<Self> {
        if root.exists() {
            fs::remove_dir_all(root)?;
        }
        for directory in [layout::AUDIT_DIR, layout::OBJECTS_DIR, layout::DEBUG_DIR] {
            fs::create_dir_all(root.join(directory))?;
        }
        let (rng, pending) = (fastrand::Rng::with_seed(!seed), HashMap::new());
        Ok(Self { root: root.to_owned(), shape, rng, pending, pending_bytes: 0 })
    }

    pub fn append(&mut self, name: &str, mut record: Value) -> io::Result<()> {
        record["schema_version"] = 1.into();
        let out = self.pending.entry(name.to_owned()).or_default();
        let start = out.len();
        if self.shape == Shape::Foreign {
            record["x_origin"] = json!({"host": "worker-3", "pid": self.rng.u16(1..)});
            let mut members: Vec<_> = record.as_object().into_iter().flatten().collect();
            self.rng.shuffle(&mut members);
            serde::Serializer::collect_map(&mut Serializer::with_formatter(&mut *out, SpacedAscii), members)?;
        } else {
            record.serialize(&mut Serializer::with_formatter(&mut *out, CompactFormatter))?;
        }
        if self.shape == Shape::Torn {
            out.truncate(self.rng.usize(start + 1..out.len()));
        }
        out.push(b'\n');
        self.pending_bytes += out.len() - start;
        if self.pending_bytes > MAX_BUFFERED_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn write_object(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        fs::write(self.root.join(name), bytes)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.pending_bytes = 0;
        self.pending.drain().try_for_each(|(name, bytes)| {
            fs::File::options().create(true).append(true).open(self.root.join(name))?.write_all(&bytes)
        })
    }
}

/// JSON as Python prints it by default.
struct SpacedAscii;

impl Formatter for SpacedAscii {
    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        out.write_all(if is_first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.begin_array_value(out, is_first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        text.encode_utf16().try_for_each(|unit| match unit {
            ..0x80 => out.write_all(&[unit as u8]),
            _ => write!(out, "\\u{unit:04x}"),
        })
    }
}
