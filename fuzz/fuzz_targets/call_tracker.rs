//! Every call that may reach the server leaves one run, and every run has one end.
#![cfg_attr(fuzzing, no_main)]

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use auditline_fuzz::Input;
use auditline_mcp::CallTracker;
use auditline_mcp::tracker::{
    Admission, CallId, CallOrigin, CloseReason, Forwarding, OversizedLine, RecordAction, TrackerOptions, visit_messages,
};
use auditline_testkit::Generator;
use serde_json::Value;

auditline_fuzz::target!(check_runs);

const IDS: [&str; 8] = ["1", "2", "1", r#""1""#, "1.0", "null", "9007199254740992", "9007199254740993"];
const CALL_METHODS: [&str; 3] = ["tools/call", "resources/read", "prompts/get"];
const METHODS: [&str; 8] =
    ["tasks/get", "tasks/result", "tasks/cancel", "tasks/update", "tasks/list", "tools/list", "initialize", "ping"];
const STATUSES: [&str; 5] = ["working", "input_required", "completed", "failed", "cancelled"];

/// The runs according to the actions alone.
#[derive(Default)]
struct RunModel {
    is_open_by_id: BTreeMap<CallId, bool>,
    /// The number of runs that are not follow-ups.
    call_count: usize,
}

impl RunModel {
    fn apply_action(&mut self, action: RecordAction<'_>) {
        match action {
            RecordAction::Start(call_id, _, _, origin) => {
                assert_eq!(self.is_open_by_id.insert(call_id, true), None, "{call_id:?} started twice");
                match origin {
                    CallOrigin::FollowUp(Some(original)) => {
                        assert!(!self.is_open_by_id[&original], "{call_id:?} follows {original:?}, which is open");
                    }
                    CallOrigin::FollowUp(None) => {}
                    CallOrigin::Request | CallOrigin::Retry { .. } => self.call_count += 1,
                }
            }
            RecordAction::Finish(call_id, ..) => self.finish_run(call_id),
            RecordAction::SetErrorMessage(call_id, _)
            | RecordAction::AddInputRequests(call_id, _)
            | RecordAction::AddInputResponses(call_id, _) => {
                assert!(self.is_open_by_id[&call_id], "{call_id:?} was updated after its end");
            }
            RecordAction::ListDefinitions(_) => {}
        }
    }

    fn finish_run(&mut self, call_id: CallId) {
        assert_eq!(self.is_open_by_id.insert(call_id, false), Some(true), "{call_id:?} ended, but was not open");
    }

    fn list_open_runs(&self) -> BTreeSet<CallId> {
        self.is_open_by_id.iter().filter_map(|(&call_id, &is_open)| is_open.then_some(call_id)).collect()
    }
}

struct Connection {
    tracker: CallTracker,
    model: RunModel,
    now: Instant,
}

fn check_runs(input: Input<'_>) {
    let generator = &mut input.create_generator();
    let tracker = CallTracker::new(TrackerOptions::default());
    let mut connection = Connection { tracker, model: RunModel::default(), now: Instant::now() };
    for _ in 0..generator.pick_below(64) {
        match generator.pick_below(12) {
            0..=3 => connection.send_from_client(generate_client_line(generator).as_bytes(), generator.is_one_in(16)),
            4..=7 => connection.send_from_server(generate_server_line(generator).as_bytes(), generator.is_one_in(8)),
            8 => connection.advance_clock(Duration::from_secs(generator.pick(&[1, 5, 70]))),
            9 if generator.is_one_in(4) => connection.close(),
            9 => connection.send_from_server(input.text, generator.is_one_in(2)),
            10 => connection.send_from_client(input.text, false),
            _ => {
                let mut line = generate_client_line(generator).into_bytes();
                let index = generator.pick_below(line.len());
                line.splice(index..index, generator.generate_bytes(3).iter().copied());
                connection.send_from_client(&line, false);
            }
        }
        assert_eq!(connection.tracker.has_open_calls(), !connection.model.list_open_runs().is_empty());
    }
    connection.close();
}

impl Connection {
    fn send_from_client(&mut self, line: &[u8], is_refused: bool) {
        let parser = loop {
            match self.tracker.admit_client_input(line, self.now) {
                Admission::Ready(parser) => break parser,
                Admission::WaitUntil(deadline) => self.now = deadline,
            }
        };
        let previous_count = self.model.call_count;
        let message = parser.parse(line, &mut |action| self.model.apply_action(action));
        let (run_count, call_count) = (self.model.call_count - previous_count, count_calls(line));
        // Other parsers may find more calls, except in a line that has only one possible reading.
        let is_canonical = serde_json::from_slice::<Value>(line)
            .is_ok_and(|value| value["method"] == "tools/call" && value.to_string().as_bytes() == line);
        assert!(
            run_count == call_count || (run_count > call_count && !is_canonical),
            "{run_count} runs for {call_count} calls in {}",
            line.escape_ascii()
        );
        if is_refused {
            message.call_ids().for_each(|call_id| self.model.finish_run(call_id));
        }
        let (start_error, emit) = (is_refused.then_some(ErrorKind::StorageFull), &mut self.model);
        let forwarding =
            self.tracker.handle_client_message(message, start_error, self.now, &mut |action| emit.apply_action(action));
        assert_eq!(forwarding == Forwarding::Forward, !is_refused);
    }

    fn send_from_server(&mut self, line: &[u8], is_oversized: bool) {
        let emit = &mut |action: RecordAction<'_>| self.model.apply_action(action);
        if is_oversized {
            let mut scanner = OversizedLine::default();
            line.chunks(7).for_each(|chunk| scanner.push(chunk));
            self.tracker.handle_oversized_line(&scanner, self.now, emit);
        } else {
            visit_messages(line, |message| self.tracker.handle_server_message(message, self.now, emit));
        }
    }

    fn advance_clock(&mut self, duration: Duration) {
        self.now += duration;
        self.tracker.handle_timeout(self.now, &mut |action| self.model.apply_action(action));
        assert!(self.tracker.next_deadline().is_none_or(|deadline| deadline > self.now));
    }

    fn close(&mut self) {
        self.tracker
            .handle_close(CloseReason::ServerExited("0"), self.now, &mut |action| self.model.apply_action(action));
        assert_eq!(self.model.list_open_runs(), BTreeSet::new(), "these runs have no end");
        assert_eq!(self.tracker.next_deadline(), None);
    }
}

/// Counts the calls that a server on serde_json would run, if it accepts batches and concatenated values.
fn count_calls(line: &[u8]) -> usize {
    let values = serde_json::Deserializer::from_slice(line).into_iter::<Value>().map_while(Result::ok);
    let messages = values.flat_map(|value| if let Value::Array(batch) = value { batch } else { vec![value] });
    messages.filter(|message| CALL_METHODS.iter().any(|method| message["method"] == *method)).count()
}

/// Keys are sorted, so that most lines are canonical.
fn generate_client_line(generator: &mut Generator<'_>) -> String {
    let (id, task_id) = (generator.pick(&IDS), generator.pick(&["a", "b"]));
    match generator.pick_below(10) {
        0..=2 => format!(r#"{{"id":{id},"method":"{}","params":{{"name":"t"}}}}"#, generator.pick(&CALL_METHODS)),
        3 => format!(r#"{{"id":{id},"method":"tools/call","params":{{"name":"t","requestState":"s"}}}}"#),
        4 => format!(r#"{{"method":"notifications/cancelled","params":{{"requestId":{id}}}}}"#),
        5 => format!(r#"{{"id":{id},"result":{{"action":"accept"}}}}"#),
        6 if generator.is_one_in(2) => format!(r#"[{{"method":"tools/call"}},{}]"#, generate_client_line(generator)),
        _ => {
            let method = generator.pick(&METHODS);
            format!(r#"{{"id":{id},"method":"{method}","params":{{"inputResponses":{{}},"taskId":"{task_id}"}}}}"#)
        }
    }
}

fn generate_server_line(generator: &mut Generator<'_>) -> String {
    let (id, task_id, status) = (generator.pick(&IDS), generator.pick(&["a", "b"]), generator.pick(&STATUSES));
    let members = [r#""ttl":60000"#, r#""ttlMs":1e300"#, r#""result":{}"#, r#""error":{}"#, r#""inputRequests":{}"#];
    let task = format!(r#""taskId":"{task_id}","status":"{status}",{}"#, generator.pick(&members));
    let result = match generator.pick_below(10) {
        0 => r#""content":[],"isError":true"#.to_owned(),
        1 => r#""resultType":"input_required""#.to_owned(),
        2 => format!(r#""task":{{{task}}}"#),
        3 => format!(r#""resultType":"task",{task}"#),
        4 => format!(r#""tasks":[{{{task}}}]"#),
        5 => task,
        6 => String::new(),
        7 => return format!(r#"{{"id":{id},"error":{{"code":{}}}}}"#, generator.pick(&[-32601, -32602, -32603])),
        8 => return format!(r#"{{"id":{id},"method":"elicitation/create","params":{{}}}}"#),
        _ => {
            return format!(
                r#"{{"method":"notifications/tasks{}","params":{{{task}}}}}"#,
                generator.pick(&["", "/status"])
            );
        }
    };
    format!(r#"{{"id":{id},"result":{{{result}}}}}"#)
}
