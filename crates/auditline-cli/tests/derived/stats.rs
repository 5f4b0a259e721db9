//! `stats`, of evidence and of Article 12 documents

use serde_json::{Value, json};

use crate::evidence::{RunFixture, gzip, utf16};
use crate::{ARTICLE12, Project, assert_contains_all, pluck, run_with_stdin};

const STATS: &str = "stats --format json";

#[test]
fn stats_cover_all_runs_and_each_tool() {
    let project = Project::with_all_outcomes();
    let stats = project.json(STATS);
    let overall = &stats["overall"];
    let outcomes = json!({"completed": 1, "failed": 1, "interrupted": 1, "blocked": 1, "timeout": 1, "unfinished": 1, "input_required": 0, "unknown": 0});
    assert_eq!((&overall["outcomes"], &overall["success_rate"]), (&outcomes, &json!(1.0 / 6.0)));
    let latency = json!({"count": 5, "mean": 30.0, "min": 10.0, "p50": 30.0, "p95": 50.0, "p99": 50.0, "max": 50.0});
    assert_eq!(overall["latency_ms"], latency);
    let errors = json!(["ValueError", "Blocked", "Timeout", "KeyboardInterrupt", "Unfinished"]);
    assert_eq!(pluck(&overall["errors"], "/name"), errors);
    assert_eq!(pluck(&overall["slowest"], "/run_id"), json!([25, 4, 3, 2, 1].map(|hour| RunFixture(hour, "").id())));
    assert_eq!(stats["top_tools"], json!([{"name": "a", "count": 4}, {"name": "b", "count": 2}]));
    let block = json!({"decision": "blocked", "stage": "guard", "risk_type": "dangerous_command", "count": 1});
    assert_eq!(pluck(&stats["tools"], "/security"), json!([[block], []]));
    assert_eq!(pluck(&stats["tools"], "/success_rate"), json!([0.25, 0.0]));
    assert_eq!(pluck(&stats["tools"], "/latency_ms/p50"), json!([30.0, 40.0]));
    assert_eq!(pluck(&stats["tools"], "/slowest/0/duration_ms"), json!([50.0, 40.0]));
    let text = ["16.67% (1/6)", "mean 30.00, p50 30.00, p95 50.00, p99 50.00", "a 4, b 2", "dangerous_command"];
    assert_contains_all(&project.text("stats"), &text);
}

/// Another writer's document.
fn build_document(interactions: impl IntoIterator<Item = Value>) -> String {
    let interactions = Vec::from_iter(interactions);
    format!("{:#}", json!({"log_format_version": "1.0.0", "system_identifier": "s", "interactions": interactions}))
}

fn build_interaction(tool: &str, status_code: u32, latency_ms: Value, error: Value) -> Value {
    json!({
        "interaction_id": "i", "timestamp": "2026-08-30T08:30:15Z", "request": {"tool": tool}, "error": error,
        "response": {"timestamp": "2026-08-30T08:30:14.123Z", "status_code": status_code},
        "metrics": {"latency_ms": latency_ms, "tokens_used": {}},
    })
}

#[test]
fn percentile_uses_the_floor_index() {
    let project = Project::new();
    for (count, expected) in
        [(1, [0, 0, 0]), (19, [9, 18, 18]), (20, [10, 19, 19]), (21, [10, 19, 20]), (200, [100, 190, 198])]
    {
        project.write(
            "d.json",
            build_document((0..count).rev().map(|ms| build_interaction("t", 200, ms.into(), Value::Null))),
        );
        let latency = project.json("stats --format json d.json")["overall"]["latency_ms"].take();
        assert_eq!(["p50", "p95", "p99"].map(|name| latency[name].as_f64().unwrap()), expected.map(f64::from));
    }
}

#[test]
fn document_is_read_in_every_encoding() {
    let mut interactions = [
        build_interaction("a", 200, json!(722), Value::Null),
        build_interaction("b", 200, json!(1.25), json!("Timeout: after: 3 s")),
        build_interaction("b", 500, json!(2.75), json!({"type": "Timeout", "message": "late"})),
        build_interaction("c", 404, json!(4), Value::Null),
        build_interaction("d", 500, json!(5), json!("no colon")),
        build_interaction("e", 200, json!(0), Value::Null),
        build_interaction("f", 200, json!(0), Value::Null),
    ];
    interactions[0]["metrics"]["tokens_used"] = json!({"prompt": 120, "completion": 45});
    interactions[1]["metrics"]["tokens_used"] = json!({"prompt_tokens": 1, "completion_tokens": 2});
    interactions[1]["timestamp"] = "2026-08-30T08:30:15.123Z".into();
    interactions[2]["timestamp"] = "2026-08-30T08:30:15.123456+00:00".into();
    interactions[6]["metrics"] = json!({});
    let (project, text) = (Project::new(), build_document(interactions));
    let saved = [text.replace('\n', "").into(), format!("\u{feff}{text}").replace('\n', "\r\n").into(), utf16(&text)];
    for bytes in saved.into_iter().chain([gzip(text.as_bytes())]) {
        let printed = run_with_stdin(project.command("stats --format json -"), &bytes).assert_exit_code(0, "").stdout;
        let stats: Value = serde_json::from_str(&printed).unwrap();
        let overall = &stats["overall"];
        assert_eq!(overall["success_rate"], 3.0 / 7.0);
        assert_eq!(pluck(&stats["top_tools"], "/name"), json!(["b", "a", "c", "d", "e"]));
        assert_eq!((&overall["latency_ms"]["mean"], &overall["latency_ms"]["p95"]), (&json!(122.5), &json!(722.0)));
        assert_eq!(overall["errors"], json!([{"name": "Timeout", "count": 2}, {"name": "no colon", "count": 1}]));
        assert_eq!(overall["last"], "2026-08-30T08:30:15.123456+00:00");
    }
}

#[test]
fn export_has_the_same_stats_as_its_evidence() {
    let fixtures = ["ordinary", "infinity"].map(Project::from_fixture);
    for project in fixtures.into_iter().chain([Project::with_all_outcomes(), Project::with_neutral_outcomes()]) {
        let without_lines = |arguments: &str| {
            let mut stats = project.json(&format!("{STATS} --top 0 {arguments}"));
            (stats["overall"].take(), stats["tools"].take(), stats["limits"]["damaged_lines"].take())
        };
        project.text(&format!("{ARTICLE12} --output d.json.gz"));
        assert_eq!(without_lines("d.json.gz"), without_lines(""));
    }
}

#[test]
fn malformed_document_fails_and_invalid_interactions_are_counted() {
    let project = Project::with_all_outcomes();
    let valid_json = build_document([
        build_interaction("a", 200, json!(1), Value::Null),
        json!(7),
        build_interaction("a", 200, json!("1"), Value::Null),
    ]);
    project.write("d.json", &valid_json);
    assert_contains_all(
        &project.text("stats d.json"),
        &["1 run", "2 damaged lines", "not an object", "`latency_ms` is not a number"],
    );
    project.run("stats d.json .statamcp").assert_exit_code(2, "cannot be counted together with evidence");
    project.write("d.json", &valid_json[..valid_json.len() / 2]);
    project.run("stats d.json").assert_exit_code(2, "truncated");
    project.write("d.json", valid_json.replace("1.0.0", "2.0.0"));
    project.run("stats d.json").assert_exit_code(2, "only `log_format_version` 1.x");
}
