use auditline_gate::{Baseline, FailureSeverity, GateResult, OutdatedReason, TestCoverage, TestRun};

use crate::{create_error, create_failed_item, create_passed_item, create_run, create_skipped_item, create_warning};

fn create_baseline(run: &TestRun) -> Baseline {
    Baseline::from_run(run, None, None).unwrap()
}

fn get_exit_code(run: &TestRun, baseline: &Baseline) -> u8 {
    GateResult::new(run, Some(baseline)).exit_code()
}

fn list_outdated(run: &TestRun, baseline: &Baseline) -> Vec<(String, OutdatedReason)> {
    let comparison = GateResult::new(run, Some(baseline)).to_comparison().unwrap();
    assert_eq!(comparison.passed, comparison.outdated.is_empty());
    comparison.outdated.into_iter().map(|outdated| (outdated.id, outdated.change)).collect()
}

fn list_ids(baseline: &Baseline) -> Vec<&str> {
    baseline.known.iter().map(|known| known.id.as_str()).collect()
}

#[test]
fn warning_without_baseline_fails_only_a_strict_run() {
    let get_exit_code = |run: TestRun| GateResult::new(&run, None).exit_code();
    assert_eq!(get_exit_code(create_run([create_passed_item("a"), create_skipped_item("b"), create_warning("c")])), 0);
    assert_eq!(get_exit_code(TestRun { strict: true, ..create_run([create_warning("c")]) }), 1);
    assert_eq!(get_exit_code(create_run([create_passed_item("a"), create_error("b")])), 1);
}

#[test]
fn known_failures_pass_and_new_failures_fail() {
    let before = create_run([create_error("a"), create_warning("b"), create_passed_item("c")]);
    let baseline = create_baseline(&before);
    assert_eq!(get_exit_code(&before, &baseline), 0);
    assert_eq!(get_exit_code(&create_run([create_error("a"), create_warning("b"), create_error("c")]), &baseline), 1);
    assert_eq!(get_exit_code(&create_run([create_error("a"), create_warning("b"), create_warning("c")]), &baseline), 1);
}

#[test]
fn non_strict_baseline_tolerates_and_omits_new_warnings() {
    let baseline = Baseline { strict: false, ..create_baseline(&create_run([create_error("a")])) };
    let later = create_run([create_error("a"), create_warning("b")]);
    assert_eq!(get_exit_code(&later, &baseline), 0);
    assert_eq!(Baseline::from_run(&later, Some(&baseline), None).unwrap(), baseline);
    assert_eq!(get_exit_code(&TestRun { strict: true, ..later }, &baseline), 1);
}

#[test]
fn unlisted_fault_is_a_new_failure() {
    let create_input = |faults| create_run([create_failed_item("a", FailureSeverity::Error, faults)]);
    let mut baseline = create_baseline(&create_input(&["input", "outcome"]));
    assert_eq!(get_exit_code(&create_input(&["outcome"]), &baseline), 0);
    assert_eq!(get_exit_code(&create_input(&["input", "protocol"]), &baseline), 1);
    assert_eq!(get_exit_code(&create_input(&["input", "input"]), &baseline), 1);
    baseline.known[0].faults = None;
    assert_eq!(get_exit_code(&create_input(&["protocol"]), &baseline), 0);
}

#[test]
fn known_failure_that_does_not_fail_is_outdated() {
    let baseline = create_baseline(&create_run([create_error("a"), create_error("b"), create_error("c")]));
    let expected = [
        ("a".into(), OutdatedReason::Passes),
        ("b".into(), OutdatedReason::Skipped),
        ("c".into(), OutdatedReason::Gone),
    ];
    assert_eq!(list_outdated(&create_run([create_passed_item("a"), create_skipped_item("b")]), &baseline), expected);
}

#[test]
fn removed_capability_fails_and_added_capability_passes() {
    let create_input = |capabilities: &[&str], item| TestRun {
        capabilities: capabilities.iter().map(|&name| name.to_owned()).collect(),
        ..create_run([create_passed_item("a"), item])
    };
    let baseline = create_baseline(&create_input(&["clock"], create_error("b")));
    assert_eq!(
        list_outdated(&create_input(&[], create_skipped_item("b")), &baseline),
        [("clock".into(), OutdatedReason::CapabilityLost)]
    );
    assert_eq!(list_outdated(&create_input(&["snapshot", "clock"], create_error("b")), &baseline), []);
}

