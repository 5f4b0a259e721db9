//! Polls the ledgers and snapshot objects under each root, and reports what each step appended.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use auditline::Digest;
use auditline::json::{Json, Object};
use auditline::layout::{AUDIT_DIR, LEDGER_SUFFIX, OBJECT_SUFFIX, OBJECTS_DIR, SECURITY_LEDGER, SNAPSHOT_LEDGER};
use auditline_check::requirement::{APPEND_ONLY, LINE_FEED, LINE_JSON, OWNER_ONLY, RUN_PAIR, SNAPSHOT_BYTES};
use auditline_util::FileStatus;
use walkdir::WalkDir;

use super::watched_file::WatchedFile;
use crate::platform;
use crate::report::Problem;

/// Far above the size that any case produces.
const MAX_FILE_BYTES: u64 = 256 << 20;
/// The limits on what a program adds to the watched trees. They bound the runner's time and memory.
const MAX_GROWTH_BYTES: u64 = 128 << 20;
const MAX_ADDED_BYTES: u64 = 512 << 20;
const MAX_ADDED_LINES: usize = 200_000;
const MAX_ADDED_ENTRIES: usize = 200_000;
const MAX_PROBLEMS_PER_POLL: usize = 32;

/// The number of directory entries that polls may list before they are rationed. It covers every step of a short case.
const INITIAL_SCAN_BUDGET: usize = 1024;
/// The cost of listing an empty root, in directory entries.
const ROOT_SCAN_COST: usize = 8;

/// Describes the files that [`is_tool_ledger`] accepts.
pub const TOOL_LEDGER_DESCRIPTION: &str = "a tool's ledger in audit/";

/// A line that the writer added.
pub struct WrittenRecord {
    pub root: PathBuf,
    /// Relative to the root, with forward slashes.
    pub file: String,
    pub line: u64,
    pub record: Object<'static>,
}

#[derive(Default)]
pub struct TreeChanges {
    pub records: Vec<WrittenRecord>,
    pub problems: Vec<Problem>,
    /// A ledger in which a record was appended to a torn last line, with no line feed before it.
    pub continued_torn_file: Option<String>,
    /// The problems of last lines without a line feed. Only [`TreeWatcher::poll_step_changes`] keeps them apart.
    pub torn_lines: Vec<Problem>,
    /// The new snapshot objects, each relative to its root.
    pub created_objects: Vec<String>,
    /// The largest size of a file that has grown.
    pub max_grown_bytes: u64,
}

#[derive(Default)]
pub struct TreeWatcher {
    roots: BTreeMap<PathBuf, BTreeMap<String, DurableFile>>,
    /// The directory entries that were there when each root was first watched.
    initial_entry_count: usize,
    added_bytes: u64,
    added_line_count: usize,
    /// Whether a limit was exceeded. Later polls then read nothing.
    is_flooded: bool,
    step_count: usize,
    /// The directory entries that all scans have listed.
    scan_cost: usize,
}

#[derive(Default)]
struct DurableFile {
    watched: WatchedFile,
    /// The number of line feeds in a ledger's content.
    line_count: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PollMode {
    /// Compares every known byte.
    Complete,
    /// Trusts a file's size, inode and modification time.
    Incremental,
    /// Like `Incremental`, but leaves an incomplete line or object for a later poll.
    Partial,
    /// Like `Complete`, but leaves an incomplete line or object for a later poll.
    CompleteLive,
}

impl PollMode {
    fn compares_all(self) -> bool {
        matches!(self, Self::Complete | Self::CompleteLive)
    }

    fn allows_partial_writes(self) -> bool {
        matches!(self, Self::Partial | Self::CompleteLive)
    }
}

impl TreeWatcher {
    /// Starts to watch `root`. Its current content is not attributed to the writer.
    pub fn watch(&mut self, root: &Path) -> io::Result<()> {
        if !self.roots.contains_key(root) {
            self.initial_entry_count += list_entries(root).count();
            self.roots.insert(root.to_owned(), read_durable_files(root, root)?);
        }
        Ok(())
    }

    /// Whether a change to `path` can affect a watched root.
    pub fn overlaps(&self, path: &Path) -> bool {
        self.roots().any(|root| is_overlapping(root, path))
    }

