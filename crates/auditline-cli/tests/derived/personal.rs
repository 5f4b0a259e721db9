//! What the `submission` level withholds from the Article 12 document, the report and the feeds

use serde_json::{Value, json};

use crate::evidence::RunFixture;
use crate::feeds::{SESSION_ID, TRACE_ID, create_attributed_call};
use crate::{ARTICLE12, Project, assert_contains_all, assert_contains_none};

/// Model-labelled calls with invented values. Each lists text that must be `removed`, and text that must be `kept`.
const CASES: &str = include_str!("cases/submission.jsonl");
/// Every command that takes `--level`, and shows arguments and errors.
const SCRUBBING_COMMANDS: [&str; 4] = [ARTICLE12, "report", "export ecs", "export csv"];

fn create_failed_call(arguments: &Value, error: &str) -> Project {
    let (run, project) = (RunFixture(1, "t"), Project::new());
    let ended = run.ended("failed", 1.0, json!({"error": {"type": "E", "message": error}}));
    project.append("audit/t.jsonl", [run.started(json!({"input": arguments})), ended]);
    project
}

fn export_arguments(project: &Project, options: &str) -> Value {
    project.json(&format!("{ARTICLE12} {options}"))["interactions"][0]["request"]["arguments"].take()
}

/// Exports each value in a separate run, so that none becomes a known value for another.
#[track_caller]
fn assert_exported(options: &str, cases: impl IntoIterator<Item = (Value, Value)>) {
    let (project, mut expected) = (Project::new(), Vec::new());
    for (hour, (input, output)) in (0..).zip(cases) {
        project.append("audit/t.jsonl", [RunFixture(hour, "t").started(json!({"input": {"x": input}}))]);
        expected.push(output);
    }
    let exported =
        crate::pluck(&project.json(&format!("{ARTICLE12} {options}"))["interactions"], "/request/arguments/x");
    let pairs = exported.as_array().unwrap().iter().zip(&expected);
    assert_eq!(Vec::from_iter(pairs.filter(|(actual, expected)| actual != expected)), []);
    assert_eq!(exported.as_array().unwrap().len(), expected.len());
}

#[test]
fn labelled_cases_pass_in_every_output() {
    let cases: Vec<Value> = CASES.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut failures = Vec::new();
    for batch in cases.chunks(48) {
        let project = Project::new();
        for (hour, case) in (0..).zip(batch) {
            let (run, error) =
                (RunFixture(hour, "t"), json!({"type": "E", "message": case["error"].as_str().unwrap_or("")}));
            let records =
                [run.started(json!({"input": case["arguments"]})), run.ended("failed", 1.0, json!({"error": error}))];
            project.append("audit/t.jsonl", records);
        }
        for command in SCRUBBING_COMMANDS {
            let output = project.text(&format!("{command} --level submission"));
            let runs: Vec<_> = match command {
                "report" => {
                    output.split("<details").skip(1).map(|rest| rest.split("</details>").next().unwrap()).collect()
                }
                _ => output.lines().filter(|line| line.contains("Z_00000000000a")).collect(),
            };
            assert_eq!(runs.len(), batch.len(), "{command}");
            for (case, run) in batch.iter().zip(runs) {
                let list = |key: &str| case[key].as_array().into_iter().flatten().map(|text| text.as_str().unwrap());
                // The other formats escape punctuation.
                let lost = list("kept").filter(|text| command == ARTICLE12 && !run.contains(text));
                let wrong = list("removed").filter(|text| run.contains(text)).chain(lost);
                failures.extend(wrong.map(|text| format!("{} in `{command}`: {text}", case["id"])));
            }
        }
    }
    assert_eq!(failures, [""; 0]);
}

