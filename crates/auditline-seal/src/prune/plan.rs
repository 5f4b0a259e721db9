//! Lists the lines and objects of the selected runs.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use auditline::read::{MAX_LINE_BYTES, Parser, RawLine};
use auditline::{Digest, redact};
use auditline_evidence::discovery::File;
use auditline_evidence::lookup::{SpanLink, select_related};
use auditline_evidence::removal::Removal;
use auditline_evidence::selection::TextMatcher;
use foldhash::HashSet;

use super::RUN_DIRECTORIES;
use super::archive::References;
use super::classification::{ClassifiedLine, Classifier, LineRole};
use super::options::PruneOptions;
use super::report::{PruneReport, RetainedLine};
use super::selection::select_runs;
use super::sessions::{SessionClassifier, SessionFate, SessionLedgers};
use crate::error::Error;
use crate::format::{Journal, JournalHeader, RemovedLine};
use crate::lines::{Folded, MappedLine, Source, fold_lines, list_files};
use crate::platform::generate_random_bytes;
use crate::store::Store;

pub struct Plan {
    pub report: PruneReport,
    /// `None` if nothing matches.
    pub journal: Option<Journal>,
    pub references: References,
    /// The files that lose lines.
    pub paths: Vec<PathBuf>,
}

#[derive(Default)]
struct FilePlan {
    lines: Vec<RemovedLine>,
    links: Vec<SpanLink>,
    orphans: Vec<(SpanLink, RemovedLine)>,
    referenced_objects: HashSet<Digest>,
    kept_objects: HashSet<Digest>,
    retained: Vec<(u64, &'static str)>,
    has_long_line: bool,
    definition_count: u64,
}

impl Plan {
    pub fn create(root: &Path, options: &PruneOptions<'_>) -> Result<Self, Error> {
        options.validate()?;
        let session_ledgers = SessionLedgers::read(root, options.filter)?;
        let evidence = list_files(root, RUN_DIRECTORIES, true)?;
        if let Some(directory) = options.archive {
            evidence.ensure_outside(directory).map_err(|error| Error::Refused(error.to_string()))?;
        }
        let (selection, tree) = (select_runs(&evidence, session_ledgers.log.sessions(), options)?, &evidence.trees[0]);
        let classifier = Classifier {
            runs: &selection.runs,
            ambiguous_runs: &selection.ambiguous_runs,
            removes_unattributed_text: options.filter.list_criteria() == ["grep"],
            objects: tree.objects.iter().map(|object| object.digest).collect(),
            matchers: options.filter.clone().list_personal_values().map(|value| TextMatcher::new(value)).collect(),
        };
        let sessions = SessionClassifier::new(&session_ledgers, &selection, &classifier, options)?;
        let session_tree = &session_ledgers.evidence.trees[0];
        let all_files = evidence.files.iter().chain(&session_tree.session_files);
        let classify = |parser: &mut Parser, file: &File, line: RawLine<'_>| match file.is_in_session_directory() {
            true => sessions.classify(parser, line),
            false => classifier.classify(parser, file, line),
        };
        let sources = all_files.clone().map(|file| Source::new(file, FilePlan::default()));
        let mut files = fold_lines(sources, classify, FilePlan::add_lines)?;
        add_related_orphans(&mut files);