    /// Rereads the files under `path`, which the runner itself has changed.
    pub fn reload_path(&mut self, path: &Path) -> io::Result<()> {
        for (root, files) in self.roots.iter_mut().filter(|(root, _)| is_overlapping(root, path)) {
            files.retain(|file, _| !root.join(file).starts_with(path));
            files.extend(read_durable_files(root, path)?);
        }
        Ok(())
    }

    /// Whether the program has added more to the trees than the limits allow.
    pub fn is_flooded(&self) -> bool {
        self.is_flooded
    }

    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        self.roots.keys().map(PathBuf::as_path)
    }

    /// Returns the content of a durable file at the previous poll.
    pub fn get_content(&self, root: &Path, file: &str) -> Option<&[u8]> {
        Some(&self.roots.get(root)?.get(file)?.watched.content)
    }

    /// Compares every byte of every file, and returns the changes. No write may be in progress.
    pub fn poll_changes(&mut self) -> TreeChanges {
        let mut changes = self.scan_roots(PollMode::Complete, TreeChanges::default());
        changes.problems.append(&mut changes.torn_lines);
        changes
    }

    /// Returns the changes while writes may be in progress. An incomplete line or object is left for a later poll.
    pub fn poll_partial_changes(&mut self) -> TreeChanges {
        self.scan_roots(PollMode::Partial, TreeChanges::default())
    }

    /// Like [`Self::poll_partial_changes`], but compares every known byte.
    pub fn poll_live_changes(&mut self) -> TreeChanges {
        self.scan_roots(PollMode::CompleteLive, TreeChanges::default())
    }

    /// Returns the changes after a step that must write a record to one of `expected_files`, or none if it is `None`.
    ///
    /// Its amortized cost is independent of the size of the tree: in a long case, a change to another file may be left
    /// for a later poll. End with [`Self::poll_changes`].
    pub fn poll_step_changes(&mut self, root: &Path, expected_files: Option<&[String]>) -> TreeChanges {
        self.step_count += 1;
        let mut changes = TreeChanges::default();
        if self.scan_cost > INITIAL_SCAN_BUDGET + self.step_count {
            for file in expected_files.into_iter().flatten().filter(|file| is_durable(file)) {
                if let Some(status) = read_file_status(&root.join(file)) {
                    self.poll_file(root, file, &status, PollMode::Incremental, &mut changes);
                }
            }
            if expected_files.is_none() || !changes.records.is_empty() {
                return changes;
            }
        }
        self.scan_roots(PollMode::Incremental, changes)
    }

    fn scan_roots(&mut self, mode: PollMode, mut changes: TreeChanges) -> TreeChanges {
        let mut remaining_count = self.initial_entry_count + MAX_ADDED_ENTRIES;
        for root in self.roots.keys().cloned().collect::<Vec<_>>() {
            if self.is_flooded {
                break;
            }
            let mut found = BTreeMap::new();
            self.scan_cost += ROOT_SCAN_COST;
            for (entry, file) in list_entries(&root) {
                if remaining_count == 0 {
                    let detail = format!("the limit is {MAX_ADDED_ENTRIES} new files and directories");
                    self.report_flood(&file, detail, &mut changes);
                    return changes;
                }
                remaining_count -= 1;
                self.scan_cost += 1;
                if is_durable(&file) {
                    found.extend(read_file_status(entry.path()).map(|status| (file, status)));
                }
            }
            let files = self.roots.entry(root.clone()).or_default();
            for (file, deleted) in files.extract_if(.., |file, _| !found.contains_key(file)) {
                if !deleted.watched.content.is_empty() {
                    changes.add_problem(Problem::new(APPEND_ONLY, "a file was deleted").with_location(&file, None));
                }
            }
            for (file, status) in found {
                self.poll_file(&root, &file, &status, mode, &mut changes);
            }
        }
        changes
    }

