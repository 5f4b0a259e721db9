//! The Article 12 document

use serde_json::{Value, json};

use crate::evidence::RunFixture;
use crate::{ARTICLE12, Project, assert_contains_all, assert_contains_none, pluck};

/// Creates a run with every field that `auditline record` adds.
fn create_recorded_project() -> Project {
    let (run, project) = (RunFixture(1, "t"), Project::new());
    let started = run.started(json!({
        "actor": {"type": "agent", "id": "planner", "role": "analyst"}, "context": {"turn": 3},
        "server": {"name": "files", "version": "2.0"},
    }));
    let parts = json!([{"type": "text", "size_bytes": 2, "content": "ok"}]);
    let extra_fields = json!({"tokens_used": {"prompt": 120, "completion": 45}, "response": {"parts": parts}});
    project.append("audit/t.jsonl", [started, run.ended("completed", 1.5, extra_fields)]);
    project
}

#[test]
fn each_run_appears_once_in_time_order_and_only_completed_succeeds() {
    let document = Project::with_all_outcomes().json(ARTICLE12);
    let head = ["log_format_version", "compliance_framework", "system_identifier"].map(|key| &document[key]);
    assert_eq!(head, ["1.0.0", "EU_AI_ACT_ARTICLE_12", "study"]);
    let column = |pointer| pluck(&document["interactions"], pointer);
    assert_eq!(column("/interaction_id"), json!([1, 2, 3, 4, 25, 26].map(|hour| RunFixture(hour, "").id())));
    assert_eq!(column("/timestamp")[0], "2026-08-30T01:00:00.000000Z");
    assert_eq!(column("/response/status_code"), json!([200, 500, 403, 504, 499, null]));
    assert_eq!(column("/response/status_code_derived"), json!([true; 6].as_slice()));
    assert_eq!(column("/metrics/latency_ms"), json!([10.0, 20.0, 30.0, 40.0, 50.0, null]));
    let errors = json!([
        null,
        "ValueError: bad: very",
        "Blocked: dangerous_command (guard)",
        "Timeout: the evidence gives no cause",
        "KeyboardInterrupt: ",
        "Unfinished: the evidence holds no terminal event",
    ]);
    assert_eq!(column("/error"), errors);
    assert_eq!(column("/source")[1], json!({"file": "audit/b.jsonl", "line": 1}));
    assert_eq!(column("/records/0/fields/novel")[0], json!({"deep": [1]}));
    assert_eq!(column("/records/1/fields/also_novel")[0], true);
    assert_eq!(column("/records/2/source")[2], json!({"file": "audit/security.jsonl", "line": 1}));
}

#[test]
fn order_is_preserved_across_threads() {
    let document = Project::with_runs(3000).json(ARTICLE12);
    let times: Vec<_> = (0..3000).map(|micros| format!("2026-08-30T01:00:00.{micros:06}Z")).collect();
    assert_eq!(pluck(&document["interactions"], "/timestamp"), json!(times));
    assert_eq!(document["interaction_count"], 3000);
}

#[test]
fn missing_fields_are_reported_as_gaps() {
    let project = Project::with_all_outcomes();
    let document = project.json(&format!("{ARTICLE12} --server-name stata --actor-type service --actor-id nightly"));
    let first = &document["interactions"][0];
    assert_eq!(first["actor"], json!({"type": "service", "id": "nightly", "role": null}));
    assert_eq!(first["target_server"], json!({"name": "stata", "version": null, "endpoint": null}));
    assert_eq!((&first["response"]["content"], &first["metrics"]["tokens_used"]), (&json!([]), &json!({})));
    assert_eq!(document["supplied_by_operator"], json!(["actor.type", "actor.id", "target_server.name"]));
    let gaps = document["gaps"].as_array().unwrap().iter();
    let gaps: Value = gaps.map(|gap| (gap["field"].as_str().unwrap(), gap["interactions"].clone())).collect();
    let expected = json!({
        "actor.role": 6, "target_server.version": 6, "target_server.endpoint": 6, "request.context": 6,
        "response.content": 6, "metrics.tokens_used": 6,
        "response.timestamp": 1, "response.status_code": 1, "metrics.latency_ms": 1,
    });
    assert_eq!(gaps, expected);
}

#[test]
fn run_with_a_corrupt_started_event_is_exported() {
    let document = Project::from_fixture("infinity").json(ARTICLE12);
    assert_eq!((&document["interaction_count"], &document["limits"]["runs_without_start"]), (&json!(3), &json!(1)));
    assert!(document["interactions"][1]["gaps"].as_array().unwrap().contains(&json!("request.arguments")));
}

