//! The assertions for each writer, and for the set of writers.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::time::Duration;

use auditline_check::requirement::{self, Audience, Requirement};
use auditline_conformance::report::{CaseResult, ConformanceReport, Level};
use auditline_conformance::writer::{Case, Corpus, WriterTarget};
use auditline_conformance::{CommandLine, Settings, Target};
use libtest_mimic::Failed;

use crate::correct::{VALID_VARIANTS, ValidVariant};
use crate::faulty::{self, Mutant};
use crate::reference::Hooks;

pub const SERVE: &str = "serve";

/// The id prefixes of the cases that take most of the suite's time in a debug build.
const SLOW_PREFIXES: [&str; 3] = ["count/", "race/", "size/"];
/// The correct writers that also run the slow cases, because they differ in how they use files or the clock.
const SLOW_CASE_VARIANTS: [&str; 5] =
    ["reference", "no-clock", "cached-handles", "handle-for-each-call", "ends-calls-at-open"];

static CORPUS: LazyLock<Corpus> = LazyLock::new(Corpus::built_in);

pub fn list_writers() -> impl Iterator<Item = (&'static str, Hooks)> {
    let correct = VALID_VARIANTS.iter().map(|variant| (variant.name, variant.hooks));
    correct.chain(faulty::list_mutants().map(|mutant| (mutant.name, mutant.hooks)))
}

/// Asserts that a case for the violated requirement reports it, and that a `should` fault fails no `must` case.
pub fn assert_detected(mutant: &Mutant) -> Result<(), Failed> {
    let Mutant { name, description, requirement, reported_as, .. } = *mutant;
    let is_named = |id: &str| id == requirement.id || reported_as.is_some_and(|other| id == other.id);
    let is_detected = |report: &ConformanceReport| {
        report.failures().flat_map(|case| &case.problems).any(|problem| is_named(&problem.requirement))
    };
    let is_own = |case: &Case| case.requirement == requirement || case.also_tested.contains(&requirement);
    let mut own_report = run(name, |case| is_own(case) && !is_slow(case))?;
    if !is_detected(&own_report) {
        own_report = run(name, is_own)?;
    }
    if !is_detected(&own_report) {
        let summary = format!("no case for `{}` names it for the writer that {description}", requirement.id);
        return Err(describe_failures(&summary, name, own_report.failures()));
    }
    if Level::from_requirement(requirement) == Level::Should {
        let all = run(name, |case| !is_slow(case))?;
        if all.exit_status(false) != 0 {
            return Err(describe_failures(
                "a `should` fault fails a `must` case",
                name,
                all.failures().filter(is_must),
            ));
        }
    }
    Ok(())
}

pub fn assert_passes(variant: &ValidVariant) -> Result<(), Failed> {
    let report = run(variant.name, |case| !is_slow(case) || SLOW_CASE_VARIANTS.contains(&variant.name))?;
    if report.exit_status(variant.strict) == 0 {
        return Ok(());
    }
    let alarms = report.failures().filter(|case| variant.strict || is_must(case));
    Err(describe_failures(&format!("false alarm for a correct writer ({})", variant.description), variant.name, alarms))
}

pub fn names_are_unique() -> Result<(), Failed> {
    let mut seen = HashSet::new();
    let repeated: Vec<_> = list_writers().map(|(name, _)| name).filter(|&name| !seen.insert(name)).collect();
    assert_eq!(repeated, [""; 0]);
    Ok(())
}

pub fn each_requirement_has_a_faulty_writer() -> Result<(), Failed> {
    let is_uncovered =
        |&requirement: &&Requirement| faulty::list_mutants().all(|mutant| mutant.requirement != requirement);
    let uncovered: Vec<_> = list_writer_requirements().filter(is_uncovered).map(|requirement| requirement.id).collect();
    assert_eq!(uncovered, [""; 0]);
    Ok(())
}

pub fn docs_state_the_strength() -> Result<(), Failed> {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/strength.md"))?;
    let counts = [
        ("Requirements on writers covered", list_writer_requirements().count()),
        ("Faulty writers caught", faulty::list_mutants().count()),
        ("Correct writers passed", VALID_VARIANTS.len()),
    ];
    for (measure, count) in counts {
        let row = format!("| {measure} | {count} of {count} |");
        assert!(page.contains(&row), "docs/strength.md should have the row\n{row}");
    }
    Ok(())
}

fn list_writer_requirements() -> impl Iterator<Item = &'static Requirement> {
    requirement::ALL.iter().copied().filter(|requirement| requirement.audience == Audience::Writers)
}

fn run(name: &str, is_selected: impl Fn(&Case) -> bool) -> Result<ConformanceReport, Failed> {
    let cases = CORPUS.cases.iter().filter(|case| is_selected(case)).cloned().collect();
    // One job, because the trials already run in parallel.
    let target = WriterTarget { jobs: Some(NonZeroUsize::MIN), ..WriterTarget::default() };
    Ok(target.run(&build_settings(name)?, &Corpus { info: CORPUS.info.clone(), cases })?)
}

/// The long timeout tolerates a loaded machine.
pub fn build_settings(name: &str) -> Result<Settings, Failed> {
    Ok(Settings { timeout: Duration::from_secs(120), ..Settings::new(CommandLine::parse(format_command(name))?) })
}

fn is_slow(case: &Case) -> bool {
    SLOW_PREFIXES.iter().any(|prefix| case.id.starts_with(prefix))
}

fn format_command(name: &str) -> String {
    let program = std::env::current_exe().expect("this program has a path");
    shell_words::join([&*program.to_string_lossy(), SERVE, name])
}

fn is_must(case: &&CaseResult) -> bool {
    case.level == Level::Must
}

fn describe_failures<'a>(summary: &str, name: &str, failures: impl Iterator<Item = &'a CaseResult>) -> Failed {
    let describe = |case: &CaseResult| {
        let problem = &case.problems[0];
        let found = problem.found.as_deref().or(problem.detail.as_deref()).unwrap_or_default();
        format!("  {} [{}] {}: {found}\n", case.id, problem.requirement, problem.message)
    };
    let failures: String = failures.take(5).map(describe).collect();
    format!("{summary}\n{failures}reproduce with: cargo xtask conformance --writer {:?}", format_command(name)).into()
}
