//! Property tests that need to bypass the prefilter. Example-based tests are in `tests/writing/redact.rs`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::json::{Json, Text};

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "password", "PASSWD", "token", "api", "key", "Key", "_", "-", "--", "auth", "Authorization", "Bearer ", "Basic ",
    "Cookie", "pwd", "密码", "密钥", "name", "value", "=", ":", ": ", " ", "\n", "\"", "'", "\\", "{", "}", "[", "]",
    "(", ")", ",", ";", "&", "?", "#", "@", "/", "//", "https://", "s3://", "h.example", "sig=", "hunter2", "é", "😀",
    "[REDACTED]", "sk-", "ghp_", "0123456789ABCDEF", "AKIA", "eyJa.eyJ", ".", "-----BEGIN PRIVATE KEY-----", "-END ",
    "curl ", "-u ", "$", "*", "mysql ", "-p", "t4Rk9wQzB7mN2xVc5L", "<", ">", "</", "|", "`", "\t", "kind: Secret\n",
    "data:", "IDENTIFIED BY ", "CREATE ", ") VALUES (", "hooks/", "session", "text", "echo ", "sudo -S", "@tcp(",
    ":5432:", "pin",
];

fn any_text() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(FRAGMENTS), 0..10).prop_map(|fragments| fragments.concat())
}

/// Encodes `text` as a JSON string, escaping the characters selected by the bit mask `escapes`.
fn encode_string(text: &str, escapes: u64) -> String {
    let encode_char = |(index, c): (usize, char)| match escapes >> (index % 64) & 1 {
        1 if c == '/' => r"\/".to_owned(),
        1 => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        _ => Text::from(c.to_string()).escaped().to_owned(),
    };
    format!("\"{}\"", text.chars().enumerate().map(encode_char).collect::<String>())
}

fn any_escapes() -> impl Strategy<Value = u64> {
    prop_oneof![Just(0), (0..40).prop_map(|bit| 1_u64 << bit), any::<u64>()]
}

fn any_json() -> impl Strategy<Value = String> {
    let string = || (any_text(), any_escapes()).prop_map(|(text, escapes)| encode_string(&text, escapes));
    prop_oneof![4 => string(), 1 => Just("1".to_owned()), 1 => Just(r#""\ud800 pwd=\udc00x""#.to_owned())]
        .prop_recursive(4, 16, 3, move |inner| {
            let member = (string(), inner.clone()).prop_map(|(key, value)| format!("{key}:{value}"));
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(","))),
                prop::collection::vec(member, 0..3).prop_map(|members| format!("{{{}}}", members.join(", "))),
                inner.prop_map(|json| encode_string(&json, 0)),
            ]
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn prefilter_has_no_false_negative_for_strings_or_keys(text in any_text(), escapes in any_escapes()) {
        if !may_contain_secret(&encode_string(&text, escapes)) {
            prop_assert_eq!(find_in_text(&text), []);
            prop_assert!(!names::is_credential(text.as_bytes()));
        }
    }

    #[test]
    fn prefilter_has_no_false_negative_for_values(raw in any_json()) {
        let value = Json::parse_allowing_repeated_keys(&*raw).unwrap();
        prop_assert_eq!(find(&value), search::Search::BUILT_IN.find_in_json(&value));
    }

    #[test]
    fn redacted_json_is_valid_and_has_no_secret(raw in any_json()) {
        let value = number_duplicate_keys(Json::parse_allowing_repeated_keys(&*raw).unwrap());
        let redacted = json(&value);
        prop_assert!(Json::parse(redacted.as_str()).is_ok(), "{}", redacted);
        prop_assert_eq!(find(&redacted), []);
        let known_secrets = KnownSecrets::from_json(&value);
        prop_assert!(Json::parse(known_secrets.remove_from_json(redacted, MatchScope::Any).as_str()).is_ok());
    }

    #[test]
    fn escapes_do_not_affect_redaction(plain in any_text(), escapes in any_escapes()) {
        let encoded = Json::parse(encode_string(&plain, escapes)).unwrap().into_text().unwrap();
        let redacted = text(&plain);
        prop_assert_eq!(string(&encoded), Text::from(&*redacted));
        prop_assert_eq!(text(&redacted), &*redacted);
    }
}
