//! Replays trails of the real stata-mcp: each correct writer passes, and a fault that a trail exercises is detected.

use std::num::NonZeroUsize;

use auditline_conformance::ConformanceReport;
use auditline_conformance::writer::{Replay, WriterTarget};
use auditline_evidence::{Catalog, Detail, Evidence, Filter};
use libtest_mimic::{Failed, Trial};

use crate::correct::VALID_VARIANTS;
use crate::{faulty, trials};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/auditline-check/tests/fixtures");

/// Each trail, with faulty writers whose fault it exercises.
const EXERCISED_FAULTS: &[(&str, &[&str])] = &[
    (
        "ordinary",
        &[
            "findings-copied",
            "warnings-unrecorded",
            "warning-blocks",
            "blocked-but-executed",
            "never-reused",
            "no-snapshot-artifacts",
            "source-basename",
            "duration-in-seconds",
            "clock-in-milliseconds",
        ],
    ),
    ("killed", &["never-reused"]),
    ("leaks", &["json-in-text-kept", "path-lost", "credentials-kept"]),
];

pub fn list_trials() -> impl Iterator<Item = Trial> {
    let faulty = EXERCISED_FAULTS.iter().flat_map(|&(trail, names)| {
        names.iter().map(move |name| Trial::test(format!("replay::{trail}::{name}"), || assert_detected(trail, name)))
    });
    let correct = VALID_VARIANTS.iter().map(|variant| {
        Trial::test(format!("replay::correct::{}", variant.name), || {
            let report = replay(&["ordinary", "killed", "leaks"], variant.name)?;
            assert_eq!(report.exit_status(false), 0, "{:#?}", report.failures().next());
            Ok(())
        })
    });
    faulty.chain(correct).chain([Trial::test("replay::leak_is_located_at_its_record", leak_is_located_at_its_record)])
}

fn assert_detected(trail: &str, name: &str) -> Result<(), Failed> {
    let mutant = faulty::list_mutants().find(|mutant| mutant.name == name).ok_or("no writer has that name")?;
    let report = replay(&[trail], name)?;
    let violated: Vec<_> = report.failures().flat_map(|case| &case.problems).map(|it| &*it.requirement).collect();
    let is_named = [mutant.requirement].into_iter().chain(mutant.reported_as).any(|it| violated.contains(&it.id));
    assert!(is_named, "expected `{}`, found {violated:?}", mutant.requirement.id);
    Ok(())
}

/// The fixture's first leak inside JSON text is not in its first run.
fn leak_is_located_at_its_record() -> Result<(), Failed> {
    let report = replay(&["leaks"], "json-in-text-kept")?;
    let case = report.failures().next().ok_or("no case failed")?;
    let location = case.location.as_ref().ok_or("the failure has no location")?;
    let ledger = std::fs::read_to_string(&location.file)?;
    assert!(ledger.lines().nth(location.line - 1).is_some_and(|line| line.contains("made-up-")), "{location}");
    assert!(location.line > 1 && case.problems[0].request.is_some(), "{case:#?}");
    Ok(())
}

fn replay(trails: &[&str], writer: &str) -> Result<ConformanceReport, Failed> {
    let evidence = &Evidence::find(&trails.iter().map(|trail| format!("{FIXTURES}/{trail}")).collect::<Vec<_>>())?;
    let catalog = &Catalog::read(evidence, &Filter::default(), Detail::Durable)?;
    let replay = Replay { evidence, catalog, name: trails.join(" + "), filters: &[], save_directory: None };
    let target = WriterTarget { jobs: Some(NonZeroUsize::MIN), ..WriterTarget::default() };
    Ok(replay.run(&target, &trials::build_settings(writer)?)?.0)
}
