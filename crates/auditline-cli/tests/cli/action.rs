//! Runs the steps of `action.yml` as GitHub's runner would.

use std::collections::HashMap;
use std::process::Command;

use crate::project::{AUDITLINE, CommandOutput, Project};

const ACTION_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

impl Project {
    /// Runs the step with the inputs `with`. Its script and its environment variables are read from `action.yml`.
    fn run_action(&self, with: &[(&str, &str)]) -> CommandOutput {
        let manifest = std::fs::read_to_string(format!("{ACTION_PATH}/action.yml")).unwrap();
        let (_, step) = manifest.split_once("- id: gate\n").unwrap();
        let step: Vec<_> = step.lines().filter_map(|line| line.trim().split_once(": ")).collect();
        let mut inputs = HashMap::from([("strict", "false"), ("binary", AUDITLINE)]);
        inputs.extend(with.iter().copied());
        let working_directory = inputs.remove("working-directory").unwrap_or(".");
        let environment: Vec<_> = (step.iter().filter(|(key, _)| key.starts_with("INPUT_")))
            .map(|(key, value)| (key, value.trim_start_matches("${{ inputs.").trim_end_matches(" }}")))
            .map(|(key, input)| (key, inputs.remove(input).unwrap_or_default()))
            .collect();
        assert!(inputs.is_empty(), "the step does not forward the inputs {inputs:?}");
        let (_, script) = step.iter().find(|(key, _)| *key == "run").unwrap();
        self.write("runner/output", "");
        self.write("runner/summary", "");
        let output = Command::new("bash")
            .args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script])
            .current_dir(self.path(working_directory))
            .env("GITHUB_WORKSPACE", self.path("."))
            .envs(environment)
            .env("GITHUB_ACTION_PATH", ACTION_PATH)
            .env("GITHUB_OUTPUT", self.path("runner/output"))
            .env("GITHUB_STEP_SUMMARY", self.path("runner/summary"))
            .env("RUNNER_TEMP", self.path("runner"))
            .output();
        output.unwrap().into()
    }

    /// Runs the download step for `reference` on 64-bit Linux, with the directory `github` as the server.
    fn download_release(&self, reference: &str) -> CommandOutput {
        self.write("runner/output", "");
        let output = Command::new("bash")
            .args([&format!("{ACTION_PATH}/action/install.sh"), "download"])
            .envs([
                ("RUNNER_OS", "Linux"),
                ("RUNNER_ARCH", "X64"),
                ("ACTION_REPOSITORY", "o/r"),
                ("ACTION_REF", reference),
            ])
            .env("GITHUB_SERVER_URL", format!("file://{}", self.path("github").display()))
            .env("GITHUB_ACTION_PATH", ACTION_PATH)
            .env("GITHUB_OUTPUT", self.path("runner/output"))
            .env("RUNNER_TEMP", self.path("runner"))
            .output();
        output.unwrap().into()
    }

    fn get_action_output(&self, name: &str) -> String {
        let outputs = self.read("runner/output");
        outputs.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap().to_owned()
    }
}

#[test]
fn failing_writer_passes_with_a_baseline() {
    let project = Project::new();
    project.write_cases(&[("good", "mcp"), ("bad", "other")]);
    let writer = format!("'{AUDITLINE}' conformance --be-writer");
    let with = [("writer", writer.as_str()), ("require", "clock,snapshot"), ("args", "--corpus\ncases.jsonl\n")];
    project.run_action(&with).assert_output(1, "\n::error title=bad::");
    assert_eq!(project.get_action_output("status"), "1");
    assert!(project.read("runner/summary").contains("FAILED"));
    assert!(project.read(&project.get_action_output("junit")).contains("<failure"));

    project.run("conformance --corpus cases.jsonl --baseline known.json --update-baseline").assert_output(0, "Wrote");
    project.run_action(&[&with[..], &[("baseline", "known.json")]].concat()).assert_output(0, "PASSED");
    assert_eq!(project.read_json(&project.get_action_output("json"))["baseline"]["known"][0], "bad");
}

#[test]
fn check_paths_are_not_interpreted_by_the_shell() {
    let project = Project::new();
    let unusual_path = "-a b; touch pwned $(touch pwned)";
    project.write(&format!("{unusual_path}/audit/t.jsonl"), "oops\n");
    project.write("second/audit/t.jsonl", "oops\n");
    project
        .run_action(&[("check", &format!("{unusual_path}\nsecond\n")), ("strict", "true")])
        .assert_output(1, "2 errors");
    assert!(!project.path("pwned").exists());
}

#[test]
fn invalid_inputs_exit_with_2() {
    let project = Project::new();
    for (with, expected) in [
        (&[][..], "exactly one of"),
        (&[("writer", "a"), ("check", "b")], "exactly one of"),
        (&[("writer", "a"), ("strict", "yes")], "true or false"),
        (&[("writer", "./no-such-writer")], "cannot start"),
        (&[("writer", "a"), ("args", "--list")], "wrote no report"),
        (&[("server", "a"), ("root", "r"), ("headers", "x")], "NAME:VALUE"),
        (&[("server", "a"), ("root", "r"), ("headers", "A: b")], "only if --server is a URL"),
    ] {
        project.run_action(with).assert_output(2, expected);
        assert_eq!(project.get_action_output("status"), "2");
    }
}

#[test]
fn annotation_names_its_file_from_the_workspace() {
    let project = Project::new();
    project.write("services/notes/trail/audit/t.jsonl", "oops\n");
    let output = project.run_action(&[("check", "../notes/trail"), ("working-directory", "services/notes")]);
    output.assert_output(1, "::error file=services/notes/trail/audit/t.jsonl,line=1,");
}

#[cfg(target_os = "linux")]
#[test]
fn release_is_downloaded_only_for_its_tag_and_with_its_checksum() {
    const RELEASE: &str = "github/o/r/releases/download/v1.2.3";
    const NAME: &str = "auditline-x86_64-unknown-linux-gnu";
    let project = Project::new();
    project.write(&format!("{RELEASE}/{NAME}/auditline"), "the released binary");
    let pack = format!("tar -czf {NAME}.tar.gz {NAME} && sha256sum {NAME}.tar.gz > SHA256SUMS");
    assert!(Command::new("sh").args(["-c", &pack]).current_dir(project.path(RELEASE)).status().unwrap().success());
    for (reference, expected) in [("main", "false"), ("", "false"), ("v9.0.0", "false"), ("v1.2.3", "true")] {
        project.download_release(reference).assert_output(0, "");
        assert_eq!(project.get_action_output("found"), expected, "{reference}");
    }
    assert_eq!(project.read("runner/auditline/bin/auditline"), "the released binary");
    project.write(&format!("{RELEASE}/{NAME}.tar.gz"), "other bytes");
    project.download_release("v1.2.3").assert_output(1, "FAILED");
}
