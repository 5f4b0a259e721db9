//! `check`, `list`, `show`, `stats` and the export describe each run of a damaged tree in the same way.

use serde_json::{Value, json};

use crate::evidence::RunFixture;
use crate::{ARTICLE12, Project, pluck};

const SEEDS: std::ops::Range<u64> = 0..12;
const RUNS_PER_TREE: u32 = 16;

/// What the format says about a generated run.
struct Expected {
    id: String,
    /// `None` if no ledger holds the run.
    outcome: Option<&'static str>,
    error_type: Option<String>,
    has_started: bool,
    is_contradicted: bool,
    missing_decisions: usize,
    has_clock_step: bool,
}

/// Appends a run with random damage to `project`.
fn generate_run(project: &Project, run: RunFixture, rng: &mut fastrand::Rng) -> Expected {
    let format_security_id = |sequence| format!("sec_{}_{sequence:02}", run.id());
    let [listed, recorded] = [(); 2].map(|()| (1..=2).filter(|_| rng.u8(..3) == 0).collect::<Vec<u32>>());
    let decision = if rng.bool() { "blocked" } else { "warning" };
    let create_decision =
        |&sequence| run.block(json!({"security_event_id": format_security_id(sequence), "decision": decision}));
    project.append("audit/security.jsonl", recorded.iter().map(create_decision));

    let events = (0..[0, 1, 1, 1, 1, 2][rng.usize(..6)])
        .map(|_| ["completed", "completed", "failed", "timeout"][rng.usize(..4)]);
    let events: Vec<_> = events.collect();
    let has_clock_step = !events.is_empty() && rng.u8(..5) == 0;
    let terminals = events.iter().enumerate().map(|(index, &event)| {
        let mut fields =
            json!({"security_event_ids": listed.iter().copied().map(format_security_id).collect::<Vec<_>>()});
        if event != "completed" {
            fields["error"] = json!({"type": format!("Error{index}"), "message": format!("message {index}")});
        }
        if has_clock_step {
            fields["timestamp"] = "2026-08-29T00:00:00Z".into();
        }
        run.ended(event, 2000.0, fields)
    });
    let has_started = rng.u8(..6) > 0;
    project.append("audit/t.jsonl", has_started.then(|| run.started(json!({}))).into_iter().chain(terminals));

    let (outcome, error_type) = match events.iter().position(|&event| event != "completed") {
        Some(index) => (events[index], Some(format!("Error{index}"))),
        None if events.is_empty() => ("unfinished", Some("Unfinished".to_owned())),
        None if decision == "blocked" && !recorded.is_empty() => ("blocked", Some("Blocked".to_owned())),
        None => ("completed", None),
    };
    let missing = listed.iter().filter(|sequence| !events.is_empty() && !recorded.contains(sequence));
    Expected {
        id: run.id(),
        outcome: (has_started || !events.is_empty()).then_some(outcome),
        error_type,
        has_started,
        is_contradicted: outcome != "completed" && events.contains(&"completed"),
        missing_decisions: missing.count(),
        has_clock_step,
    }
}

