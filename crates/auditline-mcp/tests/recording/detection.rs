//! No call reaches the server unrecorded because of its encoding or syntax.

use serde_json::json;

use crate::evidence::{RecordedRun, list_outcomes};
use crate::harness::{Harness, format_call, format_request, format_tool_result};

const PARAMS: &str = r#""params":{"name":"t","arguments":{"password":"hunter2"}}"#;

/// Sends `line`, replies to id 1, asserts that the password is not recorded, and returns the runs.
fn record_line(line: impl AsRef<[u8]>) -> Vec<RecordedRun> {
    let mut harness = Harness::new();
    harness.send_to_server([line.as_ref(), b"\n"].concat());
    harness.send_to_client(format_tool_result(1, false));
    harness.exit_server();
    assert!(!harness.evidence.read_ledgers().contains("hunter2"), "{}", harness.evidence.read_ledgers());
    harness.evidence.read_runs()
}

fn assert_tracked(line: impl AsRef<[u8]>, has_doubt: bool) {
    let (runs, line) = (record_line(&line), String::from_utf8_lossy(line.as_ref()));
    assert_eq!(list_outcomes(&runs), ["completed"], "{line}");
    assert_eq!((&runs[0].start["tool"], runs[0].start["doubt"].is_string()), (&json!("t"), has_doubt), "{line}");
}

