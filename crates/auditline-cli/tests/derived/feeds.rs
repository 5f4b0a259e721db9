//! The ECS and CSV feeds

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::evidence::RunFixture;
use crate::{Project, assert_contains_all, pluck};

pub const TRACE_ID: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
pub const PARENT_ID: &str = "00f067aa0ba902b7";
/// Its digits pass the Luhn check, as those of a random id may.
pub const SESSION_ID: &str = "4111111111111111";

/// One completed call over HTTP, with every field that the recorder adds about its context.
pub fn create_attributed_call() -> Project {
    let (run, project) = (RunFixture(1, "read_file"), Project::new());
    let started = run.started(json!({
        "input": {"path": "/data/wages.csv"}, "request_id": "7", "protocol_version": "2025-11-25",
        "client": {"name": "desk", "version": "1.2"}, "actor": {"id": "analyst-1"}, "session_id": SESSION_ID,
        "server": {"alias": "files", "name": "secure-filesystem-server", "version": "2026-01-15"},
        "http": {"endpoint": "https://mcp.example.org/mcp", "peer_address": "198.51.100.9"},
        "definition_sha256": "ab".repeat(32), "context": {"traceparent": format!("00-{TRACE_ID}-{PARENT_ID}-01")},
        "invocation": {
            "user_intent": "Compare the wages", "reason": "The table has them", "model": "model-4-20260514",
            "turn_id": "turn-7",
        },
    }));
    project.append("audit/t.jsonl", [started, run.ended("completed", 1.5, json!({"http_status": 200}))]);
    project
}

/// One call in which every text and list exceeds its limit in a feed.
pub fn create_oversized_call() -> Project {
    let (run, project, text) = (RunFixture(1, "t"), Project::new(), "\u{1}".repeat(1500));
    let software = json!({"name": text, "version": text});
    let started = run.started(json!({
        "input": {"sql": text, "content": "\u{1}".repeat(50_000)}, "request_id": text, "source_reference": text,
        "interface": text, "client": software, "server": software, "actor": {"id": text}, "session_id": text,
        "invocation": {"user_intent": text, "reason": text, "model": text, "turn_id": text},
        "http": {"endpoint": text, "peer_address": text},
    }));
    let decide = |index| {
        run.block(
            json!({"security_event_id": format!("sec_{}_{index:02}", run.id()), "stage": text, "risk_type": text}),
        )
    };
    let ended = run.ended("blocked", 1.0, json!({"error": {"type": text, "message": text}}));
    project.append("audit/t.jsonl", [started, ended]).append("audit/security.jsonl", (1..40).map(decide));
    project
}

fn export_ecs(project: &Project, options: &str) -> Value {
    project
        .text(&format!("export ecs {options}"))
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect()
}

