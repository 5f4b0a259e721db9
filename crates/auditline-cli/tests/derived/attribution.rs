//! Selecting and grouping runs by actor, server, client and session.

use serde_json::{Value, json};

use crate::evidence::RunFixture;
use crate::{ARTICLE12, COMMANDS, CommandOutput, Project, assert_contains_all, assert_contains_none, pluck};

impl Project {
    /// Runs of `read_file`. The last has no attribution.
    ///
    /// | Hour | Actor | Server | Client | Session | Path | Outcome |
    /// |---|---|---|---|---|---|---|
    /// | 1 | u1 | hr | desk | s1 | /hr/pay.csv | completed |
    /// | 2 | u2 | wiki | ide | s2 | /wiki/a.md | completed |
    /// | 3 | u1 | hr | desk | s1 | /etc/passwd | blocked |
    /// | 25 | u1 | wiki, known only at the end | ide | s3 | /wiki/b.md | completed |
    /// | 26 | | | | | | completed |
    fn with_attribution() -> Self {
        let (project, run) = (Self::new(), |hour| RunFixture(hour, "read_file"));
        let start = |hour, actor, server: Value, client, session, path| {
            run(hour).started(json!({
                "actor": {"id": actor}, "server": server, "client": {"name": client}, "session_id": session,
                "input": {"head": 3, "path": path},
            }))
        };
        let hr = json!({"alias": "hr", "name": "filesystem", "program": "npx"});
        let links = json!({"executed": false, "security_event_ids": [run(3).decision_id()]});
        project.append("audit/security.jsonl", [run(3).block(json!({}))]).append(
            "audit/read_file.jsonl",
            [
                start(1, "u1", hr.clone(), "desk", "s1", "/hr/pay.csv"),
                start(2, "u2", json!({"name": "wiki", "program": "npx"}), "ide", "s2", "/wiki/a.md"),
                start(3, "u1", hr, "desk", "s1", "/etc/passwd"),
                start(25, "u1", json!({"program": "npx"}), "ide", "s3", "/wiki/b.md"),
                run(26).started(json!({})),
                run(1).ended("completed", 10.0, json!({})),
                run(2).ended("completed", 20.0, json!({})),
                run(3).ended("blocked", 30.0, links),
                run(25).ended("completed", 40.0, json!({"server": {"name": "wiki", "program": "npx"}})),
                run(26).ended("completed", 50.0, json!({})),
            ],
        );
        project
    }
}

#[test]
fn list_names_the_actor_server_session_and_subject() {
    let project = Project::with_attribution();
    let runs = &project.json("list --format json")["runs"];
    assert_eq!(pluck(runs, "/actor"), json!(["u1", "u2", "u1", "u1", null]));
    assert_eq!(pluck(runs, "/server"), json!(["hr", "wiki", "hr", "wiki", null]));
    assert_eq!(pluck(runs, "/session_id"), json!(["s1", "s2", "s1", "s3", null]));
    assert_eq!(pluck(runs, "/subject"), json!(["/hr/pay.csv", "/wiki/a.md", "/etc/passwd", "/wiki/b.md", null]));
    let text = project.text("list");
    let [header, first] = [0, 1].map(|index| text.lines().nth(index).unwrap());
    for (heading, value) in [("Actor", "u1"), ("Server", "hr"), ("Tool", "read_file"), ("Subject", "/hr/pay.csv")] {
        assert_eq!(header.find(heading), first.find(value), "{heading} in:\n{text}");
    }
    assert_contains_none(&Project::with_all_outcomes().text("list"), &["Actor", "Server"]);
}

#[test]
fn filters_combine_and_agree_with_the_listed_names() {
    let project = Project::with_attribution();
    for (filter, hours) in [
        ("--actor u1", &[1, 3, 25][..]),
        ("--server wiki", &[2, 25]),
        ("--server hr --server wiki", &[1, 2, 3, 25]),
        ("--server npx", &[]),
        ("--client ide --actor u1", &[25]),
        ("--session s1", &[1, 3]),
        ("--session s1 --outcome blocked", &[3]),
    ] {
        let expected: Vec<_> = hours.iter().map(|&hour| RunFixture(hour, "").id()).collect();
        let listed = project.json(&format!("list --format json {filter}"));
        assert_eq!(pluck(&listed["runs"], "/run_id"), json!(expected), "{filter}");
        assert_eq!(project.json(&format!("stats --format json {filter}"))["overall"]["runs"], hours.len(), "{filter}");
    }
}

