//! Tests the server target: it must pass each valid server, and detect each faulty one.

mod corpora;
mod faulty;
mod harness;
mod http_command;
mod http_variants;
mod mock;
mod safety;
mod valid;

use std::path::Path;
use std::process::ExitCode;

use auditline_conformance::report::{CaseStatus, TRAIL_WRITTEN};
use faulty::{MUTANTS, Mutant};
use harness::{HTTP_PREFIX, Project, SERVE, get_case};
use http_variants::{HTTP_MUTANTS, HTTP_VALID_VARIANTS};
use libtest_mimic::{Arguments, Failed, Trial};
use mock::{Flow, Hook, Listing};
use valid::{VALID_VARIANTS, ValidVariant};

/// The trials mostly wait, so more of them run at once than there are cores.
const TEST_THREADS: usize = 16;

const INCOMPLETE_LISTINGS: [(&str, &[Hook]); 4] = [
    ("repeated-cursor", &[Hook::Listing(Listing::RepeatedCursor)]),
    ("endless-pages", &[Hook::Listing(Listing::Endless)]),
    ("second-page-fails", &[Hook::Listing(Listing::SecondPageFails)]),
    ("no-listing", &[Hook::Listing(Listing::Unsupported)]),
];
const OTHER_VARIANTS: [(&str, &[Hook]); 2] =
    [("empty-cursor", &[Hook::Listing(Listing::EmptyCursor)]), ("other-root", &[Hook::Flow(Flow::OtherRoot)])];

