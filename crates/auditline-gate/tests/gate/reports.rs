use auditline_gate::{
    Baseline, FailureLocation, FailureSeverity, GateResult, TestCoverage, TestFailure, TestItem, TestRun, TestState,
    report,
};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::{create_error, create_failed_item, create_passed_item, create_run, create_skipped_item, create_warning};

/// Markup or commands of at least one report format. Each contains `INJECTED`.
const INJECTION_PAYLOADS: [&str; 9] = [
    "</failure></testcase><testcase name=\"INJECTED\"/>]]>&amp;",
    "\0\x1b[2J\u{fffe}\u{ffff}\u{202e}\r INJECTED",
    "x\n::error::INJECTED\r::add-mask::x%0A::error::y",
    "x ##[error]INJECTED",
    "a,line=9,title=b::INJECTED",
    "`` ` ```\n```\n# INJECTED\n````````",
    "`<img src=x> [INJECTED](https://example.com) @team | **b**",
    "\n\n<script>INJECTED</script>\n\n",
    "  ::notice::INJECTED",
];

/// Creates a run with every classification, and a baseline with two outdated entries.
fn create_mixed_run() -> (TestRun, Baseline) {
    let before =
        TestRun { capabilities: vec!["clock".into()], ..create_run([create_error("known"), create_error("fixed")]) };
    let baseline = Baseline { strict: false, ..Baseline::from_run(&before, None, Some("Fixed upstream")).unwrap() };
    let mut new = create_error("new/1");
    if let TestState::Failed(failure) = &mut new.state {
        failure.location = Some(FailureLocation { file: "audit/a.jsonl".into(), line: Some(3) });
    }
    let items = [
        create_passed_item("fixed"),
        create_error("known"),
        create_warning("advice"),
        new,
        create_error("new/2"),
        create_error("new/3"),
        create_skipped_item("time"),
    ];
    (create_run(items), baseline)
}

/// Creates a run and a baseline with `text` in every field that the subject controls.
fn create_run_with_text(text: &str) -> (TestRun, Baseline) {
    let failure = |id: &str| {
        let location = Some(FailureLocation { file: text.to_owned(), line: None });
        let failure =
            TestFailure { details: text.to_owned(), location, ..TestFailure::new(FailureSeverity::Error, text) };
        TestItem { id: format!("{text}{id}"), state: TestState::Failed(failure) }
    };
    let before = TestRun { capabilities: vec![text.to_owned()], ..create_run([failure("known"), failure("gone")]) };
    let skipped = TestItem { id: text.to_owned(), state: TestState::Skipped(text.to_owned()) };
    let current = create_run([failure("known"), failure("new"), failure("too"), skipped]);
    let current = TestRun { subject: text.to_owned(), capabilities: vec![format!("{text}2")], ..current };
    (current, Baseline::from_run(&before, None, None).unwrap())
}

fn has_no_control_characters(text: &str) -> bool {
    !text.chars().any(|character| character != '\n' && character.is_control() || character == '\u{202e}')
}

#[test]
fn all_formats_match_snapshot() {
    let (run, baseline) = create_mixed_run();
    let result = GateResult::new(&run, Some(&baseline));
    let formats = [
        anstream::adapter::strip_str(&report::format_terminal("", &result)).to_string(),
        report::format_annotations(&result, Some("known.json"), None),
        report::format_junit(&result).unwrap(),
        report::format_markdown(&result),
        report::format_json(&result.to_comparison()).unwrap(),
    ];
    insta::assert_snapshot!(formats.join("\n"));
}

#[test]
fn junit_has_a_failure_or_an_error_exactly_when_the_run_fails() {
    let baseline = Baseline::from_run(&create_run([create_error("a")]), None, None).unwrap();
    let inconclusive = TestRun {
        coverage: TestCoverage::Inconclusive("all skipped".into()),
        ..create_run([create_skipped_item("a")])
    };
    for run in [
        create_run([create_passed_item("a")]),
        create_run([create_warning("a")]),
        create_run([create_error("a")]),
        inconclusive,
    ] {
        for result in [GateResult::new(&run, None), GateResult::new(&run, Some(&baseline))] {
            let xml = report::format_junit(&result).unwrap();
            assert_eq!(xml.contains("<failure") || xml.contains("<error"), result.exit_code() != 0, "{xml}");
        }
    }
}

