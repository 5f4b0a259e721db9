//! Property tests over generated valid and invalid records.

use std::collections::BTreeMap;

use auditline::json::Json;
use auditline::read::{Cause, NotARecord};
use auditline::{Kind, Record};
use auditline_testkit::{Generator, Sample, ValueSet};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{ReadResult, read_between_records};

/// Runs `test` on seeded generators. A failure shrinks towards the simplest record.
fn for_all(cases: u32, values: ValueSet, test: impl Fn(&mut Generator<'_>)) {
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let result = TestRunner::new(config).run(&proptest::collection::vec(any::<u8>(), 0..600), |choices| {
        test(&mut Generator::new(&choices, values));
        Ok(())
    });
    result.unwrap();
}

#[test]
fn the_reader_and_the_schemas_accept_the_same_records() {
    let validator = |kind| jsonschema::validator_for(auditline::schema::generate_schema(kind).as_value()).unwrap();
    let validators = BTreeMap::from(Kind::ALL.map(|kind| (kind, validator(kind))));
    for_all(4000, ValueSet::Portable, |generator| {
        let Sample { kind, line, defect } = generator.generate_sample();
        let value = serde_json::from_str(&line).unwrap();
        assert_eq!(validators[&kind].is_valid(&value), defect.is_none(), "{defect:?} in {line}");
        for (&kind, validator) in &validators {
            assert_eq!(Record::parse(&line, kind).is_ok(), validator.is_valid(&value), "as {kind}: {line}");
        }
    });
}

#[test]
fn error_names_the_invalid_field() {
    for_all(2000, ValueSet::EdgeCases, |generator| {
        let Sample { kind, line, defect } = generator.generate_sample();
        let reported_path = Record::parse(&line, kind).err().map(|error| match error {
            NotARecord::Unsupported(_) => "schema_version".to_owned(),
            NotARecord::Fault(fault) => match fault.cause {
                Cause::Shape(_, error) => error.path,
                other => panic!("{other:?} for {line}"),
            },
        });
        assert_eq!(reported_path, defect, "{line}");
    });
}

#[test]
fn unmodified_record_round_trips_byte_for_byte() {
    for_all(1000, ValueSet::EdgeCases, |generator| {
        let kind = generator.pick(&Kind::ALL);
        let line = generator.generate_record(kind).to_line(generator.generate_spacing());
        assert_eq!(read_between_records(&line), ReadResult::Record(line.clone()));
        let record = Record::parse(&line, kind).unwrap().into_owned();
        assert_eq!(record.to_line(), line);
        let serialized = serde_json::to_string(&record).unwrap();
        assert!(has_same_tokens(&serialized, &line), "{serialized}");
    });
}

fn has_same_tokens(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| Json::parse(text).unwrap());
    a.tokens().map(|(_, token)| token).eq(b.tokens().map(|(_, token)| token))
}