fn assert_agreement(project: &Project, runs: &[Expected]) {
    let runs: Vec<_> = runs.iter().filter(|run| run.outcome.is_some()).collect();
    let collect = |get: fn(&Expected) -> Value| runs.iter().map(|run| get(run)).collect::<Value>();
    let count = |get: &dyn Fn(&Expected) -> usize| json!(runs.iter().map(|run| get(run)).sum::<usize>());
    let check: Value = serde_json::from_str(&project.run("check --format json").stdout).unwrap();
    let (list, stats, export) =
        (project.json("list --format json"), project.json("stats --format json"), project.json(ARTICLE12));

    assert_eq!([&check["summary"]["runs"], &list["total"], &stats["overall"]["runs"]], [&count(&|_| 1); 3]);
    assert_eq!(pluck(&list["runs"], "/outcome"), collect(|run| json!(run.outcome)));
    assert_eq!(pluck(&list["runs"], "/error_type"), collect(|run| json!(run.error_type)));
    assert_eq!(pluck(&export["interactions"], "/outcome"), collect(|run| json!(run.outcome)));
    for (outcome, actual) in stats["overall"]["outcomes"].as_object().unwrap() {
        assert_eq!(*actual, count(&|run| usize::from(run.outcome == Some(outcome))), "{outcome}");
    }
    for error in stats["overall"]["errors"].as_array().unwrap() {
        assert_eq!(error["count"], count(&|run| usize::from(json!(run.error_type) == error["name"])));
    }
    for limits in [&list["limits"], &stats["limits"], &export["limits"]] {
        assert_eq!(limits["missing_decisions"], count(&|run| run.missing_decisions));
        assert_eq!(limits["contradicted_runs"], count(&|run| run.is_contradicted.into()));
        assert_eq!(limits["runs_without_start"], count(&|run| (!run.has_started).into()));
    }

    for (run, interaction) in runs.iter().zip(export["interactions"].as_array().unwrap()) {
        let error = interaction["error"].as_str().map(|error| error.split(':').next().unwrap().to_owned());
        assert_eq!(error, run.error_type);
        let findings = check["findings"].as_array().unwrap().iter().filter(|finding| finding["run_id"] == run.id);
        let has_finding =
            |prefix: &str| findings.clone().any(|it| it["fingerprint"].as_str().unwrap().starts_with(prefix));
        let show = project.json(&format!("show {} --format json", run.id));
        let count_limits =
            |text| show["limits"].as_array().unwrap().iter().filter(|it| it.to_string().contains(text)).count();
        assert_eq!(show["outcome"], json!(run.outcome));
        assert_eq!(count_limits("which was not found"), run.missing_decisions);
        assert_eq!(has_finding(&format!("missing-decision:{}@", run.missing_decisions)), run.missing_decisions > 0);
        assert_eq!([has_finding("clock-back"), count_limits("the clock went back") > 0], [run.has_clock_step; 2]);
        assert_eq!([has_finding("missing-started"), count_limits("no `started`") > 0], [!run.has_started; 2]);
        assert_eq!(has_finding("unfinished-run"), run.outcome == Some("unfinished"));
        assert!(!run.is_contradicted || findings.clone().any(|finding| finding["severity"] == "error"));
    }
}

#[test]
fn commands_agree_on_generated_damaged_trees() {
    for seed in SEEDS {
        println!("seed {seed}");
        let (project, mut rng) = (Project::new(), fastrand::Rng::with_seed(seed));
        let runs: Vec<_> =
            (0..RUNS_PER_TREE).map(|hour| generate_run(&project, RunFixture(hour, "t"), &mut rng)).collect();
        assert_agreement(&project, &runs);
    }
}

#[test]
fn count_of_missing_decisions_has_no_upper_bound() {
    let (run, project) = (RunFixture(1, "t"), Project::new());
    let ids: Vec<_> = (1..=300).map(|sequence| format!("sec_{}_{sequence:02}", run.id())).collect();
    project.append(
        "audit/t.jsonl",
        [run.started(json!({})), run.ended("completed", 2000.0, json!({"security_event_ids": ids}))],
    );
    assert_eq!(project.json("stats --format json")["limits"]["missing_decisions"], 300);
}

#[test]
fn whole_second_timestamp_is_no_clock_step() {
    let (run, project) = (RunFixture(1, "t"), Project::new());
    let started = run.started(json!({"timestamp": "2026-08-30T01:00:00.500000Z"}));
    let terminal = run.ended("completed", 1.0, json!({"timestamp": "2026-08-30T01:00:00Z"}));
    project.append("audit/t.jsonl", [started, terminal].map(|line| line.to_string().replace("000000Z_", "500000Z_")));
    project.text("check --strict");
    assert!(!project.text("show a0001").contains("clock"));
}

#[test]
fn run_split_over_two_roots_keeps_both_events() {
    let (run, project) = (RunFixture(1, "t"), Project::new());
    project.write("old/audit/t.jsonl", run.started(json!({"input": {"n": 7}})).to_string());
    project.write("new/audit/t.jsonl", run.ended("completed", 2000.0, json!({})).to_string());
    let export = project.json(&format!("{ARTICLE12} new old"));
    assert_eq!(pluck(&export["interactions"], "/request/arguments"), json!([{"n": 7}]));
    assert_eq!(pluck(&export["interactions"], "/outcome"), json!(["completed"]));
}

#[test]
fn different_copies_of_a_run_are_reported_by_every_command() {
    let (run, project) = (RunFixture(1, "t"), Project::new());
    for (root, actor) in [("a", "ann"), ("b", "bob")] {
        let started = run.started(json!({"actor": {"id": actor}}));
        project.write(
            format!("{root}/audit/t.jsonl"),
            format!("{started}\n{}", run.ended("completed", 2000.0, json!({}))),
        );
    }
    project.run("check a b").assert_exit_code(1, "conflicting-copy");
    project.run("show a0001 a b").assert_exit_code(0, "different versions");
    assert_eq!(project.json("stats a b --format json")["limits"]["conflicting_runs"], 1);
}
