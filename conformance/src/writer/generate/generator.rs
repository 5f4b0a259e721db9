//! Generates random scenarios.

use auditline::layout::SECURITY_LEDGER;
use auditline_check::requirement::{self as r, Requirement};
use fastrand::Rng;

use super::edge_cases;
use crate::verify::value::{REQUIRED_REDACTION_KEYS, SOURCE_KEYS};
use crate::writer::protocol::Capability;
use crate::writer::scenario::events::{CallOutcome, DEFAULT_TOOL, Event, GuardFinding, Scenario, Step};
use crate::writer::scenario::value::{Member, Url, Value};

const MAX_EVENTS: u32 = 24;
const MAX_DEPTH: u32 = 3;

/// Half of the scenarios target one of these requirements; the others contain only ordinary input.
const FOCUSES: &[&Requirement] = &[
    r::TOOL_NAME_RECORDED,
    r::TOOL_NAME_CONTAINED,
    r::OPTIONAL_WRITTEN,
    r::REDACT_FIELDS,
    r::REDACT_MORE_KEYS,
    r::REDACT_MORE_URLS,
    r::REDACT_EMBEDDED,
    r::KEEP_HARMLESS,
    r::EXACT_NUMBERS,
    r::EXACT_TEXT,
    r::DURATION_NOT_NEGATIVE,
    r::TORN_LINE,
];

pub fn generate_scenario(mut rng: Rng, capabilities: &[Capability]) -> Scenario {
    let focus = if rng.bool() { r::RUN_PAIR } else { FOCUSES[rng.u32(..FOCUSES.len() as u32) as usize] };
    let mut generator = ScenarioGenerator {
        rng,
        focus,
        capabilities,
        now_us: 0,
        open_calls: Vec::new(),
        call_count: 0,
        placeholder_count: 0,
    };
    generator.now_us = match generator.rng.bool() {
        true => generator.pick(edge_cases::BOUNDARY_TIMESTAMPS) * 1_000_000 - generator.rng.i64(0..3),
        false => generator.rng.i64(1_000_000_000_000_000..4_000_000_000_000_000),
    };
    let mut events = vec![generator.generate_start()];
    for _ in 0..generator.rng.u32(..MAX_EVENTS) {
        events.push(generator.generate_event());
    }
    while !generator.open_calls.is_empty() {
        events.push(generator.generate_finish());
    }
    Scenario { focus, events }
}

struct ScenarioGenerator<'a> {
    rng: Rng,
    focus: &'static Requirement,
    capabilities: &'a [Capability],
    now_us: i64,
    open_calls: Vec<usize>,
    call_count: usize,
    placeholder_count: u32,
}

