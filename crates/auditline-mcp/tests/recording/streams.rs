//! Large messages, end of input, closed pipes and termination signals.

use std::io::{self, Read, Write};
use std::thread;
use std::time::Duration;

use auditline_mcp::RecordOptions;
use auditline_mcp::record::Recorder;
use serde_json::json;

use crate::evidence::list_outcomes;
use crate::harness::{Harness, format_call, format_request, format_result, format_tool_result};

#[test]
fn large_messages_do_not_deadlock_when_both_sides_write_before_reading() {
    let mut harness = Harness::new();
    let text = "x".repeat(3 << 20);
    let large_call = format_request(2, "tools/call", json!({"name": "t", "arguments": {"text": text}}));
    let large_reply = format_result(1, json!({"content": [{"type": "text", "text": text}]}));
    harness.send_to_server(format_call(1));
    let (mut server_output, server_input) = (harness.server_output.as_ref().unwrap(), &mut harness.server_input);
    thread::scope(|scope| {
        scope.spawn(|| server_output.write_all(large_reply.as_bytes()).unwrap());
        scope.spawn(|| harness.client_output.as_ref().unwrap().write_all(large_call.as_bytes()).unwrap());
        // The reply is blocked on a full pipe until the whole call has been read.
        assert!(io::read_to_string(server_input.take(large_call.len() as u64)).unwrap() == large_call);
        let client_input = harness.client_input.as_mut().unwrap();
        assert!(io::read_to_string(client_input.take(large_reply.len() as u64)).unwrap() == large_reply);
    });
    let runs = harness.finish();
    assert!(runs[0].end["response"]["parts"][0]["size_bytes"] == text.len() && runs[1].start["input"]["text"] == text);
}

#[test]
fn call_written_bytewise_without_a_line_feed_is_recorded() {
    let mut harness = Harness::new();
    format_call(1).trim_end().bytes().for_each(|byte| harness.write_as_client([byte]));
    assert_eq!(harness.close_client_output(), format_call(1).trim_end());
    assert_eq!(harness.evidence.read_runs().len(), 1);
}

#[test]
fn reply_after_client_eof_is_recorded() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(1));
    assert_eq!(harness.close_client_output(), "");
    harness.send_to_client(format_tool_result(1, false));
    assert_eq!(list_outcomes(&harness.finish()), ["completed"]);
}

#[test]
fn replies_are_recorded_after_the_client_closes_its_input() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(1) + &format_call(2));
    harness.client_input = None;
    let replies = [format_tool_result(1, false), "\n".repeat(300_000), format_tool_result(2, true)].concat();
    harness.server_output.as_ref().unwrap().write_all(replies.as_bytes()).unwrap();
    let copy_result = io::copy(&mut io::repeat(b'\n'), harness.server_output.as_mut().unwrap());
    assert_eq!(copy_result.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    assert_eq!(list_outcomes(&harness.finish()), ["completed", "failed ToolError"]);
}

#[test]
fn server_eof_is_forwarded_to_the_client() {
    let mut harness = Harness::new();
    harness.server_output = None;
    assert_eq!(io::read_to_string(harness.client_input.take().unwrap()).unwrap(), "");
}

#[test]
fn stop_signal_interrupts_open_runs_while_the_server_keeps_running() {
    let mut harness = Harness::with_options(|recorder| recorder.stop_timeout = Duration::from_millis(1));
    harness.send_to_server(format_call(1));
    harness.control.notify_signal("SIGTERM");
    assert_eq!(list_outcomes(&harness.evidence.wait_until_runs_finish()), ["interrupted RecorderStopped"]);
    harness.send_to_server(format_call(2));
    harness.send_to_client(format_tool_result(1, false) + &format_tool_result(2, false));
    assert_eq!(list_outcomes(&harness.finish()), ["completed", "interrupted RecorderStopped", "completed"]);
}

#[test]
fn terminal_event_is_written_before_a_reply_without_a_line_feed_is_forwarded() {
    let mut harness = Harness::new();
    harness.send_to_server((1..=3).map(format_call).collect::<String>());
    let [first, second, third] = [1, 2, 3].map(|id| format_result(id, json!({"content": [], "text": "\"}}\\"})));
    let count_completed = |harness: &Harness| harness.evidence.read_ledgers().matches(r#""event":"completed""#).count();
    for (index, byte) in first.trim_end().bytes().enumerate() {
        harness.send_to_client([byte]);
        assert_eq!(count_completed(&harness), usize::from(index + 1 == first.trim_end().len()));
    }
    harness.send_to_client([second.trim_end(), &third[..9]].concat());
    assert_eq!(count_completed(&harness), 2);
    // The line feed must not make the first reply answer a later call with the same id.
    harness.send_to_server(format_call(1));
    harness.send_to_client(&third[9..]);
    assert_eq!(list_outcomes(&harness.finish()), ["completed", "completed", "completed", "failed ServerExited"]);
}

#[test]
fn reply_over_the_line_limit_finishes_its_run_before_its_last_byte_is_forwarded() {
    let mut harness = Harness::new();
    harness.send_to_server((1..=3).map(format_call).collect::<String>());
    harness.send_to_client(format_tool_result(1, false).trim_end());
    harness.send_to_client(r#"{"result":{"content":[{"type":"text","text":""#);
    let mebibyte = "x".repeat(1 << 20);
    (0..257).for_each(|_| harness.send_to_client(&mebibyte));
    harness.send_to_client(r#""}],"isError":true},"id":2}"#);
    assert_eq!(list_outcomes(&harness.evidence.read_runs()), ["completed", "failed ToolError", ""]);
    harness.send_to_client("\n".to_owned() + &format_tool_result(3, false));
    assert_eq!(list_outcomes(&harness.finish()), ["completed", "failed ToolError", "completed"]);
}

#[test]
fn panic_in_either_relay_fails_the_session() {
    struct PanickingReader;
    impl Read for PanickingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic!("injected");
        }
    }
    let directory = tempfile::tempdir().unwrap();
    for is_client_faulty in [true, false] {
        let session = Recorder::new(RecordOptions::new(directory.path())).create_session(&[], &[]).unwrap();
        session.control().notify_server_exit("exit status: 0".to_owned(), Some(0));
        // The server's output ends when its input does.
        let (from_server, to_server) = io::pipe().unwrap();
        let result = match is_client_faulty {
            true => session.relay(PanickingReader, io::sink(), to_server, from_server),
            false => session.relay(io::empty(), io::sink(), io::sink(), PanickingReader),
        };
        assert_eq!(result.unwrap_err().to_string(), "a relay thread panicked, so messages were not forwarded");
    }
}