#[test]
fn personal_data_in_kept_text_is_removed() {
    let cases = [
        ("write to ann.lee+x@mail.example.org.", "write to [EMAIL]."),
        ("联系zhang@example.cn谢谢", "联系[EMAIL]谢谢"),
        ("to=ann%40example.org", "to=[EMAIL]"),
        ("ring +44 20 7946 0958 now", "ring [PHONE] now"),
        ("(202) 555-0143 or 202-555-0199", "[PHONE] or [PHONE]"),
        ("电话13800138000", "电话[PHONE]"),
        ("paid with 4111 1111 1111 1111", "paid with [CARD]"),
        ("378282246310005", "[CARD]"),
        ("to DE89 3704 0044 0532 0130 00 today", "to [ACCOUNT] today"),
        ("GB82WEST12345698765432", "[ACCOUNT]"),
        ("account no. 12345678", "account no. [ACCOUNT]"),
        ("078-05-1120", "[PERSONAL]"),
        ("/home/ann/wages.do", "/home/[USER]/wages.do"),
        ("use \"/Users/ann.lee/d.dta\"", "use \"/Users/[USER]/d.dta\""),
        (r"C:\Users\Ann Lee\wages.do", r"C:\Users\[USER]\wages.do"),
        ("/mnt/c/Users/ann/a.do", "/mnt/c/Users/[USER]/a.do"),
        ("file:///home/ann", "file:///home/[USER]"),
        ("/export/home/ann/a.do", "/export/home/[USER]/a.do"),
        ("from 198.51.100.9:22 and [2001:db8::7]:22", "from [IP]:22 and [[IP]]:22"),
        ("~ann/a.do", "~[USER]/a.do"),
        ("surname=Okafor&page=2", "surname=[PERSONAL]&page=2"),
        ("{'first_name': 'Ann'}", "{'first_name': '[PERSONAL]'}"),
        (r#"{"surname":"Okafor"}"#, r#"{"surname":"[PERSONAL]"}"#),
    ];
    assert_exported("--keep-key x", cases.map(|(text, expected)| (json!(text), json!(expected))));
}

#[test]
fn personal_data_is_removed_by_key_at_any_depth() {
    assert_exported(
        "--keep-key x",
        [
            (json!([{"customerEmail": "n/a"}]), json!([{"customerEmail": "[EMAIL]"}])),
            (json!({"phone_number": 5550143}), json!({"phone_number": "[PHONE]"})),
            (json!({"home_address": {"city": "Ulm"}}), json!({"home_address": "[PERSONAL]"})),
            (json!({"surnames": ["Ng", "Li"]}), json!({"surnames": ["[PERSONAL]", "[PERSONAL]"]})),
            (
                json!({"user": {"name": "Ann", "plan": "pro"}}),
                json!({"user": {"name": "[PERSONAL]", "plan": "[WITHHELD 3 bytes]"}}),
            ),
            (json!({"field": "dob", "value": "1980"}), json!({"field": "dob", "value": "[PERSONAL]"})),
            (json!({"姓名": "张三"}), json!({"姓名": "[PERSONAL]"})),
            (json!({"a@example.org": 1, "b@example.org": 2}), json!({"[EMAIL]": 1, "[EMAIL] (2)": 2})),
            (json!(4111111111111111_u64), json!("[CARD]")),
        ],
    );
}

#[test]
fn similar_non_personal_values_are_unchanged() {
    let texts = [
        "2026-08-30 08:30:15.123456",
        "20260830T083015123456Z_2ce5d65f457ce14a",
        "left-pad@1.3.0, icon@2x.png",
        "years 2019 2020 2021 2022",
        "r2 = 0.123456789012, n = 1234567",
        "https://example.org/home/index.html",
        "/api/users/list",
        "web/routes/home/index.ts and /app/components/Users/List.tsx",
        "username: Field required",
        "generate phone = 1",
        "123e4567-e89b-12d3-a456-426614174000",
    ];
    let values = [json!({"max_users": 12345, "email_subject": "hi", "name": "wages", "ms": 1788078615123_u64})];
    assert_exported(
        "--keep-key x",
        texts.map(Value::from).into_iter().chain(values).map(|value| (value.clone(), value)),
    );
}

#[test]
fn personal_data_is_removed_from_every_field_except_at_full_level() {
    let (run, project, path) = (RunFixture(1, "t"), Project::new(), "/home/quentin/a.do");
    let started = run.started(json!({
        "input": {"surname": "O'Kafor"}, "source_reference": path, "client": {"name": "c@example.org"},
        "novel": "n@example.org", "context": {"email": "none given"}, "actor": {"type": "user", "id": "zelda"},
    }));
    let ended = run.ended("blocked", 1.0, json!({
        "error": {"type": "E", "message": "no row for O'Kafor in quentin.dta"}, "artifacts": {"text_log_path": path},
        "response": {"parts": [{"type": "text", "size_bytes": 13, "content": "r@example.org"}]},
    }));
    project
        .append("audit/t.jsonl", [started, ended])
        .append("audit/security.jsonl", [run.block(json!({"source_path": path}))]);
    project.write("home/ursula/audit/t.jsonl", format!("{}\ntorn\n", RunFixture(2, "t").started(json!({}))));
    let personal =
        ["Kafor", "quentin", "c@example", "n@example", "r@example", "none given", "zelda", "ursula", "yusuf"];
    for command in ["report", "export ecs", "export csv"] {
        assert_contains_none(
            &project.text(&format!("{command} .statamcp ./home/ursula --level submission")),
            &personal,
        );
    }
    let command = format!("{ARTICLE12} .statamcp ./home/ursula --actor-type user --actor-id yusuf");
    assert_contains_none(&project.text(&command), &personal);
    assert_contains_all(&project.text(&format!("{command} --level full")), &personal);
}

#[test]
fn known_value_is_removed_even_if_cached_as_clean_in_an_earlier_run() {
    let non_personal = json!({"Okafor": "Okafor"});
    let removed = json!({"[PERSONAL]": "[PERSONAL]", "surname": "[PERSONAL]"});
    assert_exported(
        "--keep-key x",
        [
            (non_personal.clone(), non_personal.clone()),
            (json!({"Okafor": "Okafor", "surname": "Okafor"}), removed),
            (non_personal.clone(), non_personal),
        ],
    );
}

#[test]
fn response_content_does_not_erase_the_error_message() {
    let (run, project) = (RunFixture(1, "t"), Project::new());
    let message = "Access denied for Okafor - path outside allowed directories";
    let ended = run.ended(
        "failed",
        1.0,
        json!({
            "error": {"type": "ToolError", "message": message},
            "response": {"parts": [{"type": "text", "size_bytes": message.len(), "content": message}]},
        }),
    );
    project.append("audit/t.jsonl", [run.started(json!({"input": {"note": "Okafor"}})), ended]);
    for command in SCRUBBING_COMMANDS {
        let output = project.text(&format!("{command} --level submission"));
        assert_contains_all(&output, &["Access denied for [WITHHELD 6 bytes] - path outside allowed directories"]);
        assert_contains_none(&output, &["Okafor"]);
    }
}

#[test]
fn options_add_and_exempt_personal_keys() {
    let project =
        Project::with_input(r#"{"BadgeNo":17,"note":"badge_no=18","address":"0x10","street":"a@example.org"}"#);
    let expected =
        json!({"BadgeNo": "[PERSONAL]", "note": "badge_no=[PERSONAL]", "address": "0x10", "street": "[EMAIL]"});
    assert_eq!(export_arguments(&project, "--personal-key badge_no --keep-key address,street,note"), expected);
    project.run(&format!("{ARTICLE12} --level full --personal-key x")).assert_exit_code(2, "would have no effect");
}

#[test]
fn hash_key_adds_a_keyed_hash_to_markers() {
    let project = Project::with_input(
        r#"{"a":"ann@example.org","b":"to Ann@Example.org","c":"bob@example.org","d":"bob@example.org"}"#,
    );
    project.write("key", "0123456789abcdef\r\n");
    // printf ann@example.org | openssl dgst -sha256 -hmac 0123456789abcdef
    let (ann, bob) = ("[EMAIL:b2eadfbaaca8f7b3]", "[EMAIL:ebb15e992b3a80da]");
    assert_eq!(
        export_arguments(&project, "--hash-key-file key --keep-key a,b,c"),
        json!({"a": ann, "b": format!("to {ann}"), "c": bob, "d": "[WITHHELD 15 bytes:ebb15e992b3a80da]"})
    );
    assert_contains_none(&project.text(&format!("{ARTICLE12} --hash-key-file key")), &["0123456789abcdef"]);
    project.write("key", "short");
    project.run(&format!("{ARTICLE12} --hash-key-file key")).assert_exit_code(2, "at least 16 bytes");
}

#[test]
fn document_and_command_count_what_was_withheld() {
    let project = Project::with_input(r#"{"note":"abc","sql":"DELETE FROM t WHERE a = 'b'","dob":"1980","path":"/a"}"#);
    let expected = json!({
        "note": "[WITHHELD 3 bytes]", "sql": "DELETE FROM t WHERE a = [WITHHELD 3 bytes]", "dob": "[PERSONAL]", "path": "/a",
    });
    assert_eq!(export_arguments(&project, ""), expected);
    assert_eq!(project.json(ARTICLE12)["withheld"], json!({"strings": 2, "bytes": 6, "personal_values": 1}));
    let counts = "2 strings (6 bytes) and 1 personal value";
    for command in [ARTICLE12, "report", "export csv --level submission", "export ecs --level submission"] {
        assert_contains_all(&project.run(command).stderr, &[counts, "--keep-key KEY or --level full"]);
    }
    assert_contains_all(&project.text("report"), &[counts]);
    assert_eq!(project.run(&format!("{ARTICLE12} --level full")).stderr, "");
}

#[test]
fn long_statement_keeps_its_start() {
    let statement = format!("SELECT {} FROM t", vec!["total"; 2000].join(", "));
    let exported = export_arguments(&Project::with_input(&json!({"query": statement}).to_string()), "");
    assert_eq!(exported["query"], format!("{}… [{} bytes in all]", &statement[..4096], statement.len()));
}

#[test]
fn full_level_keeps_everything_and_is_the_default_of_feeds() {
    let long = "x".repeat(5000);
    let project = create_failed_call(&json!({"note": "Okafor", "long": long}), "from 198.51.100.9");
    let full = format!("{ARTICLE12} --level full");
    for command in [&full, "export ecs", "export csv"] {
        assert_contains_all(&project.text(command), &["Okafor", "198.51.100.9", &long]);
    }
    project.run("export csv --personal-key x").assert_exit_code(2, "give --level submission");
}

#[test]
fn prometheus_labels_lose_personal_forms() {
    let project = Project::new();
    for run in [RunFixture(1, "a@example.org"), RunFixture(2, "b@example.org")] {
        project.append("audit/t.jsonl", [run.started(json!({})), run.ended("completed", 1.0, json!({}))]);
    }
    assert_contains_all(&project.text("export prometheus"), &["a@example.org"]);
    let metrics = project.text("export prometheus --level submission");
    assert_contains_all(&metrics, &["{tool=\"[EMAIL]\",outcome=\"completed\"} 2\n"]);
}

#[test]
fn actors_are_numbered_in_order_across_threads_and_parts() {
    let (project, run) = (Project::new(), RunFixture(1, "t"));
    let create_run = |index: usize| {
        let actor =
            json!({"id": format!("p{}@example.org", 999 - index % 700), "type": (["user", "agent"][index % 2])});
        let line = run.started(json!({"actor": actor})).to_string();
        line.replace("000000Z", &format!("{index:06}Z")).replace(":00+", &format!(":00.{index:06}+"))
    };
    project.append("audit/t.jsonl", (0..3000).rev().map(create_run));
    let expected: Vec<_> = (0..3000).map(|index| json!(format!("[ACTOR-{}]", index % 700 + 1))).collect();
    project.text(&format!("{ARTICLE12} --split 500kB --output parts"));
    let parts = project.list_file_names("parts");
    let parts: Vec<Value> =
        parts.iter().map(|name| serde_json::from_str(&project.read(format!("parts/{name}"))).unwrap()).collect();
    assert!(
        parts.len() > 2 && parts.iter().all(|part| part["withheld"]["personal_values"] == part["interaction_count"])
    );
    let interactions = parts.iter().flat_map(|part| part["interactions"].as_array().unwrap());
    assert_eq!(Vec::from_iter(interactions.map(|interaction| interaction["actor"]["id"].clone())), expected);
    let feed = project.text("export ecs --level submission");
    let ids = feed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["user"]["id"].take());
    assert_eq!(Vec::from_iter(ids), expected);
}

#[test]
fn recorder_fields_stay_readable_without_their_text() {
    let (run, project) = (RunFixture(2, "t"), Project::new());
    let mut started = json!({
        "client": {"name": "Desk Client", "version": "1.2.3.4"}, "server": {"name": "Okafor files", "program": "npx"},
        "retry_of": RunFixture(1, "t").id(), "request_id": "r-7", "protocol_version": "2026-07-28",
        "redactions": [{"pointer": "/input/url", "rule": "url-query", "parameters": "page&is_new&has_more&sig"}],
        "input_responses": {"confirm": {"action": "accept", "content": {"why": "Okafor agreed", "sure": true}}},
    });
    let mut ended = json!({
        "result_type": "input_required", "task_status": "completed",
        "input_requests": {"confirm": {"method": "elicitation/create", "params": {"message": "Remove Okafor?"}}},
    });
    project.append("audit/t.jsonl", [run.started(started.clone()), run.ended("completed", 1.0, ended.clone())]);
    started["input_responses"]["confirm"]["content"]["why"] = "[WITHHELD 13 bytes]".into();
    ended["input_requests"]["confirm"]["params"]["message"] = "[WITHHELD 14 bytes]".into();
    let records = project.json(ARTICLE12)["interactions"][0]["records"].take();
    for (index, expected) in [started, ended].iter().enumerate() {
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&records[index]["fields"][key], value, "{key}");
        }
    }
}