    fn poll_file(&mut self, root: &Path, file: &str, status: &FileStatus, mode: PollMode, changes: &mut TreeChanges) {
        let known = self.roots.get(root).and_then(|files| files.get(file)).map(|known| &known.watched);
        let known_length = known.map(|known| known.content.len());
        let growth = known.map_or(status.metadata.len(), |known| known.compute_growth(&status.metadata));
        if growth > MAX_GROWTH_BYTES || self.added_bytes + growth > MAX_ADDED_BYTES {
            let (step_limit, total_limit) = (MAX_GROWTH_BYTES >> 20, MAX_ADDED_BYTES >> 20);
            let detail = format!("the limits are {step_limit} MiB for one file and step, and {total_limit} MiB in all");
            self.report_flood(file, detail, changes);
        }
        let Some(files) = self.roots.get_mut(root).filter(|_| !self.is_flooded) else { return };
        let DurableFile { watched, line_count } = files.entry(file.to_owned()).or_default();
        let changed_offset = match watched.update(&root.join(file), status, mode.compares_all()) {
            Ok(changed_offset) => changed_offset,
            Err(error) => {
                files.remove(file);
                let problem = Problem::new(LINE_JSON, "a file cannot be read").with_location(file, None);
                return changes.add_problem(problem.with_detail(error.to_string()));
            }
        };
        let (content, start) = (&mut watched.content, known_length.unwrap_or(0));
        if file.starts_with(OBJECTS_DIR) {
            if known_length.is_some_and(|length| changed_offset.is_some() || content.len() != length) {
                let problem = Problem::new(SNAPSHOT_BYTES, "an existing object changed");
                changes.add_problem(problem.with_location(file, None));
            } else if known_length.is_none() && mode.allows_partial_writes() && !is_intact_object(file, content) {
                files.remove(file);
                return;
            } else if known_length.is_none() {
                changes.created_objects.push(file.to_owned());
            }
        } else if let Some(offset) = changed_offset {
            *line_count = count_lines(content);
            let problem = Problem::new(APPEND_ONLY, "bytes that were written have changed");
            changes.add_problem(problem.with_location(file, Some(count_lines(&content[..offset]) + 1)));
        } else {
            if mode.allows_partial_writes() {
                content.truncate(start + find_line_start(&content[start..]));
            }
            let max_line_count = MAX_ADDED_LINES - self.added_line_count;
            let Some(count) = changes.parse_lines(root, file, content, start, line_count, max_line_count) else {
                changes.records.clear();
                return self.report_flood(file, format!("the limit is {MAX_ADDED_LINES} new lines"), changes);
            };
            self.added_line_count += count;
        }
        if content.len() > start {
            changes.max_grown_bytes = changes.max_grown_bytes.max(content.len() as u64);
        }
        self.added_bytes += content.len().saturating_sub(start) as u64;
    }

    fn report_flood(&mut self, file: &str, detail: String, changes: &mut TreeChanges) {
        if !std::mem::replace(&mut self.is_flooded, true) {
            let problem = Problem::new(RUN_PAIR, "far more was written than the calls account for");
            changes.problems.insert(0, problem.with_location(file, None).with_detail(detail));
        }
    }

    /// Returns a problem for each durable file that its group or others can read.
    pub fn find_permission_problems(&self) -> impl Iterator<Item = Problem> {
        let files = self.roots.iter().flat_map(|(root, files)| files.keys().map(move |file| (root, file)));
        files.filter_map(|(root, file)| {
            let mode = platform::get_mode_if_readable_by_others(&root.join(file).metadata().ok()?)?;
            let problem = Problem::new(OWNER_ONLY, "a file is readable by its group or others");
            Some(problem.with_location(file, None).with_detail(format!("its mode is {mode:o}")))
        })
    }
}

impl TreeChanges {
    fn add_problem(&mut self, problem: Problem) {
        if self.problems.len() < MAX_PROBLEMS_PER_POLL {
            self.problems.push(problem);
        }
    }

    /// Parses `content` from the offset `start`, and advances `line_count`. Returns the number of non-empty lines, or
    /// `None` if it exceeds `max_count`.
    fn parse_lines(
        &mut self,
        root: &Path,
        file: &str,
        content: &[u8],
        mut start: usize,
        line_count: &mut u64,
        max_count: usize,
    ) -> Option<usize> {
        let mut count = 0;
        while start < content.len() {
            let end = memchr::memchr(b'\n', &content[start..]).map_or(content.len(), |index| start + index + 1);
            let (line_start, added) = (find_line_start(&content[..start]), &content[start..end]);
            let (line, continues_torn_line) = (*line_count + 1, line_start < start);
            *line_count += u64::from(added.ends_with(b"\n"));
            start = end;
            if added.ends_with(b"\r\n") && self.problems.iter().all(|problem| problem.requirement != LINE_FEED.id) {
                self.problems.push(Problem::new(LINE_FEED, "a line ends in CRLF").with_location(file, Some(line)));
            }
            if matches!(added, b"\n" | b"\r\n") {
                continue;
            }
            count = Some(count + 1).filter(|&count| count <= max_count)?;
            match parse_line(&content[line_start..end]) {
                Ok(record) => self.records.push(WrittenRecord { root: root.into(), file: file.into(), line, record }),
                Err(_) if continues_torn_line => self.continued_torn_file = Some(file.to_owned()),
                Err(problem) if !added.ends_with(b"\n") => {
                    self.torn_lines.push(problem.with_location(file, Some(line)))
                }
                Err(problem) => self.add_problem((*problem).with_location(file, Some(line))),
            }
        }
        Some(count)
    }
}

