//! A call that cannot be recorded is not forwarded.

use std::fs;
use std::io::{BufRead, Write};
use std::sync::OnceLock;
use std::thread;

use serde_json::json;

use crate::evidence::list_outcomes;
use crate::harness::{Harness, format_batch, format_call, format_request, format_tool_result};

/// Creates a directory at the ledger path of the tool `t`, so that its calls cannot be recorded.
fn start_with_unwritable_ledger() -> Harness {
    Harness::with_options(|recorder| fs::create_dir_all(recorder.options.root.join("audit/t.jsonl")).unwrap())
}

fn format_other_call(id: i32) -> String {
    format_request(id, "tools/call", json!({"name": "other"}))
}

#[test]
fn client_gets_an_error_and_other_lines_are_forwarded() {
    let mut harness = start_with_unwritable_ledger();
    let ping = format_request(2, "ping", json!({}));
    harness.write_as_client([format_other_call(1), format_call("a"), ping.clone()].concat());
    let refusal = harness.read_as_client();
    assert_eq!(
        [&refusal["jsonrpc"], &refusal["id"], &refusal["error"]["code"]],
        [&json!("2.0"), &json!("a"), &json!(-32603)]
    );
    assert!(!refusal.to_string().contains("t.jsonl"));
    fs::remove_dir(harness.evidence.root().join("audit/t.jsonl")).unwrap();
    harness.write_as_client(format_call(3));
    assert_eq!(harness.close_client_output(), [format_other_call(1), ping, format_call(3)].concat());
    assert_eq!(harness.finish().len(), 2);
}

#[test]
fn batch_is_refused_atomically() {
    let mut harness = start_with_unwritable_ledger();
    harness.write_as_client(format_batch(&[
        format_other_call(1),
        format_call(2),
        format_request(3, "ping", json!({})),
    ]));
    let refusals = harness.read_as_client();
    assert_eq!([0, 1, 2].map(|index| &refusals[index]["id"]), [1, 2, 3]);
    assert_eq!(harness.close_client_output(), "");
    fs::remove_dir(harness.evidence.root().join("audit/t.jsonl")).unwrap();
    assert_eq!(list_outcomes(&harness.finish()), ["failed AuditError"]);
}

#[test]
fn an_unreadable_line_is_refused_too() {
    let mut harness = Harness::with_options(|recorder| fs::write(&recorder.options.root, "").unwrap());
    harness.write_as_client("{'method':'tools/call'}\n{\"method\":\"tools/call\"}\n".to_owned() + &format_call(1));
    assert_eq!([harness.read_as_client()["id"].take(), harness.read_as_client()["id"].take()], [json!(null), json!(1)]);
    assert_eq!(harness.close_client_output(), "");
}

#[test]
fn refusal_is_not_interleaved_with_a_server_line() {
    let mut harness = start_with_unwritable_ledger();
    let reply = format_tool_result(1, false);
    harness.send_to_server(format_other_call(1));
    harness.send_to_client(&reply[..9]);
    harness.write_as_client(format_call(2));
    assert_eq!(harness.close_client_output(), "");
    harness.send_to_client(&reply[9..]);
    assert_eq!(harness.read_as_client()["id"], 2);
}

#[test]
fn refusal_starts_a_new_line_after_unterminated_server_output() {
    let mut harness = start_with_unwritable_ledger();
    harness.send_to_client("partial");
    harness.write_as_client(format_call(2));
    assert_eq!(harness.close_client_output(), "");
    harness.server_output = None;
    assert_eq!(harness.client_input.as_mut().unwrap().skip_until(b'\n').unwrap(), 1);
    assert_eq!(harness.read_as_client()["id"], 2);
}

#[test]
fn refusals_do_not_block_a_client_that_writes_before_it_reads() {
    let mut harness = start_with_unwritable_ledger();
    harness.write_as_client((0..5000).map(format_call).collect::<String>());
    assert!((0..5000).all(|id| harness.read_as_client()["id"] == id));
}

/// Writes 20 MB of refusable calls, and calls `on_pause` once the recorder has stopped reading them.
fn overflow_refusal_queue(mut harness: Harness, paused: &OnceLock<()>, on_pause: impl FnOnce(&mut Harness)) {
    let mut client_output = harness.client_output.take().unwrap();
    let calls: String = (0..400).map(|index| format_call(format_long_id(index))).collect();
    let client = thread::spawn(move || client_output.write_all(calls.as_bytes()).unwrap());
    while paused.get().is_none() && !client.is_finished() {
        thread::sleep(std::time::Duration::from_millis(20));
    }
    assert!(!client.is_finished(), "the queue accepted every refusal");
    on_pause(&mut harness);
    assert_eq!(harness.close_client_output(), "");
    client.join().unwrap();
}

fn format_long_id(index: usize) -> String {
    format!("{index}{}", " id".repeat(17_000))
}

fn start_with_unwritable_root(warn: fn(&str)) -> Harness {
    Harness::with_options(|recorder| {
        fs::write(&recorder.options.root, "").unwrap();
        recorder.options.warn = warn;
    })
}

fn detect_pause(warning: &str, paused: &OnceLock<()>) {
    if warning.starts_with("the client's input is paused") {
        paused.set(()).expect("the pause is reported once");
    }
}

#[test]
fn full_refusal_queue_pauses_the_client_and_loses_no_refusal() {
    static PAUSED: OnceLock<()> = OnceLock::new();
    overflow_refusal_queue(start_with_unwritable_root(|warning| detect_pause(warning, &PAUSED)), &PAUSED, |harness| {
        assert!((0..400).all(|index| harness.read_as_client()["id"] == format_long_id(index)));
    });
}

#[test]
fn full_refusal_queue_is_discarded_when_the_client_closes_its_input() {
    static PAUSED: OnceLock<()> = OnceLock::new();
    let harness = start_with_unwritable_root(|warning| detect_pause(warning, &PAUSED));
    overflow_refusal_queue(harness, &PAUSED, |harness| harness.client_input = None);
}

#[test]
fn reply_is_forwarded_when_its_terminal_event_cannot_be_written() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(1));
    let ledger = harness.evidence.root().join("audit/t.jsonl");
    fs::remove_file(&ledger).unwrap();
    fs::create_dir(&ledger).unwrap();
    harness.send_to_client(format_tool_result(1, false));
    let message = harness.end_session().unwrap_err().to_string();
    assert!(message.starts_with("1 terminal event could not be written before exit"), "{message}");
    assert_eq!(harness.evidence.read_runs().len(), 0);
}
