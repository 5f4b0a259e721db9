//! The `conformance` command, which `auditline` and `cargo xtask` share.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Once;

use anyhow::{Context, Result, ensure};
use auditline_evidence::{Catalog, Detail, Evidence, Filter};
use auditline_gate::report::format_json;
use auditline_gate::{GateMode, ReportFormat};
use auditline_util::{escape_control_characters, ignore_broken_pipe, write_atomically};
use serde_json::json;

use crate::arguments::ConformanceArgs;
use crate::case::Corpus;
use crate::comparison::ComparisonReport;
use crate::driver::Target;
use crate::reader::{ReaderTarget, serve_built_in_reader};
use crate::report::{CaseLocation, CaseStatus, ConformanceReport};
use crate::server::{CallsFile, ServerTarget};
use crate::settings::Settings;
use crate::writer::generate::run_scenarios;
use crate::writer::{Replay, WriterTarget, serve_built_in_writer};
use crate::{child, gate, terminal};

const TEMPLATE: &str = include_str!("../adapters/python/writer.py");
const DEFAULT_FAILURES_DIRECTORY: &str = "auditline-failures";

/// A report, and the ids of the cases that the filters excluded from it.
type SuiteResult = (ConformanceReport, HashSet<String>);

/// Runs the command. `program` is how the user invokes this program, such as `["cargo", "xtask"]`. An error means that
/// the suite could not run.
pub fn run(args: &ConformanceArgs, program: &[&str]) -> Result<ExitCode> {
    if args.be_writer {
        serve_built_in_writer(io::stdin().lock(), io::stdout().lock())?;
    } else if args.be_reader {
        serve_built_in_reader(io::stdin().lock(), io::stdout().lock())?;
    } else if args.template {
        print_to_stdout(|out| out.write_all(TEMPLATE.as_bytes()))?;
    } else {
        return Invocation { args, program }.dispatch();
    }
    Ok(ExitCode::SUCCESS)
}

struct Invocation<'a> {
    args: &'a ConformanceArgs,
    program: &'a [&'a str],
}

