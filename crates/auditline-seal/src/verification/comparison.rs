//! Compares the lines and objects of a tree with a verified log.

use auditline::layout;
use auditline_evidence::Evidence;
use foldhash::HashSet;

use super::diagnosis::{Tampering, diagnose};
use super::matching::{LineMatcher, SealedPrefix};
use crate::error::Error;
use crate::log::LogContents;
use crate::platform::release_memory;
use crate::store::Store;
use crate::violation::{Violation, ViolationKind};

#[derive(Default)]
pub struct Comparison {
    /// By file index.
    pub prefixes: Vec<SealedPrefix>,
    pub violations: Vec<Violation>,
    pub tampering: Tampering,
}

/// It may free the digests in `log`, to bound the memory.
pub fn compare_tree(store: Store<'_>, log: &mut LogContents, evidence: &Evidence) -> Result<Comparison, Error> {
    let mut comparison = compare_lines(store, log, evidence)?;
    let present: HashSet<_> = evidence.trees[0].objects.iter().map(|object| object.digest).collect();
    let mut missing: Vec<_> = log.index.objects.difference(&present).copied().collect();
    missing.sort_unstable();
    for digest in missing {
        let name = format!("{}/{digest}{}", layout::OBJECTS_DIR, layout::OBJECT_SUFFIX);
        comparison.violations.push(Violation::for_file(ViolationKind::Missing, &name, "this sealed object is missing"));
        comparison.tampering.objects.insert(digest);
    }
    Ok(comparison)
}

fn compare_lines(store: Store<'_>, log: &mut LogContents, evidence: &Evidence) -> Result<Comparison, Error> {
    let mut matcher = LineMatcher::new(&log.index.ledgers, &log.index.pending_removals)?;
    if let Some(prefixes) = matcher.match_whole_ledgers(&evidence.files)? {
        return Ok(Comparison { prefixes, ..Comparison::default() });
    }
    let matches = matcher.match_any_lines(&evidence.files)?;
    drop(matcher);
    log.index.ledgers.iter_mut().for_each(|ledger| release_memory(&mut ledger.digests));
    let (prefixes, violations, tampering) =
        diagnose(&log.index.ledgers, &log.read_run_ids(store)?, &evidence.files, &matches);
    Ok(Comparison { prefixes, violations, tampering })
}