/// Exports a failed call with `fields` at the `submission` level, in each format that shows its context.
fn export_everywhere(fields: Value, options: &str) -> [String; 5] {
    let (run, project) = (RunFixture(1, "t"), Project::new());
    let ended = run.ended("failed", 1.0, json!({"error": {"type": "E", "message": "no row for Okafor"}}));
    project.append("audit/t.jsonl", [run.started(fields), ended]);
    ["export csv", "export ecs", "export otlp --arguments", ARTICLE12, "report"]
        .map(|command| project.text(&format!("{command} --level submission {options}")))
}

#[test]
fn subject_and_intent_repeat_no_withheld_value() {
    let intent = json!({"user_intent": "Find the file of Okafor", "reason": "/Okafor.txt", "novel": "/Okafor.txt"});
    let uri = "db://staff/Okafor.csv";
    let resource = json!({"interface": "mcp-resource", "source_reference": uri, "input": {"uri": uri}});
    let prompt = json!({
        "interface": "mcp-prompt", "source_reference": "review", "input": {"name": "review", "arguments": {"who": "Okafor"}},
    });
    for (fields, options, kept) in [
        (json!({"input": {"query": "Okafor"}}), "", "[WITHHELD 6 bytes]"),
        (json!({"input": {"sql": "SELECT a FROM t WHERE b = 'Okafor'"}}), "", "SELECT a FROM t WHERE b = [WITHHELD"),
        (json!({"input": {"entities": [{"name": "Okafor"}]}}), "", "[WITHHELD 6 bytes]"),
        (json!({"input": {"paths": ["/a.txt", "/home/okafor/b.txt"]}}), "", "/home/[USER]/b.txt"),
        (json!({"input": {"path": "/data/Okafor/a.txt", "surname": "Okafor"}}), "", "/data/[PERSONAL]/a.txt"),
        (json!({"input": {"source": "/a.txt", "destination": "/Okafor.txt"}}), "--personal-key destination", "/a.txt"),
        (resource, "--personal-key uri", "[PERSONAL]"),
        (prompt, "", "review"),
        (json!({"invocation": intent}), "", "[WITHHELD 23 bytes]"),
        (
            json!({"invocation": intent, "input": {"surname": "Okafor"}}),
            "--keep-key user_intent",
            "Find the file of [PERSONAL]",
        ),
        (
            json!({"invocation": {"reason": "Find the file of Okafor"}, "actor": "okafor"}),
            "--keep-key invocation",
            "Find the file of [USER]",
        ),
        (json!({"invocation": {"model": "Okafor"}}), "--personal-key invocation", "[PERSONAL]"),
    ] {
        let outputs = export_everywhere(fields, options);
        outputs.iter().for_each(|output| assert_contains_none(&output.to_lowercase(), &["okafor"]));
        outputs[..4].iter().for_each(|output| assert_contains_all(output, &[kept]));
    }
}

