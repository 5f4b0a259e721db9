//! At the `submission` level, a planted value never survives, and the output is valid JSON.
#![cfg_attr(fuzzing, no_main)]

use auditline::json::{Json, Text};
use auditline_export::personal::{Policy, Scrubber, TextKind};
use auditline_fuzz::Input;
use auditline_testkit::Generator;
use serde_json::{Value, json};

auditline_fuzz::target!(check_submission);

const PLANTED: &str = "Zäqcanary";
/// Every spelling of the planted value contains one of these, in lowercase.
const TRACES: &[&str] = &["qcanary", "wsokcwnhbmfyeq", "7163616e617279"];
const SPELLINGS: &[&str] = &[
    PLANTED,
    "ZÄQCANARY",
    "Za\u{308}qcanary",
    "Z%C3%A4qcanary",
    r"Z\u00e4qcanary",
    r"Z\xc3\xa4qcanary",
    "Z&#228;qcanary",
    "WsOkcWNhbmFyeQ==",
    "5ac3a47163616e617279",
];
const KEYS: &[&str] =
    &["path", "url", "source", "repo", "version", "type", "id", "sql", "query", "command", "user", "email", "other"];

fn check_submission(input: Input<'_>) {
    let (generator, text) = (&mut input.create_generator(), String::from_utf8_lossy(input.text));
    let policy = Policy { max_content: generator.pick(&[Some(4096), None, Some(24)]), ..Policy::default() };
    let scrubber = &mut Scrubber::new(&policy);

    let under_each_key: Value = KEYS.iter().map(|key| (*key, json!(text))).collect();
    scrub_call(scrubber, &under_each_key.to_string(), &text);
    if let Some(json) = input.parse_json() {
        let mut out = String::new();
        scrubber.write_run(&mut out, |scrubber, out| scrubber.write_record(&json, |_| false, out));
        assert!(Json::parse(&out).is_ok(), "{json} became {out}");
    }

    if contains_trace(&text) {
        return;
    }
    for arguments in plant_value(&text, generator) {
        let error = format!("{text} ({}) {text}", generator.pick(SPELLINGS));
        let out = scrub_call(scrubber, &arguments.to_string(), &error);
        assert!(!contains_trace(&out), "{arguments} and {error:?} became {out}");
    }
}

/// Returns arguments that hold [`PLANTED`] beside `text`, for each kind of position that must be withheld.
fn plant_value(text: &str, generator: &mut Generator<'_>) -> [Value; 8] {
    let value = format!("{text} {PLANTED} {text}");
    [
        json!({"other": [{"nested": value}]}),
        json!({"content": value, "surname": text}),
        json!({"username": PLANTED, "path": format!("/data/{PLANTED}/a.txt"), "other": text}),
        json!({"sql": format!("SELECT 1 FROM t WHERE a = '{}'", value.replace('\'', "''"))}),
        json!({"query": format!("DROP TABLE t -- {}\n;", value.replace('\n', " "))}),
        json!({"command": format!("echo '{}' | wc", value.replace('\'', r"'\''"))}),
        json!({"patient": {generator.pick(KEYS): value}}),
        json!({generator.pick(&KEYS[..7]): format!("{text}\nCall {PLANTED} today")}),
    ]
}

fn scrub_call(scrubber: &mut Scrubber<'_>, arguments: &str, error: &str) -> String {
    let (arguments, mut out) = (Json::parse(arguments).unwrap(), String::new());
    scrubber.write_run(&mut out, |scrubber, out| {
        out.push_str("[\"");
        scrubber.write_text(&Text::from(error), TextKind::Message, out);
        out.push_str("\",");
        scrubber.write_json(&arguments, out);
        out.push(']');
    });
    assert!(serde_json::from_str::<Value>(&out).is_ok(), "{arguments} and {error:?} became {out}");
    out
}

fn contains_trace(text: &str) -> bool {
    let lowercase = text.to_lowercase();
    TRACES.iter().any(|trace| lowercase.contains(trace))
}
