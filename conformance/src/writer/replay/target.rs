//! Runs the cases of a trail, and saves them.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use auditline::Digest;
use auditline_check::requirement::RUN_PAIR;
use auditline_evidence::{Catalog, Evidence, Location};
use auditline_util::{AtomicFile, Permissions, format_count};

use super::cases::{CaseBuilder, ReplayedCase};
use crate::case::Case;
use crate::case::files::FORMAT_LINE;
use crate::report::{CaseLocation, CaseResult, ConformanceReport, CorpusInfo, ReplaySummary, SkippedRuns};
use crate::settings::Settings;
use crate::writer::corpus::Corpus;
use crate::writer::target::{WriterSuite, WriterTarget};

/// A batch of cases is in memory at one time, and becomes one file when saved.
const BATCH_BYTES: usize = 4 << 20;

pub struct Replay<'a> {
    pub evidence: &'a Evidence,
    pub catalog: &'a Catalog<'a>,
    /// The name of the trail in reports.
    pub name: String,
    /// Only the cases whose id contains one of these texts are run, if there is any.
    pub filters: &'a [String],
    pub save_directory: Option<&'a Path>,
}

/// The cases in one text, with the record that each of its steps is derived from.
#[derive(Default)]
struct Batch {
    first_id: String,
    text: String,
    line_count: usize,
    origins: Vec<(usize, Location<'static>)>,
    run_counts: HashMap<String, usize>,
}

impl Replay<'_> {
    /// Returns the report, and the ids of the cases that the filters exclude.
    pub fn run(&self, target: &WriterTarget, settings: &Settings) -> Result<(ConformanceReport, HashSet<String>)> {
        let mut suite = WriterSuite::start(settings)?;
        let mut builder = CaseBuilder::new(self.evidence, self.catalog, suite.context.list_capabilities());
        let mut results = suite.check_prerequisites(target);
        let (mut excluded_ids, mut digests, mut replayed_runs) = (HashSet::new(), String::new(), 0);
        while suite.is_ready()
            && let Some(batch) = self.build_batch(&mut builder, &mut excluded_ids)?
        {
            let file_name = format!("{}.jsonl", batch.first_id.replace('/', "-"));
            let saved_path = self.save_directory.map(|directory| save_batch(directory, &file_name, &batch.text));
            let file = saved_path.transpose()?.map_or(file_name, |path| path.display().to_string());
            let corpus = Corpus::parse(&file, &[(&file, &batch.text)])?;
            digests += &corpus.info.version;
            for mut result in suite.run_batch(target, &corpus.cases)? {
                replayed_runs += if result.skipped_because.is_none() { batch.run_counts[&result.id] } else { 0 };
                result.location = batch.find_origin(&result).map(|origin| self.locate_record(origin));
                results.push(result);
            }
        }
        let is_unmatched = !excluded_ids.is_empty() && digests.is_empty();
        ensure!(!is_unmatched, "no case matches {:?}; a case is named after its first run", self.filters.join(" "));

        let mut skipped = Vec::new();
        for (reason, (runs, first_run)) in builder.skipped {
            let about = format!("{} of a trail, not replayed", format_count(runs, "run"));
            results.push(Case::new(&format!("replay/{first_run}"), RUN_PAIR, &about, ()).skip(reason.to_string()));
            skipped.push(SkippedRuns { reason: reason.to_string(), runs, first_run });
        }
        let version = Digest::from_bytes(digests.as_bytes()).prefix().to_string();
        let info = CorpusInfo { name: format!("replay of {}", self.name), version };
        let (runs, limits) = (self.catalog.runs().len(), self.catalog.limits().clone());
        let replay = Some(ReplaySummary { runs, replayed_runs, skipped, limits });
        Ok((ConformanceReport { replay, ..suite.build_report(&info, results)? }, excluded_ids))
    }

    fn build_batch(&self, builder: &mut CaseBuilder<'_>, excluded_ids: &mut HashSet<String>) -> Result<Option<Batch>> {
        let mut batch = Batch { text: format!("{FORMAT_LINE}\n"), line_count: 1, ..Batch::default() };
        while batch.text.len() < BATCH_BYTES
            && let Some(case) = builder.build_next_case()?
        {
            crate::child::stop_if_interrupted()?;
            if self.filters.is_empty() || self.filters.iter().any(|filter| case.id.contains(filter)) {
                batch.add_case(case);
            } else {
                excluded_ids.insert(case.id);
            }
        }
        Ok((!batch.run_counts.is_empty()).then_some(batch))
    }

    fn locate_record(&self, origin: &Location<'_>) -> CaseLocation {
        let root = self.evidence.trees.first().filter(|tree| tree.is_root && origin.root.is_none());
        let path = root.map_or_else(PathBuf::new, |tree| tree.path.clone()).join(&*origin.path());
        CaseLocation { file: path.display().to_string(), line: origin.line.unwrap_or(1) as usize }
    }
}

impl Batch {
    fn add_case(&mut self, case: ReplayedCase) {
        if self.first_id.is_empty() {
            self.first_id = case.id.clone();
        }
        // Lines count from 1, and a blank line precedes the header.
        let header_line = self.line_count + 2;
        self.origins.extend(case.origins.into_iter().map(|(index, origin)| (header_line + index, origin)));
        self.line_count += 1 + case.lines.len();
        self.text.extend(["\n", &case.lines.join("\n"), "\n"]);
        self.run_counts.insert(case.id, case.run_count);
    }

    /// Returns the record of the step that failed, or else that of the case's first step.
    fn find_origin(&self, result: &CaseResult) -> Option<&Location<'static>> {
        let is_at_step = result.problems.first().is_some_and(|problem| problem.case_line.is_some());
        let line = result.location.as_ref()?.line + usize::from(!is_at_step);
        let count = self.origins.partition_point(|&(first_line, _)| first_line <= line);
        self.origins[..count].last().map(|(_, origin)| origin)
    }
}

/// The file is owner-only, as the trail is.
fn save_batch(directory: &Path, file_name: &str, text: &str) -> Result<PathBuf> {
    let path = directory.join(file_name);
    let write = || {
        fs::create_dir_all(directory)?;
        let mut file = AtomicFile::create(&path, Permissions::OwnerOnly)?;
        file.write_all(text.as_bytes())?;
        file.stage()?.commit()
    };
    write().with_context(|| format!("cannot save {}", path.display()))?;
    Ok(path)
}
