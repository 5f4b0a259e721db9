use proptest::prelude::*;

use super::*;
use crate::redact::{Rules, number_duplicate_keys};

impl KnownSecrets {
    pub(crate) fn from_json(arguments: &Json<'_>) -> Self {
        let (rules, mut collector) = (Rules::default(), Self::create_collector());
        collector.add_secrets(&rules, arguments, &rules.find(arguments));
        Self::from_call(collector)
    }

    pub(crate) fn remove_from_json(&self, value: Json<'_>, scope: MatchScope) -> Json<'static> {
        let mut secrets = Vec::new();
        self.find_in_json(&value, scope, &mut secrets);
        number_duplicate_keys(Json::from_valid(Secret::replace_all(value.as_str(), &secrets)))
    }
}

fn collect_secrets(arguments: &(impl serde::Serialize + ?Sized)) -> KnownSecrets {
    KnownSecrets::from_json(&Json::from_serialize(arguments).unwrap())
}

fn redact_message(known_secrets: &KnownSecrets, message: &str) -> String {
    let (message, mut secrets) = (Text::from(message), Vec::new());
    known_secrets.find_in_string(&message, MatchScope::Any, &mut secrets);
    Text::from_escaped(Secret::replace_all(message.escaped(), &secrets)).decode().into_owned()
}

#[test]
fn short_secret_is_redacted_in_a_near_match_of_a_long_secret() {
    let known_secrets = collect_secrets(&serde_json::json!({"token": "aaa", "password": "a".repeat(50_000) + "b"}));
    let redacted = redact_message(&known_secrets, &("a".repeat(200_000) + " aaa"));
    assert_eq!(redacted.strip_prefix(&"a".repeat(200_000)), Some(" [REDACTED]"));
}

#[test]
fn each_of_many_url_queries_is_redacted() {
    let urls: Vec<_> = (0..100_000).map(|index| format!("https://h/?id=Ab{index:06}")).collect();
    let message: String = (0..=100_000).map(|index| format!("Ab{index:06} ")).collect();
    let expected = format!("{MARKER} ").repeat(100_000) + "Ab100000 ";
    assert!(redact_message(&collect_secrets(&urls), &message) == expected);
}

#[test]
fn secret_is_redacted_in_every_url_encoding() {
    let known_secrets = collect_secrets(&serde_json::json!({"password": "my pä+ss#9", "db": "pg://ann:x%40y-Z1@host"}));
    for matched in ["my pä+ss#9", "my%20p%C3%A4%2Bss%239", "my+p%c3%a4%2bss%239", "my%20pä+ss%239", "x@y-Z1"] {
        let redacted = redact_message(&known_secrets, &format!("50% of\n/l/{matched}?a=%0x+b%"));
        assert_eq!(redacted, "50% of\n/l/[REDACTED]?a=%0x+b%");
    }
}

#[test]
fn long_runs_of_escape_characters_are_searched_to_the_end() {
    let known_secrets = collect_secrets(&serde_json::json!({"password": "Xk29'fLq0Zt"}));
    for unit in ["\\", "%25", "&amp;", "&", "'", "\\xf0", "\\ud800"] {
        let prefix = unit.repeat(200_000);
        let redacted = redact_message(&known_secrets, &format!("{prefix} Xk29\\'fLq0Zt"));
        assert_eq!(redacted.strip_prefix(&prefix), Some(" [REDACTED]"), "{unit}");
    }
}

#[test]
fn secret_is_redacted_on_either_side_of_an_ellipsis() {
    let token = format!("Ab3dEf9h{}", "Zz9".repeat(300));
    let arguments =
        serde_json::json!({"password": "Qx7Lm2Vb9Rt4Zk8Wp3Ny6Hs1", "secret": "Xk29'fLq0Zt", "token": token});
    let known_secrets = collect_secrets(&arguments);
    for (message, expected) in [
        ("{'host': 'db.intern...7Lm2Vb9Rt4Zk8Wp3Ny6Hs1'}", "{'host': 'db.intern...[REDACTED]'}"),
        ("'Qx7Lm2...Ny6Hs1'", "'[REDACTED]...[REDACTED]'"),
        ("bad token ab3def9hzz9…", "bad token [REDACTED]…"),
        (r"'...29\'fLq0Zt'", "'...[REDACTED]'"),
        ("Qx7... and ...Hs1, Qx7Lm2 retrying... ...", "Qx7... and ...Hs1, Qx7Lm2 retrying... ..."),
    ] {
        assert_eq!(redact_message(&known_secrets, message), expected);
    }
    let many_ellipses = "Qx7Lm...".repeat(100_000);
    assert!(redact_message(&known_secrets, &many_ellipses) == "[REDACTED]...".repeat(100_000));
}

fn apply_escaping(text: &str, escaping: usize) -> String {
    match escaping {
        0 => Text::from(text).escaped().to_owned(),
        1 => text.escape_default().to_string(),
        2 => text.replace('\'', r#"'"'"'"#),
        3 => text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace('\'', "&#x27;"),
        _ => {
            let encode = |byte: u8| match byte.is_ascii_alphanumeric() {
                true => char::from(byte).to_string(),
                false => format!("%{byte:02X}"),
            };
            text.bytes().map(encode).collect()
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn secret_is_redacted_under_any_two_escapings(
        middle in r#"[a-z0-9é😀 \n\\'"<&%+$]{0,12}"#,
        escapings in proptest::collection::vec(0..5_usize, 0..3),
    ) {
        let secret = format!("Xk{middle}Zt");
        let escaped = escapings.into_iter().fold(secret.clone(), |text, escaping| apply_escaping(&text, escaping));
        let known_secrets = collect_secrets(&serde_json::json!({"password": secret}));
        prop_assert_eq!(redact_message(&known_secrets, &format!("é\\t ('{escaped}') %")), "é\\t ('[REDACTED]') %");
    }
}