impl WrittenRecord {
    pub fn locate_problem(&self, problem: Problem) -> Problem {
        problem.with_location(&self.file, Some(self.line))
    }
}

/// Returns the offset after the last line feed, or 0.
fn find_line_start(bytes: &[u8]) -> usize {
    memchr::memrchr(b'\n', bytes).map_or(0, |index| index + 1)
}

/// Whether `content` has the digest in the name `file`.
pub fn is_intact_object(file: &str, content: &[u8]) -> bool {
    file.contains(&Digest::from_bytes(content).to_string())
}

/// A reader accepts a byte-order mark and a missing line feed; a writer must not emit them.
fn parse_line(bytes: &[u8]) -> Result<Object<'static>, Box<Problem>> {
    let problem = |message: &str| {
        Box::new(Problem::new(LINE_JSON, message).with_found(String::from_utf8_lossy(bytes).trim_end_matches('\n')))
    };
    let text = str::from_utf8(bytes).map_err(|_| problem("a line is not UTF-8"))?;
    let text = text.strip_suffix('\n').ok_or_else(|| problem("the last line has no line feed"))?;
    if text.starts_with('\u{feff}') {
        return Err(problem("a line starts with a byte-order mark"));
    }
    let json = Json::parse(text.to_owned()).map_err(|error| problem(&format!("a line is not JSON: {}", error.kind)))?;
    Object::new(json).ok_or_else(|| problem("a line is not a JSON object"))
}

/// Lists every entry under `directory` with its relative path. An entry that is deleted during the listing, such as a
/// lock file, is omitted.
pub fn list_entries(directory: &Path) -> impl Iterator<Item = (walkdir::DirEntry, String)> {
    WalkDir::new(directory).min_depth(1).into_iter().flatten().map(move |entry| {
        let relative = entry.path().strip_prefix(directory).unwrap_or(entry.path()).to_string_lossy();
        let relative = relative.replace(std::path::MAIN_SEPARATOR, "/");
        (entry, relative)
    })
}

/// Follows links. Returns `None` for anything but a regular file.
fn read_file_status(path: &Path) -> Option<FileStatus> {
    FileStatus::from_path(path).ok().filter(|status| status.metadata.is_file())
}

fn is_overlapping(root: &Path, path: &Path) -> bool {
    path.starts_with(root) || root.starts_with(path)
}

/// Whether `file` may be the ledger of a tool.
pub fn is_tool_ledger(file: &str) -> bool {
    file.starts_with(AUDIT_DIR) && !file.eq_ignore_ascii_case(SECURITY_LEDGER)
}

fn is_durable(file: &str) -> bool {
    let is_in = |directory| file.strip_prefix(directory).is_some_and(|rest: &str| rest.starts_with('/'));
    file == SNAPSHOT_LEDGER
        || is_in(AUDIT_DIR) && file.ends_with(LEDGER_SUFFIX)
        || is_in(OBJECTS_DIR) && file.ends_with(OBJECT_SUFFIX)
}

/// Reads the durable files of `root` that are at or under `prefix`.
fn read_durable_files(root: &Path, prefix: &Path) -> io::Result<BTreeMap<String, DurableFile>> {
    let mut files = BTreeMap::new();
    for (entry, file) in list_entries(root).filter(|(entry, file)| is_durable(file) && entry.path().starts_with(prefix))
    {
        let Some(status) = read_file_status(entry.path()) else { continue };
        check_file_size(status.metadata.len())?;
        let watched = WatchedFile::load(entry.path(), &status, !file.starts_with(OBJECTS_DIR))?;
        files.insert(file, DurableFile { line_count: count_lines(&watched.content), watched });
    }
    Ok(files)
}

fn check_file_size(size: u64) -> io::Result<()> {
    match size {
        ..=MAX_FILE_BYTES => Ok(()),
        _ => Err(io::Error::other(format!("it is over {} MiB", MAX_FILE_BYTES >> 20))),
    }
}

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    check_file_size(size)?;
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