#[test]
fn junit_escapes_untrusted_text() {
    for text in INJECTION_PAYLOADS {
        let (run, baseline) = create_run_with_text(text);
        let xml = report::format_junit(&GateResult::new(&run, Some(&baseline))).unwrap();
        let document = roxmltree::Document::parse(&xml).unwrap();
        assert_eq!(document.descendants().filter(|node| node.has_tag_name("testcase")).count(), 6, "{xml}");
        let failure = document.descendants().find(|node| node.has_tag_name("failure")).unwrap();
        assert!(failure.text().unwrap().contains("INJECTED") && has_no_control_characters(&xml), "{xml}");
    }
}

#[test]
fn annotations_escape_untrusted_text() {
    for text in INJECTION_PAYLOADS {
        let (run, baseline) = create_run_with_text(text);
        let printed = report::format_annotations(&GateResult::new(&run, Some(&baseline)), Some(text), None);
        assert!(
            printed.lines().count() == 3 && has_no_control_characters(&printed) && !printed.contains("##["),
            "{printed}"
        );
        for line in printed.lines() {
            let (properties, message) = line.strip_prefix("::error ").unwrap().split_once("::").unwrap();
            let names: Vec<_> = properties.split(',').map(|property| property.split('=').next().unwrap()).collect();
            assert!(names == ["file", "title"] && message.contains("INJECTED"), "{line}");
        }
    }
}

#[test]
fn markdown_renders_untrusted_text_only_as_code() {
    for text in INJECTION_PAYLOADS {
        let (run, baseline) = create_run_with_text(text);
        let page = report::format_markdown(&GateResult::new(&run, Some(&baseline)));
        let (mut is_in_block, mut code_span_count) = (false, 0);
        for event in Parser::new(&page) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
                Event::End(TagEnd::CodeBlock) => is_in_block = false,
                Event::Code(code) => code_span_count += usize::from(code.contains("INJECTED")),
                other => assert!(is_in_block || !format!("{other:?}").contains("INJECTED"), "{page}"),
            }
        }
        assert!(code_span_count == 6 && has_no_control_characters(&page), "{page}");
    }
}

#[test]
fn text_and_json_escape_workflow_commands() {
    for text in INJECTION_PAYLOADS {
        let (run, baseline) = create_run_with_text(text);
        let json = report::format_json(&[text]).unwrap();
        assert_eq!(serde_json::from_str::<[String; 1]>(&json).unwrap(), [text]);
        let command_report = format!("\x1b[1m{}\n", text.escape_debug());
        let log = report::format_terminal(&command_report, &GateResult::new(&run, Some(&baseline))) + &json;
        let log = anstream::adapter::strip_str(&log).to_string();
        assert!(log.lines().all(|line| !line.trim_start().starts_with("::") && !line.contains("##[")), "{log}");
    }
}

#[test]
fn many_long_failures_stay_within_github_limits() {
    for character in ["`", "\u{1f600}"] {
        let long = character.repeat(20_000);
        let items = (0..60).map(|number| {
            let severity = if number % 2 == 0 { FailureSeverity::Error } else { FailureSeverity::Warning };
            create_failed_item(&format!("{number}{long}"), severity, &[&number.to_string()])
        });
        let run = create_run(items.collect::<Vec<_>>());
        let result = GateResult::new(&run, None);
        assert!(report::format_markdown(&result).len() < 1 << 20);
        let annotations = report::format_annotations(&result, None, None);
        let errors: Vec<_> = annotations.lines().filter(|line| line.starts_with("::error")).collect();
        assert_eq!((errors.len(), errors[9]), (10, "::error title=auditline::21 more are in the log."));
    }
}
