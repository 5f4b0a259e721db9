//! One fault gives one finding, at any line.

use auditline_check::{Options, rules};

use crate::sample::{
    HELP, LEDGERS, NO_FINDINGS, SECURITY, SOURCE, STATA, Tree, check, format_findings, generate_help_runs,
    get_object_name,
};

/// Changes each durable line in turn, and gives the findings with the line's location.
fn for_each_line(change: impl Fn(&str) -> Vec<u8>, verify: impl Fn(Vec<String>, &str)) {
    for file in LEDGERS {
        let tree = Tree::create_valid();
        let lines = tree.lines(file);
        for (index, line) in lines.iter().enumerate() {
            tree.write(
                file,
                [lines[..index].concat().into(), change(line), lines[index + 1..].concat().into()].concat(),
            );
            verify(tree.findings(), &format!("{file}:{}", index + 1));
        }
    }
}

fn assert_rule_at_each_line(rule: &str, change: impl Fn(&str) -> Vec<u8>) {
    for_each_line(change, |found, location| assert_eq!(found, [format!("{rule} {location}")]));
}

#[test]
fn torn_line_suppresses_findings_for_its_lost_records() {
    for kept in [1, 25, 90, 150] {
        assert_rule_at_each_line("torn-line", |line| [&line.as_bytes()[..kept], b"\n"].concat());
        // The next record, if there is one, is glued on.
        assert_rule_at_each_line("torn-line", |line| line.as_bytes()[..kept].into());
    }
}

#[test]
fn unparseable_line_reports_one_finding() {
    assert_rule_at_each_line("torn-line", |line| vec![0; line.len()]);
    assert_rule_at_each_line("not-json", |_| b"garbage\n".into());
    assert_rule_at_each_line("not-json", |line| {
        line.bytes().map(|byte| if byte == b'T' { 0xff } else { byte }).collect()
    });
    assert_rule_at_each_line("unsupported-version", |line| line.replacen(":1,", ":\"1\",", 1).into());
    assert_rule_at_each_line("record-shape", |line| line.replacen("\"run_id\"", "\"run\"", 1).into());
    assert_rule_at_each_line("record-shape", |line| line.replacen("\"tool\":", "\"tool\":7,\"was\":", 1).into());
}

#[test]
fn deleted_or_duplicated_line_reports_one_finding() {
    for times in [0, 2] {
        for_each_line(
            |line| line.repeat(times).into(),
            |found, location| assert_eq!(found.len(), 1, "{location} {found:?}"),
        );
    }
}

#[test]
fn corrupt_line_accounts_for_one_missing_record() {
    let (tree, mut lines) = (Tree::create_empty(), generate_help_runs(3));
    lines[0] = "garbage\n".into();
    lines.remove(4);
    tree.write(HELP, lines.concat());
    assert_eq!(tree.findings(), ["not-json audit/help.jsonl:1", "missing-started audit/help.jsonl:5"]);
}

#[test]
fn deleted_ledger_is_reported_by_its_referrers() {
    let tree = Tree::create_valid();
    tree.remove(SECURITY);
    assert_eq!(tree.findings(), [2, 4].map(|line| format!("missing-decision {STATA}:{line}")));
    let tree = Tree::create_valid();
    tree.remove(STATA);
    assert_eq!(tree.findings(), [1, 2].map(|line| format!("missing-started {SECURITY}:{line}")));
}

#[test]
fn contradictory_records_report_a_warning() {
    for (file, old, new, finding) in [
        (SECURITY, "2026-08-30T", "2020-08-30T", "clock-back audit/security.jsonl:1"),
        (
            STATA,
            r#""completed""#,
            r#""timeout","output":{"is_error":false}"#,
            "doubtful-failure audit/stata_do.jsonl:2",
        ),
    ] {
        let tree = Tree::create_valid();
        tree.replace(file, old, new);
        assert_eq!(tree.findings(), [finding]);
    }
}

