//! The target-independent part of a suite: the [`Target`] interface, the case loop and the abort policy.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use anyhow::{Result, ensure};
use auditline_check::requirement::PROTOCOL;

use crate::case::files::read_files;
use crate::case::{Case, Corpus};
use crate::child;
use crate::protocol::ProtocolFailure;
use crate::report::{
    CaseCounts, CaseResult, CaseStatus, ConformanceReport, CorpusInfo, HANDSHAKE, Level, STOPPED_EARLY, Subject,
};
use crate::settings::Settings;

/// A suite is aborted when it reaches either limit.
pub const MAX_TIMEOUTS: usize = 2;
pub const MAX_PROTOCOL_FAILURES: usize = 10;

/// As `--corpus` or `--writer`: the one that is embedded in the binary.
pub const BUILT_IN: &str = "built-in";

/// A kind of program under test: a writer, a reader or a server.
pub trait Target {
    /// What a case contains besides its header.
    type Body;

    /// The extension of its case files.
    const CASE_EXTENSION: &str;
    /// The name and text of each embedded case file.
    const BUILT_IN_FILES: &[(&str, &str)];

    /// Parses `files`, given as name and text.
    fn parse_corpus(&self, name: &str, files: &[(String, String)]) -> Result<Corpus<Self::Body>>;

    /// Loads the cases of each source: a file, a directory, or `built-in`, which is also the default.
    fn load_corpus(&self, sources: &[PathBuf]) -> Result<Corpus<Self::Body>> {
        let default = [BUILT_IN.into()];
        let sources = if sources.is_empty() { &default } else { sources };
        let mut files = Vec::new();
        for source in sources {
            let file_count = files.len();
            if source.as_os_str() == BUILT_IN {
                files.extend(Self::BUILT_IN_FILES.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())));
            } else {
                files.extend(read_files(source, Self::CASE_EXTENSION)?);
            }
            let (name, extension) = (source.display(), Self::CASE_EXTENSION);
            ensure!(files.len() > file_count, "{name} holds no case; cases are in files that end in .{extension}");
        }
        let names: Vec<_> = sources.iter().map(|source| source.to_string_lossy()).collect();
        self.parse_corpus(&names.join(" + "), &files)
    }

    /// Runs every case of `corpus`. Every fault of the program is in the report. An error means that the
    /// suite could not run, for example because a case is invalid or the program does not exist.
    fn run(&self, settings: &Settings, corpus: &Corpus<Self::Body>) -> Result<ConformanceReport>;
}

/// Fails after Ctrl-C, because the results are then incomplete.
pub fn build_report(subject: Subject, corpus: &CorpusInfo, cases: Vec<CaseResult>) -> Result<ConformanceReport> {
    child::stop_if_interrupted()?;
    let count = |status| cases.iter().filter(|case| case.status == status).count();
    let [passed, failed, skipped] = [CaseStatus::Passed, CaseStatus::Failed, CaseStatus::Skipped].map(count);
    let summary = CaseCounts { cases: cases.len(), passed, failed, skipped };
    Ok(ConformanceReport { report_version: 1, subject, corpus: corpus.clone(), summary, replay: None, cases })
}

/// The result that replaces all others when the handshake fails.
pub fn fail_handshake(about: &str, failure: ProtocolFailure) -> Vec<CaseResult> {
    vec![Case::new(HANDSHAKE, PROTOCOL, about, ()).evaluate(vec![*failure.problem])]
}

pub struct CaseExecution {
    pub result: CaseResult,
    pub has_protocol_failure: bool,
    pub has_timeout: bool,
}

/// Decides when to skip the remaining cases. All workers of a suite share one.
pub struct AbortPolicy {
    fail_fast: bool,
    is_aborted: AtomicBool,
    timeout_count: AtomicUsize,
}

impl AbortPolicy {
    pub fn new(settings: &Settings) -> Self {
        Self { fail_fast: settings.fail_fast, is_aborted: AtomicBool::new(false), timeout_count: AtomicUsize::new(0) }
    }

    /// Runs one worker's numbered `cases` in order. `prepare` returns the input for `execute`, or a reason to skip.
    pub fn run_cases<'c, Body: 'c, Input>(
        &self,
        cases: impl Iterator<Item = (usize, &'c Case<Body>)>,
        prepare: impl Fn(&Case<Body>, usize) -> Result<Result<Input, String>>,
        mut execute: impl FnMut(&Case<Body>, &Input) -> Result<CaseExecution>,
    ) -> Result<Vec<CaseResult>> {
        let mut consecutive_failures = 0;
        let run_case = |(number, case): (usize, &Case<Body>)| {
            child::stop_if_interrupted()?;
            Ok(match prepare(case, number)? {
                Err(reason) => case.skip(reason),
                Ok(_) if self.is_aborted.load(Relaxed) => case.skip(STOPPED_EARLY),
                Ok(input) => self.record_result(execute(case, &input)?, &mut consecutive_failures),
            })
        };
        cases.map(run_case).collect::<Result<_>>().inspect_err(|_| self.is_aborted.store(true, Relaxed))
    }

    fn record_result(&self, execution: CaseExecution, consecutive_failures: &mut usize) -> CaseResult {
        let CaseExecution { result, has_protocol_failure, has_timeout } = execution;
        *consecutive_failures = if has_protocol_failure { *consecutive_failures + 1 } else { 0 };
        let timeout_count = if has_timeout { self.timeout_count.fetch_add(1, Relaxed) + 1 } else { 0 };
        let is_over_limit = timeout_count >= MAX_TIMEOUTS || *consecutive_failures >= MAX_PROTOCOL_FAILURES;
        // Aborting after a `should` failure would skip the cases that determine the exit status.
        if result.status == CaseStatus::Failed && (self.fail_fast || is_over_limit && result.level == Level::Must) {
            self.is_aborted.store(true, Relaxed);
        }
        result
    }
}
