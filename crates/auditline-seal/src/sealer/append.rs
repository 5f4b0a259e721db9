//! Appends an entry for each new line and object.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Mutex;

use auditline::read::{self, LineEnd, Parser, RawLine};
use auditline::{Digest, RunId};
use auditline_evidence::discovery::File;
use auditline_util::{lock, sync_directory, sync_read_only_file};

use super::progress::{FileCursor, LedgerTable, Progress};
use crate::error::Error;
use crate::format::{Entry, Salt};
use crate::lines::{Folded, MappedLine, Source, find_run_id, fold_lines};
use crate::log::LogWriter;
use crate::platform::{fill_with_random_bytes, generate_random_bytes};
use crate::verification::Anchor;

#[derive(Default)]
pub struct Appended {
    pub lines: u64,
    pub objects: u64,
    /// Whether a file was left out because it may be a copy of sealed lines.
    pub has_deferred_file: bool,
}

#[derive(Clone, Copy)]
struct HashedLine {
    digest: Digest,
    run_id: Option<RunId>,
    is_whole: bool,
}

/// The state of one file while its new lines are appended.
struct Tail<'a> {
    file: &'a File,
    cursor: &'a mut FileCursor,
    /// The anchor, until it has been read again.
    expected: Option<Anchor>,
    line_count: u64,
    is_deferred: bool,
}

/// Syncs what it appends, so that no crash leaves a sealed line that the disk lacks.
pub fn append_new_entries(progress: &mut Progress, writer: &mut LogWriter<'_>) -> Result<Appended, Error> {
    let Progress { listing, cursors, ledgers, pending_removals, objects, .. } = progress;
    let grown = listing.evidence.files.iter().zip(cursors).filter(|(_, cursor)| cursor.has_unread_bytes);
    let sources = grown.map(|(file, cursor)| {
        let expected = cursor.anchor;
        cursor.skip_cause = None;
        let state = Tail { file, cursor, expected, line_count: 0, is_deferred: false };
        Source { file, start: expected.map_or(0, |anchor| anchor.offset), state }
    });
    let hash_line = |parser: &mut Parser, file: &File, line: RawLine<'_>| {
        // An append may still extend a last line that has no line feed.
        let is_whole = line.end != LineEnd::EndOfInput || (!file.is_live_ledger() && is_complete_json(parser, line));
        let digest = Some(Digest::from_bytes(line.bytes)).filter(|digest| !pending_removals.contains(digest))?;
        Some(HashedLine { digest, run_id: find_run_id(parser, file, line), is_whole })
    };
    let log = Mutex::new((&mut *writer, ledgers));
    let tails = fold_lines(sources, hash_line, |tail, lines| tail.append_lines(&lines, &log))?;

    let (mut appended, mut directories) = (Appended::default(), BTreeSet::new());
    for Folded { state: Tail { file, cursor, expected, line_count, is_deferred }, is_truncated } in tails {
        if expected.is_some() {
            return Err(auditline_evidence::Error::Changed(file.path.clone()).into());
        }
        if line_count > 0 {
            file.open().and_then(|handle| sync_read_only_file(&handle)).map_err(Error::wrap("sync", &file.path))?;
            directories.extend(file.path.ancestors().skip(1).take(2).map(ToOwned::to_owned));
        }
        cursor.has_unread_bytes = false;
        cursor.skip_cause =
            is_truncated.then_some("its compressed data is damaged or incomplete").or(cursor.skip_cause);
        (appended.lines, appended.has_deferred_file) =
            (appended.lines + line_count, appended.has_deferred_file | is_deferred);
    }
    objects.valid.sort_unstable_by_key(|object| object.digest);
    objects.valid.dedup_by_key(|object| object.digest);
    for object in objects.valid.drain(..) {
        let path = listing.evidence.trees[0].path.join(&object.name);
        std::fs::File::open(&path).and_then(|file| sync_read_only_file(&file)).map_err(Error::wrap("sync", &path))?;
        directories.extend(path.parent().map(ToOwned::to_owned));
        writer.append(&Entry::Object { salt: generate_random_bytes(), digest: object.digest });
        appended.objects += 1;
    }
    directories.iter().try_for_each(|directory| sync_directory(directory).map_err(Error::wrap("sync", directory)))?;
    Ok(appended)
}

fn is_complete_json(parser: &mut Parser, line: RawLine<'_>) -> bool {
    !matches!(parser.parse(line, None), read::Entry::Fault(fault) if !matches!(fault.cause, read::Cause::Shape(..)))
}

impl Tail<'_> {
    fn append_lines(
        &mut self,
        mut lines: &[MappedLine<HashedLine>],
        log: &Mutex<(&mut LogWriter<'_>, &mut LedgerTable)>,
    ) -> ControlFlow<()> {
        if let Some((anchor, first)) = self.expected.zip(lines.first()) {
            if (first.offset, first.value.digest) != (anchor.offset, anchor.digest) {
                return ControlFlow::Break(());
            }
            (self.expected, lines) = (None, &lines[1..]);
        }
        if let [whole @ .., MappedLine { value: HashedLine { is_whole: false, .. }, .. }] = lines {
            (self.cursor.skip_cause, lines) = (Some("its last line has no line feed"), whole);
        }
        let (Some(first), Some(last)) = (lines.first(), lines.last()) else { return ControlFlow::Continue(()) };
        let mut salts = vec![Salt::default(); lines.len()];
        fill_with_random_bytes(salts.as_flattened_mut());
        let (writer, ledgers) = &mut *lock(log);
        let Some(ledger_index) = self.claim_ledger(first.value.digest, writer, ledgers) else {
            self.is_deferred = true;
            return ControlFlow::Break(());
        };
        let ledger_id = ledgers.ids[ledger_index as usize];
        for (&MappedLine { value: HashedLine { digest, run_id, .. }, .. }, salt) in lines.iter().zip(salts) {
            writer.append(&Entry::Line { salt, digest, run_id, ledger_id });
        }
        let length = &mut ledgers.lengths[ledger_index as usize];
        (*length, self.line_count) = (*length + lines.len() as u64, self.line_count + lines.len() as u64);
        self.cursor.ledger = Some((ledger_index, *length));
        self.cursor.anchor = Some(Anchor { offset: last.offset, digest: last.value.digest });
        ControlFlow::Continue(())
    }

    /// Returns the ledger for the lines from `first_digest` on, or `None` if another file may have supplied them.
    fn claim_ledger(&self, first_digest: Digest, writer: &mut LogWriter<'_>, ledgers: &mut LedgerTable) -> Option<u32> {
        if let Some((ledger_index, length)) = self.cursor.ledger {
            return (ledgers.lengths[ledger_index as usize] == length).then_some(ledger_index);
        }
        let is_compared = |&ledger_index: &u32| ledger_index < self.cursor.compared_ledger_count;
        if !ledgers.by_first_line.get(&first_digest).is_none_or(is_compared) || self.cursor.is_partial_copy {
            return None;
        }
        let id = ledgers.ids.last().map_or(0, |last| last + 1);
        writer.append(&Entry::Ledger { salt: generate_random_bytes(), id, name: &self.file.name });
        let ledger_index = ledgers.lengths.len() as u32;
        ledgers.ids.push(id);
        ledgers.lengths.push(0);
        ledgers.by_first_line.insert(first_digest, ledger_index);
        Some(ledger_index)
    }
}
