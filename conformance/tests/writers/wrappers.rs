//! A limit on file size reaches a writer through a wrapper, or else its cases are skipped with the reason.

use std::time::Duration;

use auditline_conformance::report::{CaseResult, CaseStatus};
use auditline_conformance::writer::{Corpus, WriterTarget};
use auditline_conformance::{CommandLine, Settings, Target};
use libtest_mimic::{Failed, Trial};

/// Each row is a name, a shell script in which `$0` is this program, and a part of the skip reason.
const SKIPPING_WRAPPERS: [(&str, &str, &str); 3] = [
    ("detached", r#"exec 3<&0; ("$0" serve reference <&3 &); exec sleep 600"#, "does not reach"),
    ("signal-reset", r#"exec env --default-signal=XFSZ "$0" serve reference"#, "SIGXFSZ"),
    ("large-log", r#"head -c 300000 /dev/zero >"$1"; exec "$0" serve reference 2>>"$1""#, "log file"),
];

pub fn list_trials() -> impl Iterator<Item = Trial> {
    let skipping = SKIPPING_WRAPPERS.map(|(name, script, reason)| {
        Trial::test(format!("wrapper::{name}"), move || {
            let result = run_short_write_case(script)?;
            assert!(result.skipped_because.as_ref().is_some_and(|found| found.contains(reason)), "{result:?}");
            Ok(())
        })
    });
    let shell = Trial::test("wrapper::shell", || {
        for (writer, status) in [("reference", CaseStatus::Passed), ("start-short-write", CaseStatus::Failed)] {
            assert_eq!(run_short_write_case(&format!(r#""$0" serve {writer}; exit"#))?.status, status);
        }
        Ok(())
    });
    skipping.into_iter().chain([shell]).map(|trial| trial.with_ignored_flag(!cfg!(target_os = "linux")))
}

fn run_short_write_case(script: &str) -> Result<CaseResult, Failed> {
    let log = tempfile::NamedTempFile::new()?;
    let arguments = ["-c".into(), script.into(), std::env::current_exe()?, log.path().to_owned()];
    let settings = Settings { timeout: Duration::from_secs(120), ..Settings::new(CommandLine::new("sh", arguments)) };
    let mut corpus = Corpus::built_in();
    corpus.cases.retain(|case| case.id == "write-failure/start-cut-short");
    Ok(WriterTarget::default().run(&settings, &corpus)?.cases.remove(0))
}