#[test]
fn ecs_writes_one_line_per_run() {
    let project = Project::with_all_outcomes();
    let feed = export_ecs(&project, "--host lab-1");
    let outcomes = json!(["success", "failure", "failure", "failure", "failure", "unknown"]);
    assert_eq!(pluck(&feed, "/event/outcome"), outcomes);
    for (pointer, expected) in [
        ("/@timestamp", json!("2026-08-30T03:00:00.000000+00:00")),
        ("/event/id", json!(RunFixture(3, "a").id())),
        ("/event/action", json!("a")),
        ("/event/type", json!(["access", "denied"])),
        ("/event/duration", json!(30_000_000)),
        ("/host/name", json!("lab-1")),
        ("/rule", json!({"name": "guard", "category": "dangerous_command"})),
        ("/auditline/lines/2", json!({"file": "audit/security.jsonl", "line": 1})),
    ] {
        assert_eq!(feed[2].pointer(pointer), Some(&expected));
    }
    let ledger = project.read(".statamcp/audit/a.jsonl");
    let lines = ledger.lines().skip(1).take(2).collect::<Vec<_>>().join("\n");
    assert_eq!(feed[0]["event"]["original"], lines.replace(r#""input":{"n":1},"#, ""));
    assert_eq!(feed[0]["auditline"]["input"], r#"{"n":1}"#);
}

#[test]
fn ecs_embeds_edge_case_values_as_strings() {
    let input = format!(r#"{{"a":1e999,"b":"\ud83d","c":{}{}}}"#, "[".repeat(190), "]".repeat(190));
    assert_eq!(export_ecs(&Project::with_input(&input), "")[0]["auditline"]["input"], input);
    assert_eq!(export_ecs(&Project::new().with_markup(), "")[0]["event"]["action"], crate::evidence::MARKUP);
}

#[test]
fn ecs_has_the_context_of_a_run() {
    let event = export_ecs(&create_attributed_call(), "")[0].take();
    for (pointer, expected) in [
        ("/user/id", "analyst-1"),
        ("/service/name", "files"),
        ("/service/version", "2026-01-15"),
        ("/user_agent/name", "desk"),
        ("/gen_ai/request/model", "model-4-20260514"),
        ("/trace/id", TRACE_ID),
        ("/auditline/session_id", SESSION_ID),
        ("/auditline/subject", "/data/wages.csv"),
        ("/auditline/user_intent", "Compare the wages"),
        ("/auditline/reason", "The table has them"),
        ("/auditline/turn_id", "turn-7"),
        ("/auditline/definition_sha256", &"ab".repeat(32)),
    ] {
        assert_eq!(event.pointer(pointer), Some(&json!(expected)), "{pointer}");
    }
}

#[test]
fn ecs_types_a_refusal_as_denied_and_no_failure_as_allowed() {
    let (project, run) = (Project::with_all_outcomes(), RunFixture(30, "a"));
    let error = json!({"error": {"type": "ToolError", "message": "Access denied - path outside allowed directories"}});
    project.append("audit/a.jsonl", [run.started(json!({})), run.ended("failed", 1.0, error)]);
    let [allowed, denied, other] = [json!(["access", "allowed"]), json!(["access", "denied"]), json!(["access"])];
    assert_eq!(
        pluck(&export_ecs(&project, ""), "/event/type"),
        json!([allowed, other, denied, other, other, other, denied])
    );
}

#[test]
fn ecs_has_large_arguments_once_and_whole() {
    let input = json!({"content": "größe,\"7\"\n".repeat(8500)}).to_string();
    let line = Project::with_input(&input).text("export ecs");
    let event: Value = serde_json::from_str(&line).unwrap();
    assert!(input.len() > 100_000 && event["auditline"]["input"] == input);
    assert_eq!((line.matches("größe").count(), event["auditline"].get("truncated")), (8500, None));
}

#[test]
fn ecs_line_fits_the_limit_of_loki_and_names_what_was_truncated() {
    let read_event = |project: &Project| {
        let line = project.text("export ecs");
        assert!((240_000..256_000).contains(&line.len()), "{} bytes", line.len());
        serde_json::from_str::<Value>(&line).unwrap()
    };
    let event = read_event(&Project::with_input(&json!({"content": "\"€".repeat(60_000)}).to_string()));
    assert_eq!(event["auditline"]["truncated"], json!(["auditline.input"]));
    assert!(event["auditline"]["input"].as_str().unwrap().ends_with('…'));

    let event = read_event(&create_oversized_call());
    let expected = ["error.message", "user.id", "auditline.decisions", "auditline.input", "event.original"];
    assert_contains_all(
        &event["auditline"]["truncated"].to_string(),
        &expected.map(|name| format!("\"{name}\"")).each_ref().map(String::as_str),
    );
}

#[test]
fn index_template_maps_exactly_the_fields_of_the_feed() {
    fn collect_fields(value: &Value, name: &str, names: &mut BTreeSet<String>) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| collect_fields(item, name, names)),
            Value::Object(members) if name != ".auditline.evidence_limits" => {
                members.iter().for_each(|(key, member)| collect_fields(member, &format!("{name}.{key}"), names));
            }
            _ => drop(names.insert(name[1..].to_owned())),
        }
    }
    let mut names = BTreeSet::new();
    for project in [create_attributed_call(), create_oversized_call(), Project::with_neutral_outcomes().with_markup()] {
        collect_fields(&export_ecs(&project, "--host lab-1"), "", &mut names);
    }
    let template = Project::new().json("export index-template");
    assert_eq!(names, template["template"]["mappings"]["properties"].as_object().unwrap().keys().cloned().collect());
}

#[test]
fn csv_has_the_context_after_the_earlier_columns() {
    let text = create_attributed_call().text("export csv");
    let rows: Vec<_> = text.split_terminator("\r\n").collect();
    let header = ",file,line,evidence_limits,actor,server,session_id,subject,refused,user_intent,reason,model,turn_id,\
        trace_id,definition_sha256";
    let cells = format!(
        r#",1,,"analyst-1","files","{SESSION_ID}","/data/wages.csv",false,"Compare the wages","The table has them","model-4-20260514","turn-7",{TRACE_ID},{}"#,
        "ab".repeat(32)
    );
    assert!(rows[0].ends_with(header) && rows[1].ends_with(&cells), "{text}");
}

#[test]
fn csv_writes_one_row_per_run() {
    let text = Project::with_all_outcomes().text("export csv --bom");
    let rows: Vec<_> = text.split_terminator("\r\n").collect();
    assert_eq!(rows.len(), 7);
    assert!(rows[0].starts_with("\u{feff}run_id,started_at,ended_at,tool,outcome,duration_ms,error_type,"));
    assert_contains_all(
        rows[1],
        &[&RunFixture(1, "a").id(), r#","a",completed,10.0,,,"mcp",,,"a","{""n"":1}",,,"audit/a.jsonl",2,"#],
    );
    assert_contains_all(rows[3], &[",blocked,", r#""blocked guard dangerous_command""#]);
    assert_contains_all(rows[6], &[r#",,"a",unfinished,,"#]);
}

#[test]
fn csv_escapes_formulas_and_truncates_long_cells() {
    let project = Project::new();
    let cases = [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        (" =1", "' =1"),
        ("\t=1", r"\t=1"),
        ("a\r\n=1", r"a\r\n=1"),
        ("a;=1", "a;'=1"),
        ("a\",=1", "a\"\",=1"),
        ("＝1", "'＝1"),
    ];
    let sources = cases.map(|(source, _)| source.to_owned()).into_iter().chain(["x".repeat(40_000)]);
    project.append(
        "audit/t.jsonl",
        (0..).zip(sources).map(|(hour, it)| RunFixture(hour, "t").started(json!({"source_reference": it}))),
    );
    let text = project.text("export csv");
    for (row, (_, cell)) in text.lines().skip(1).zip(cases) {
        assert_contains_all(row, &[&format!(",\"{cell}\",")]);
    }
    assert_eq!(text.lines().count(), 12);
    assert_contains_all(&text, &[&format!(",\"{}…\",", "x".repeat(32_000))]);
    assert!(text.split(',').all(|cell| cell.len() < 32_767));
}
