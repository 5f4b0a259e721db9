//! Tests the reader target: it must detect each faulty reader, and pass each correct one. `readers serve NAME` runs
//! this program as one of those readers.

mod corpus;
mod variants;

use std::process::ExitCode;
use std::time::Duration;

use auditline_conformance::reader::{Corpus, ReaderTarget};
use auditline_conformance::report::Level;
use auditline_conformance::{CommandLine, ConformanceReport, Settings, Target};
use libtest_mimic::{Arguments, Failed, Trial};
use variants::{ExpectedResult, VARIANTS, Variant};

const BUILT_IN: &str = "built-in";

fn main() -> ExitCode {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [mode, name] if mode == "serve" && name == BUILT_IN => {
            auditline_conformance::reader::serve_built_in_reader(std::io::stdin().lock(), std::io::stdout()).unwrap();
        }
        [mode, name] if mode == "serve" => VARIANTS.iter().find(|variant| variant.name == name).unwrap().serve(),
        _ => return libtest_mimic::run(&Arguments::from_args(), list_trials()).exit_code(),
    }
    ExitCode::SUCCESS
}

fn list_trials() -> Vec<Trial> {
    let build_trial = |name, test: fn()| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let suite_tests = [
        build_trial("built_in_reader_passes_every_case", built_in_reader_passes_every_case),
        build_trial("timeout_aborts_the_suite", timeout_aborts_the_suite),
        build_trial(
            "corpus::file_has_the_bytes_that_the_case_describes",
            corpus::file_has_the_bytes_that_the_case_describes,
        ),
        build_trial("corpus::parse_error_names_its_line", corpus::parse_error_names_its_line),
    ];
    let terminating = VARIANTS.iter().filter(|variant| !matches!(variant.expect, ExpectedResult::Hangs));
    terminating.map(|variant| Trial::test(variant.name, || check_variant(variant))).chain(suite_tests).collect()
}

fn build_settings(name: &str) -> Settings {
    let reader = CommandLine::new(std::env::current_exe().unwrap(), ["serve", name]);
    // A long timeout, so that a slow reply on a loaded machine is not a failure.
    Settings { timeout: Duration::from_secs(300), ..Settings::new(reader) }
}

/// The long line takes more time than all other cases together.
fn load_quick_corpus() -> Corpus {
    let mut corpus = Corpus::built_in();
    corpus.cases.retain(|case| case.id != "odd/long-line");
    corpus
}

fn format_failures(report: &ConformanceReport) -> String {
    report.failures().map(auditline_conformance::format_failure).take(5).collect()
}

fn built_in_reader_passes_every_case() {
    let corpus = Corpus::built_in();
    let report = ReaderTarget.run(&build_settings(BUILT_IN), &corpus).unwrap();
    assert_eq!(report.summary.passed, corpus.cases.len(), "{}", format_failures(&report));
}

fn timeout_aborts_the_suite() {
    let report = ReaderTarget
        .run(&Settings { timeout: Duration::from_secs(1), ..build_settings("hangs") }, &load_quick_corpus())
        .unwrap();
    assert_eq!((report.summary.passed, report.exit_status(false)), (0, 1));
    assert!(report.summary.failed <= 2 && format_failures(&report).contains("the reader gave no reply"), "{report:?}");
}

fn check_variant(variant: &Variant) -> Result<(), Failed> {
    let report = ReaderTarget.run(&build_settings(variant.name), &load_quick_corpus())?;
    let is_expected = match variant.expect {
        ExpectedResult::Fails(id, requirement, message) => {
            let case = report.failures().find(|case| case.id == id);
            let level = Level::from_requirement(requirement);
            case.and_then(|case| case.cause())
                .is_some_and(|cause| cause.0 == requirement.id && cause.1.contains(message))
                && report.exit_status(false) == u8::from(level == Level::Must)
        }
        ExpectedResult::Passes | ExpectedResult::Hangs => report.summary.passed == report.summary.cases,
    };
    if is_expected { Ok(()) } else { Err(format!("{:?}\n{}", report.summary, format_failures(&report)).into()) }
}
