//! Withholds the strings in evidence that are not known to be operational, and removes personal data from the rest.
//!
//! A key gives its value a treatment, and the value stays only if it has the form that the treatment requires. What
//! stays is searched for personal forms, and for the values that were removed elsewhere in the same run.
//!
//! ```
//! use auditline::json::Json;
//! use auditline_export::personal::{Policy, Scrubber};
//!
//! let arguments = Json::parse(r#"{"note": "Call Ann", "path": "/home/ann/a.do", "n": 1e999}"#)?;
//! let (policy, mut out) = (Policy::default(), String::new());
//! Scrubber::new(&policy).write_json(&arguments, &mut out);
//! assert_eq!(out, r#"{"note":"[WITHHELD 8 bytes]","path":"/home/[USER]/a.do","n":1e999}"#);
//! # Ok::<(), auditline::json::SyntaxError>(())
//! ```

mod cache;
mod checksums;
mod context;
mod email;
mod home;
mod ip;
mod keys;
mod known_values;
mod labelled;
mod markers;
mod matches;
mod normalize;
mod numbers;
mod operational;
mod policy;
mod scrubber;
mod shell;
mod sql;
mod strings;
mod tally;
mod text;
mod treatment;
mod walk;
mod words;

pub use policy::{HashKey, KeyTooShortError, Level, Policy};
pub use scrubber::{Scrubber, TextKind};
pub use tally::{ActorNumbers, RunTally, WithheldCounts};
