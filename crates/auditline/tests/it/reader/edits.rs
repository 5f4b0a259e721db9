//! An edit changes only the edited fields.

use auditline::json::{Json, Object};
use auditline::read::{Entry, Reader};
use auditline::record::{Output, SecurityEvent, SecurityFinding, Started, Terminal};
use auditline::{Kind, Record, SecurityId};

use super::{RUN_ID, build_security, build_started, build_terminal};

const IRREGULAR_MEMBERS: &str = r#", "x" : [1e999, "\ud800"] ,"error": { "y":1.10, "\u0074ype" : "E" , "message":"caf\u00e9", "z":{} } , "executed" : true "#;

fn edit_terminal(line: &str, edit: impl FnOnce(&mut Terminal<'_>)) -> String {
    let Ok(Record::Terminal(mut record)) = Record::parse(line, Kind::ToolEvent) else { panic!("{line}") };
    edit(&mut record);
    Record::from(record).into_owned().to_line()
}

fn edit_findings(findings: &str, edit: impl FnOnce(&mut Vec<SecurityFinding<'_>>)) -> String {
    let mut record: SecurityEvent = serde_json::from_str(&build_security(findings)).unwrap();
    edit(&mut record.findings);
    Record::from(record).to_line()
}

#[test]
fn changing_a_field_keeps_every_other_byte() {
    let line = format!(" {}\t", build_terminal(IRREGULAR_MEMBERS));
    assert_eq!(edit_terminal(&line, |record| record.tool = "a\"\n".into()), line.replace(r#":"t""#, r#":"a\"\n""#));
    let edited = edit_terminal(&line, |record| record.error.as_mut().unwrap().kind = "F".into());
    assert_eq!(edited, line.replace(r#""E""#, r#""F""#));
}

#[test]
fn setting_an_equal_value_preserves_the_source_text() {
    let line = build_terminal(IRREGULAR_MEMBERS);
    let edited = edit_terminal(&line, |record| {
        record.timestamp = "2026-08-30T08:30:16.000000+00:00".parse().unwrap();
        record.error.as_mut().unwrap().message = "café".into();
    });
    assert_eq!(edited, line);
}

#[test]
fn optional_fields_can_be_added_and_removed() {
    let line = build_terminal(IRREGULAR_MEMBERS);
    assert_eq!(edit_terminal(&line, |record| record.executed = None), line.replace(r#" , "executed" : true"#, ""));
    let edited = edit_terminal(&line, |record| record.error.as_mut().unwrap().phase = Some("p".into()));
    assert_eq!(edited, line.replace(r#""z":{}"#, r#""z":{},"phase":"p""#));
    let output = Output::new().with_is_error(Some(true));
    let edited = edit_terminal(&build_terminal(""), |record| record.output = Some(output));
    assert_eq!(edited, build_terminal(r#","output":{"is_error":true}"#));
}

#[test]
fn unknown_fields_can_be_edited_at_any_depth() {
    let line = build_terminal(IRREGULAR_MEMBERS);
    let edited = edit_terminal(&line, |record| {
        assert_eq!(record.unknown_field("x").unwrap().as_str(), r#"[1e999, "\ud800"]"#);
        record.set_unknown_field("x", Some(&Json::parse("[\r\n1]").unwrap()));
        record.error.as_mut().unwrap().set_unknown_field("y", None);
    });
    assert_eq!(edited, line.replace(r#"[1e999, "\ud800"]"#, "[  1]").replace(r#""y":1.10, "#, ""));
}

#[test]
fn unknown_fields_are_listed_whatever_their_number_offset_and_keys() {
    // `step` is a field of another kind, and the long value puts the next key past 64 KiB.
    for (first_key, value_length) in [("x", 1), ("x", 70_000), ("step", 1), (r"\u0078", 1)] {
        for count in 0..12 {
            let keys =
                Vec::from_iter((0..count).map(|index| if index == 0 { first_key.into() } else { format!("k{index}") }));
            let format_value = |index| format!(r#""{}""#, "v".repeat(if index == 0 { value_length } else { index }));
            let members = keys.iter().enumerate().map(|(index, key)| format!(r#", "{key}" : {}"#, format_value(index)));
            edit_terminal(&build_terminal(&String::from_iter(members)), |record| {
                let found = record.unknown_fields().map(|(key, value)| (key.escaped().to_owned(), value.to_string()));
                assert!(
                    found.eq(keys.iter().cloned().zip((0..count).map(format_value))),
                    "{first_key}, {count} fields"
                );
            });
        }
    }
}

#[test]
#[should_panic = "`executed` is a known field"]
fn a_known_field_cannot_be_set_as_an_unknown_one() {
    edit_terminal(&build_terminal(""), |record| record.set_unknown_field("executed", Some(&Json::NULL)));
}

#[test]
fn any_member_of_a_free_form_object_can_be_set_or_removed() {
    let cases = [
        (r#"{ "k":0 , "a":1 }"#, r#"{ "a":1 }"#, r#"{ "k":null , "a":1 }"#),
        (r#"{"a":1, "\u006b":0, "b":2}"#, r#"{"a":1, "b":2}"#, r#"{"a":1, "\u006b":null, "b":2}"#),
        (r#"{"a":{"k":0}}"#, r#"{"a":{"k":0}}"#, r#"{"a":{"k":0},"k":null}"#),
        (r#"{"k":0}"#, "{}", r#"{"k":null}"#),
        ("{ }", "{ }", r#"{ "k":null}"#),
    ];
    for (before, removed, set) in cases {
        for (value, expected) in [(None, removed), (Some(&Json::NULL), set)] {
            let mut object = Object::new(Json::parse(before).unwrap()).unwrap();
            object.set("k", value);
            assert_eq!(object.as_str(), expected);
        }
    }
}

#[test]
fn editing_one_item_keeps_the_rest_of_its_array() {
    let findings = r#"[ {"x":1e999, "line":1.0} , {"line": 2, "y":[]}, {} ]"#;
    let edited = edit_findings(findings, |findings| findings[1].line = Some(3.into()));
    assert_eq!(edited, build_security(&findings.replace("2,", "3,")));
    let edited = edit_findings(findings, |findings| findings.truncate(1));
    assert_eq!(edited, build_security(r#"[ {"x":1e999, "line":1.0} ]"#));
    assert_eq!(edit_findings(findings, |findings| findings.clear()), build_security("[ ]"));
    assert_eq!(
        edit_findings("[]", |findings| findings.resize(2, SecurityFinding::default())),
        build_security("[{},{}]")
    );

    let ids = |more_ids: &str| build_terminal(&format!(r#","security_event_ids":[ "\u0073ec_{RUN_ID}_1"{more_ids} ]"#));
    let edited = edit_terminal(&ids(""), |record| {
        record.security_event_ids.as_mut().unwrap().push(SecurityId::new(record.run_id, 2));
    });
    assert_eq!(edited, ids(&format!(r#","sec_{RUN_ID}_02""#)));
}

#[test]
fn moved_item_keeps_its_unknown_fields() {
    let edited = edit_findings(r#"[{"x":1},{"line":2,"y":2}]"#, |findings| findings.reverse());
    assert_eq!(edited, build_security(r#"[{"line":2,"y":2},{"x":1}]"#));
}

#[test]
fn multiline_record_is_written_on_one_line() {
    let line = build_started("{\"a\":\n1e999}").replace(",\"", ",\n\"");
    let record: Started = serde_json::from_str(&line).unwrap();
    assert_eq!(Record::from(record).to_line(), line.replace('\n', " "));
}

#[test]
fn line_terminator_is_accepted_by_parse() {
    for end in ["\n", "\r\n"] {
        assert_eq!(Record::parse(&(build_terminal("") + end), Kind::ToolEvent).unwrap().to_line(), build_terminal(""));
    }
}

#[test]
fn a_new_field_does_not_change_the_kind_of_a_record() {
    let snapshot = format!(
        r#"{{"schema_version":1,"run_id":"{RUN_ID}","tool":"t","created_at":"2026-08-30T08:30:15Z","original_path":"a","original_name":"a","snapshot_path":"b","sha256":"{}","sha256_prefix":"00000000","size_bytes":0,"reused":false}}"#,
        "0".repeat(64)
    );
    let cases = [
        (snapshot, "event", Kind::Snapshot),
        (build_security("[]"), "event", Kind::SecurityEvent),
        (build_started("{}"), "step", Kind::ToolEvent),
        (build_terminal(""), "decision", Kind::ToolEvent),
        (build_terminal(""), "sha256", Kind::ToolEvent),
        (build_terminal(""), "span_id", Kind::ToolEvent),
    ];
    for (line, key, kind) in cases {
        let line = line.replacen('{', &format!(r#"{{"{key}":"x","#), 1);
        let mut reader = Reader::new(line.as_bytes());
        let entry = reader.next_line().unwrap().unwrap().entry;
        assert!(matches!(&entry, Entry::Record(record) if record.kind() == kind), "{line}: {entry:?}");
    }
}