#[test]
fn flaky_entry_may_pass_and_is_retained_while_its_case_exists() {
    let mut baseline = create_baseline(&create_run([create_error("race")]));
    baseline.known[0].flaky = true;
    assert_eq!(list_outdated(&create_run([create_passed_item("race")]), &baseline), []);
    assert_eq!(Baseline::from_run(&create_run([create_passed_item("race")]), Some(&baseline), None).unwrap(), baseline);
    assert_eq!(
        list_outdated(&create_run([create_passed_item("other")]), &baseline),
        [("race".into(), OutdatedReason::Gone)]
    );
    assert_eq!(
        list_ids(&Baseline::from_run(&create_run([create_passed_item("other")]), Some(&baseline), None).unwrap()),
        [""; 0]
    );
}

#[test]
fn entries_excluded_by_a_filter_are_retained_and_not_outdated() {
    let baseline = create_baseline(&create_run([create_error("a"), create_error("b")]));
    let create_filtered_run =
        |item| TestRun { coverage: TestCoverage::Complete(["a".to_owned()].into()), ..create_run([item]) };
    assert_eq!(get_exit_code(&create_filtered_run(create_error("b")), &baseline), 0);
    assert_eq!(
        list_ids(&Baseline::from_run(&create_filtered_run(create_passed_item("b")), Some(&baseline), None).unwrap()),
        ["a"]
    );
}

#[test]
fn baseline_cannot_accept_an_aborted_or_inconclusive_run() {
    let baseline = create_baseline(&create_run([create_error("a")]));
    for (coverage, expected) in
        [(TestCoverage::Aborted("it hung".into()), 1), (TestCoverage::Inconclusive("all skipped".into()), 2)]
    {
        let run = TestRun { coverage, ..create_run([create_error("a")]) };
        assert_eq!(get_exit_code(&run, &baseline), expected);
        assert!(Baseline::from_run(&run, None, None).is_err());
    }
}

#[test]
fn update_keeps_reasons_and_sorts_entries() {
    let first = Baseline::from_run(&create_run([create_error("b"), create_error("fixed")]), None, Some("old")).unwrap();
    let later = create_run([create_error("c"), create_error("b"), create_passed_item("fixed"), create_error("a")]);
    let list_reasons = |reason| {
        let updated = Baseline::from_run(&later, Some(&first), reason).unwrap();
        assert_eq!(list_ids(&updated), ["a", "b", "c"]);
        updated.known.into_iter().map(|known| known.reason).collect::<Vec<_>>()
    };
    assert_eq!(list_reasons(Some("new")), ["new", "old", "new"]);
    assert_eq!(list_reasons(None), ["breaks outcome", "old", "breaks outcome"]);
}

#[test]
fn baseline_is_read_from_utf8_and_utf16_with_bom_and_crlf() {
    let baseline = create_baseline(&create_run([create_error("größe")]));
    let text = format!("\u{feff}{}\r\n\r\n", serde_json::to_string_pretty(&baseline).unwrap().replace('\n', "\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Baseline::read(text.as_bytes()).unwrap(), baseline);
    assert_eq!(Baseline::read(utf16.as_slice()).unwrap(), baseline);
}

#[test]
fn invalid_baseline_error_names_the_cause() {
    let create_input = |known| format!(r#"{{"baseline_version":1,"mode":"writer","strict":true,"known":[{known}]}}"#);
    for (text, cause) in [
        (r#"{"baseline_version":3,"later":1}"#.to_owned(), "`baseline_version` is 3; expected 1 or 2"),
        (r#"{"baseline_version":0}"#.to_owned(), "`baseline_version` is 0; expected 1 or 2"),
        (create_input(r#"{"id":"a"}"#), "missing field `reason` at line 1"),
        (create_input(r#"{"id":"a","reason":" "}"#), "`a` has an empty `reason`"),
        (create_input(r#"{"id":"a","reason":"x","flakey":true}"#), "unknown field `flakey`"),
        (create_input(r#"{"id":"a","reason":"x"},{"id":"a","reason":"y"}"#), "`a` is listed twice"),
    ] {
        let message = Baseline::read(text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
