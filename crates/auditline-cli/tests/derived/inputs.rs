//! Behavior that all commands share: inputs, filters, limits, secrets and output files.

use serde_json::{Value, json};

use crate::evidence::{RunFixture, gzip, utf16};
use crate::{
    ARTICLE12, COMMANDS, Project, assert_contains_all, assert_contains_none, pluck, read_files_recursively,
    run_with_stdin,
};

fn list_outcomes(project: &Project, arguments: &str) -> Value {
    pluck(&project.json(&format!("list --format json {arguments}"))["runs"], "/outcome")
}

#[test]
fn filters_select_by_time_tool_and_outcome() {
    let project = Project::with_all_outcomes();
    for (filter, expected) in [
        ("--since 2026-08-31", json!(["interrupted", "unfinished"])),
        ("--since 2026-08-30T02:00Z --until 2026-08-30T06:00+02:00", json!(["failed", "blocked"])),
        ("--tool b", json!(["failed", "timeout"])),
        ("--tool a --tool b --outcome unfinished,failed", json!(["failed", "unfinished"])),
        ("--tool c", json!([])),
    ] {
        assert_eq!(list_outcomes(&project, filter), expected, "{filter}");
        assert_eq!(pluck(&project.json(&format!("{ARTICLE12} {filter}"))["interactions"], "/outcome"), expected);
        let (runs, stats) =
            (expected.as_array().unwrap().len(), project.json(&format!("stats --format json {filter}")));
        assert_eq!(
            (&stats["overall"]["runs"], &stats["limits"]["runs_filtered_out"]),
            (&json!(runs), &json!(6 - runs))
        );
        assert_eq!(project.text(&format!("export ecs {filter}")).lines().count(), runs);
        assert_eq!(project.text(&format!("export csv {filter}")).lines().count(), runs + 1);
    }
    project.run("list --since yesterday").assert_exit_code(2, "expected a date");
    project.run("list --since 2026-08-31 --until 2026-08-30").assert_exit_code(2, "--until must be later");
}

#[test]
fn ledger_encoding_does_not_change_the_runs() {
    let project = Project::with_all_outcomes();
    let ledger = project.read(".statamcp/audit/b.jsonl");
    let expected = project.text("export csv --tool b").replace("audit/b.jsonl", "-");
    for bytes in [
        ledger.clone().into_bytes(),
        format!("\u{feff}{}\r\n", ledger.replace('\n', "\r\n")).into_bytes(),
        ledger.trim_end().into(),
        utf16(&ledger),
        gzip(ledger.as_bytes()),
    ] {
        project.write("saved.jsonl", &bytes);
        assert_eq!(project.text("export csv saved.jsonl").replace("saved.jsonl", "-"), expected);
        assert_eq!(run_with_stdin(project.command("export csv -"), &bytes).stdout.replace("'-", "-"), expected);
        for command in COMMANDS.iter().chain(&["show a0002"]) {
            run_with_stdin(project.command(&format!("{command} -")), &bytes)
                .assert_exit_code(0, if command.starts_with("list") { "failed" } else { "ValueError" });
        }
    }
}