#[test]
fn escaped_keys_and_plain_strings_are_attribution_too() {
    let (project, run) = (Project::new(), RunFixture(1, "t"));
    let started = run.started(json!({"actor": "u1", "server": {"name": "hr"}})).to_string();
    project.append("audit/t.jsonl", [started.replace("server", r"s\u0065rver").replace("\"hr", r#""\u0068r"#)]);
    let runs = &project.json("list --format json --actor u1 --server hr")["runs"];
    assert_eq!([pluck(runs, "/actor"), pluck(runs, "/server")], [json!(["u1"]), json!(["hr"])]);
}

#[test]
fn tools_of_two_servers_are_counted_apart() {
    let project = Project::with_attribution();
    let tools = &project.json("stats --format json")["tools"];
    assert_eq!([pluck(tools, "/server"), pluck(tools, "/runs")], [json!(["hr", "wiki", null]), json!([2, 2, 1])]);
    assert_eq!(pluck(tools, "/security/0/count"), json!([1, null, null]));
    assert_contains_all(&project.text("stats"), &["read_file (hr) 2, read_file (wiki) 2"]);
}

#[test]
fn groups_cover_every_run_in_evidence_and_in_a_document() {
    let project = Project::with_attribution();
    project.text(&format!("{ARTICLE12} --level full --output log.json"));
    for (field, names, counts) in [
        ("actor", json!(["u1", "u2", null]), json!([3, 1, 1])),
        ("server", json!(["hr", "wiki", null]), json!([2, 2, 1])),
        ("client", json!(["desk", "ide", null]), json!([2, 2, 1])),
        ("session", json!(["s1", "s2", "s3", null]), json!([2, 1, 1, 1])),
        ("tool", json!(["read_file"]), json!([5])),
        ("day", json!(["2026-08-30", "2026-08-31"]), json!([3, 2])),
    ] {
        for path in [".statamcp", "log.json"] {
            let groups = &project.json(&format!("stats --format json --by {field} {path}"))["groups"];
            assert_eq!([&pluck(groups, "/name"), &pluck(groups, "/runs")], [&names, &counts], "{field} in {path}");
            assert_eq!(groups[0]["security"][0]["count"], 1, "{field} in {path}");
        }
    }
    assert_contains_all(&project.text("stats --by actor"), &["\nActor ", "\nu1 ", "\n(none) "]);
}

#[test]
fn every_command_warns_of_a_name_that_no_run_has() {
    let project = Project::with_attribution();
    for command in COMMANDS {
        let output =
            project.run(&format!("{command} --tool read_fiel --server wikki --server hr")).assert_exit_code(0, "");
        let expected = [
            "warning: no run has the tool `read_fiel`; the evidence has read_file\n",
            "warning: no run has the server `wikki`; the evidence has wiki, ",
        ];
        assert_contains_all(&output.stderr, &expected);
        assert_contains_none(&output.stderr, &["`hr`"]);
    }
    Project::with_all_outcomes().run("list --actor u1").assert_exit_code(0, "the evidence records no actor");
}

#[test]
fn show_states_why_the_call_was_made() {
    let (project, run) = (Project::new(), RunFixture(1, "t"));
    let traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let invocation = json!({"user_intent": "Sum the invoices", "reason": "Totals are in this file", "model": "m-1"});
    project.append(
        "audit/t.jsonl",
        [run.started(json!({"invocation": invocation, "context": {"traceparent": traceparent}}))],
    );
    let text = project.text(&format!("show {}", run.id()));
    assert_contains_all(&text, &["  Sum the invoices\n", "  Totals are in this file\n", "  m-1\n", traceparent]);
    assert_eq!(project.json(&format!("show {} --format json", run.id()))["context"]["traceparent"], traceparent);
}

#[test]
fn list_row_has_the_server_and_duration_of_the_terminal_event() {
    let text = Project::with_attribution().text("list");
    let row = text.lines().find(|row| row.ends_with("/wiki/b.md")).unwrap();
    assert_eq!(
        Vec::from_iter(row.split_whitespace().skip(3).take(5)),
        ["u1", "wiki", "read_file", "completed", "40.00"]
    );
}

#[test]
fn list_row_omits_a_secret_that_only_its_own_run_reveals() {
    const SECRET: &str = "t4Rk9wQzXm27Lp";
    let (project, [first, failed, unfinished]) = (Project::new(), [1, 2, 3].map(|hour| RunFixture(hour, "t")));
    let error = json!({"type": "AuthError", "message": format!("rejected password={SECRET}")});
    project.append(
        "audit/t.jsonl",
        [
            first.started(json!({"server": {"name": SECRET}})),
            failed.started(json!({"input": {"query": format!("login {SECRET}")}})),
            failed.ended("failed", 1.0, json!({"error": error})),
            unfinished.started(json!({"input": {"password": SECRET}, "server": {"name": SECRET}})),
        ],
    );
    let text = project.text("list");
    let rows = Vec::from_iter(text.lines().skip(2).take(2));
    assert!(rows.iter().all(|row| row.contains("[REDACTED]") && !row.contains(SECRET)), "{text}");
}

#[test]
fn subject_holds_no_secret() {
    let project = Project::with_input(r#"{"url":"https://u:t4Rk9wQzXm27@db.example.com/a?token=Zx81kQp7Lm"}"#);
    assert_eq!(project.json("list --format json")["runs"][0]["subject"], "https://db.example.com/a");
}

#[test]
fn default_root_comes_from_the_environment() {
    let (project, elsewhere) = (Project::with_attribution(), Project::new());
    for command in COMMANDS.iter().chain(&["check", "show 00000000000a0001"]) {
        elsewhere.run(command).assert_exit_code(2, "has no .statamcp: pass the path of the evidence root");
        let run_with_root =
            |root| CommandOutput::from(elsewhere.command(command).env("AUDITLINE_DIR", root).output().unwrap());
        run_with_root(project.path(".statamcp")).assert_exit_code(0, "");
        run_with_root(project.path("absent")).assert_exit_code(2, "AUDITLINE_DIR names");
    }
}

#[test]
fn run_is_selected_by_each_of_its_started_events() {
    let (project, run) = (Project::new(), RunFixture(1, "t"));
    project.append("audit/t.jsonl", ["u1", "u2"].map(|actor| run.started(json!({"actor": {"id": actor}}))));
    assert_eq!(project.json("list --format json --actor u2")["total"], 1);
}

#[test]
fn name_that_repeats_a_secret_is_in_no_output() {
    const SECRET: &str = "t4Rk9wQzXm27Lp";
    let (project, run) = (Project::new(), RunFixture(1, "t"));
    let fields = json!({"input": {"password": SECRET}, "actor": {"id": SECRET}, "server": {"name": SECRET}, "session_id": SECRET});
    project.append("audit/t.jsonl", [run.started(fields), run.ended("completed", 1.0, json!({}))]);
    for command in COMMANDS.iter().chain(&["stats --by actor", "stats --by session", "sessions", "list --actor other"])
    {
        let output = project.run(command).assert_exit_code(0, "");
        assert_contains_none(&(output.stdout + &output.stderr), &[SECRET]);
    }
}

#[test]
fn personal_values_leave_no_name_or_pointer() {
    let (project, run) = (Project::new(), RunFixture(1, "t"));
    let started = run.started(json!({
        "server": {"name": "clinic-7", "version": "1"}, "client": {"name": "laptop-9", "version": "1"},
        "input": {"accounts": {"/home/user42/r": {"password": "[REDACTED]"}}},
        "redactions": [{"pointer": "/input/accounts/~1home~1user42~1r/password", "rule": "credential-key"}],
    }));
    project.append("audit/t.jsonl", [started, run.ended("completed", 1.0, json!({}))]);
    for command in [ARTICLE12, "report", "export csv", "export ecs", "export otlp", "export prometheus"] {
        let text = project.text(&format!("{command} --level submission --personal-key client --personal-key server"));
        assert_contains_none(&text, &["clinic-7", "laptop-9", "user42"]);
    }
}
