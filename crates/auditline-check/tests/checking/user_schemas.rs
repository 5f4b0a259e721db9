//! Validation against the user's own JSON Schemas.

use auditline::Kind;
use auditline_check::{Options, Report, SchemaArgument, SchemaViolation, UserSchemas};

use crate::sample::{HELP, NO_FINDINGS, Tree, format_findings};

const TENANT: &str = r#"{"$ref":"urn:auditline:schema:v1:tool-event",
    "if":{"properties":{"event":{"const":"started"}}},"then":{"required":["tenant_id"]}}"#;
const NO_VIOLATIONS: [&str; 0] = [];

/// Writes `files`, and loads those whose name has a `KIND=` prefix.
fn load_schemas(files: &[(&str, &str)]) -> anyhow::Result<UserSchemas> {
    let (directory, mut arguments) = (Tree::create_empty(), Vec::new());
    for (name, text) in files {
        let argument = name.parse::<SchemaArgument>().ok();
        directory.write(name.rsplit('=').next().unwrap(), text);
        arguments
            .extend(argument.map(|argument| SchemaArgument { path: directory.root().join(argument.path), ..argument }));
    }
    UserSchemas::load(&arguments)
}

fn check_tree(tree: &Tree, files: &[(&str, &str)]) -> Report {
    let schemas = load_schemas(files).unwrap();
    let options = Options { at_rest: true, schemas: Some(&schemas), ..Options::default() };
    auditline_check::check(&[tree.root()], &options).unwrap()
}

fn validate(schema: &str, record: &str) -> Vec<SchemaViolation> {
    load_schemas(&[("span=s.json", schema)]).unwrap().validate(Kind::Span, record)
}

/// Each as `keyword pointer`.
fn list_violations(schema: &str, record: &str) -> Vec<String> {
    validate(schema, record).iter().map(|found| format!("{} {}", found.keyword, found.record_pointer)).collect()
}

