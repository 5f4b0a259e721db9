//! `conformance --reader` with a custom corpus.

use crate::project::{AUDITLINE, Project};

#[test]
fn reader_supports_filters_and_baselines() {
    let project = Project::new();
    let reader = format!("--reader='{AUDITLINE}' conformance --be-reader");
    let run = |options: &str| {
        project.run_with(
            ["conformance", &reader, "--timeout=300", "--corpus=cases"].into_iter().chain(options.split_whitespace()),
        )
    };
    let write_cases = |class: &str| {
        let good = "case good read-valid span: A span\nrecord {<SPAN>}";
        let cases = format!("auditline reader cases 1\n{good}\ncase bad read-version span: No version\n{class} {{}}");
        project.write("cases/mine.txt", &cases);
    };
    write_cases("not-json");
    run("--list").assert_output(0, "bad   must    read-version");
    run("good").assert_output(0, "PASSED");
    run("")
        .assert_output(1, "line 1: a line of the class `not-json` is rejected for the wrong reason")
        .assert_output(1, "--reader");
    run("nothing").assert_output(2, "no case matches");
    run("--baseline known.json --update-baseline").assert_output(0, "");
    run("--baseline known.json").assert_output(0, "");
    project.run("conformance --baseline known.json").assert_output(2, "is a baseline for `conformance --reader`");
    write_cases("unsupported-version");
    run("--baseline known.json").assert_output(1, "bad");
}

#[test]
fn program_that_is_not_a_reader_fails() {
    let project = Project::new();
    let reader = format!("--reader='{AUDITLINE}' --version");
    project.run_with(["conformance", &reader]).assert_output(1, "the reader printed a line that is not a reply");
    project.run("conformance --reader no-such-program").assert_output(2, "cannot start");
}
