//! Selects runs by a [`Filter`].

mod encodings;
mod filter;
mod selector;
mod text;
mod time;
mod unknown;

pub use filter::Filter;
pub use selector::{LineMatches, ObjectSearch, RunSelector};
pub use text::{SecretHandling, TextMatcher};
pub use time::{InvalidTime, parse_absolute_time, parse_time};
pub use unknown::UnknownName;
