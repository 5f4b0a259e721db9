//! Inputs that JSON Lines readers commonly mishandle.

use auditline::json::SyntaxKind;
use auditline::read::{Cause, Fault, LineEnd, Reader};
use auditline::{Kind, Record};

use super::{
    ReadResult, assert_round_trip, build_started, build_terminal, encode_utf16_bytes, read_between_records, read_cause,
    read_fault, read_lines,
};

#[test]
fn encoding_and_line_terminators_do_not_change_records() {
    let (first, second) = (build_started(r#"{"name":"café 🙂"}"#), build_terminal(""));
    let windows = format!("\u{feff}{first}\r\n{second}\r\n");
    let files = [
        format!("\u{feff}{first}\n{second}\n").into_bytes(),
        format!("\u{feff}{first}\n\u{feff}{second}\n").into_bytes(),
        format!("{first}\r\n{second}\r\n").into_bytes(),
        format!("{first}\n{second}").into_bytes(),
        encode_utf16_bytes(&windows, u16::to_le_bytes),
        encode_utf16_bytes(&windows, u16::to_be_bytes),
    ];
    for file in files {
        assert_eq!(
            read_lines(&*file),
            [(1, ReadResult::Record(first.clone())), (2, ReadResult::Record(second.clone()))]
        );
    }
}

#[test]
fn blank_lines_are_counted_and_skipped() {
    let line = build_terminal("");
    let file = format!("\n \t\r\n{line}\n\n\r\n{line}\n\n ");
    assert_eq!(read_lines(file.as_bytes()), [(3, ReadResult::Record(line.clone())), (6, ReadResult::Record(line))]);
}

#[test]
fn an_empty_file_has_no_lines_in_any_encoding() {
    for file in [&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\xff\xfe\r\0\n\0"] {
        assert_eq!(read_lines(file), [], "{file:?}");
    }
}

#[test]
fn line_end_is_reported() {
    let mut reader = Reader::new(&b"{}\r\n{}"[..]);
    let ends = std::iter::from_fn(|| reader.next_line().unwrap().map(|line| line.end));
    assert_eq!(ends.collect::<Vec<_>>(), [LineEnd::Newline, LineEnd::EndOfInput]);
}

#[test]
fn utf16_without_bom_is_diagnosed() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(read_cause(encode_utf16_bytes(&build_terminal(""), order)), Cause::Utf16WithoutBom);
    }
}

#[test]
fn only_lf_ends_a_line() {
    assert_round_trip(&build_started("{\"text\":\"a\u{2028}b\u{2029}c\u{85}d\u{feff}e\"}"));
    assert_round_trip(&build_started("{\r\"text\":\r1}"));
}