/// A baseline identifies a finding by its fingerprint.
#[test]
fn further_damage_at_one_line_changes_the_fingerprint() {
    let changes: [fn(&Tree, usize); 3] = [
        |tree, round| tree.write(&get_object_name(SOURCE), round.to_string()),
        |tree, round| {
            let id = format!("\"sec_20260830T083002000200Z_bbbbbbbbbbbbbbbb_9{round}\"");
            tree.replace(STATA, "_ids\":[", &format!("_ids\":[{id},"));
        },
        |tree, round| {
            tree.write(SECURITY, tree.read(SECURITY) + &tree.lines(SECURITY)[0].replace("_01", &format!("_9{round}")))
        },
    ];
    for change in changes {
        let tree = Tree::create_valid();
        let [first, second] = [1, 2].map(|round| {
            change(&tree, round);
            tree.check().findings.remove(0)
        });
        assert!((first.rule, first.line) == (second.rule, second.line) && first.fingerprint != second.fingerprint);
    }
}

#[test]
fn only_a_cancellation_excuses_a_later_unlisted_block() {
    // The block is at 03.001 s.
    for (error_type, end, is_excused) in [
        ("CancelledError", "03.000500Z", true),
        ("CancelledError", "03.002300Z", false),
        ("CancelOrderError", "03.000500Z", false),
    ] {
        let tree = Tree::create_valid();
        let link = r#""security_event_ids":["sec_20260830T083003000300Z_cccccccccccccccc_01"],"executed":false"#;
        tree.replace(STATA, link, &format!(r#""error":{{"type":"{error_type}","message":""}}"#));
        tree.replace(STATA, r#""blocked""#, r#""failed""#);
        tree.replace(STATA, "03.002300Z", end);
        let expected = (!is_excused).then_some("unlisted-decision audit/security.jsonl:2");
        assert_eq!(tree.findings(), expected.as_slice(), "{error_type} at {end}");
    }
}

#[test]
fn pretty_printed_json_gets_a_hint() {
    let tree = Tree::create_empty();
    tree.write(HELP, "{\n  \"schema_version\": 1\n}\n");
    assert!(tree.check().findings[0].message.ends_with("Audit v1 has one record a line"));
}

#[test]
fn valid_variants_report_no_finding() {
    for (file, old, new) in [
        (HELP, "01.004600Z", "01.004600+00:00"),
        (HELP, r#""duration_ms":4.5"#, r#" "duration_ms" : 5 "#),
        (HELP, r#""lines":20"#, r#""n":[1e999,9007199254740993],"s":"\ud83d\u2028","max_tokens":4096"#),
        (HELP, r#""event":"failed""#, r#""event":"timeout","added":{"in":[1.1]}"#),
        (HELP, r#""mcp","source_reference":"help""#, r#""runtime","source_reference":"""#),
        (STATA, r#""source_reference":"é.do""#, r#""source_reference":"\u00e9.do""#),
        (STATA, r#""executed":false"#, r#""executed":false,"output":{"is_error":false}"#),
        (SECURITY, "02.001Z", "02Z"),
    ] {
        let tree = Tree::create_valid();
        tree.replace(file, old, new);
        assert_eq!(tree.findings(), NO_FINDINGS, "{new}");
    }
}

#[test]
fn first_findings_are_listed_in_order_and_the_rest_counted() {
    let tree = Tree::create_empty();
    // Enough for several blocks, and so for several threads.
    tree.write(HELP, generate_help_runs(12_000).into_iter().step_by(2).map(|line| line + "x\n").collect::<String>());
    let report = check(&[tree.root()]);
    assert_eq!((report.count(&rules::lines::NOT_JSON), report.summary.runs), (12_000, 12_000));
    assert_eq!(
        format_findings(&report),
        (1..=1000).map(|run| format!("not-json {HELP}:{}", run * 2)).collect::<Vec<_>>()
    );

    tree.write(HELP, generate_help_runs(12_000).into_iter().step_by(2).collect::<String>());
    let report = auditline_check::check(&[tree.root()], &Options { listed_per_rule: 3, ..Options::default() }).unwrap();
    assert_eq!(report.summary.warnings, 12_000);
    assert_eq!(format_findings(&report), [1, 2, 3].map(|line| format!("unfinished-run {HELP}:{line}")));
}
