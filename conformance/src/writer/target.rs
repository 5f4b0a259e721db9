//! Distributes the cases of a corpus over several writer processes.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::{iter, thread};

use anyhow::Result;
use auditline_check::requirement::PROTOCOL;
use clap::ValueEnum;

use super::corpus::{BUILT_IN, Case, Corpus};
use super::protocol::Capability;
use super::runner::{CaseRunner, open_root};
use super::script::Script;
use crate::case::files::CaseText;
use crate::driver::{AbortPolicy, Target, build_report, fail_handshake};
use crate::protocol::ProtocolFailure;
use crate::report::{CAPABILITY_PREFIX, CaseResult, ConformanceReport, CorpusInfo, Problem, Subject};
use crate::session::Session;
use crate::settings::{ScratchDirectory, Settings};

const MAX_DEFAULT_JOBS: NonZeroUsize = NonZeroUsize::new(4).unwrap();
/// The comparison recurses once for each nesting level of a value.
const STACK_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, Default)]
pub struct WriterTarget {
    /// The capabilities whose absence is a failure.
    pub require: Vec<Capability>,
    /// The number of writer processes. The default is the number of cores, at most 4.
    pub jobs: Option<NonZeroUsize>,
}

impl Target for WriterTarget {
    type Body = CaseText<Capability>;

    const CASE_EXTENSION: &str = "jsonl";
    const BUILT_IN_FILES: &[(&str, &str)] = BUILT_IN;

    fn parse_corpus(&self, name: &str, files: &[(String, String)]) -> Result<Corpus> {
        Corpus::parse(name, files)
    }

    fn run(&self, settings: &Settings, corpus: &Corpus) -> Result<ConformanceReport> {
        WriterSuite::start(settings)?.run(self, corpus)
    }
}

/// A started writer and the scratch directory for its trees.
pub struct WriterSuite<'a> {
    /// The process that answered the handshake. Declared first, so that it is killed before `scratch` is deleted.
    pub first_runner: CaseRunner<'a>,
    pub context: SuiteContext<'a>,
    handshake_failure: Option<ProtocolFailure>,
    policy: AbortPolicy,
    /// The number of cases in the batches so far.
    case_count: usize,
}

/// The state that all workers share.
pub struct SuiteContext<'a> {
    settings: &'a Settings,
    subject: Subject,
    /// Trees are kept until the batch ends, because a writer may still finish a call in an earlier root.
    scratch: ScratchDirectory,
}

impl<'a> WriterSuite<'a> {
    pub fn start(settings: &'a Settings) -> Result<Self> {
        let scratch = ScratchDirectory::create(settings)?;
        let mut session = Session::start(settings, "writer", &[])?;
        let handshake = open_root(&mut session, format!("{}/handshake", scratch.path).as_ref());
        let reply = handshake.as_ref().cloned().unwrap_or_default();
        let context = SuiteContext { settings, subject: reply.into_subject(&settings.command), scratch };
        let (first_runner, policy) = (context.create_runner(Some(session)), AbortPolicy::new(settings));
        Ok(Self { first_runner, context, handshake_failure: handshake.err(), policy, case_count: 0 })
    }

    pub fn run(mut self, target: &WriterTarget, corpus: &Corpus) -> Result<ConformanceReport> {
        let mut results = self.check_prerequisites(target);
        if self.is_ready() {
            results.extend(self.run_batch(target, &corpus.cases)?);
        }
        self.build_report(&corpus.info, results)
    }

    pub fn build_report(&self, corpus: &CorpusInfo, mut results: Vec<CaseResult>) -> Result<ConformanceReport> {
        results.extend(self.context.settings.schemas.list_unused_schemas());
        build_report(self.context.subject.clone(), corpus, results)
    }

    /// Whether the writer answered the handshake.
    pub fn is_ready(&self) -> bool {
        self.handshake_failure.is_none()
    }

    /// Returns a failed case for the handshake, or for each required capability that the writer lacks.
    pub fn check_prerequisites(&self, target: &WriterTarget) -> Vec<CaseResult> {
        match &self.handshake_failure {
            Some(failure) => fail_handshake("The writer answers `open`", failure.clone()),
            None => self.context.check_capabilities(&target.require),
        }
    }

