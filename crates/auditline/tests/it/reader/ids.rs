//! Ids, times and digests. Unix times here come from `date -u +%s`.

use auditline::{Digest, DigestPrefix, RunId, SecurityId, SpanId, Timestamp, TraceId};

use super::RUN_ID;

fn parse_micros(text: &str) -> Option<i64> {
    text.parse().ok().map(Timestamp::unix_micros)
}

#[test]
fn every_utc_notation_parses_to_the_same_time() {
    for suffix in ["+00:00", "Z", "z", "-00:00", "+0000", "+00", ".0Z", ",000000Z", ".0000009Z"] {
        assert_eq!(parse_micros(&format!("2026-08-30T08:30:15{suffix}")), Some(1_788_078_615_000_000), "{suffix}");
    }
    assert_eq!(parse_micros("2026-08-30t08:30:15.12Z"), Some(1_788_078_615_120_000));
    assert_eq!(parse_micros("2000-02-29T23:59:59.999999999Z"), Some(951_868_799_999_999));
    assert_eq!(parse_micros("1969-12-31T23:59:59.25Z"), Some(-750_000));
}

#[test]
fn local_or_invalid_time_is_rejected() {
    let dates = ["2026-02-29", "2100-02-29", "2026-04-31", "2026-00-10", "2026-13-01", "2026-01-00", "+026-01-01"];
    let times = ["24:00:00Z", "23:59:60Z", "08:30Z", "08:30:15", "08:30:15.Z", "08:30:15+01:00", "08:30:15Z\n"];
    for text in dates.map(|date| format!("{date}T00:00:00Z")).iter().chain(&times.map(|c| format!("2026-08-30T{c}"))) {
        assert_eq!(parse_micros(text), None, "{text}");
    }
}

#[test]
fn minimum_and_maximum_times_are_formatted() {
    assert_eq!(Timestamp::MIN.to_string(), "0000-01-01T00:00:00.000000+00:00");
    assert_eq!(Timestamp::MAX.to_string(), "9999-12-31T23:59:59.999999+00:00");
    assert_eq!(RunId::new(Timestamp::MIN, 0).to_string(), "00000101T000000000000Z_0000000000000000");
    assert_eq!(RunId::new(Timestamp::MAX, u64::MAX).to_string(), "99991231T235959999999Z_ffffffffffffffff");
    assert_eq!(Timestamp::from_unix_micros(Timestamp::MIN.unix_micros() - 1), None);
    assert_eq!(Timestamp::from_unix_micros(Timestamp::MAX.unix_micros() + 1), None);
}

#[test]
fn times_and_ids_round_trip_and_sort_like_their_text() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut generate_id = || {
        let micros = random.i64(Timestamp::MIN.unix_micros()..=Timestamp::MAX.unix_micros());
        RunId::new(Timestamp::from_unix_micros(micros).unwrap(), random.u64(..))
    };
    for _ in 0..2000 {
        let (id, other) = (generate_id(), generate_id());
        assert_eq!(id.to_string().parse(), Ok(id));
        assert_eq!(id.started_at().to_string().parse(), Ok(id.started_at()));
        assert_eq!(id.cmp(&other), id.to_string().cmp(&other.to_string()));
    }
}

#[test]
fn run_id_exposes_its_start_and_suffix() {
    let id: RunId = RUN_ID.parse().unwrap();
    assert_eq!((id.started_at().unix_micros(), id.suffix()), (1_788_078_615_123_456, 0x2ce5_d65f_457c_e14a));
}

#[test]
fn run_id_with_one_invalid_character_is_rejected() {
    for offset in 0..RunId::LEN {
        for invalid in ["", "00", "A", "g", "z", "t", "/", ":", "+", " ", "\u{11}", "é"] {
            let text = [&RUN_ID[..offset], invalid, &RUN_ID[offset + 1..]].concat();
            assert!(text.parse::<RunId>().is_err(), "{text}");
        }
    }
}

#[test]
fn a_security_id_keeps_its_digits() {
    let id = |suffix: &str| format!("sec_{RUN_ID}{suffix}").parse::<SecurityId>();
    let run_id = RUN_ID.parse().unwrap();
    assert_eq!(id("_01"), Ok(SecurityId::new(run_id, 1)));
    assert_eq!(id("_100"), Ok(SecurityId::new(run_id, 100)));
    assert_ne!(id("_1").unwrap(), id("_01").unwrap());
    let long = "0".repeat(40) + "7";
    assert_eq!(id(&format!("_{long}")).unwrap().to_string(), format!("sec_{RUN_ID}_{long}"));
    for suffix in ["", "_", "_a", "_+1", "_1_2", "_١"] {
        assert!(id(suffix).is_err(), "{suffix}");
    }
}

#[test]
fn a_digest_is_sha256() {
    let digest = Digest::from_bytes(b"abc");
    assert_eq!(digest.to_string(), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_eq!(digest.prefix().to_string(), "ba7816bf");
    assert_eq!(Digest::from_reader(std::io::BufReader::with_capacity(2, &b"abc"[..])).unwrap(), (digest, 3));
}

#[test]
fn hex_ids_require_lowercase_digits_of_exact_length() {
    let accepted_by = |text: &str| {
        let (prefix, span) = (text.parse::<DigestPrefix>().is_ok(), text.parse::<SpanId>().is_ok());
        [prefix, span, text.parse::<TraceId>().is_ok(), text.parse::<Digest>().is_ok()]
    };
    for length in 0..70 {
        let hex = &"0123456789abcdef".repeat(5)[..length];
        assert_eq!(accepted_by(hex), [8, 16, 32, 64].map(|digits| digits == length));
        assert_eq!(accepted_by(&format!("0x{hex}")), [false; 4]);
        assert_eq!(accepted_by(&format!("{hex}F")), [false; 4]);
    }
}
