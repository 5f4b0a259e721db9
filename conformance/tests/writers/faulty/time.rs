//! Faults in ids' times, timestamps and durations.

use serde_json::json;

use crate::edit::{is_falsy, remove_field_if, take_chars, update_field};
use crate::reference::REFERENCE;
use crate::reference::json::to_text;
use crate::reference::system::{format_utc, generate_random, read_system_clock};

const SECOND: i64 = 1_000_000;
const HOUR: i64 = 3600 * SECOND;
/// 2026-11-01T06:00:00Z, when daylight saving time ends in New York.
const DST_END: i64 = 1_793_512_800 * SECOND;

fn format_id_time(us: i64) -> String {
    (REFERENCE.id_time)(us)
}

fn format_timestamp(us: i64) -> String {
    (REFERENCE.timestamp)(us)
}

fn to_milliseconds(us: i64) -> serde_json::Value {
    json!(us as f64 / 1000.0)
}

mutants! {
    RUN_ID_TIME {
        "id-in-local-time" "formats the id in local time" { id_time: |us| format_id_time(us + 8 * HOUR) }
        "id-from-second-reading" "reads the clock again for the id" { id_time: |us| format_id_time(us + 1) }
        "id-in-milliseconds" "builds the id from a `Date`" { id_time: |us| format_id_time(us - us % 1000) }
        "id-fraction-unpadded" "prints the microseconds with `%d`" {
            id_time: |us| format!("{}{}Z", format_utc(us, "%Y%m%dT%H%M%S"), us % SECOND)
        }
        "id-fraction-absent" "strips `isoformat()`, which omits a zero fraction" {
            id_time: |us| format_id_time(us).replace("000000Z", "Z")
        }
        "id-with-dot" "keeps the dot that Go prints before a fraction" {
            id_time: |us| format_utc(us, "%Y%m%dT%H%M%S.%6fZ")
        }
        "id-twelve-hours" "uses the 12-hour clock" { id_time: |us| format_utc(us, "%Y%m%dT%I%M%S%6fZ") }
        "id-week-year" "uses the year of the ISO week" { id_time: |us| format_utc(us, "%G%m%dT%H%M%S%6fZ") }
        "id-month-unpadded" "does not pad the month" { id_time: |us| format_utc(us, "%Y%-m%dT%H%M%S%6fZ") }
        "id-day-unpadded" "does not pad the day" { id_time: |us| format_utc(us, "%Y%m%-dT%H%M%S%6fZ") }
        "id-time-bumped" "makes ids unique by adding a microsecond" {
            every_record: |s, r| {
                let count_earlier_runs = || json!(s.root_state().increment(&s.run.started_us.to_string()) - 1);
                if s.root_state().get(&s.run.id).is_null() {
                    s.root_state().replace_value(&s.run.id, count_earlier_runs());
                }
                let offset_us = s.root_state().get(&s.run.id).as_i64().unwrap_or_default();
                r["run_id"] = json!(format_id_time(s.run.started_us + offset_us) + &s.run.id[22..]);
            }
        }
        "id-uppercase" "prints hex in uppercase" { id_digits: |_| format!("{:016X}", generate_random() | 0xA) }
        "id-whole-uuid" "uses all of a UUID" { id_digits: |_| format!("{:032x}", generate_random()) }
        "id-hex-unpadded" "prints a random number with `%x`, so one id in 16 is short" {
            id_digits: |s| {
                let is_short = s.writer.process_state.increment("id") % 16 == 0;
                take_chars(&format!("{:016x}", generate_random()), 16 - usize::from(is_short))
            }
        }
    }
    TIMESTAMP {
        "naive-time" "uses `utcnow()`, which has no zone" {
            timestamp: |us| format_utc(us, "%Y-%m-%dT%H:%M:%S.%6f")
        }
        "local-offset" "writes the right instant in local time" {
            timestamp: |us| format_utc(us + 8 * HOUR, "%Y-%m-%dT%H:%M:%S.%6f+08:00")
        }
        "offset-and-z" "adds `Z` to a time that has an offset" { timestamp: |us| format_timestamp(us) + "Z" }
        "space-for-t" "calls `str` on a datetime" { timestamp: |us| format_timestamp(us).replace('T', " ") }
        "fraction-unpadded" "prints the microseconds with `%d`" {
            timestamp: |us| format!("{}.{}Z", format_utc(us, "%Y-%m-%dT%H:%M:%S"), us % SECOND)
        }
        "bare-dot" "strips the zeros of a fraction, and leaves its dot" {
            timestamp: |us| format_utc(us, "%Y-%m-%dT%H:%M:%S.%6f").trim_end_matches('0').to_owned() + "Z"
        }
        "second-rounded-up" "rounds for the `Date`, and computes the fraction separately" {
            timestamp: |us| format!("{}.{:06}Z", format_utc(us + 500, "%Y-%m-%dT%H:%M:%S"), us % SECOND)
        }
        "float-seconds" "goes through seconds as a float, and truncates" {
            now: |request| {
                let seconds = (REFERENCE.now)(request) as f64 / 1e6;
                seconds as i64 * SECOND + (seconds.fract() * 1e6) as i64
            }
        }
        "seconds-in-32-bits" "keeps seconds in an `int32`" {
            now: |request| {
                let us = (REFERENCE.now)(request);
                i64::from(((us / SECOND) as i32).max(0)) * SECOND + us % SECOND
            }
        }
        "clock-in-milliseconds" "declares `clock` and keeps only milliseconds" {
            now: |request| (REFERENCE.now)(request) / 1000 * 1000
        }
        "clock-ignored" "declares `clock` and uses the system clock" { now: |_| read_system_clock() }
        "local-time-as-utc" "has no `clock`, and labels local time as UTC" {
            capabilities: &["security", "snapshot"],
            now: |_| read_system_clock() + HOUR
        }
        "terminal-at-start-time" "reuses the start's timestamp" {
            terminal: |s, r| r["timestamp"] = json!(format_timestamp(s.run.started_us))
        }
        "terminal-at-start-time-no-clock" "has no `clock`, and reuses the start's timestamp" {
            capabilities: &["security", "snapshot"],
            now: |_| read_system_clock(),
            terminal: |s, r| r["timestamp"] = json!(format_timestamp(s.run.started_us))
        }
        "security-at-start-time" "stamps a decision with the run's start" {
            security: |s, r| r["timestamp"] = json!(format_timestamp(s.run.started_us))
        }
        "security-on-real-clock" "ignores `now_us` in the guard" {
            security: |_, r| r["timestamp"] = json!(format_timestamp(read_system_clock()))
        }
        "time-never-goes-back" "clamps the end to the start" {
            terminal: |s, r| r["timestamp"] = json!(format_timestamp(s.now.max(s.run.started_us)))
        }
        "zero-seconds-omitted" "omits seconds that are zero, as Java's `OffsetDateTime` does" {
            timestamp: |us| format_timestamp(us).replace(":00.000000", "")
        }
        "noon-as-midnight" "converts the hour 12 to 0" { timestamp: |us| format_timestamp(us).replace("T12", "T00") }
        "prefix-cached-by-second" "caches the date and time under the second of the minute" {
            started: |s, r| {
                let text = format_timestamp(s.now);
                let prefix = s.root_state().get_or_insert(&text[17..19], json!(text[..19]));
                r["timestamp"] = json!(to_text(&prefix) + &text[19..]);
            }
        }
        "decision-in-local-time" "stamps only decisions with local time" {
            security: |s, r| if std::env::var_os("TZ").is_some() {
                r["timestamp"] = json!(format_timestamp(s.now + 14 * HOUR));
            }
        }
        "decision-never-before-start" "clamps a decision's time to the start" {
            security: |s, r| r["timestamp"] = json!(format_timestamp(s.now.max(s.run.started_us)))
        }
        "time-through-local-fields" "reads UTC fields as a local time, which daylight saving time can skip" {
            timestamp: |us| match std::env::var_os("TZ") {
                Some(_) => format_timestamp(us).replace("2027-03-14T02", "2027-03-14T03"),
                None => format_timestamp(us),
            }
        }
    }
    DURATION {
        "duration-in-seconds" "forgets to multiply" {
            terminal: |s, r| r["duration_ms"] = json!(s.duration_us() as f64 / 1e6)
        }
        "duration-in-microseconds" "forgets to divide" {
            terminal: |s, r| r["duration_ms"] = json!(s.duration_us())
        }
        "duration-fraction-only" "reads `timedelta.microseconds`" {
            terminal: |s, r| r["duration_ms"] = to_milliseconds(s.duration_us() % SECOND)
        }
        "duration-without-days" "reads `timedelta.seconds`" {
            terminal: |s, r| r["duration_ms"] = to_milliseconds(s.duration_us() % (24 * HOUR))
        }
        "duration-in-32-bits" "truncates milliseconds to 32 bits with `| 0`" {
            terminal: |s, r| r["duration_ms"] = json!((s.duration_us() / 1000) as i32)
        }
        "duration-six-digits" "prints with `%g`" {
            terminal: |_, r| update_field(r, "duration_ms", |ms| {
                crate::edit::parse_f64(&format!("{:.5e}", ms.as_f64().unwrap_or_default()))
            })
        }
        "duration-from-last-start" "keeps one start time for all calls" {
            started: |s, _| { s.root_state().replace_value("start", json!(s.now)); },
            terminal: |s, r| {
                let start = s.root_state().get("start").as_i64().unwrap_or_default();
                r["duration_ms"] = to_milliseconds((s.now - start).max(0));
            }
        }
        "duration-from-guard" "starts the timer after the guards" {
            terminal: |s, r| if let Some(last) = s.run.decisions.last() {
                r["duration_ms"] = to_milliseconds((s.now - (REFERENCE.now)(last)).max(0));
            }
        }
        "duration-zero-if-blocked" "writes a duration of 0 for a blocked run" {
            terminal: |s, r| if s.is_blocked() { r["duration_ms"] = json!(0) }
        }
        "duration-on-real-clock" "declares `clock` and times calls with a real timer" {
            terminal: |_, r| r["duration_ms"] = json!(0.2)
        }
        "duration-in-seconds-no-clock" "has no `clock`, and forgets to multiply" {
            capabilities: &["security", "snapshot"],
            now: |_| read_system_clock(),
            terminal: |s, r| r["duration_ms"] = json!(s.duration_us() as f64 / 1e6)
        }
        "duration-in-microseconds-no-clock" "has no `clock`, and forgets to divide" {
            capabilities: &["security", "snapshot"],
            now: |_| read_system_clock(),
            terminal: |s, r| r["duration_ms"] = json!(s.duration_us())
        }
        "duration-in-local-time" "subtracts local times, across the end of daylight saving time" {
            terminal: |s, r| {
                let local = |us: i64| if std::env::var_os("TZ").is_some() && us < DST_END { us + HOUR } else { us };
                r["duration_ms"] = to_milliseconds((local(s.now) - local(s.run.started_us)).max(0));
            }
        }
        "duration-as-text" "rounds with `toFixed`, which gives a string" {
            terminal: |_, r| update_field(r, "duration_ms", to_text)
        }
        "blocked-without-duration" "omits the duration of a blocked run" {
            terminal: |s, r| remove_field_if(r, "duration_ms", |_| s.is_blocked())
        }
        "omitempty-duration" "omits a duration of 0" {
            terminal: |_, r| remove_field_if(r, "duration_ms", is_falsy)
        }
        "duration-in-unsigned-32-bits" "keeps milliseconds in a `uint32`" {
            terminal: |s, r| r["duration_ms"] = json!((s.duration_us() / 1000) as u32)
        }
        "duration-from-snapshot" "restarts the timer at the snapshot" {
            snapshot: |s, _| { s.root_state().replace_value(&s.run.id, json!(s.now)); },
            terminal: |s, r| if let Some(start) = s.root_state().get(&s.run.id).as_i64() {
                r["duration_ms"] = to_milliseconds(s.now - start);
            }
        }
    }
    DURATION_NOT_NEGATIVE {
        "duration-negative" "subtracts without clamping to 0" {
            terminal: |s, r| r["duration_ms"] = to_milliseconds(s.now - s.run.started_us)
        }
    }
}