    /// Runs `cases`, and ends the writer's processes. The trees of the previous batch are deleted first.
    pub fn run_batch(&mut self, target: &WriterTarget, cases: &[Case]) -> Result<Vec<CaseResult>> {
        if self.case_count > 0 && self.context.settings.keep.is_none() {
            self.context.scratch = ScratchDirectory::create(self.context.settings)?;
        }
        let first_runner = std::mem::replace(&mut self.first_runner, self.context.create_runner(None));
        let first_number = self.case_count + 1;
        self.case_count += cases.len();
        self.context.run_workers(first_runner, target.jobs, &self.policy, first_number, cases)
    }
}

impl<'a> SuiteContext<'a> {
    pub fn has_capability(&self, capability: Capability) -> bool {
        self.subject.capabilities.contains(&capability.to_string())
    }

    pub fn list_capabilities(&self) -> Vec<Capability> {
        Capability::value_variants().iter().copied().filter(|&capability| self.has_capability(capability)).collect()
    }

    /// `number` must be unique within the suite: it names the case's directory.
    pub fn compile_case(&self, case: &Case, number: usize) -> Result<Script> {
        let directory = format!("{}/{number}-{:.100}/project", self.scratch.path, case.id.replace('/', "-"));
        Script::compile(case, number, &directory)
    }

    fn create_runner(&self, session: Option<Session<'a>>) -> CaseRunner<'a> {
        CaseRunner::new(self.settings, self.has_capability(Capability::Clock), session)
    }

    fn check_capabilities(&self, required: &[Capability]) -> Vec<CaseResult> {
        let missing: BTreeSet<_> = required.iter().filter(|&&capability| !self.has_capability(capability)).collect();
        let fail_capability = |capability: &Capability| {
            let problem = Problem::new(PROTOCOL, format!("the writer lacks the required capability `{capability}`"));
            let about = "The writer has a capability named by `--require`";
            crate::case::Case::new(&format!("{CAPABILITY_PREFIX}{capability}"), PROTOCOL, about, ())
                .evaluate(vec![problem])
        };
        missing.into_iter().map(fail_capability).collect()
    }

    /// Assigns the cases round-robin, so that each process gets the same cases on every run.
    fn run_workers(
        &self,
        first: CaseRunner<'a>,
        jobs: Option<NonZeroUsize>,
        policy: &AbortPolicy,
        first_number: usize,
        cases: &[Case],
    ) -> Result<Vec<CaseResult>> {
        let default_jobs = || thread::available_parallelism().unwrap_or(NonZeroUsize::MIN).min(MAX_DEFAULT_JOBS);
        let job_count = if self.settings.trace { 1 } else { jobs.unwrap_or_else(default_jobs).get().min(cases.len()) };
        let runners = iter::once(first).chain(iter::repeat_with(|| self.create_runner(None)));
        let mut partitions = thread::scope(|scope| {
            let mut workers = Vec::new();
            for (job, mut runner) in runners.take(job_count).enumerate() {
                let run_partition = move || {
                    let results = policy.run_cases(
                        (first_number..).zip(cases).skip(job).step_by(job_count),
                        |case, number| self.prepare_case(case, number),
                        |case, script| runner.run_case(case, script),
                    )?;
                    runner.close_session();
                    Ok(results.into_iter())
                };
                workers.push(thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run_partition)?);
            }
            let partitions = workers.into_iter().map(|worker| worker.join().expect("a worker does not panic"));
            partitions.collect::<Result<Vec<_>>>()
        })?;
        Ok((0..cases.len()).filter_map(|index| partitions[index % job_count].next()).collect())
    }

    fn prepare_case(&self, case: &Case, number: usize) -> Result<Result<Script, String>> {
        let script = self.compile_case(case, number)?;
        Ok(match script.needs.iter().find(|&&capability| !self.has_capability(capability)) {
            Some(capability) => Err(format!("the writer lacks the capability `{capability}`")),
            None => Ok(script),
        })
    }
}
