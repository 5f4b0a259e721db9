//! Finds a run's lines and their leaves, and computes their inclusion proofs.

use std::path::Path;

use auditline::{Digest, redact};
use auditline_evidence::Evidence;
use auditline_evidence::lookup::{FoundRun, LookupError, Query};
use foldhash::HashMap;

use super::document::{ProvenLine, RunProof};
use crate::error::Error;
use crate::format::merkle::PathBuilder;
use crate::format::{Entry, TlogProof};
use crate::log::{LogContents, read_checkpoint, scan_log};
use crate::store::Store;

#[derive(Clone, Copy, Debug, Default)]
pub struct ProofOptions {
    /// A line cannot be redacted without invalidating its proof, so one that holds a secret is refused by default.
    pub includes_secrets: bool,
}

/// The index and the data of a leaf.
type Leaf = (u64, Vec<u8>);

/// Proves every durable line of the run that `query` finds in `root`. Fails if one of them is not sealed as it is,
/// or if a sealed line of the run is gone.
pub fn prove(root: &Path, query: &Query, options: ProofOptions) -> Result<RunProof, Error> {
    let store = Store { root };
    let _lock = store.lock_for_reading();
    let refuse = |message: String| Err(Error::Refused(message));
    let Some(checkpoint) = read_checkpoint(store)? else {
        return refuse("the tree has no seal; run `auditline seal` first".to_owned());
    };
    let keys = LogContents::read(store, &checkpoint, &[])?.index.keys;
    let found = FoundRun::search_unredacted(&Evidence::find(&[root])?, query).map_err(|error| match error {
        LookupError::Evidence(error) => error.into(),
        other => Error::Refused(other.to_string()),
    })?;
    let (run_id, mut lines) = (found.run.id, found.run.records);
    lines.retain(|line| !line.record.kind().is_debug());
    if lines.is_empty() {
        return refuse(format!("no ledger holds a record of the run {run_id}"));
    }
    if let Some(line) =
        lines.iter().find(|line| !options.includes_secrets && !redact::find(&line.record.source().as_json()).is_empty())
    {
        return refuse(format!(
            "{} holds a likely secret in clear, and a proof cannot redact it; give --include-secrets to disclose it",
            line.location
        ));
    }

    let texts: Vec<_> = lines.iter().map(|line| line.record.source().as_str()).collect();
    let mut leaves: HashMap<_, Option<Leaf>> =
        texts.iter().map(|text| (Digest::from_bytes(text.as_bytes()), None)).collect();
    let (mut time_leaf, mut other_line_count) = (None, 0);
    scan_log(store, &checkpoint, |tree, bytes, entry| {
        match entry {
            Entry::Line { digest, run_id: sealed_run_id, .. } => match leaves.get_mut(&digest) {
                Some(leaf @ None) => (*leaf, time_leaf) = (Some((tree.size(), bytes.to_vec())), None),
                Some(_) => {}
                None => other_line_count += usize::from(sealed_run_id == Some(run_id)),
            },
            Entry::Time(_) if time_leaf.is_none() => time_leaf = Some((tree.size(), bytes.to_vec())),
            _ => {}
        }
        Ok(())
    })?;
    let mut proven = Vec::new();
    for (line, text) in lines.iter().zip(texts) {
        match leaves.remove(&Digest::from_bytes(text.as_bytes())) {
            Some(Some(leaf)) => proven.push((text, leaf)),
            Some(None) => {
                return refuse(format!(
                    "{} is not sealed yet, or was changed; `auditline check` tells which",
                    line.location
                ));
            }
            None => {}
        }
    }
    let Some(time_leaf) = time_leaf.filter(|_| other_line_count == 0) else {
        return refuse(format!("a sealed line of the run {run_id} is missing or damaged; `auditline check` names it"));
    };

    let indexes = proven.iter().map(|(_, (index, _))| *index).chain([time_leaf.0]);
    let mut paths = PathBuilder::new(indexes, checkpoint.head().size);
    scan_log(store, &checkpoint, |_, bytes, _| {
        paths.push(Entry::hash_encoded(bytes));
        Ok(())
    })?;
    let format_proof = |(index, leaf_data)| {
        TlogProof { leaf_data, index, path: paths.build_path(index), checkpoint: checkpoint.clone() }.to_string()
    };
    Ok(RunProof {
        proof_version: RunProof::VERSION,
        run_id,
        lines: proven
            .into_iter()
            .map(|(text, leaf)| ProvenLine { text: text.to_owned(), proof: format_proof(leaf) })
            .collect(),
        time_proof: format_proof(time_leaf),
        handovers: keys.iter().filter_map(|entry| entry.handover.as_ref()).map(ToString::to_string).collect(),
    })
}
