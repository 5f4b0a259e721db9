//! `auditline conformance --replay` with the built-in writer. The faulty writers are in the conformance crate.

use std::fs;

use serde_json::{Value, json};

use crate::project::{CommandOutput, Project};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../auditline-check/tests/fixtures");

fn replay(project: &Project, path: &str, options: &str) -> CommandOutput {
    let arguments = ["conformance", "--strict", "--timeout", "120", "--replay", path];
    project.run_with(arguments.into_iter().chain(options.split_whitespace()))
}

fn format_started(second: usize, tool: &str, input: &str) -> String {
    let (id, time) = format_id_and_time(second);
    format!(
        r#"{{"schema_version":1,"run_id":"{id}","event":"started","tool":"{tool}","timestamp":"{time}","interface":"mcp","source_reference":"t","input":{input}}}"#
    ) + "\n"
}

fn format_terminal(start_second: usize, second: usize, fields: &str) -> String {
    let (id, time) = (format_id_and_time(start_second).0, format_id_and_time(second).1);
    format!(r#"{{"schema_version":1,"run_id":"{id}","tool":"t","timestamp":"{time}","duration_ms":1,{fields}}}"#) + "\n"
}

fn format_id_and_time(second: usize) -> (String, String) {
    let (hour, minute, second) = (second / 3600, second / 60 % 60, second % 60);
    let id = format!("20260830T{hour:02}{minute:02}{second:02}000000Z_{:016x}", 1);
    (id, format!("2026-08-30T{hour:02}:{minute:02}:{second:02}Z"))
}

/// Replays `ledger`, and returns the lines of the saved cases.
fn save_cases(ledger: &str) -> Vec<String> {
    let project = Project::new();
    project.write("root/audit/t.jsonl", ledger);
    replay(&project, "root", "--save saved").assert_output(0, "PASSED");
    project.run("conformance --strict --timeout 120 --corpus saved").assert_output(0, "PASSED");
    let files = fs::read_dir(project.path("saved")).unwrap();
    let text: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    text.lines().map(str::to_owned).collect()
}

fn list_requests(lines: &[String]) -> Vec<String> {
    let parsed = lines.iter().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let describe = |line: Value| Some(format!("{} {}", line["op"].as_str()?, line["call"].as_str()?));
    parsed.filter_map(describe).collect()
}

#[test]
fn real_trails_pass_and_every_run_is_counted() {
    for (tree, run_count) in [("ordinary", 12), ("rotation", 4), ("killed", 3), ("leaks", 11), ("unaudited-names", 1)] {
        let output = replay(&Project::new(), &format!("{FIXTURES}/{tree}"), "");
        output.assert_output(0, &format!("Replayed {run_count} of {run_count} run"));
    }
}

#[test]
fn trail_without_a_replayable_run_exits_with_2() {
    let project = Project::new();
    let output = replay(&project, &format!("{FIXTURES}/command-line"), "--format json");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!((output.exit_code, &report["replay"]["skipped"][0]["runs"]), (2, &json!(3)));
    assert_eq!(report["summary"], json!({"cases": 1, "passed": 0, "failed": 0, "skipped": 1}));
}

#[test]
fn damaged_line_and_its_run_are_reported() {
    replay(&Project::new(), &format!("{FIXTURES}/infinity"), "")
        .assert_output(0, "Replayed 2 of 3 runs")
        .assert_output(0, "the `started` event is missing")
        .assert_output(0, "audit/measure.jsonl:3: invalid JSON");
}

#[test]
fn run_that_a_case_cannot_express_is_skipped() {
    let nested = format!(r#"{{"a":{}{}}}"#, "[".repeat(1022), "]".repeat(1022));
    for (ledger, reason) in [
        (format_started(1, "/etc/t", "{}"), "the tool name could lead"),
        (format_started(1, "t", &nested), "too deeply nested"),
        (format_started(1, "t", "{}") + &format_terminal(1, 2, r#""event":"blocked""#), "decision is missing"),
    ] {
        let project = Project::new();
        project.write("root/audit/t.jsonl", &(format_started(0, "t", "{}") + &ledger));
        replay(&project, "root", "").assert_output(0, "Replayed 1 of 2 runs").assert_output(0, reason);
    }
}

#[test]
fn run_with_an_edited_snapshot_object_is_skipped() {
    let project = Project::new();
    let object = "snapshot/objects/50a3031c54e61437e43867bdb99a1a71dc77421c192041ee60f870ada67e5bd2.do";
    for file in ["audit/stata_do.jsonl", "snapshot/metadata.jsonl"] {
        project.write(&format!("root/{file}"), &fs::read_to_string(format!("{FIXTURES}/killed/{file}")).unwrap());
    }
    project.write(&format!("root/{object}"), "edited");
    replay(&project, "root", "").assert_output(2, "Skipped 3 runs").assert_output(2, "missing or damaged");
}

#[test]
fn overlapping_runs_overlap_again_and_an_unfinished_run_stays_open() {
    let completed = r#""event":"completed""#;
    let ledger = [1, 2, 4].map(|second| format_started(second, "t", "{}")).concat()
        + &format_terminal(1, 5, completed)
        + &format_terminal(2, 3, completed);
    assert_eq!(list_requests(&save_cases(&ledger)), ["start c1", "start c2", "finish c2", "start c3", "finish c1"]);
}

#[test]
fn case_ends_when_no_run_is_open_or_at_its_limit() {
    let count_cases = |run_count: usize, duration: usize| {
        let format_run = |index: usize| {
            let start = 10 * index;
            format_started(start, "t", "{}") + &format_terminal(start, start + duration, r#""event":"failed""#)
        };
        let lines = save_cases(&(0..run_count).map(format_run).collect::<String>());
        assert_eq!(list_requests(&lines).len(), 2 * run_count);
        lines.iter().filter(|line| line.starts_with(r#"{"case""#)).count()
    };
    assert_eq!([count_cases(41, 1), count_cases(41, 15), count_cases(251, 15)], [3, 1, 2]);
}

#[test]
fn defect_of_the_recording_writer_is_not_expected() {
    let input = r#"{"token":"made-up-1","max_tokens":"[REDACTED]","db":"postgresql://ann:made-up-2@host/x"}"#;
    let ending = r#""event":"completed","error":{"type":"E","message":"rejected made-up-1"}"#;
    let text = save_cases(&(format_started(1, "t", input) + &format_terminal(1, 2, ending))).concat();
    assert!(!text.contains("made-up"), "{text}");
    assert!(text.contains(r#""input":{"token":"[REDACTED]","max_tokens":"${any}","db":"${any}"}"#), "{text}");
    assert!(text.contains(r#""event":"failed""#), "{text}");
}

#[test]
fn value_that_the_format_lets_a_writer_refuse_may_be_refused() {
    let nest = |depth: usize| "[".repeat(depth - 1) + &"]".repeat(depth - 1);
    let values =
        ["1e999".into(), r#""\ud800""#.into(), nest(101), nest(100), r#""\ud83d\ude00""#.into(), "1e308".into()];
    let ledger =
        values.iter().enumerate().map(|(second, value)| format_started(second, "t", &format!(r#"{{"a":{value}}}"#)));
    let lines = save_cases(&ledger.collect::<String>());
    let requests = lines.iter().filter(|line| line.starts_with(r#"{"op""#));
    let is_refusable: Vec<_> = requests.map(|line| line.ends_with(r#""refusal":"allowed"}"#)).collect();
    assert_eq!(is_refusable, [true, true, true, false, false, false]);
}

#[test]
fn placeholder_syntax_in_a_trail_stays_text() {
    let input = r#"{"${a}":"${HOME} \\${any} ${times:3:x}","n":[1e999,"\ud800"]}"#;
    let ending = r#""event":"failed","error":{"type":"${E}","message":"${dir}"},"artifacts":{"${k}":"${"}"#;
    let lines = save_cases(&(format_started(1, "${t}", input) + &format_terminal(1, 2, ending)));
    assert!(lines.concat().contains(r#""\u0024{a}":"\u0024{HOME} \\\u0024{any} \u0024{times:3:x}""#), "{lines:?}");
}

#[test]
fn output_inside_the_trail_is_refused() {
    let project = Project::new();
    project.write("root/audit/t.jsonl", &format_started(1, "t", "{}"));
    for option in ["--save root/new/cases", "--keep new/../root/kept", "--junit root/a.xml"] {
        replay(&project, "root", option).assert_output(2, "inside the evidence");
    }
    assert_eq!(fs::read_dir(project.path("root")).unwrap().count(), 1);
}

#[test]
fn failure_points_to_the_record_and_its_rerun_command_selects_the_case() {
    let project = Project::new();
    let inputs = (0..45).map(|index| format_started(index, "t", if index == 22 { r#"{"a":1}"# } else { "{}" }));
    project.write("root/audit/t.jsonl", &inputs.collect::<String>());
    project.write("no-input.json", r#"{"properties":{"input":{"maxProperties":0}}}"#);
    let options = "--schema tool-event=no-input.json";
    let id = format!("replay/{}", format_id_and_time(20).0);
    replay(&project, "root", options)
        .assert_output(1, "3 cases: 2 passed, 1 failed")
        .assert_output(1, "case  root/audit/t.jsonl:23\n")
        .assert_output(1, &format!("--replay root --schema 'tool-event=no-input.json' --timeout 120 --strict {id}\n"));
    replay(&project, "root", &format!("{options} {id}")).assert_output(1, "Replayed 20 of 45 runs");
    replay(&project, "root", "no-such-run").assert_output(2, "no case matches");
}
