//! Any scenario run through the writer produces a tree in which the checker finds no error.
//!
//! The input text is a script of writer-protocol requests, followed by generated steps. Fields that a request omits
//! are generated too.
#![cfg_attr(fuzzing, no_main)]

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use auditline::json::{Integer, Json, Text};
use auditline::record::{Artifacts, Decision, SecurityFinding};
use auditline::writer::Extra;
use auditline::{Call, Digest, Ending, Run, Syncing, Timestamp, Verdict, Writer};
use auditline_check::{Options, Severity};
use auditline_fuzz::{Input, tree};
use auditline_testkit::{Generator, Node};

auditline_fuzz::target!(check_written_tree);

const OPS: &[&str] = &["start", "start", "security", "snapshot", "finish", "finish", "abandon", "open"];
const TOOLS: &[&str] = &["stata_do", "Stata_Do", "security", "a.b", "nul", "..", "", "a/b", "token=abc123"];
/// Keys that the writer or the checker treats specially.
const KEYS: &[&str] = &["password", "Token", "dofile_path", "data_path", "file_path", "event", "run_id", "executed"];
const SECRETS: &[&str] = &["Zq7canary", "RED", "https://ann:Zq7canary@example.com/a.do?sig=1", "example.com", "audit"];

fn check_written_tree(input: Input<'_>) {
    let directory = tempfile::tempdir().unwrap();
    let mut scenario = Scenario::new(directory.path(), input.create_generator());
    scenario.run_start(&Json::NULL);
    for line in String::from_utf8_lossy(input.text).lines() {
        scenario.run_step(&Json::parse_allowing_repeated_keys(line).unwrap_or(Json::NULL));
    }
    for _ in 0..scenario.generator.pick_below(12) {
        scenario.run_step(&Json::NULL);
    }
    let (root, started_count) = (scenario.writer.root().to_owned(), scenario.started_count);
    drop(scenario);

    let report = auditline_check::check(&[root], &Options { at_rest: true, ..Options::default() }).unwrap();
    let errors: Vec<_> = report.findings.iter().filter(|finding| finding.severity == Severity::Error).collect();
    assert!(errors.is_empty(), "{errors:#?}");
    assert_eq!(report.summary.runs, started_count);
}

struct Scenario<'a> {
    directory: &'a Path,
    generator: Generator<'a>,
    now_us: Arc<AtomicI64>,
    writer: Writer,
    /// Each unfinished run, with its `call` handle from the script.
    open_runs: Vec<(Text<'static>, Run)>,
    started_count: u64,
}

impl<'a> Scenario<'a> {
    fn new(directory: &'a Path, generator: Generator<'a>) -> Self {
        let now_us = Arc::new(AtomicI64::new(1_788_078_615_123_456));
        Self {
            directory,
            generator,
            writer: open_writer(directory, &now_us),
            now_us,
            open_runs: Vec::new(),
            started_count: 0,
        }
    }

    fn run_step(&mut self, request: &Json<'_>) {
        let delta_us = self.generator.pick(&[1500, 0, 1, -2_000_000, 86_400_000_000, i64::MAX, i64::MIN]);
        let scripted = request.get("now_us").and_then(|now| now.as_str().parse().ok());
        let now_us = scripted.unwrap_or(self.now_us.load(Ordering::Relaxed).saturating_add(delta_us));
        self.now_us.store(now_us.clamp(Timestamp::MIN.unix_micros(), Timestamp::MAX.unix_micros()), Ordering::Relaxed);

        let op = self.get_word(request, "op", OPS);
        let call = self.get_text(request, "call");
        let named_index = self.open_runs.iter().position(|(name, _)| *name == call);
        let run = named_index
            .or_else(|| (!self.open_runs.is_empty()).then(|| self.generator.pick_below(self.open_runs.len())));
        match (&*op.decode(), run) {
            ("security", Some(run)) => self.run_security(run, request),
            ("snapshot", Some(run)) => self.run_snapshot(run),
            ("finish", Some(run)) => self.run_finish(run, request),
            ("abandon", Some(run)) => drop(self.open_runs.remove(run)),
            // Runs of the earlier writer stay open, as with two servers on one root.
            ("open", _) => self.writer = open_writer(self.directory, &self.now_us),
            _ => self.run_start(request),
        }
    }

    fn run_start(&mut self, request: &Json<'_>) {
        let mut call = Call::new(self.get_word(request, "tool", TOOLS));
        call.arguments = self.get_value(request, "arguments");
        call.client = self.get_value(request, "client");
        call.protocol_version = self.get_optional_text(request, "protocol_version");
        call.request_id = self.get_optional_text(request, "request_id");
        call.extra = self.generate_extra();
        let name = self.get_text(request, "call");
        self.open_runs.push((name, self.writer.start(call).unwrap()));
        self.started_count += 1;
    }