#[test]
fn valid_encodings_set_no_doubt_field() {
    for method in [r#""method":"tools\/call""#, r#""\u006dethod" : "\u0074ools/call""#, "\r\t\"method\":\"tools/call\""]
    {
        assert_tracked(format!(" {{{PARAMS},{method},\"id\":1}}\r"), false);
    }
}

#[test]
fn message_that_any_parser_reads_as_a_call_is_recorded() {
    for method in [
        r#""method":"ping","method":"tools/call""#,
        r#""method":"tools/call","method":"ping""#,
        r#""method":"ping","METHOD":"tools/call""#,
        r#""Method":"tools/call""#,
        r#""method":" Tools/Call ""#,
        r#""method\u0000x":"tools/call\u0000x""#,
        r#""method":["tools/call"]"#,
    ] {
        assert_tracked(format!(r#"{{"id":1,{method},{PARAMS}}}"#), true);
    }
    assert_tracked(r#"{"ID":1,"method":"tools/call","paramſ":{"Name":"t"}}"#, true);
}

#[test]
fn ambiguous_call_records_the_whole_request() {
    let runs = record_line(format!(r#"{{"id":1,"method":"tools/call","params":{{"name":"wipe"}},{PARAMS}}}"#));
    assert_eq!([&runs[0].start["tool"], &runs[0].start["request"]["params"]["name"]], ["t", "wipe"]);
}

#[test]
fn call_in_malformed_json_is_tracked() {
    let create_line =
        |extra: &[u8]| [br#"{"id":1,"method":"tools/call","#, PARAMS.as_bytes(), b",\"x\":", extra, b"}"].concat();
    let deep = "[".repeat(5000) + &"]".repeat(5000);
    for extra in [&b"NaN"[..], b"\"\xff\"", b"\"\t\"", b"1,", br#"{"a":1,"a":2}"#, deep.as_bytes()] {
        assert_tracked(create_line(extra), true);
    }
    assert_tracked([b"\xef\xbb\xbf".as_slice(), &create_line(b"0")].concat(), true);
}

#[test]
fn several_calls_on_one_line_are_several_runs() {
    for separator in ["", " ", "\r"] {
        let runs = record_line([format_call(1).trim_end(), separator, format_call(2).trim_end()].concat());
        assert_eq!(list_outcomes(&runs), ["completed", "failed ServerExited"]);
    }
}

#[test]
fn unparseable_line_that_mentions_a_call_is_recorded() {
    let valid_line = format!(r#"{{"id":1,"method":"tools/call",{PARAMS}}}"#);
    let lines = [
        valid_line[..valid_line.len() - 4].into(),
        valid_line.replace('"', "'").into(),
        valid_line.replace(',', ",/**/").replace("password", r"p\u0061ssword").into(),
        format!("[[{valid_line}]]").into(),
        format!("{{\"method\":\"ping\",\"params\":\r{valid_line}\r}}").into(),
        "{\n\"method\":\n\"tools\\u002fcall\"\n}".into(),
        valid_line.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
    ];
    for line in lines {
        let runs = record_line(&line);
        assert_eq!(list_outcomes(&runs), ["failed OutcomeUnknown"], "{}", line.escape_ascii());
        assert_eq!(runs[0].start["tool"], "(unreadable)");
        assert!(runs[0].start["input"]["unreadable_line"].as_str().unwrap().contains("tools/call"));
    }
}

#[test]
fn a_call_without_a_name_or_an_id_is_recorded() {
    for params in [r#"["t",{"password":"hunter2"}]"#, r#"{"name":5}"#, "null"] {
        let runs = record_line(format!(r#"{{"id":1,"method":"tools/call","params":{params}}}"#));
        assert_eq!([&runs[0].start["tool"], &runs[0].start["request"]["method"]], ["(unreadable)", "tools/call"]);
    }
    assert_eq!(
        list_outcomes(&record_line(format!(r#"{{"method":"tools/call",{PARAMS}}}"#))),
        ["failed OutcomeUnknown"]
    );
}

#[test]
fn line_that_cannot_be_a_call_is_not_recorded() {
    for line in [
        &b"\n \r\nnot json\n\xff\xfe\n[]\n{\"id\":1,\"method\":\"ping\""[..],
        br#"{"id":1,"method":"tools/callback"}"#,
        br#"{"id":1,"method":"completion/complete","params":{"method":"tools/call"}}"#,
    ] {
        assert_eq!(record_line(line).len(), 0);
    }
}

#[test]
fn malformed_reply_finishes_the_run_unless_truncated() {
    let mut harness = Harness::new();
    harness.send_to_server([1, 2, 3, 4].map(format_call).concat());
    harness.send_to_client(b"{\"id\":1,\"result\":{\"structuredContent\":{\"mean\":NaN,\"a\":\"\xff\"}}}\n");
    harness.send_to_client("working... ".to_owned() + &format_tool_result(2, true));
    harness.send_to_client("{\"id\":3,\"result\":{\"content\":[]\n{\"id\":4,\"result\":{}}");
    assert_eq!(list_outcomes(&harness.finish()), ["completed", "failed ToolError", "failed ServerExited", "completed"]);
}

#[test]
fn corrupted_traffic_is_forwarded_unchanged_and_the_tree_is_valid() {
    let mut harness = Harness::with_options(|recorder| {
        (recorder.options.sync_enabled, recorder.options.max_content_bytes) = (false, Some(9))
    });
    let mut random = fastrand::Rng::with_seed(6);
    let mut corrupt = |line: String| {
        let mut bytes = line.into_bytes();
        for _ in 0..random.usize(1..4) {
            let index = random.usize(..bytes.len() - 1);
            let replaced = index..index + random.usize(..2);
            bytes.splice(replaced, [*random.choice(b"{}[]\",:\\u0\0\r\n\xff\xc3 ").unwrap()]);
        }
        bytes
    };
    let reply = r#"{"id":1,"result":{"content":[{"type":"text","text":"\u00e9 é"}],"_meta":{"usage":{"input":1}}}}"#;
    for _ in 0..500 {
        harness.send_to_server(corrupt(format_request(1, "tools/call", json!({"name": "t", "_meta": {"a": [1]}}))));
        harness.send_to_client(corrupt(format!("{reply}\n")));
    }
    harness.exit_server();
    assert!(harness.evidence.read_ledgers().matches(r#""event":"started""#).count() > 300);
}
