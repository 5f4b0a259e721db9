//! `auditline conformance` with shell writers that crash, hang or violate the protocol.

use crate::project::{CommandOutput, Project};

/// Defines `serve`, which replies to `open` and evaluates `$1` for any other request.
const PRELUDE: &str = r#"
serve() {
  while read -r line; do
    id=${line#*:}; id=${id%%,*}
    case $line in *'"op":"open"'*) echo "{\"id\":$id,\"ok\":true,\"name\":\"w\"}" ;; *) eval "$1" ;; esac
  done
}
"#;

fn run(project: &Project, script: &str, options: &str) -> CommandOutput {
    project.write("writer.sh", &format!("{PRELUDE}{script}"));
    project.run_with(["conformance", "--writer", "sh writer.sh"].into_iter().chain(options.split_whitespace()))
}

#[track_caller]
fn assert_one_failure(script: &str, options: &str, message: &str) {
    let output = run(&Project::new(), script, options).assert_output(1, message);
    assert_eq!(output.stdout.matches("FAIL must").count(), 1, "{}", output.stdout);
}

#[test]
fn cat_and_true_fail() {
    Project::new().run("conformance --writer cat").assert_output(1, "printed a line that is not a reply");
    Project::new().run("conformance --writer true").assert_output(1, "exited without replying");
}

#[test]
fn crash_report_includes_the_end_of_stderr() {
    assert_one_failure("echo 'no module \x1b[2Jaudit' >&2; exit 3", "", "|  no module \\u{1b}[2Jaudit");
    assert_one_failure("serve 'echo boom >&2; exit 3'", "lifecycle/", "|  boom");
}

#[test]
fn timeout_and_unbounded_output_abort_the_suite() {
    assert_one_failure("sleep 600", "--timeout 0.2", "gave no reply");
    assert_one_failure("exec cat /dev/zero", "--timeout 120", "flooded stdout");
    assert_one_failure("exec yes", "", "printed a line that is not a reply");
}

#[test]
fn writer_that_acknowledges_without_writing_fails() {
    assert_one_failure(r#"serve 'echo "{\"id\":$id,\"ok\":true}"'"#, "source/", "was acknowledged, but left no record");
}

#[test]
fn missing_capability_is_reported_and_can_be_required() {
    let project = Project::new();
    run(&project, "serve :", "snapshot-reuse").assert_output(2, "the writer lacks the capability `snapshot`");
    run(&project, "serve :", "snapshot-reuse --require snapshot")
        .assert_output(1, "lacks the required capability `snapshot`");
}

#[test]
fn failed_scenario_is_shrunk_and_saved_as_a_case() {
    let project = Project::new();
    let script = r#"serve 'echo "{\"id\":$id,\"ok\":true}"'"#;
    run(&project, script, "--generate 1 --seed 5").assert_output(1, "--corpus auditline-failures/generated-5-1.jsonl");
    assert_eq!(project.read("auditline-failures/generated-5-1.jsonl").matches(r#""op":"#).count(), 1);
    run(&project, script, "--corpus auditline-failures").assert_output(1, "left no record");
    project.run("conformance --corpus auditline-failures").assert_output(0, "1 passed");
}

#[cfg(target_os = "linux")]
#[test]
fn child_processes_are_killed_on_exit_and_on_sigint() {
    for (script_end, status) in [("exit 1", 1), ("kill -s INT $PPID; wait", 2)] {
        let project = Project::new();
        run(&project, &format!("sleep 600 >/dev/null 2>&1 & echo $! >pid; {script_end}"), "").assert_output(status, "");
        // A killed process exits asynchronously, and remains a zombie if no parent reaps it.
        let has_exited = |_| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            let status = std::fs::read_to_string(format!("/proc/{}/stat", project.read("pid").trim()));
            status.map_or(true, |status| status.contains(") Z "))
        };
        assert!((0..500).any(has_exited));
    }
}