    fn run_security(&mut self, run: usize, request: &Json<'_>) {
        let is_blocked = self.get_word(request, "decision", &["warning", "blocked"]) == "blocked";
        let decision = if is_blocked { Decision::Blocked } else { Decision::Warning };
        let mut verdict = Verdict::new(decision, self.get_text(request, "stage"), self.get_text(request, "risk_type"));
        verdict.executed ^= self.generator.is_one_in(4);
        verdict.source_path = self.get_optional_text(request, "source_path");
        verdict.source_sha256 =
            self.generator.is_one_in(2).then(|| Digest::from_bytes(self.generator.generate_bytes(2)));
        verdict.findings = self.generator.repeat_up_to(2, |generator| {
            SecurityFinding::new()
                .with_line(Some(Integer::from(generator.pick_below(100))))
                .with_kind(generator.is_one_in(2).then(|| generator.generate_text().into()))
                .with_rule_id(generator.is_one_in(2).then(|| generator.generate_text().into()))
        });
        verdict.extra = self.generate_extra();
        self.open_runs[run].1.security(verdict).unwrap();
    }

    /// The snapshot fails if the file is missing or the run already has one. The run stays open either way.
    fn run_snapshot(&mut self, run: usize) {
        let source = self.directory.join(self.generator.pick(&["a.do", "Zq7canary.do", "数据 b"]));
        if !self.generator.is_one_in(8) {
            std::fs::write(&source, self.generator.generate_bytes(2)).unwrap();
        }
        self.open_runs[run].1.snapshot(source).ok();
    }

    fn run_finish(&mut self, run: usize, request: &Json<'_>) {
        let error = request.get("error").unwrap_or(Json::NULL);
        let (kind, message) = (self.get_text(&error, "type"), self.get_text(&error, "message"));
        let mut ending = match &*self.get_word(request, "outcome", &["returned", "raised", "interrupted"]).decode() {
            "raised" => Ending::raised(kind, message),
            "interrupted" => Ending::interrupted(kind, message),
            _ => Ending::returned(self.generator.is_one_in(2)),
        };
        ending.artifacts = self.get_value(request, "artifacts");
        ending.extra = self.generate_extra();
        self.open_runs.remove(run).1.finish(ending).unwrap();
    }

    fn get_word(&mut self, request: &Json<'_>, key: &str, defaults: &[&'static str]) -> Text<'static> {
        get_scripted_text(request, key).unwrap_or_else(|| self.generator.pick(defaults).into())
    }

    fn get_text(&mut self, request: &Json<'_>, key: &str) -> Text<'static> {
        get_scripted_text(request, key).unwrap_or_else(|| to_json(&self.generate_string(), self).into_text().unwrap())
    }

    fn get_optional_text(&mut self, request: &Json<'_>, key: &str) -> Option<Text<'static>> {
        get_scripted_text(request, key).or_else(|| self.generator.is_one_in(3).then(|| self.get_text(request, key)))
    }

    fn get_value(&mut self, request: &Json<'_>, key: &str) -> Option<Json<'static>> {
        request.get(key).map(Json::into_owned).or_else(|| self.generator.is_one_in(2).then(|| self.generate_value()))
    }

    fn generate_extra(&mut self) -> Extra<'static> {
        self.generator.is_one_in(4).then(|| (self.generator.pick(KEYS), self.generate_value())).into_iter().collect()
    }

    fn generate_string(&mut self) -> Node {
        match self.generator.is_one_in(3) {
            true => Node::Raw(format!("{:?}", self.generator.pick(SECRETS))),
            false => self.generator.generate_string(),
        }
    }

    fn generate_value(&mut self) -> Json<'static> {
        let mut value = if self.generator.is_one_in(8) {
            self.generator.generate_value()
        } else {
            self.generator.generate_object()
        };
        for _ in 0..if matches!(value, Node::Object(_)) { self.generator.pick_below(4) } else { 0 } {
            let keys = self.generator.pick(&[KEYS, Artifacts::KEYS]);
            let (key, string) = (self.generator.pick(keys), self.generate_string());
            tree::insert_member(&mut value, self.generator.create_member(key, string), &mut self.generator);
        }
        to_json(&value, self)
    }
}

fn open_writer(directory: &Path, now_us: &Arc<AtomicI64>) -> Writer {
    let now_us = Arc::clone(now_us);
    let clock = move || Timestamp::from_unix_micros(now_us.load(Ordering::Relaxed)).unwrap();
    Writer::open_with(directory.join(".statamcp"), Syncing::Never).unwrap().with_clock(clock)
}

fn get_scripted_text(request: &Json<'_>, key: &str) -> Option<Text<'static>> {
    request.get(key)?.into_owned().into_text()
}

fn to_json(node: &Node, scenario: &mut Scenario<'_>) -> Json<'static> {
    Json::parse(node.to_line(scenario.generator.generate_spacing())).unwrap()
}
