//! The reader agrees with serde_json and the published schemas, except for a named [`Difference`].
#![cfg_attr(fuzzing, no_main)]

use std::collections::HashSet;
use std::fmt;
use std::sync::LazyLock;

use auditline::Kind;
use auditline::json::{Json, MAX_DEPTH, SyntaxKind, Type};
use auditline::read::{Cause, Entry, Fault, LineEnd, Parser, RawLine};
use auditline_fuzz::Input;
use jsonschema::Validator;
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

auditline_fuzz::target!(check_reader_agreement);

/// An intentional difference between the reader and serde_json.
enum Difference {
    /// The reader accepts `1e999`, which serde_json rejects.
    NumberOutOfRange,
    /// The reader accepts an escaped unpaired surrogate, which serde_json rejects.
    UnpairedSurrogate,
    /// The reader accepts [`MAX_DEPTH`] nesting levels, and serde_json 128.
    Depth,
    /// The reader treats `$serde_json::private::…` as an ordinary key.
    PrivateKey,
    /// The reader rejects a duplicate key, and serde_json keeps the last value.
    RepeatedKey,
    /// The reader does not treat `1.0000000000000000000001` as an integer. serde_json rounds it to 1.
    Rounding,
}

static SCHEMAS: LazyLock<[(Kind, Validator); 5]> = LazyLock::new(|| {
    Kind::ALL.map(|kind| {
        let path = format!("{}/../schema/v1/{kind}.schema.json", env!("CARGO_MANIFEST_DIR"));
        let schema = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        (kind, jsonschema::validator_for(&schema).unwrap())
    })
});

fn check_reader_agreement(input: Input<'_>) {
    let sample = input.create_generator().generate_sample();
    let text = input.text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    for line in [text, sample.line.as_bytes()] {
        let _allowed_difference = compare_parsers(line);
    }
    // The generator is an oracle for validity even when serde_json cannot parse the line.
    let is_record = matches!(parse_line(sample.line.as_bytes(), sample.kind), Entry::Record(_));
    assert_eq!(is_record, sample.defect.is_none(), "{sample:?}");
}

fn parse_line(bytes: &[u8], kind: Kind) -> Entry<'_> {
    Parser::default().parse(RawLine { bytes, end: LineEnd::Newline }, Some(kind))
}

/// Compares grammar, keys, values and validity, stopping at the first [`Difference`] that applies.
fn compare_parsers(bytes: &[u8]) -> Result<(), Difference> {
    let cause = match parse_line(bytes, Kind::ToolEvent) {
        Entry::Fault(Fault { cause: Cause::Shape(..) | Cause::NotAnObject(_), .. }) => None,
        Entry::Fault(fault) => Some(fault.cause),
        Entry::Record(_) | Entry::Unsupported(_) => None,
    };
    let Some(line) = str::from_utf8(bytes).ok().filter(|line| serde_json::from_str::<IgnoredAny>(line).is_ok()) else {
        assert!(cause.is_some(), "invalid JSON was accepted: {}", bytes.escape_ascii());
        return Ok(());
    };
    match cause {
        None | Some(Cause::Syntax(SyntaxKind::RepeatedKey)) => {}
        Some(Cause::Syntax(SyntaxKind::TooDeep)) if line.matches(['[', '{']).count() > MAX_DEPTH => {}
        Some(cause) => panic!("{cause:?} for valid JSON: {line}"),
    }

    let keys: KeySummary = serde_json::from_str(line).map_err(|error| classify_error(&error, line))?;
    assert_eq!(cause.is_some(), keys.has_duplicate, "whether a key is repeated in {line}");
    match keys {
        KeySummary { has_duplicate: true, .. } => return Err(Difference::RepeatedKey),
        KeySummary { has_private: true, .. } => return Err(Difference::PrivateKey),
        _ => {}
    }

    let value: Value = serde_json::from_str(line).unwrap();
    assert!(is_equal(&Json::parse(line).unwrap(), &value), "value differs from serde_json's: {line}");
    for (kind, schema) in &*SCHEMAS {
        match (parse_line(bytes, *kind), schema.is_valid(&value)) {
            (Entry::Record(_), true) | (Entry::Unsupported(_) | Entry::Fault(_), false) => {}
            (Entry::Unsupported(other), true) if other.version.as_ref().is_some_and(|v| is_rounded(v.as_str())) => {
                return Err(Difference::Rounding);
            }
            (Entry::Fault(fault), true) if is_rounded(&line[fault.offset..]) => return Err(Difference::Rounding),
            (entry, is_valid) => panic!("valid as {kind}: {is_valid}, but the reader returns {entry:?} for {line}"),
        }
    }
    Ok(())
}

/// Classifies serde_json's `error` for a line whose grammar it accepts.
fn classify_error(error: &serde_json::Error, line: &str) -> Difference {
    match error.to_string().split(" at line ").next().unwrap_or_default() {
        "number out of range" => Difference::NumberOutOfRange,
        "recursion limit exceeded" => Difference::Depth,
        "lone leading surrogate in hex escape" | "unexpected end of hex escape" => Difference::UnpairedSurrogate,
        _ => panic!("unclassified serde_json error, {error}: {line}"),
    }
}

/// Whether `text` starts with a number that exceeds the precision of `f64` or underflows it.
fn is_rounded(text: &str) -> bool {
    let number = text.split(|c: char| !"0123456789+-.eE".contains(c)).next().unwrap_or_default();
    let digits = number.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "");
    let significant = digits.trim_matches('0').len();
    significant > 15 || (significant > 0 && number.parse() == Ok(0.0))
}

fn is_equal(actual: &Json<'_>, expected: &Value) -> bool {
    match expected {
        Value::Null => actual.kind() == Type::Null,
        Value::Bool(value) => actual.as_bool() == Some(*value),
        Value::Number(number) => actual.as_number().is_some_and(|actual| {
            Some(actual.to_f64()) == number.as_f64()
                && number.as_i128().is_none_or(|whole| actual.to_i128() == Some(whole))
        }),
        Value::String(text) => actual.as_text().is_some_and(|actual| actual.decode() == *text && actual == **text),
        Value::Array(items) => {
            (actual.kind(), actual.items().count()) == (Type::Array, items.len())
                && actual.items().zip(items).all(|(actual, expected)| is_equal(&actual, expected))
        }
        Value::Object(members) => {
            (actual.kind(), actual.members().count()) == (Type::Object, members.len())
                && members
                    .iter()
                    .all(|(key, expected)| actual.get(key).is_some_and(|actual| is_equal(&actual, expected)))
        }
    }
}

/// Properties of a value's keys at any depth, which deserializing to a [`Value`] would lose.
#[derive(Default)]
struct KeySummary {
    has_duplicate: bool,
    has_private: bool,
}

impl KeySummary {
    fn add(&mut self, inner: Self) {
        self.has_duplicate |= inner.has_duplicate;
        self.has_private |= inner.has_private;
    }
}

impl<'de> Deserialize<'de> for KeySummary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! visit_scalars {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for KeySummary {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    visit_scalars!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(inner) = items.next_element()? {
            self.add(inner);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::<String>::new();
        while let Some((key, inner)) = members.next_entry::<String, _>()? {
            self.add(inner);
            self.add(Self { has_private: key.starts_with("$serde_json::private::"), has_duplicate: !seen.insert(key) });
        }
        Ok(self)
    }
}
