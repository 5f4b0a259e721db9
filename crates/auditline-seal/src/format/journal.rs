//! The journal of a removal in progress, from which an interrupted `prune` continues.

use std::io::{self, Write};

use auditline::{Digest, RunId};
use auditline_evidence::removal::Removal;
use serde::{Deserialize, Serialize};

use super::FormatError;
use super::entry::{decode_run_id, encode_run_id, take};

/// A line of JSON, then the runs, then the lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Journal {
    pub header: JournalHeader,
    /// Sorted.
    pub runs: Vec<RunId>,
    /// Sorted.
    pub lines: Vec<RemovedLine>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalHeader {
    /// Salts the journal's digest, which the log keeps.
    pub nonce: Digest,
    pub record: Removal,
    /// The objects that no other run used when the removal was planned.
    pub objects: Vec<Digest>,
    /// The tools that take snapshots, whose open runs may reuse one of `objects`.
    pub snapshot_tools: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RemovedLine {
    pub digest: Digest,
    /// With `length`, identifies a line that a crash left partly overwritten. A length of 0 is unknown.
    pub offset: u64,
    pub length: u32,
}

impl Journal {
    pub fn has_run(&self, run_id: RunId) -> bool {
        self.runs.binary_search(&run_id).is_ok()
    }

    pub fn has_line(&self, digest: &Digest) -> bool {
        self.lines.binary_search_by(|line| line.digest.cmp(digest)).is_ok()
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, &self.header)?;
        out.write_all(b"\n")?;
        out.write_all(&(self.runs.len() as u64).to_be_bytes())?;
        self.runs.iter().try_for_each(|&run_id| out.write_all(&encode_run_id(run_id)))?;
        self.lines.iter().try_for_each(|RemovedLine { digest, offset, length }| {
            [&digest.0[..], &offset.to_be_bytes(), &length.to_be_bytes()]
                .iter()
                .try_for_each(|part| out.write_all(part))
        })
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let decode = || {
            let (header, body) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')?);
            let (header, body, mut lines) = (serde_json::from_slice(header).ok()?, &mut &body[1..], Vec::new());
            let run_count = u64::from_be_bytes(take(body)?);
            let runs: Vec<_> = (0..run_count).map(|_| decode_run_id(take(body)?)).collect::<Option<_>>()?;
            while !body.is_empty() {
                let (digest, offset) = (Digest(take(body)?), u64::from_be_bytes(take(body)?));
                lines.push(RemovedLine { digest, offset, length: u32::from_be_bytes(take(body)?) });
            }
            (runs.is_sorted() && lines.is_sorted()).then_some(Self { header, runs, lines })
        };
        decode().ok_or(FormatError("the journal is malformed"))
    }
}
