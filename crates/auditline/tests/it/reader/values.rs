//! Free-form JSON values.

use std::collections::HashSet;

use auditline::json::{Json, Number, Text, Token};

fn parse_json(text: &str) -> Json<'_> {
    Json::parse(text).unwrap()
}

fn parse_number(text: &str) -> Number<'static> {
    parse_json(text).as_number().unwrap().into_owned()
}

fn parse_text(quoted: &str) -> Text<'_> {
    parse_json(quoted).into_text().unwrap()
}

#[test]
fn numbers_are_equal_by_exact_value() {
    for (a, b) in [("1e3", "1000.0"), ("0", "-0.0e7"), ("0.0120", "12E-3"), ("1e999", "10e+998")] {
        assert_eq!(parse_number(a), parse_number(b));
    }
    for (a, b) in
        [("9007199254740993", "9007199254740992"), ("1", "-1"), ("1e999", "1e998"), ("10", "1"), ("0", "1e-999")]
    {
        assert_ne!(parse_number(a), parse_number(b));
    }
}

#[test]
fn integer_conversion_is_exact_or_fails() {
    let cases = [
        ("1788078615123456789", true, Some(1_788_078_615_123_456_789)),
        ("-12.50e1", true, Some(-125)),
        ("0e999", true, Some(0)),
        ("1e39", true, None),
        ("1e99999999999999999999999", true, None),
        ("1e-99999999999999999999999", false, None),
        ("1.0000000000000000000001", false, None),
    ];
    for (source_text, is_integer, value) in cases {
        assert_eq!(
            (parse_number(source_text).is_integer(), parse_number(source_text).to_i128()),
            (is_integer, value),
            "{source_text}"
        );
    }
    assert_eq!(parse_number("1e999").to_f64(), f64::INFINITY);
    assert_eq!(Number::from_f64(f64::NAN), None);
}

#[test]
fn texts_are_compared_after_unescaping() {
    let variants = [parse_text(r#""é/🙂\n""#), parse_text(r#""\u00E9\/\ud83d\ude42\u000a""#), Text::from("é/🙂\n")];
    assert!(variants.iter().all(|source_text| *source_text == "é/🙂\n"));
    assert_eq!(HashSet::from(variants).len(), 1);
    assert_ne!(parse_text(r#""\ud800""#), parse_text(r#""\ud801""#));
    assert_ne!(parse_text(r#""\ud800""#), "\u{fffd}");
    assert_eq!(parse_text(r#""a\ud800\ud83d\ude42\udc00\ud800\n""#).decode(), "a\u{fffd}🙂\u{fffd}\u{fffd}\n");
}

#[test]
fn string_end_is_found_at_every_simd_lane() {
    for before in 0..40 {
        for after in 0..40 {
            let unescaped = "a".repeat(before) + "\"" + &"b".repeat(after);
            assert_eq!(parse_text(&serde_json::to_string(&unescaped).unwrap()), &*unescaped);
            let control = format!("\"{}\"", unescaped.replace('"', "\u{1f}"));
            assert_eq!(Json::parse(control).unwrap_err().offset, 1 + before);
        }
    }
}

#[test]
fn iterators_ignore_brackets_in_strings() {
    let value = parse_json(r#" { "a" : [ "]" , {"}":null} , 1 ] , "\u0062" : true } "#);
    assert_eq!(value.members().map(|(key, _)| key.to_string()).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(value.get("b").unwrap().as_bool(), Some(true));
    let array = value.get("a").unwrap();
    assert_eq!(array.items().map(|item| item.to_string()).collect::<Vec<_>>(), [r#""]""#, r#"{"}":null}"#, "1"]);
    assert_eq!((array.members().count(), value.items().count()), (0, 0));
    let tokens: Vec<_> = array.tokens().skip(1).take(3).collect();
    assert_eq!(
        tokens,
        [(2..5, Token::String("]".into())), (8..9, Token::BeginObject), (9..12, Token::Key("}".into()))]
    );
}