#[test]
fn every_command_reports_damaged_lines_and_unfinished_runs() {
    let project = Project::with_all_outcomes();
    project.append("audit/b.jsonl", [r#"{"schema_version":1,"run_id":"2026"#, r#"{"schema_version":2}"#]);
    for command in COMMANDS {
        let expected: &[_] = match *command {
            "export csv" => &["damaged_lines=1 unsupported_lines=1 unfinished_runs=1"],
            "export ecs" => &[r#"{"damaged_lines":1,"unsupported_lines":1,"unfinished_runs":1}"#],
            "export prometheus" => &[r#"damaged_lines"} 1"#, r#"unsupported_lines"} 1"#, r#"unfinished_runs"} 1"#],
            _ if command.ends_with("json") => {
                &[r#""damaged_lines":1"#, r#""unsupported_lines":1"#, r#""unfinished_runs":1"#]
            }
            _ => &["1 damaged line", "1 line is not version 1", "1 run is unfinished"],
        };
        assert_contains_all(&project.text(command).replace("\": ", "\":"), expected);
    }
    assert_eq!(pluck(&project.json(ARTICLE12)["limits"]["unread"], "/line"), json!([5, 6]));
    assert_contains_all(&project.run("export csv").stderr, &["warning: 1 damaged line", "audit/b.jsonl:5: "]);
    assert_contains_all(&project.text("show a0001"), &["1 damaged line", "audit/b.jsonl:5"]);
}

#[test]
fn orphan_records_are_counted() {
    let project = Project::from_fixture("ordinary");
    let limits = |paths: &str| project.json(&format!("{ARTICLE12} {paths}"))["limits"].take();
    assert_eq!(limits(".statamcp/audit/security.jsonl")["records_without_run"], 4);
    assert_eq!(limits(".statamcp/audit/read_log.jsonl .statamcp/snapshot/metadata.jsonl")["records_without_run"], 4);
    assert_eq!(limits(".statamcp/audit/stata_do.jsonl .statamcp/snapshot/metadata.jsonl")["records_without_run"], 0);
    std::fs::remove_file(project.path(".statamcp/audit/security.jsonl")).unwrap();
    assert_eq!(limits("")["missing_decisions"], 4);
}

#[test]
fn truncated_gzip_file_keeps_earlier_runs_and_is_reported() {
    let project = Project::with_runs(3000);
    let compressed = gzip(project.read(".statamcp/audit/t.jsonl").as_bytes());
    project.write("t.jsonl.gz", &compressed[..compressed.len() - 100]);
    let stats = project.json("stats --format json t.jsonl.gz");
    assert_eq!(stats["limits"]["unread_files"], 1);
    assert!((1..3000).contains(&stats["overall"]["runs"].as_u64().unwrap()));
}

#[test]
fn contradicted_completed_run_is_not_a_success() {
    let (run, none) = (RunFixture(1, "t"), || json!({}));
    let completed = |extra_fields| run.ended("completed", 1.0, extra_fields);
    for (ends, is_blocked, expected) in [
        (vec![completed(json!({"executed": false}))], false, "blocked"),
        (vec![completed(json!({"output": {"is_error": true}}))], false, "failed"),
        (vec![completed(json!({"error": {"type": "E", "message": ""}}))], false, "failed"),
        (vec![completed(none())], true, "blocked"),
        (vec![completed(none()), run.ended("blocked", 1.0, none())], false, "blocked"),
    ] {
        let project = Project::new();
        project.append("audit/t.jsonl", [run.started(none())]).append("audit/t.jsonl", ends);
        project.append("audit/security.jsonl", is_blocked.then(|| run.block(none())));
        let document = project.json(ARTICLE12);
        assert_eq!(pluck(&document["interactions"], "/outcome"), json!([expected]));
        assert_ne!(document["interactions"][0]["response"]["status_code"], 200);
        assert_eq!(document["limits"]["contradicted_runs"], 1);
        assert_eq!(project.json("stats --format json")["overall"]["success_rate"], 0.0);
        assert_eq!(project.json("show a0001 --format json")["outcome"], expected);
    }
}

#[test]
fn duplicate_run_counts_once_with_its_worst_outcome() {
    let (run, project) = (RunFixture(1, "t"), Project::with_input("{}"));
    project.write("copy/audit/t.jsonl", project.read(".statamcp/audit/t.jsonl"));
    assert_eq!(list_outcomes(&project, ".statamcp copy"), json!(["completed"]));
    assert_eq!(project.json("stats --format json .statamcp copy")["limits"]["repeated_records"], 2);
    project.write("copy/audit/t.jsonl", project.read(".statamcp/audit/t.jsonl").replace("completed", "failed"));
    assert_eq!(list_outcomes(&project, ".statamcp copy"), json!(["failed"]));
    assert_eq!(project.json("stats --format json .statamcp copy")["limits"]["contradicted_runs"], 1);
    project.write("apart/security.jsonl", format!("{}\n", run.block(json!({}))));
    assert_eq!(list_outcomes(&project, ".statamcp apart/security.jsonl"), json!(["blocked"]));
}

#[test]
fn unredacted_secrets_are_removed_from_every_output() {
    let (project, run) = (Project::from_fixture("leaks"), RunFixture(1, "login"));
    let error = json!({"error": {"type": "Denied", "message": "made-up-10 was refused"}});
    let lines = [run.started(json!({"input": {"password": "made-up-10"}})), run.ended("failed", 1.0, error)];
    project.append("audit/login.jsonl", lines).append("audit/login.jsonl", [r#"{"token":"made-up-11","#]);
    let ids = pluck(&project.json("list --format json")["runs"], "/run_id");
    let ids = ids.as_array().unwrap().iter().map(|id| id.as_str().unwrap());
    let shows = ids.flat_map(|id| [format!("show {id}"), format!("show {id} --format json")]);
    let commands: Vec<_> = COMMANDS.iter().map(ToString::to_string).chain(shows).collect();
    assert_eq!(commands.len(), COMMANDS.len() + 2 * 12);
    for command in commands {
        let output = project.run(&command).assert_exit_code(0, "");
        assert_contains_none(&(output.stdout + &output.stderr), &["made-up"]);
    }
    assert_contains_all(&project.text("export csv"), &["postgresql://db.example/sales", "[REDACTED] was refused"]);
}

#[test]
fn terminal_control_characters_are_escaped() {
    let project = Project::new().with_markup();
    for command in ["list", "stats", "show a0009", "export csv", "export prometheus"] {
        let output = project.run(command).assert_exit_code(0, "onerror");
        assert_contains_none(&(output.stdout + &output.stderr), &["\u{1b}", "\u{202e}"]);
    }
}

#[test]
fn output_is_a_private_file_outside_the_evidence() {
    let project = Project::with_all_outcomes();
    let before = read_files_recursively(&project.path(".statamcp"));
    for command in COMMANDS.iter().chain(&["show a0001"]) {
        project.write("out", "old");
        assert_eq!(project.text(&format!("{command} --output out")), "");
        assert!(project.read("out").len() > 100);
        for inside in [".statamcp/out", ".statamcp/audit/a.jsonl", ".statamcp/audit/a.jsonl .statamcp/audit/a.jsonl"] {
            project.run(&format!("{command} --output {inside}")).assert_exit_code(2, "inside the evidence");
        }
        #[cfg(unix)]
        {
            use std::os::unix::fs::{PermissionsExt, symlink};
            assert_eq!(project.path("out").metadata().unwrap().permissions().mode() & 0o777, 0o600);
            symlink(".statamcp/audit/b.jsonl", project.path("link")).unwrap();
            project.run(&format!("{command} --output link")).assert_exit_code(2, "inside the evidence");
            std::fs::remove_file(project.path("link")).unwrap();
        }
    }
    assert_eq!(project.list_file_names("."), [".statamcp", "out"]);
    assert_eq!(read_files_recursively(&project.path(".statamcp")), before);
}

#[test]
fn input_without_a_record_is_an_error() {
    let project = Project::new();
    project.write("notes.txt", "hello\n");
    for command in COMMANDS.iter().chain(&["show a0001"]) {
        project.run(command).assert_exit_code(2, ".statamcp");
        project.run(&format!("{command} notes.txt --output out")).assert_exit_code(2, "notes.txt:1");
    }
    assert_eq!(project.list_file_names("."), ["notes.txt"]);
}
