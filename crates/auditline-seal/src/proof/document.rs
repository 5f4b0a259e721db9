//! The proof document, and its verification.

use auditline::read::{Entry as LineEntry, LineEnd, Parser, RawLine};
use auditline::{Digest, Record, RunId, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::format::{Checkpoint, Entry, FormatError, Handover, TlogProof, VerifierKey};

/// The durable lines of one run, each with a proof that a signed checkpoint covers it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunProof {
    /// The version of this format: 1.
    pub proof_version: u32,
    /// The run.
    pub run_id: RunId,
    /// Its tool events, security decisions and snapshot record.
    pub lines: Vec<ProvenLine>,
    /// A c2sp.org/tlog-proof of the first time entry after all the lines.
    pub time_proof: String,
    /// The signed notes by which each key handed the seal over to the next, oldest first.
    pub handovers: Vec<String>,
}

/// One line of a ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProvenLine {
    /// The line as it was written, without its line end.
    pub text: String,
    /// A c2sp.org/tlog-proof whose `extra` is the line's entry.
    pub proof: String,
}

/// What a valid proof establishes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProvenRun {
    pub checkpoint: Checkpoint,
    /// The sealer's clock when it had sealed all the lines.
    pub sealed_at: Timestamp,
    /// The first record that the lines lack: the `started` event, the terminal event, or one that this refers to.
    pub missing_record: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{location}: {cause}")]
pub struct InvalidProof {
    /// A member of the document, such as `lines[1]`.
    pub location: String,
    pub cause: FormatError,
}

impl RunProof {
    pub const VERSION: u32 = 1;

    /// Verifies the proof with `key` alone.
    pub fn verify(&self, key: &VerifierKey) -> Result<ProvenRun, InvalidProof> {
        let fail_at = |location: &str| {
            let location = location.to_owned();
            move |cause| InvalidProof { location, cause }
        };
        require(self.proof_version == Self::VERSION, "only version 1 is supported")
            .map_err(fail_at("proof_version"))?;
        require(!self.lines.is_empty(), "the proof has no line").map_err(fail_at("lines"))?;
        let (time_proof, sealed_at) = self.verify_time().map_err(fail_at("time_proof"))?;
        let signer = self.follow_handovers(key, &time_proof.checkpoint).map_err(fail_at("handovers"))?;
        require(time_proof.checkpoint.is_signed_by(&signer), "the checkpoint has no valid signature of the given key")
            .map_err(fail_at("time_proof"))?;
        let (mut records, mut indexes) = (Vec::new(), foldhash::HashSet::default());
        for (number, line) in self.lines.iter().enumerate() {
            let verify = |(record, index)| require(indexes.insert(index), "the line is repeated").map(|()| record);
            records.push(
                self.verify_line(line, &time_proof).and_then(verify).map_err(fail_at(&format!("lines[{number}]")))?,
            );
        }
        Ok(ProvenRun { checkpoint: time_proof.checkpoint, sealed_at, missing_record: find_missing_record(&records) })
    }

    fn verify_time(&self) -> Result<(TlogProof, Timestamp), FormatError> {
        let proof = parse_included(&self.time_proof)?;
        let Entry::Time(time) = Entry::decode(&proof.leaf_data)? else {
            return Err(FormatError("expected a time entry"));
        };
        Ok((proof, time))
    }

    /// The last key that `key` has handed the seal of `checkpoint` over to, or else `key`.
    fn follow_handovers(&self, key: &VerifierKey, checkpoint: &Checkpoint) -> Result<VerifierKey, FormatError> {
        self.handovers.iter().try_fold(key.clone(), |key, text| {
            let handover: Handover = text.parse()?;
            let is_link = handover.head().origin == checkpoint.head().origin && handover.is_signed_by(&key);
            Ok(if is_link { handover.successor().clone() } else { key })
        })
    }

    /// Returns the line's record and the index of its leaf.
    fn verify_line<'a>(&self, line: &'a ProvenLine, time_proof: &TlogProof) -> Result<(Record<'a>, u64), FormatError> {
        let (proof, bytes) = (parse_included(&line.proof)?, line.text.as_bytes());
        require(proof.checkpoint == time_proof.checkpoint, "its checkpoint is not that of `time_proof`")?;
        require(proof.index < time_proof.index, "it was sealed after the time of `time_proof`")?;
        let is_sealed_text = matches!(Entry::decode(&proof.leaf_data)?, Entry::Line { digest, .. } if digest == Digest::from_bytes(bytes));
        require(is_sealed_text, "its text is not the line that was sealed")?;
        match Parser::default().parse(RawLine { bytes, end: LineEnd::Newline }, None) {
            LineEntry::Record(record) if record.run_id() == Some(self.run_id) => Ok((record, proof.index)),
            _ => Err(FormatError("it is not a record of the run `run_id`")),
        }
    }
}

fn require(condition: bool, cause: &'static str) -> Result<(), FormatError> {
    if condition { Ok(()) } else { Err(FormatError(cause)) }
}

fn parse_included(text: &str) -> Result<TlogProof, FormatError> {
    let proof: TlogProof = text.parse()?;
    require(proof.is_leaf_included(), "its hashes do not lead to the root of its checkpoint").map(|()| proof)
}

fn find_missing_record(records: &[Record<'_>]) -> Option<&'static str> {
    let (mut has_started, mut terminal, mut decisions, mut has_snapshot) =
        (false, None, foldhash::HashSet::default(), false);
    for record in records {
        match record {
            Record::Started(_) => has_started = true,
            Record::Terminal(event) => terminal = Some(event),
            Record::Security(event) => _ = decisions.insert(&event.security_event_id),
            Record::Snapshot(_) => has_snapshot = true,
            Record::Checkpoint(_) | Record::Span(_) => {}
        }
    }
    let Some(terminal) = terminal else { return Some("its terminal event") };
    let has_decisions = terminal.security_event_ids.iter().flatten().all(|id| decisions.contains(id));
    let needs_snapshot = terminal.artifacts.as_ref().is_some_and(|artifacts| artifacts.snapshot_sha256.is_some());
    let requirements = [
        (has_started, "its `started` event"),
        (has_decisions, "a security decision"),
        (has_snapshot || !needs_snapshot, "its snapshot record"),
    ];
    requirements.into_iter().find_map(|(is_present, record)| (!is_present).then_some(record))
}