        let skipped = tree.skipped.iter().chain(&session_tree.skipped).filter(|entry| entry.reason.may_hold_evidence());
        let retain = |file: &str, line, cause: &dyn ToString| RetainedLine {
            file: redact::text(file).into(),
            line,
            cause: cause.to_string(),
        };
        let mut retained: Vec<_> = skipped.map(|entry| retain(&entry.name, None, &entry.reason)).collect();
        const UNSEARCHED: &str = "it could not be searched for the text, since it is unreadable or over 128 MiB";
        retained.extend(selection.object_search.unsearched.iter().map(|name| retain(name, None, &UNSEARCHED)));
        // A writer that is killed during a snapshot leaves its copy of the source.
        for entry in tree.skipped.iter().filter(|entry| !entry.reason.may_hold_evidence()) {
            let bytes = Store { root }.read(&entry.name, MAX_LINE_BYTES as u64)?.unwrap_or_default();
            let has_text = classifier.matchers.iter().any(|matcher| matcher.is_in_any_encoding(&bytes));
            retained.extend(
                has_text.then(|| retain(&entry.name, None, &"it contains the text, and is no evidence; delete it")),
            );
        }
        let (mut all, mut lines_by_file, mut paths) = (FilePlan::default(), BTreeMap::new(), Vec::new());
        for (file, Folded { state, is_truncated }) in all_files.zip(files) {
            let name = redact::text(&file.name).into_owned();
            if is_truncated || state.has_long_line {
                const CAUSE: &str = "it has damaged compressed data or a line over 128 MiB, so it cannot be read whole";
                if !state.lines.is_empty() {
                    return Err(Error::Refused(format!("cannot rewrite {name} without loss: {CAUSE}")));
                }
                retained.push(retain(&name, None, &CAUSE));
            }
            retained.extend(state.retained.iter().map(|(number, cause)| retain(&name, Some(*number), cause)));
            if !state.lines.is_empty() {
                lines_by_file.insert(name, state.lines.len() as u64);
                paths.push(file.path.clone());
            }
            all.lines.extend(state.lines);
            all.definition_count += state.definition_count;
            all.referenced_objects.extend(state.referenced_objects);
            all.kept_objects.extend(state.kept_objects);
        }
        if classifier.removes_unattributed_text {
            for object in
                tree.objects.iter().filter(|object| selection.object_search.matching.contains(&object.digest.into()))
            {
                all.referenced_objects.insert(object.digest);
                let is_kept = all.kept_objects.contains(&object.digest);
                retained.extend(
                    is_kept.then(|| retain(&object.name, None, &"it contains the text, but a line that stays uses it")),
                );
            }
        }
        all.lines.sort_unstable();
        let mut objects: Vec<_> = all.referenced_objects.difference(&all.kept_objects).copied().collect();
        objects.sort_unstable();
        let (first_started_at, last_started_at) = selection.start_times.unzip();
        let [session_count, open_sessions] =
            [SessionFate::Removed, SessionFate::MayBeOpen].map(|fate| sessions.count_sessions(fate));
        let (runs, lines) = (selection.runs, all.lines);
        let record = Removal {
            runs: runs.len() as u64,
            lines: lines.len() as u64,
            objects: objects.len() as u64,
            sessions: session_count,
            definitions: all.definition_count,
            first_started_at,
            last_started_at,
            ..options.create_empty_record()
        };
        let (nonce, snapshot_tools) = (Digest(generate_random_bytes()), selection.snapshot_tools.into_iter().collect());
        let journal = (record.lines + record.objects > 0).then_some(Journal {
            header: JournalHeader { nonce, record, objects, snapshot_tools },
            runs,
            lines,
        });
        let report = PruneReport {
            format_version: 1,
            is_sealed: tree.is_sealed,
            removal: journal.as_ref().map(|journal| journal.header.record.clone()),
            runs_by_tool: selection.counts_by_tool,
            lines_by_file,
            kept_runs: selection.kept_run_count,
            open_sessions,
            retained,
            unknown_names: selection.unknown_names,
            ..PruneReport::default()
        };
        let references = References { objects: all.referenced_objects, definitions: selection.referenced_definitions };
        Ok(Self { report, journal, references, paths })
    }
}

fn add_related_orphans(files: &mut [Folded<FilePlan>]) {
    let (mut links, mut orphans) = (Vec::new(), Vec::new());
    for (index, Folded { state, .. }) in files.iter_mut().enumerate() {
        links.append(&mut state.links);
        orphans.extend(state.orphans.drain(..).map(|(link, line)| (link, (index, line))));
    }
    select_related(orphans, &links).into_iter().for_each(|(index, line)| files[index].state.lines.push(line));
}

impl FilePlan {
    fn add_lines(&mut self, lines: Vec<MappedLine<ClassifiedLine>>) -> ControlFlow<()> {
        for MappedLine { number, offset, value: ClassifiedLine { role, digest, length, link, objects } } in lines {
            let line = RemovedLine { digest, offset, length };
            match role {
                LineRole::Removed | LineRole::RemovedDefinition => {
                    self.definition_count += u64::from(matches!(role, LineRole::RemovedDefinition));
                    self.lines.push(line);
                    self.links.extend(link);
                    self.referenced_objects.extend(objects);
                    continue;
                }
                LineRole::Orphan => self.orphans.extend(link.map(|link| (link, line))),
                LineRole::Kept => {}
                LineRole::Retained(cause) => self.retained.push((number, cause)),
                LineRole::TooLong => self.has_long_line = true,
            }
            self.kept_objects.extend(objects);
        }
        ControlFlow::Continue(())
    }
}
