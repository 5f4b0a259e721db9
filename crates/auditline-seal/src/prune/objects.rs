//! Removes the snapshot objects that no run uses, although a writer may be about to reuse one.
//!
//! The objects first move to a directory where readers find them and writers do not. A run that starts later stores
//! its own copy. A run that is open has written `started`, so it is awaited, and an object that it reuses moves back.

use std::fs;
use std::time::{Duration, Instant};

use auditline::read::Entry;
use auditline::{Digest, Record, RunId, layout};
use auditline_evidence::compression::DecompressionError;
use auditline_evidence::scan::{Line, Scan, ScanOptions};
use auditline_evidence::{Analysis, RunModel, analyze};
use auditline_util::sync_directory;
use foldhash::HashSet;

use super::options::PruneOptions;
use crate::error::Error;
use crate::format::JournalHeader;
use crate::lines::list_files;
use crate::store::Store;

const QUARANTINE_DIR: &str = "snapshot/removing";
const OPEN_RUN_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The `objects` that a line needs. A line that is damaged or of a later version needs each that it names anywhere.
pub fn list_used_objects(line: &[u8], record: Option<&Record<'_>>, objects: &HashSet<Digest>) -> Vec<Digest> {
    if objects.is_empty() || record.is_some_and(|record| !matches!(record, Record::Snapshot(_) | Record::Terminal(_))) {
        return Vec::new();
    }
    let words = line.split(|byte| !byte.is_ascii_hexdigit()).filter(|word| word.len() == 2 * size_of::<Digest>());
    // These may be spelled with escapes.
    let declared = match record {
        Some(Record::Snapshot(snapshot)) => Some(snapshot.sha256),
        Some(Record::Terminal(terminal)) => terminal.artifacts.as_ref().and_then(|artifacts| artifacts.snapshot_sha256),
        _ => None,
    };
    let digests = words.filter_map(|word| str::from_utf8(word).ok()?.parse().ok()).chain(declared);
    digests.filter(|digest| objects.contains(digest)).collect()
}

pub fn remove_objects(store: Store<'_>, header: &JournalHeader, options: &PruneOptions<'_>) -> Result<(), Error> {
    let objects: HashSet<_> = header.objects.iter().copied().collect();
    if objects.is_empty() {
        return Ok(());
    }
    let (quarantine, mut moved) = (store.get_path(QUARANTINE_DIR), Vec::new());
    let listed = list_files(store.root, &[layout::SNAPSHOT_DIR], true)?.trees.remove(0).objects;
    for object in listed.iter().filter(|object| objects.contains(&object.digest)) {
        let source = store.get_path(&object.name);
        let name = source.file_name().unwrap_or_default().to_owned();
        store.create_directory(QUARANTINE_DIR)?;
        fs::rename(&source, quarantine.join(&name)).map_err(Error::wrap("move", &source))?;
        moved.push((name, object.digest));
    }
    moved.sort_unstable();
    moved.dedup();
    let used =
        wait_for_open_runs(store, &UseFinder { objects: &objects, header, options, used_objects: HashSet::default() });
    for (name, digest) in moved {
        let path = quarantine.join(&name);
        match &used {
            Ok(used) if !used.contains(&digest) => fs::remove_file(&path).map_err(Error::wrap("delete", &path))?,
            _ => fs::rename(&path, store.get_path(layout::OBJECTS_DIR).join(&name))
                .map_err(Error::wrap("move", &path))?,
        }
    }
    sync_directory(&quarantine).map_err(Error::wrap("sync", &quarantine))?;
    fs::remove_dir(&quarantine).ok();
    let directories = [layout::OBJECTS_DIR, layout::SNAPSHOT_DIR].map(|name| store.get_path(name));
    directories.iter().try_for_each(|path| sync_directory(path).map_err(Error::wrap("sync", path)))?;
    used.map(drop)
}

/// Returns the objects that are in use, once each run that was open has taken its snapshot or ended.
fn wait_for_open_runs(store: Store<'_>, finder: &UseFinder<'_>) -> Result<HashSet<Digest>, Error> {
    let scan = || {
        let evidence = list_files(store.root, &[layout::AUDIT_DIR, layout::SNAPSHOT_DIR], false)?;
        let (scan, uses) = analyze(&evidence, &ScanOptions::default(), finder.clone())?;
        match scan.failures.into_iter().find(|failure| DecompressionError::downcast(&failure.error).is_none()) {
            Some(failure) => Err(Error::wrap("read", &evidence.files[failure.file_index].path)(failure.error)),
            None => Ok(uses),
        }
    };
    let (mut open_runs, deadline) = (scan()?.open_runs, Instant::now() + OPEN_RUN_TIMEOUT);
    while let Some(run_id) = open_runs.iter().min() {
        if Instant::now() > deadline {
            return Err(Error::Refused(format!(
                "the open run {run_id} may be about to reuse one of the snapshot objects; wait until it has ended, or \
                 give --assume-ended if its server was killed"
            )));
        }
        std::thread::sleep(POLL_INTERVAL);
        let still_open = scan()?.open_runs;
        open_runs.retain(|run_id| still_open.contains(run_id));
    }
    // An earlier scan may have read a run's terminal event, and the snapshot ledger before the run appended to it.
    Ok(scan()?.objects)
}

#[derive(Clone)]
struct UseFinder<'a> {
    objects: &'a HashSet<Digest>,
    header: &'a JournalHeader,
    options: &'a PruneOptions<'a>,
    used_objects: HashSet<Digest>,
}

#[derive(Default)]
struct Uses {
    objects: HashSet<Digest>,
    /// The runs that may still take a snapshot.
    open_runs: HashSet<RunId>,
}

impl Analysis for UseFinder<'_> {
    type State = Uses;
    type Output = Uses;

    fn create_state(&self) -> Uses {
        Uses::default()
    }

    fn visit_line(&self, uses: &mut Uses, line: &Line<'_>) {
        let record = if let Entry::Record(record) = line.entry { Some(record) } else { None };
        uses.objects.extend(list_used_objects(line.raw.bytes, record, self.objects));
    }

    fn finish_lines(&mut self, states: Vec<Uses>, _: &Scan<'_>) {
        self.used_objects.extend(states.into_iter().flat_map(|uses| uses.objects));
    }

    fn visit_run(&self, uses: &mut Uses, run: &RunModel<'_>) {
        if let Some(started) = run.started()
            && run.terminals().next().is_none()
            && run.snapshots().next().is_none()
            && self.options.may_be_open(started.time)
            && self.header.snapshot_tools.contains(&run.scan.label(started.label).unredacted_tool)
        {
            uses.open_runs.insert(run.id);
        }
    }

    fn finish(self, states: Vec<Uses>, _: &Scan<'_>) -> Uses {
        Uses { objects: self.used_objects, open_runs: states.into_iter().flat_map(|uses| uses.open_runs).collect() }
    }
}