macro_rules! named_trials {
    ($($(#[$attribute:meta])* $function:path,)*) => {
        [$($(#[$attribute])* Trial::test(stringify!($function), $function)),*]
    };
}

fn main() -> ExitCode {
    let succeeded = match &std::env::args().collect::<Vec<_>>()[..] {
        [_, mode, variant, root] if mode == SERVE => {
            let serve = if variant.starts_with(HTTP_PREFIX) { mock::serve_http } else { mock::serve };
            serve(find_hooks(variant), Path::new(root)).is_ok()
        }
        [_, mode, ..] if mode == http_command::CONFORMANCE => return http_command::run_command(),
        [_, mode, root] if mode == safety::PROBE => safety::run_unwritable_probe(Path::new(root)).is_ok(),
        _ => {
            let mut arguments = Arguments::from_args();
            arguments.test_threads.get_or_insert(TEST_THREADS);
            !libtest_mimic::run(&arguments, list_trials()).has_failed()
        }
    };
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn find_hooks(name: &str) -> &'static [Hook] {
    let valid = list_valid_variants().map(|variant| (variant.name, variant.hooks));
    let faulty = list_mutants().map(|mutant| (mutant.name, mutant.hooks));
    let mut variants =
        valid.chain(faulty).chain(INCOMPLETE_LISTINGS).chain(OTHER_VARIANTS).chain(http_command::COMMAND_VARIANTS);
    variants.find(|variant| variant.0 == name).expect("the variant exists").1
}

fn list_valid_variants() -> impl Iterator<Item = &'static ValidVariant> {
    VALID_VARIANTS.iter().chain(HTTP_VALID_VARIANTS)
}

fn list_mutants() -> impl Iterator<Item = &'static Mutant> {
    HTTP_MUTANTS.iter().chain(MUTANTS)
}

fn list_trials() -> Vec<Trial> {
    let valid =
        list_valid_variants().map(|variant| Trial::test(format!("valid::{}", variant.name), || assert_passes(variant)));
    let faulty =
        list_mutants().map(|mutant| Trial::test(format!("faulty::{}", mutant.name), || assert_detected(mutant)));
    let listings = INCOMPLETE_LISTINGS
        .map(|(name, _)| Trial::test(format!("safety::{name}"), || safety::incomplete_listing_runs_no_real_tool(name)));
    let others = named_trials![
        wrong_root_reports_one_failure,
        misspelled_tool_is_an_error,
        documented_counts_are_current,
        corpora::invalid_probe_names_its_line_and_cause,
        corpora::own_probe_calls_only_listed_tools,
        corpora::schema_applies_only_to_new_records,
        corpora::version_depends_on_every_input,
        corpora::http_probes_exist_only_for_a_url,
        http_command::unusable_url_exits_with_2,
        http_command::server_that_is_down_exits_with_2,
        http_command::certificate_is_verified,
        http_command::loopback_ignores_proxy_variables,
        http_command::no_output_has_a_secret,
        http_command::earlier_leak_is_not_reported_again,
        every_http_case_detects_a_fault,
        safety::complete_listing_skips_colliding_probes,
        safety::unwritable_probe_is_skipped_if_it_shows_nothing,
        safety::unwritable_probe_preserves_existing_ledgers,
        safety::failed_probe_leaves_no_obstacle,
        #[cfg(unix)]
        safety::killed_runner_leaves_no_obstacle,
    ];
    valid.chain(others).chain(faulty).chain(listings).collect()
}

fn assert_passes(variant: &ValidVariant) -> Result<(), Failed> {
    // These cases take most of the time, so they run only on the variants that may treat them differently.
    let has_size_limit = variant.hooks.iter().any(|hook| matches!(hook, Hook::LineLimit(_) | Hook::ExitAtLineLimit(_)));
    let is_slow_case = |id: &str| id == "lifecycle/many-calls" || id.ends_with("large") && !has_size_limit;
    let report = Project::new().run(variant.name, |id| variant.hooks.is_empty() || !is_slow_case(id))?;
    assert_eq!(report.exit_status(true), 0, "{:#?}", report.failures().collect::<Vec<_>>());
    let http_cases = if variant.name.starts_with(HTTP_PREFIX) { http_variants::SKIPPABLE_CASES } else { &[] };
    let skippable = [variant.skippable_cases, http_cases, &["input/beyond-range", "input/half-surrogate"]].concat();
    for case in report.cases.iter().filter(|case| case.status == CaseStatus::Skipped) {
        assert!(skippable.iter().any(|part| case.id.contains(part)), "{case:#?}");
    }
    Ok(())
}

fn assert_detected(mutant: &Mutant) -> Result<(), Failed> {
    let report = Project::new().run(mutant.name, |id| id == mutant.case || id == "listed/echo")?;
    let case = get_case(&report, mutant.case);
    let problem = case.problems.iter().find(|problem| problem.requirement == mutant.requirement);
    let level = problem.ok_or_else(|| format!("expected a violation of `{}`: {case:#?}", mutant.requirement))?.level;
    assert_eq!((case.level, report.exit_status(true)), (level, 1), "{case:#?}");
    Ok(())
}

fn every_http_case_detects_a_fault() -> Result<(), Failed> {
    let corpus = Project::new().load_http_corpus()?;
    let ids: Vec<_> = corpus.cases.iter().map(|case| &case.id).filter(|id| id.starts_with("http/")).collect();
    assert!(!ids.is_empty());
    ids.iter().for_each(|id| assert!(HTTP_MUTANTS.iter().any(|mutant| mutant.case == **id), "{id}"));
    Ok(())
}

fn wrong_root_reports_one_failure() -> Result<(), Failed> {
    let report = Project::new().run("other-root", |id| id.starts_with("source/"))?;
    assert_eq!(report.failures().map(|case| &case.id).collect::<Vec<_>>(), [TRAIL_WRITTEN]);
    assert_eq!(report.summary.passed, 0);
    Ok(())
}

fn misspelled_tool_is_an_error() -> Result<(), Failed> {
    let mut project = Project::new();
    project.calls = project.calls.replace("echo", "ecko");
    let error = project.run("plain", |_| true).unwrap_err();
    assert!(error.to_string().contains(r#"does not offer the listed tool "ecko""#), "{error}");
    Ok(())
}

fn documented_counts_are_current() -> Result<(), Failed> {
    let page = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/server.md"))?;
    let faulty_count = MUTANTS.len() + usize::from(!cfg!(unix));
    for text in [
        format!("| stdio | {faulty_count} | {} |", VALID_VARIANTS.len()),
        format!("| HTTP | {} | {} |", HTTP_MUTANTS.len(), HTTP_VALID_VARIANTS.len()),
    ] {
        assert!(page.contains(&text), "docs/server.md should say `{text}`");
    }
    Ok(())
}