#[test]
fn operational_context_stays() {
    let (project, digest) = (create_attributed_call(), "ab".repeat(32));
    for command in ["export csv", "export ecs", "export otlp", ARTICLE12] {
        let output = project.text(&format!("{command} --level submission"));
        let kept =
            [SESSION_ID, TRACE_ID, &digest, "\"files\"", "model-4-20260514", "turn-7", "/data/wages.csv", "[ACTOR-1]"];
        assert_contains_all(&output, &kept);
        assert_contains_none(&output, &["analyst-1", "Compare", "has them", "198.51"]);
    }
}

/// A quadratic scan of these inputs would not finish.
#[test]
fn repetitive_input_is_scrubbed_in_full() {
    for unit in ["a ", "a:", "1.", "'", "$a", "/home", "<<a\n", "&", "x=", "/*", "\\", "@a", "(", "\"user\":"] {
        let text = unit.repeat(100_000 / unit.len());
        let arguments =
            json!({"note": text, "path": text, "sql": format!("SELECT {text}"), "command": format!("ls {text}")});
        let document = create_failed_call(&arguments, &text).json(&format!("{ARTICLE12} --max-content none"));
        assert_eq!(
            document["interactions"][0]["request"]["arguments"]["note"],
            format!("[WITHHELD {} bytes]", text.len())
        );
    }
}