#[test]
fn recorded_values_override_operator_defaults() {
    let document =
        create_recorded_project().json(&format!("{ARTICLE12} --actor-id other --server-name other --keep-key text"));
    let interaction = &document["interactions"][0];
    assert_eq!(interaction["actor"], json!({"type": "agent", "id": "planner", "role": "analyst"}));
    assert_eq!(interaction["target_server"], json!({"name": "files", "version": "2.0", "endpoint": null}));
    assert_eq!(interaction["request"]["context"], json!({"turn": 3}));
    assert_eq!(interaction["response"]["content"], json!([{"type": "text", "size_bytes": 2, "text": "ok"}]));
    assert_eq!(interaction["metrics"], json!({"latency_ms": 1.5, "tokens_used": {"prompt": 120, "completion": 45}}));
    assert_eq!(interaction["gaps"], json!(["target_server.endpoint"]));
}

#[test]
fn http_fields_are_exported_and_no_status_makes_a_false_success() {
    let project = Project::new();
    let http =
        json!({"endpoint": "https://mcp.example.org/mcp", "peer_address": "198.51.100.9", "session_hash": "5e88"});
    let endings = [
        ("completed", json!({"http_status": 200})),
        ("failed", json!({"http_status": 401, "error": {"type": "HttpError", "message": "denied"}})),
        ("failed", json!({"http_status": 200, "output": {"is_error": true}})),
        ("completed", json!({"http_status": 200, "result_type": "input_required"})),
        ("completed", json!({"http_status": 201})),
    ];
    for (hour, (event, fields)) in (1..).zip(endings) {
        let run = RunFixture(hour, "t");
        let started = run.started(json!({"http": http, "actor": {"id": "ann", "verified": false}}));
        project.append("audit/t.jsonl", [started, run.ended(event, 1.0, fields)]);
    }
    let document = project.json(&format!("{ARTICLE12} --server-endpoint other"));
    let column = |pointer| pluck(&document["interactions"], pointer);
    assert_eq!(column("/response/status_code"), json!([200, 401, 200, 202, 200]));
    assert_eq!(column("/response/status_code_derived"), json!([false, false, false, true, true]));
    let first = &document["interactions"][0];
    assert_eq!(first["target_server"]["endpoint"], http["endpoint"]);
    assert_eq!(first["records"][0]["fields"]["actor"]["verified"], false);
    assert_contains_none(&document.to_string(), &["198.51", "\"ann\""]);

    let read_ecs = |level| {
        project.json(&format!("export ecs --level {level} --since 2026-08-30T02:00Z --until 2026-08-30T02:30Z"))
    };
    let event = read_ecs("full");
    assert_eq!([&event["url"]["full"], &event["source"]["address"]], [&http["endpoint"], &http["peer_address"]]);
    assert_eq!(event["http"]["response"]["status_code"], 401);
    assert_contains_none(&read_ecs("submission").to_string(), &["198.51"]);
}

#[test]
fn actor_is_withheld_from_the_path_of_a_recorded_endpoint() {
    let (run, project) = (RunFixture(1, "t"), Project::new());
    let fields = json!({"actor": {"id": "mkowalski"}, "http": {"endpoint": "https://example.org/users/mkowalski/mcp"}});
    project.append("audit/t.jsonl", [run.started(fields), run.ended("completed", 1.0, json!({}))]);
    for command in [ARTICLE12, "export ecs --level submission"] {
        let output = project.json(command).to_string();
        assert_contains_all(&output, &["https://example.org/users/"]);
        assert_contains_none(&output, &["mkowalski"]);
    }
}

#[test]
fn alias_invocation_and_refusal_are_exported() {
    let (project, run) = (crate::feeds::create_attributed_call(), RunFixture(2, "t"));
    let started = run.started(json!({"invocation": {"model": "m"}, "context": {"invocation": 1}}));
    let error = json!({"error": {"type": "ToolError", "message": "EACCES: permission denied"}});
    project.append("audit/t.jsonl", [started, run.ended("failed", 1.0, error)]);
    let interactions = project.json(&format!("{ARTICLE12} --level full"))["interactions"].take();
    assert_eq!(interactions[0]["target_server"]["name"], "files");
    assert_eq!(interactions[0]["request"]["context"]["invocation"]["user_intent"], "Compare the wages");
    assert_eq!(pluck(&interactions, "/records/0/fields/invocation"), json!([null, {"model": "m"}]));
    assert_eq!(pluck(&interactions, "/response/status_code"), json!([200, 403]));
}