#[test]
fn number_source_text_is_preserved() {
    for number in ["9007199254740993", &"7".repeat(401), "1.5777777777770001", "1e999", "-0", "1.10E+2"] {
        assert_round_trip(&build_started(&format!(r#"{{"n":{number}}}"#)));
        assert_round_trip(&build_terminal("").replace("876.544", number));
    }
}

#[test]
fn unpaired_surrogate_is_preserved() {
    assert_round_trip(&build_started(r#"{"\udc00":"a\ud83d","\udc01":["\ud83d\n"]}"#));
    assert_round_trip(&build_terminal(r#","error":{"type":"E","message":"\udcff"}"#));
}

#[test]
fn string_with_escapes_at_any_offset_ends_where_serde_json_ends_it() {
    const VALID_PARTS: [&str; 10] = ["a", "n", "é", "word ", r"\n", r"\t", r#"\""#, r"\\", r"\/", r"\u00e9"];
    const BREAKING_PARTS: [&str; 4] = ["\"", "\\", "\n", r"\q"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut parts: Vec<_> = (0..random.usize(..40)).map(|_| random.choice(VALID_PARTS).unwrap()).collect();
        if random.bool() {
            parts.insert(random.usize(..=parts.len()), random.choice(BREAKING_PARTS).unwrap());
        }
        let text = format!("[\"{}\"{}]", parts.concat(), r#","\n""#.repeat(random.usize(..6)));
        let expected = serde_json::from_str::<Vec<String>>(&text).ok();
        let actual = auditline::json::Json::parse(&*text).ok();
        let actual =
            actual.map(|list| list.items().map(|item| item.as_text().unwrap().decode().into_owned()).collect());
        assert_eq!(actual, expected, "{text}");
    }
}

#[test]
fn deep_and_large_values_round_trip() {
    assert_round_trip(&build_started(&format!(r#"{{"a":{}{}}}"#, "[".repeat(190), "]".repeat(190))));
    assert_round_trip(&build_started(&format!(r#"{{"a":"{}"}}"#, "x".repeat(15_000_000))));
}

#[test]
fn the_private_keys_of_serde_json_are_ordinary_keys() {
    for key in ["$serde_json::private::Number", "$serde_json::private::RawValue"] {
        let line = build_started(&format!(r#"{{"{key}":"1"}}"#));
        assert_round_trip(&line);
        assert_eq!(serde_json::to_string(&Record::parse(&line, Kind::ToolEvent).unwrap()).unwrap(), line);
    }
}

fn build_line_with_every_token() -> String {
    build_started(r#"{"é🙂":[true, false,null,-1.5e+3,"\u00e9\n",{"schema_version":1}],"":{}}"#)
}

#[test]
fn last_line_truncated_at_any_byte_is_torn() {
    let line = build_line_with_every_token();
    for cut in 1..line.len() {
        let lines = read_lines(&line.as_bytes()[..cut]);
        let [(1, ReadResult::Fault(Fault { cause: Cause::Torn, complete_record: None, .. }))] = lines[..] else {
            panic!("cut at {cut}: {lines:?}");
        };
    }
}

#[test]
fn utf16_file_truncated_at_any_byte_is_torn() {
    let file = encode_utf16_bytes(&format!("\u{feff}{}", build_line_with_every_token()), u16::to_le_bytes);
    for cut in 4..file.len() {
        let lines = read_lines(&file[..cut]);
        assert!(
            matches!(lines[..], [(1, ReadResult::Fault(Fault { cause: Cause::Torn, .. }))]),
            "cut at {cut}: {lines:?}"
        );
    }
}

#[test]
fn record_appended_to_torn_line_is_located() {
    let (torn, complete) = (build_line_with_every_token(), build_terminal(r#","note":"} \" {\\""#));
    for cut in 1..torn.len() {
        let expected =
            Fault { cause: Cause::AppendedToTornLine, offset: cut, complete_record: Some(cut..cut + complete.len()) };
        assert_eq!(read_fault([&torn.as_bytes()[..cut], complete.as_bytes()].concat()), expected);
    }
}

#[test]
fn two_records_on_one_line_are_one_fault() {
    let first = build_started("{}");
    let expected = Fault { cause: Cause::MissingNewline, offset: first.len(), complete_record: Some(0..first.len()) };
    assert_eq!(read_fault(first + &build_terminal("")), expected);
}

#[test]
fn nul_bytes_are_one_fault() {
    let (nuls, record) = ("\0".repeat(500), build_terminal(""));
    let nul_bytes = |offset, complete_record| Fault { cause: Cause::NulBytes, offset, complete_record };
    assert_eq!(read_fault(&nuls), nul_bytes(0, None));
    assert_eq!(read_fault([&record[..30], &nuls].concat()), nul_bytes(30, None));
    assert_eq!(read_fault([&*nuls, &record].concat()), nul_bytes(0, Some(500..500 + record.len())));
    assert_eq!(read_fault([&*record, &nuls].concat()), nul_bytes(record.len(), Some(0..record.len())));
}

#[test]
fn invalid_utf8_reports_its_offset() {
    let line = build_started(r#"{"a":"caf?"}"#);
    let offset = line.find('?').unwrap();
    for invalid in [&b"\xe9"[..], b"\xc0\x80", b"\xed\xa0\x80", b"\xff"] {
        let damaged = [&line.as_bytes()[..offset], invalid, &line.as_bytes()[offset + 1..]].concat();
        assert_eq!(read_fault(damaged), Fault { cause: Cause::NotUtf8, offset, complete_record: None });
    }
}

#[test]
fn non_finite_numbers_are_diagnosed() {
    for word in ["NaN", "Infinity", "-Infinity", "+Inf", "-inf", "nan"] {
        assert_eq!(
            read_cause(build_started(&format!(r#"{{"n":{word}}}"#))),
            Cause::Syntax(SyntaxKind::NonFinite),
            "{word}"
        );
    }
}

#[test]
fn log_line_is_not_diagnosed_as_non_finite() {
    for line in ["INFO server started", "info: ready", "nanoseconds"] {
        assert_eq!(read_cause(line), Cause::Syntax(SyntaxKind::ExpectedValue), "{line}");
    }
}

#[test]
fn duplicate_key_is_a_fault_at_any_depth_and_escaping() {
    let many_members: String = (0..100).map(|index| format!(r#""k{index}":0,"#)).collect();
    let cases = [
        (build_terminal(r#","tool":"t""#), r#""tool""#),
        (build_terminal(r#","schema_version":2"#), r#""schema_version""#),
        (build_started(r#"{"a":[{"":1,"":1}]}"#), r#""":"#),
        (build_started(r#"{"a":1,"b":{"a":1},"\u0061":2}"#), r#""\u0061""#),
        (build_started(r#"{"\ud83d\ude42":1,"🙂":2}"#), r#""🙂""#),
        (build_started(r#"{"\ud800":1,"\uD800":2}"#), r#""\uD800""#),
        (build_started(&format!(r#"{{{many_members}"k7":0,"k3":0}}"#)), r#""k7""#),
    ];
    for (line, key) in cases {
        let (cause, offset) = (Cause::Syntax(SyntaxKind::RepeatedKey), line.rfind(key).unwrap());
        assert_eq!(read_fault(&line), Fault { cause, offset, complete_record: None }, "{line}");
    }
    assert_round_trip(&build_started(&format!(r#"{{{many_members}"a":{{"a":1}},"b":[{{"a":1}},{{"a":1}}],"A":1}}"#)));
}

#[test]
fn other_version_is_unsupported_and_preserved() {
    let versions = ["2", r#""1""#, "true", "null", "0", "-1", "1.5", "[1]", "1.0000000000000000001"];
    let members = versions.map(|version| format!(r#""schema_version":{version},"#));
    for member in members.iter().map(String::as_str).chain(["", r#""x":{"schema_version":1},"#]) {
        let line = build_terminal("").replace(r#""schema_version":1,"#, member);
        assert_eq!(read_between_records(&line), ReadResult::Unsupported(line));
    }
}

#[test]
fn any_numeric_form_of_version_1_is_accepted() {
    for member in [r#""schema_version":1.0"#, r#""schema_version":10e-1"#, r#""schema\u005fversion" : 1"#] {
        assert_round_trip(&build_terminal("").replace(r#""schema_version":1"#, member));
    }
}
