//! Tests that the probes run no unlisted tool, and leave existing evidence as it was.

use std::fs;
use std::path::Path;

use auditline_conformance::report::CaseStatus;
use libtest_mimic::Failed;

use crate::harness::{Project, get_case};

pub const UNWRITABLE_CASE: &str = "lifecycle/unwritable";
/// `servers probe ROOT` runs only the unwritable probe, on a server that stays in it for seconds.
pub const PROBE: &str = "probe";

/// [`Project::run`] fails if a tool that is named like a probe has run.
pub fn complete_listing_skips_colliding_probes() -> Result<(), Failed> {
    let report = Project::new().run("empty-cursor", |id| id.starts_with("tool-name/"))?;
    for (id, tool) in [("tool-name/security", "`security`"), ("tool-name/dot", "`auditline.probe`")] {
        assert!(get_case(&report, id).skipped_because.as_ref().is_some_and(|reason| reason.contains(tool)), "{id}");
    }
    assert_eq!(get_case(&report, "tool-name/digit-first").status, CaseStatus::Passed);
    Ok(())
}

pub fn incomplete_listing_runs_no_real_tool(variant: &str) -> Result<(), Failed> {
    let report = Project::new().run(variant, |id| id.starts_with("tool-name/") || id == "listed/echo")?;
    let skipped = report.cases.iter().filter(|case| case.status != CaseStatus::Passed);
    let reasons: Vec<_> = skipped.map(|case| case.skipped_because.as_deref().unwrap_or("failed")).collect();
    assert_eq!(
        reasons,
        [
            "the tool list is incomplete, and may have a real tool named `security`",
            "the tool list is incomplete, and may have a real tool named `./security`"
        ]
    );
    Ok(())
}

pub fn unwritable_probe_is_skipped_if_it_shows_nothing() -> Result<(), Failed> {
    for (calls, variant, reason) in [
        ("", "ignores-write-errors", "it needs a listed call"),
        (r#"{"tool":"echo","once":true}"#, "ignores-write-errors", "it needs a listed call"),
        (r#"{"tool":"fail"}"#, "ignores-write-errors", "also fail when their ledgers are writable"),
        (r#"{"tool":"wait","slow":true}"#, "reports-write-error-after-run", "list a fast call too"),
    ] {
        let mut project = Project::new();
        project.calls = format!(r#"{{"calls_version":1,"calls":[{calls}]}}"#);
        let report = project.run(variant, |id| id == UNWRITABLE_CASE || id == "lifecycle/unknown-tool")?;
        let case = get_case(&report, UNWRITABLE_CASE);
        assert!(case.skipped_because.as_ref().is_some_and(|found| found.contains(reason)), "{case:#?}");
    }
    Ok(())
}

pub fn unwritable_probe_preserves_existing_ledgers() -> Result<(), Failed> {
    let detected = if cfg!(target_os = "linux") { CaseStatus::Failed } else { CaseStatus::Skipped };
    for (variant, expected) in [("plain", CaseStatus::Skipped), ("ignores-write-errors", detected)] {
        let mut project = Project::new();
        project.calls = r#"{"calls_version":1,"calls":[{"tool":"echo"}]}"#.to_owned();
        project.run("plain", |id| id == "listed/echo")?;
        let ledger = project.root().join("audit/echo.jsonl");
        let (content, permissions) = (fs::read(&ledger)?, ledger.metadata()?.permissions());
        let report = project.run(variant, |id| id == UNWRITABLE_CASE)?;
        assert_eq!(get_case(&report, UNWRITABLE_CASE).status, expected, "{report:#?}");
        assert!(fs::read(&ledger)?.starts_with(&content));
        assert_eq!(ledger.metadata()?.permissions(), permissions);
    }
    Ok(())
}

pub fn failed_probe_leaves_no_obstacle() -> Result<(), Failed> {
    let project = Project::new();
    let report = project.run("other-root", |id| id == UNWRITABLE_CASE)?;
    assert_eq!(report.exit_status(false), 1);
    assert!(!project.root().join("audit").exists());
    Ok(())
}

#[cfg(unix)]
pub fn killed_runner_leaves_no_obstacle() -> Result<(), Failed> {
    let project = Project::new();
    let obstacle = project.root().join("audit/wait.jsonl");
    let mut runner = std::process::Command::new(std::env::current_exe()?).arg(PROBE).arg(project.root()).spawn()?;
    let was_created = wait_until(|| obstacle.is_dir());
    runner.kill()?;
    runner.wait()?;
    assert!(was_created && wait_until(|| !obstacle.is_dir()));
    Ok(())
}

pub fn run_unwritable_probe(root: &Path) -> anyhow::Result<()> {
    use auditline_conformance::Target;

    let target = crate::harness::build_target(root, r#"{"calls_version":1,"calls":[{"tool":"wait"}]}"#)?;
    let mut corpus = target.load_corpus(&[])?;
    corpus.cases.retain(|case| case.id == UNWRITABLE_CASE);
    target.run(&crate::harness::build_settings("ignores-write-errors", root)?, &corpus).map(drop)
}

/// Returns false after a minute.
#[cfg(unix)]
fn wait_until(is_done: impl Fn() -> bool) -> bool {
    (0..6000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        is_done()
    })
}