impl ScenarioGenerator<'_> {
    fn generate_event(&mut self) -> Event {
        if self.should_exercise(r::TORN_LINE) {
            return Event::TornWrite(self.pick(&["audit/echo.jsonl", SECURITY_LEDGER]).to_owned());
        }
        // Starting a process is slow, so it is rare.
        let boundary = match self.rng.u32(..400) {
            0 => Event::Restart,
            1 => Event::Kill,
            2..20 => Event::Open(self.pick(&[0, 1])),
            20..130 => return self.generate_start(),
            _ if self.open_calls.is_empty() => return self.generate_start(),
            130..230 if self.capabilities.contains(&Capability::Security) => return self.generate_security(),
            230..290 if self.capabilities.contains(&Capability::Snapshot) => return self.generate_snapshot(),
            _ => return self.generate_finish(),
        };
        self.open_calls.clear();
        boundary
    }

    fn generate_start(&mut self) -> Event {
        self.call_count += 1;
        self.open_calls.push(self.call_count);
        let mut arguments = self.generate_members(MAX_DEPTH);
        for key in SOURCE_KEYS {
            if self.is_one_in(4) {
                let index = self.pick_index(arguments.len() + 1);
                arguments.insert(index, Member::new(key, self.generate_value(1)));
            }
        }
        let mut client = vec![Member::new("name", self.generate_text()), Member::new("version", self.generate_text())];
        client.extend(self.should_exercise(r::REDACT_FIELDS).then(|| self.generate_credential()));
        let metadata = [
            Member::new("client", Value::Map(client)),
            Member::new("protocol_version", Value::Text(vec![self.pick(&["2025-06-18", "2026-07-28"])])),
            Member::new("request_id", Value::literal(self.pick(edge_cases::REQUEST_IDS))),
        ];
        let step = Step::Start { tool: self.generate_tool(), arguments, metadata: self.pick_subset(metadata) };
        self.create_call_event(self.call_count, step)
    }

    fn generate_tool(&mut self) -> String {
        if self.should_exercise(r::TOOL_NAME_RECORDED) {
            self.pick(&["a", "0", "_", ".", "-"]).to_owned()
                + &self.pick_fragments(edge_cases::TOOL_NAME_FRAGMENTS, 3).concat()
        } else if self.should_exercise(r::TOOL_NAME_CONTAINED) {
            self.pick(&["a", "../", "./", "security"]).to_owned()
                + &self.pick_fragments(edge_cases::UNSAFE_NAME_FRAGMENTS, 2).concat()
        } else if self.focus == r::TORN_LINE {
            DEFAULT_TOOL.to_owned()
        } else {
            self.pick(edge_cases::TOOLS).to_owned()
        }
    }

    fn generate_security(&mut self) -> Event {
        let findings = (0..self.rng.u32(..3)).map(|_| self.generate_finding()).collect();
        let metadata = [
            Member::new("source_path", self.generate_text()),
            Member::new("source_sha256", Value::literal(format!("\"{:064x}\"", self.rng.u128(..)))),
        ];
        let blocks = self.is_one_in(3);
        let executed = blocks == self.is_one_in(5);
        let metadata = self.pick_subset(metadata);
        self.create_open_call_event(Step::Security { blocks, executed, findings, metadata })
    }

    fn generate_finding(&mut self) -> GuardFinding {
        let optional_members =
            [Member::new("type", Value::Text(vec!["command"])), Member::new("rule_id", Value::Text(vec!["R1"]))];
        let line = Member::new("line", Value::literal(self.rng.u32(..4)));
        self.placeholder_count += 1;
        let source = Value::literal(format!(r#""shell ${{source{}}}""#, self.placeholder_count));
        let source = Member::new(self.pick(&["content", "text", "snippet"]), source);
        GuardFinding {
            retained: [vec![line], self.pick_subset(optional_members)].concat(),
            source_text: self.pick_subset([source]),
        }
    }

    fn generate_snapshot(&mut self) -> Event {
        let name = self.pick(edge_cases::FILE_NAMES).to_owned();
        let bytes = self.pick_fragments(edge_cases::FILE_FRAGMENTS, 2).concat();
        self.create_open_call_event(Step::Snapshot { name, bytes })
    }

    fn generate_finish(&mut self) -> Event {
        let call_outcome = match self.rng.bool() {
            true => CallOutcome::Returned { is_error: self.is_one_in(3) },
            false => CallOutcome::Thrown {
                is_interrupt: self.is_one_in(3),
                kind: self.pick(edge_cases::ERROR_TYPES).to_owned(),
                message: self.generate_text(),
            },
        };
        let artifacts =
            [Member::new("text_log_path", self.generate_text()), Member::new("rows", self.generate_number())];
        let mut artifacts = self.pick_subset(artifacts);
        artifacts.extend(self.should_exercise(r::REDACT_FIELDS).then(|| self.generate_credential()));
        let index = self.pick_index(self.open_calls.len());
        let call = self.open_calls.remove(index);
        self.create_call_event(call, Step::Finish { call_outcome, artifacts })
    }

    fn create_open_call_event(&mut self, step: Step) -> Event {
        let index = self.pick_index(self.open_calls.len());
        self.create_call_event(self.open_calls[index], step)
    }

    fn create_call_event(&mut self, call: usize, step: Step) -> Event {
        let step_us = if self.rng.bool() { self.pick(edge_cases::CLOCK_STEPS_US) } else { self.rng.i64(0..3_000_000) };
        self.now_us += if self.should_exercise(r::DURATION_NOT_NEGATIVE) { -step_us } else { step_us };
        Event::Call { call, now_us: Some(self.now_us), step, may_be_refused: false }
    }

    fn generate_members(&mut self, depth: u32) -> Vec<Member> {
        let mut members: Vec<Member> = Vec::new();
        for _ in 0..self.rng.u32(..5) {
            let member = self.generate_member(depth);
            if members.iter().all(|earlier| earlier.key != member.key) {
                members.push(member);
            }
        }
        members
    }

    fn generate_member(&mut self, depth: u32) -> Member {
        if self.should_exercise(r::REDACT_MORE_KEYS) {
            let key = self.pick(edge_cases::OTHER_CREDENTIAL_KEYS).to_owned();
            Member { key, is_credential: true, value: self.generate_secret() }
        } else if self.should_exercise(r::KEEP_HARMLESS) {
            Member::new(self.pick(edge_cases::HARMLESS_LOOKALIKE_KEYS), Value::literal(4096))
        } else if self.should_exercise(r::REDACT_MORE_URLS) {
            Member::new("link", Value::WithSecret(self.pick_with_secret(edge_cases::OTHER_URLS)))
        } else if self.should_exercise(r::REDACT_EMBEDDED) {
            Member::new("body", Value::WithSecret(self.pick_with_secret(edge_cases::EMBEDDED_SECRETS)))
        } else if self.should_exercise(r::EXACT_NUMBERS) {
            Member::new("number", Value::literal(self.pick(edge_cases::NUMBERS_BEYOND_F64)))
        } else if self.should_exercise(r::EXACT_TEXT) {
            Member::new("text", Value::Text(vec![self.pick(edge_cases::LONE_SURROGATES)]))
        } else if self.is_one_in(5) {
            let value = match self.rng.u32(..6) {
                0 => Value::literal(self.pick(&["null", "false", r#""""#, "[]", "{}", "918273645"])),
                1 => Value::List(vec![self.generate_secret()]),
                2 => Value::Map(vec![Member::new("a", self.generate_secret())]),
                _ => self.generate_secret(),
            };
            Member { value, ..self.generate_credential() }
        } else {
            Member::new(self.pick(edge_cases::KEYS), self.generate_value(depth))
        }
    }

    fn generate_credential(&mut self) -> Member {
        let name = self.pick(&REQUIRED_REDACTION_KEYS);
        let key =
            name.chars().map(|letter| if self.is_one_in(5) { letter.to_ascii_uppercase() } else { letter }).collect();
        Member { key, is_credential: true, value: self.generate_secret() }
    }

    fn generate_value(&mut self, depth: u32) -> Value {
        match self.rng.u32(..if depth == 0 { 6 } else { 10 }) {
            0 => Value::literal(self.pick(&["null", "true", "false"])),
            1 | 2 => self.generate_number(),
            3 | 4 => self.generate_text(),
            5 => Value::Url(self.generate_url()),
            6 | 7 => Value::List((0..self.rng.u32(..4)).map(|_| self.generate_value(depth - 1)).collect()),
            _ => Value::Map(self.generate_members(depth - 1)),
        }
    }

    fn generate_number(&mut self) -> Value {
        match Some(f64::from_bits(self.rng.u64(..))).filter(|double| double.is_finite() && self.is_one_in(3)) {
            Some(double) => Value::literal(format!("{double:e}")),
            None => Value::literal(self.pick(edge_cases::NUMBERS)),
        }
    }

    fn generate_text(&mut self) -> Value {
        Value::Text(self.pick_fragments(edge_cases::TEXT_FRAGMENTS, 5))
    }

    fn generate_url(&mut self) -> Url {
        Url {
            scheme: self.pick(edge_cases::SCHEMES),
            credentials: self.pick_with_secret(edge_cases::CREDENTIALS),
            host: self.pick(edge_cases::HOSTS),
            port: self.pick(edge_cases::PORTS),
            path: self.pick(edge_cases::PATHS),
            query: self.pick_with_secret(edge_cases::QUERIES),
            fragment: self.pick_with_secret(edge_cases::FRAGMENTS),
        }
    }

    fn generate_secret(&mut self) -> Value {
        Value::Literal(self.pick_with_secret(&[r#""SECRET""#]))
    }

    /// Picks one of `patterns` and replaces `SECRET` with a new secret placeholder.
    fn pick_with_secret(&mut self, patterns: &[&str]) -> String {
        self.placeholder_count += 1;
        self.pick(patterns).replace("SECRET", &format!("${{secret{}}}", self.placeholder_count))
    }

    /// Returns true with probability 1/3 if `requirement` is the scenario's focus, and false otherwise.
    fn should_exercise(&mut self, requirement: &Requirement) -> bool {
        self.focus == requirement && self.is_one_in(3)
    }

    fn pick_subset<T>(&mut self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().filter(|_| self.rng.bool()).collect()
    }

    fn pick_fragments<T: Copy>(&mut self, fragments: &[T], max_count: u32) -> Vec<T> {
        (0..self.rng.u32(..=max_count)).map(|_| self.pick(fragments)).collect()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.pick_index(choices.len())]
    }

    /// Draws 32 bits on every platform, so that a seed gives the same scenarios on all of them.
    fn pick_index(&mut self, count: usize) -> usize {
        self.rng.u32(..count as u32) as usize
    }

    fn is_one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }
}