impl Invocation<'_> {
    fn dispatch(&self) -> Result<ExitCode> {
        let args = self.args;
        let writer = WriterTarget { require: args.require.clone(), jobs: args.jobs };
        if let Some(root) = args.root.clone() {
            let calls = args.calls.as_deref().map(CallsFile::load).transpose()?.unwrap_or_default();
            self.run_target(&ServerTarget { root, calls, endpoint: args.build_endpoint()? }, GateMode::Server)
        } else if args.reader.is_some() {
            self.run_target(&ReaderTarget, GateMode::Reader)
        } else if args.list {
            self.run_target(&writer, GateMode::Writer)
        } else if args.writer.len() > 1 {
            self.compare_writers(&writer)
        } else {
            self.run_gated(GateMode::Writer, || self.test_writer(&writer))
        }
    }

    fn run_target(&self, target: &impl Target, mode: GateMode) -> Result<ExitCode> {
        if !self.args.list {
            return self.run_gated(mode, || self.run_corpus(target));
        }
        let mut corpus = target.load_corpus(&self.args.corpus)?;
        corpus.select_cases(&self.args.filters)?;
        print_to_stdout(|out| write_case_list(out, &corpus, self.args.format)).map(|()| ExitCode::SUCCESS)
    }

    /// Validates the gate's options, runs the suite, writes the reports, and returns the exit code.
    fn run_gated(&self, mode: GateMode, run_suite: impl FnOnce() -> Result<SuiteResult>) -> Result<ExitCode> {
        let ConformanceArgs { strict, format, .. } = *self.args;
        let gate = self.args.gate.open(mode)?;
        let (report, excluded_ids) = run_suite()?;
        let run = gate::build_gate_run(&report, mode, strict, excluded_ids);
        gate.finish(&run, format, &report, |out, known| match known {
            Some(known) => terminal::write_new_failures(out, &report, known),
            None => terminal::write_report(out, &report, strict),
        })
    }

    fn compare_writers(&self, target: &WriterTarget) -> Result<ExitCode> {
        let ConformanceArgs { gate, generate, keep, save, strict, .. } = self.args;
        let has_gate = gate.baseline.is_some() || gate.github || gate.output_paths().next().is_some();
        ensure!(
            !has_gate && generate.is_none() && keep.is_none() && save.is_none(),
            "--generate, --keep, --save and the options of the CI gate take one --writer"
        );
        let mut reports = Vec::new();
        for writer in &self.args.writer {
            let args = &ConformanceArgs { writer: vec![writer.clone()], ..self.args.clone() };
            reports.push(Invocation { args, ..*self }.test_writer(target)?.0);
        }
        let comparison = ComparisonReport::new(reports);
        let document = (self.args.format == ReportFormat::Json).then(|| format_json(&comparison)).transpose()?;
        print_to_stdout(|out| match document {
            Some(document) => out.write_all(document.as_bytes()),
            None => comparison.write_table(out, *strict),
        })?;
        Ok(comparison.writers.iter().map(|report| report.exit_status(*strict)).max().unwrap_or(2).into())
    }

    fn test_writer(&self, target: &WriterTarget) -> Result<SuiteResult> {
        match self.args.generate {
            Some(count) => self.run_generated(target, count),
            None if self.args.replay.is_empty() => self.run_corpus(target),
            None => self.run_replay(target),
        }
    }

    fn run_corpus(&self, target: &impl Target) -> Result<SuiteResult> {
        let mut corpus = target.load_corpus(&self.args.corpus)?;
        let excluded_ids = corpus.select_cases(&self.args.filters)?;
        let mut report = target.run(&self.prepare_run()?, &corpus)?;
        // A failed handshake is reported as a case, but it is not in the corpus and no filter selects it.
        let ids: HashSet<_> = corpus.cases.iter().map(|case| case.id.as_str()).collect();
        self.add_rerun_commands(&mut report, |id| ids.contains(id));
        Ok((report, excluded_ids))
    }

    fn run_replay(&self, target: &WriterTarget) -> Result<SuiteResult> {
        let ConformanceArgs { replay: paths, filters, save, keep, gate, .. } = self.args;
        let evidence = &Evidence::find(paths)?;
        for output in save.iter().chain(keep).map(PathBuf::as_path).chain(gate.output_paths()) {
            evidence.ensure_outside(output)?;
        }
        let name = paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(" + ");
        let catalog = &Catalog::read(evidence, &Filter::default(), Detail::Durable)?;
        let replay = Replay { evidence, catalog, name, filters, save_directory: save.as_deref() };
        let (mut report, excluded_ids) = replay.run(target, &self.prepare_run()?)?;
        self.add_rerun_commands(&mut report, |id| id.starts_with("replay/"));
        Ok((report, excluded_ids))
    }

    fn run_generated(&self, target: &WriterTarget, count: u32) -> Result<SuiteResult> {
        let seed = self.args.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let directory = self.args.save.as_deref().unwrap_or(Path::new(DEFAULT_FAILURES_DIRECTORY));
        let (mut report, shrunk_texts) = run_scenarios(count, seed, target, &self.prepare_run()?)?;
        for case in &mut report.cases {
            let location = case.location.take();
            if let Some(text) = shrunk_texts.get(&case.id) {
                let path = directory.join(format!("{}.jsonl", case.id.replace('/', "-")));
                write_atomically(&path, text.as_bytes()).with_context(|| format!("cannot save {}", path.display()))?;
                case.location = location.map(|location| CaseLocation { file: path.display().to_string(), ..location });
                let saved = ConformanceArgs { corpus: vec![path], ..self.args.clone() };
                case.rerun = Some(saved.format_rerun_command(self.program, &case.id));
                case.complexity = 0;
            }
        }
        Ok((report, HashSet::new()))
    }

    /// After this call, Ctrl-C takes effect only while a suite runs.
    fn prepare_run(&self) -> Result<Settings> {
        static HANDLER: Once = Once::new();
        let mut installed = Ok(());
        HANDLER.call_once(|| installed = child::catch_interrupts());
        installed.and_then(|()| self.args.build_settings())
    }

    fn add_rerun_commands(&self, report: &mut ConformanceReport, is_selectable: impl Fn(&str) -> bool) {
        let failures = report.cases.iter_mut().filter(|case| case.status == CaseStatus::Failed);
        for case in failures.filter(|case| is_selectable(&case.id)) {
            case.rerun = Some(self.args.format_rerun_command(self.program, &case.id));
        }
    }
}

type Stdout = BufWriter<anstream::AutoStream<io::StdoutLock<'static>>>;

/// Ignores a broken pipe, so that `| head` does not change the exit code.
fn print_to_stdout(write: impl FnOnce(&mut Stdout) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(anstream::stdout().lock());
    ignore_broken_pipe(write(&mut out).and_then(|()| out.flush())).context("cannot write to stdout")
}

fn write_case_list<Body>(out: &mut impl Write, corpus: &Corpus<Body>, format: ReportFormat) -> io::Result<()> {
    if format == ReportFormat::Json {
        let cases = corpus.cases.iter().map(|case| {
            json!({"id": case.id, "level": case.level(), "requirement": case.requirement.id, "about": case.about})
        });
        return writeln!(out, "{:#}", json!({"corpus": corpus.info, "cases": cases.collect::<Vec<_>>()}));
    }
    let width = corpus.cases.iter().map(|case| case.id.len()).max().unwrap_or(0);
    corpus.cases.iter().try_for_each(|case| {
        let (id, about) = (escape_control_characters(&case.id), escape_control_characters(&case.about));
        writeln!(out, "{id:width$}  {:6}  {:21}  {about}", case.level(), case.requirement.id)
    })
}