#[test]
fn document_groups_runs_as_its_evidence_does() {
    let project = crate::feeds::create_attributed_call();
    let contexts = [
        json!({"server": {"alias": "Team wiki", "name": "w"}, "actor": {"id": "analyst-2", "verified": false}}),
        json!({"server": {"program": "npx"}, "actor": {"id": "analyst-2"}, "session_id": "a13800138000bcde"}),
        json!({"server": "plain", "actor": "analyst-2", "client": {"name": "Desk Client"}}),
        json!({}),
    ];
    for (hour, fields) in (2..).zip(contexts) {
        let run = RunFixture(hour, "t");
        project.append("audit/t.jsonl", [run.started(fields), run.ended("completed", 1.0, json!({}))]);
    }
    for level in ["full", "submission"] {
        project.text(&format!("{ARTICLE12} --level {level} --output log.json"));
        for field in ["server", "client", "session", "actor"] {
            // Without `--top 0`, the slowest runs would differ in their locations.
            let read_groups =
                |path| project.json(&format!("stats {path} --by {field} --top 0 --format json"))["groups"].take();
            let (groups, mut expected) = (read_groups("log.json"), read_groups(".statamcp").to_string());
            if level == "submission" {
                expected = expected.replace("analyst-1", "[ACTOR-1]").replace("analyst-2", "[ACTOR-2]");
            }
            assert!(groups.as_array().unwrap().len() > 1);
            assert_eq!(groups.to_string(), expected, "{field} at {level}");
        }
    }
}

#[test]
fn raw_json_values_are_preserved() {
    let (deep, long) = ("[".repeat(190) + &"]".repeat(190), "7".repeat(401));
    let input = format!(
        r#"{{"a":9007199254740993,"b":1e999,"c":1.5777777777770001,"d":"\ud83d","e":{deep},"f":{long},"g":{{"$serde_json::private::Number":"1"}}}}"#
    );
    let document = Project::with_input(&input).text(&format!("{ARTICLE12} --keep-key d,g"));
    assert_contains_all(&document, &[&format!(r#""arguments":{input}"#)]);
}

#[test]
fn long_content_is_replaced_by_metadata() {
    let project = Project::with_input(&json!({"code": "abc", "n": "ab", "rows": vec![1; 20]}).to_string());
    let arguments =
        |options| project.json(&format!("{ARTICLE12} {options}"))["interactions"][0]["request"]["arguments"].take();
    let (code, rows) = (json!({"omitted": "string", "size_bytes": 3}), json!({"omitted": "array", "size_bytes": 41}));
    assert_eq!(arguments("--max-content 2 --keep-key n"), json!({"code": code, "n": "ab", "rows": rows}));
    let sha256_of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(arguments("--max-content 2 --level full")["code"]["sha256"], sha256_of_abc);

    let project = Project::with_input(&json!({"code": "x".repeat(4097)}).to_string());
    assert_contains_all(&project.text(ARTICLE12), &[r#"{"omitted":"string","size_bytes":4097}"#]);
    assert_contains_all(
        &project.text(&format!("{ARTICLE12} --max-content none --keep-key code")),
        &[&"x".repeat(4097)],
    );
}

#[test]
fn document_validates_against_the_published_schema() {
    let schema = serde_json::from_str(include_str!("../../../../schema/tool/article12.schema.json")).unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let real = ["ordinary", "command-line", "leaks", "infinity"].map(Project::from_fixture);
    for project in real.into_iter().chain([Project::with_all_outcomes().with_markup(), create_recorded_project()]) {
        for options in ["", "--level full --max-content 1", "--tool none"] {
            let document = project.json(&format!("{ARTICLE12} {options}"));
            validator.validate(&document).unwrap();
        }
    }
    let mut invalid = create_recorded_project().json(ARTICLE12);
    invalid["interactions"][0]["response"]["status_code"] = "200".into();
    assert!(!validator.is_valid(&invalid));
}

#[test]
fn no_output_claims_compliance() {
    let project = Project::with_all_outcomes();
    for command in crate::COMMANDS {
        let combined_output = project.text(command) + &project.text(&format!("{command} --help"));
        assert_contains_none(
            &combined_output.to_lowercase(),
            &["compliant", "official", "certified", "tamper-proof", " complete "],
        );
    }
}