#[test]
fn each_started_event_without_the_field_is_reported() {
    let tree = Tree::create_valid();
    tree.replace(HELP, r#""interface""#, r#""tenant_id":"acme","interface""#);
    let report = check_tree(&tree, &[("tool-event=tenant.json", TENANT)]);
    assert_eq!(format_findings(&report), ["user-schema audit/stata_do.jsonl:1", "user-schema audit/stata_do.jsonl:3"]);
    assert_eq!(
        report.findings[0].fingerprint,
        "user-schema:tenant.json#/then/required:/tenant_id@20260830T083002000200Z_bbbbbbbbbbbbbbbb"
    );
}

#[test]
fn schema_applies_to_exactly_the_records_of_its_kind() {
    for (kind, record_count) in Kind::ALL.into_iter().zip([6, 2, 1, 1, 2]) {
        let (tree, argument) = (Tree::create_valid(), format!("{kind}=s.json"));
        assert_eq!(check_tree(&tree, &[(&argument, "false")]).summary.errors, record_count, "{kind}");
        let reference = format!(r#"{{"$ref":"urn:auditline:schema:v1:{kind}"}}"#);
        assert_eq!(format_findings(&check_tree(&tree, &[(&argument, &reference)])), NO_FINDINGS);
    }
}

#[test]
fn kind_without_records_gives_a_warning() {
    let tree = Tree::create_valid();
    tree.remove("debug/traces.jsonl");
    let report = check_tree(&tree, &[("span=s.json", "false")]);
    assert_eq!(format_findings(&report), ["unused-schema debug"]);
    assert!(report.passes(false) && !report.passes(true));
}

#[test]
fn debug_record_with_an_unexpected_shape_is_validated() {
    let tree = Tree::create_valid();
    tree.replace("debug/traces.jsonl", r#""process_id":7,"#, "");
    let report = check_tree(&tree, &[("span=s.json", r#"{"required":["process_id"]}"#)]);
    assert_eq!(format_findings(&report), ["user-schema debug/traces.jsonl:1", "debug-shape debug/traces.jsonl:1"]);
}

#[test]
fn violations_show_no_value_and_no_key_that_the_schema_omits() {
    let record = r#"{"input":{"hunter":"hunter","4711":[0,"hunter"],"a/b~":{"hunter":4711}}}"#;
    let all_keys = |keyword| [1, 2, 3].map(|position| format!("{keyword} /input/<key {position}>")).to_vec();
    let cases = [
        (r#"{"additionalProperties":false}"#, all_keys("additionalProperties")),
        (r#"{"properties":{"x":{}},"additionalProperties":false}"#, all_keys("additionalProperties")),
        (r#"{"unevaluatedProperties":false}"#, all_keys("unevaluatedProperties")),
        (r#"{"propertyNames":{"maxLength":1}}"#, all_keys("propertyNames")),
        (r#"{"additionalProperties":{"enum":[1]}}"#, all_keys("enum")),
        (r#"{"patternProperties":{"":{"items":{"type":"number"}}}}"#, vec!["type /input/<key 2>/1".into()]),
        (
            r#"{"properties":{"a/b~":{"additionalProperties":{"maximum":1}}}}"#,
            vec!["maximum /input/a~1b~0/<key 1>".into()],
        ),
    ];
    for (input_schema, expected) in cases {
        let schema = format!(r#"{{"properties":{{"input":{input_schema}}}}}"#);
        assert_eq!(list_violations(&schema, record), expected, "{input_schema}");
        let shown = format!("{:?}", validate(&schema, record));
        assert!(!shown.contains("hunter") && !shown.contains("4711"), "{shown}");
    }
}

#[test]
fn distinct_violations_have_distinct_fingerprints() {
    let files = [
        ("span=a/s.json", r#"{"required":["a","b"]}"#),
        ("span=b/s.json", r#"{"required":["a"],"additionalProperties":{"type":"string"}}"#),
    ];
    let violations = load_schemas(&files).unwrap().validate(Kind::Span, r#"{"x":1,"y":2}"#);
    let fingerprints: std::collections::HashSet<_> = violations.iter().map(SchemaViolation::fingerprint).collect();
    assert_eq!((violations.len(), fingerprints.len()), (5, 5));
}

#[test]
fn violations_past_the_limit_are_counted() {
    let violations = validate(r#"{"items":{"type":"string"}}"#, &format!("{:?}", [0; 250]));
    assert_eq!(violations.len(), 101);
    assert_eq!(violations[100].to_string(), "the record has 150 more violations of s.json");
}

#[test]
fn union_reports_the_branch_that_the_tag_selects() {
    let schema = r#"{"oneOf":[{"properties":{"event":{"const":"a"}},"required":["x"]},
        {"properties":{"event":{"enum":["b"]}},"required":["y"]}]}"#;
    assert_eq!(list_violations(schema, r#"{"event":"b"}"#), ["required /y"]);
    assert_eq!(list_violations(schema, r#"{"event":"c"}"#), ["oneOf "]);
    assert_eq!(list_violations(r#"{"dependentRequired":{"a":["b"]}}"#, r#"{"a":1}"#), ["dependentRequired /b"]);
}

#[test]
fn number_is_validated_exactly_or_reported() {
    let cases: [(&str, &str, &[&str]); 12] = [
        (r#"{"type":"integer","minimum":0}"#, "1e999", &[]),
        (r#"{"maximum":5}"#, "1e999", &["maximum "]),
        (r#"{"minimum":5}"#, "-1e999", &["minimum "]),
        (r#"{"type":"integer"}"#, "1.0000000000000000000001", &["type "]),
        (r#"{"type":"integer"}"#, "1.0", &[]),
        (r#"{"maximum":5}"#, "0.10000000000000001", &[]),
        (r#"{"maximum":9007199254740992}"#, "9007199254740993", &["maximum "]),
        (r#"{"maximum":5}"#, "5.0000000000000000000001", &["undecided "]),
        (r#"{"not":{"exclusiveMinimum":0}}"#, "1e-999", &["undecided "]),
        (r#"{"items":{"enum":[1,2]}}"#, "[1.0,2.0000000000000000000001]", &["undecided /1"]),
        (r#"{"multipleOf":2}"#, "36893488147419103233", &["undecided "]),
        (r#"{"properties":{"a":{"multipleOf":2,"maximum":4}}}"#, r#"{"a":4,"b":4.0000000000000000000001}"#, &[]),
    ];
    for (schema, record, expected) in cases {
        assert_eq!(list_violations(schema, record), expected, "{schema} {record}");
    }
}

#[test]
fn unpaired_surrogates_and_private_serde_keys_are_validated() {
    let cases: [(&str, &str, &[&str]); 6] = [
        (r#"{"minLength":3,"maxLength":3,"pattern":"^é.\ud83d\ude00$"}"#, r#""\u00e9\ud800\ud83d\ude00""#, &[]),
        (r#"{"const":"\ufffd"}"#, r#""\ud800""#, &["const "]),
        (r#"{"uniqueItems":true}"#, r#"["\ud800","\udc00"]"#, &[]),
        (r#"{"additionalProperties":{"type":"null"}}"#, r#"{"\ud800":null,"\ud801":1}"#, &["type /<key 2>"]),
        (r#"{"required":["a"]}"#, r#"{"$serde_json::private::RawValue":"{\"a\":1}"}"#, &["required /a"]),
        (r#"{"type":"number"}"#, r#"{"$serde_json::private::Number":"1"}"#, &["type "]),
    ];
    for (schema, record, expected) in cases {
        assert_eq!(list_violations(schema, record), expected, "{schema} {record}");
    }
}

#[test]
fn record_at_the_nesting_limit_is_validated() {
    let schema = r##"{"type":["array","string"],"items":{"allOf":[{"$ref":"#"}]}}"##;
    let nest = |leaf| format!("{}{leaf}{}", "[".repeat(1024), "]".repeat(1024));
    assert_eq!(list_violations(schema, &nest("\"a\"")), NO_VIOLATIONS);
    assert_eq!(list_violations(schema, &nest("1")), [format!("type {}", "/0".repeat(1024))]);
    assert_eq!(list_violations(schema, &nest("[]")), ["undecided "]);
}

#[test]
fn format_is_asserted() {
    assert_eq!(list_violations(r#"{"format":"uuid"}"#, r#""acme""#), ["format "]);
    assert_eq!(list_violations(r#"{"format":"date"}"#, r#""2026-08-30""#), NO_VIOLATIONS);
}

#[test]
fn pattern_that_exceeds_the_backtracking_limit_is_reported() {
    let pattern = r#"{"pattern":"^(a|aa|(?=a)a)*\\1b$"}"#;
    for schema in [pattern.to_owned(), format!(r#"{{"not":{pattern}}}"#)] {
        let violations = validate(&schema, &format!("\"{}\"", "a".repeat(60)));
        assert!(violations[0].to_string().contains("backtracking limit"), "{violations:?}");
    }
}

#[test]
fn relative_reference_resolves_to_a_sibling_file() {
    for id in ["", r#""$id":"https://example.com/s.json","#, r#""$id":"urn:example:s","#] {
        let root = format!(r#"{{{id}"$ref":"common.json#/$defs/a","required":["b"]}}"#);
        let files = [
            ("span=my dir/s.json", &*root),
            ("my dir/common.json", "\u{feff}{\"$defs\":{\"a\":{\"required\":[\"a\"]}}}\r\n"),
        ];
        let violations = load_schemas(&files).unwrap().validate(Kind::Span, "{}");
        let mut fingerprints: Vec<_> = violations.iter().map(SchemaViolation::fingerprint).collect();
        fingerprints.sort();
        assert_eq!(fingerprints, ["s.json -> common.json#/$defs/a/required:/a", "s.json#/required:/b"], "{id}");
    }
}

#[test]
fn unusable_schema_is_an_error_with_its_cause() {
    let cases = [
        ("{\n\"required\": [,]}", "line 2"),
        ("[]", "an object or a boolean"),
        (r#"{"required":"a"}"#, "not a valid JSON Schema at #/required"),
        ("true", "every record would pass"),
        (r#"{"name":"package","require":["a"]}"#, "every record would pass"),
        (r#"{"$defs":{"a":{"required":["a"]}}}"#, "every record would pass"),
        (r#"{"properties":{"a":{"title":"A"}},"then":{"required":["a"]}}"#, "every record would pass"),
        (r##"{"$ref":"#"}"##, "every record would pass"),
        (r##"{"$ref":"#/$defs/a","$defs":{"a":{"title":"A"}}}"##, "every record would pass"),
        (r#"{"$ref":"absent.json"}"#, "absent.json"),
        (r##"{"$ref":"#/$defs/absent"}"##, "/$defs/absent"),
        (r#"{"$ref":"urn:auditline:schema:v2:span"}"#, "never downloaded"),
        (r#"{"format":"uuuid"}"#, "uuuid"),
        (r#"{"maximum":0.1000000000000000000001}"#, "0.1000000000000000000001"),
        (
            r#"{"$schema":"http://json-schema.org/draft-07/schema#","$ref":"urn:auditline:schema:v1:span","required":["a"]}"#,
            "move the `$ref` into `allOf`",
        ),
    ];
    for (schema, expected) in cases {
        let message = format!("{:#}", load_schemas(&[("span=s.json", schema)]).expect_err(schema));
        assert!(message.contains("s.json") && message.contains(expected), "{message}");
    }
}
