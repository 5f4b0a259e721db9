//! Ids and digests. Each type can represent only values that the format allows.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use sha2::Digest as _;

use crate::time::{Timestamp, read_word};

/// A failure to parse an id, digest or timestamp. It never quotes the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}")]
pub struct InvalidValue {
    expected: &'static str,
}

/// The id of one tool call: its UTC start time and a 64-bit unique suffix. Ids sort by time.
///
/// ```
/// let id: auditline::RunId = "20260830T083015123456Z_2ce5d65f457ce14a".parse()?;
/// assert_eq!(id.started_at().to_string(), "2026-08-30T08:30:15.123456+00:00");
/// # Ok::<(), auditline::InvalidValue>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId {
    started_at: Timestamp,
    suffix: u64,
}

impl RunId {
    /// The length of an id's text.
    pub const LEN: usize = 39;

    pub(crate) const EXPECTED: &str = "a run id: YYYYMMDDTHHMMSSffffffZ_ and 16 lowercase hex digits";

    /// The id of a run that started at `started_at`. `suffix` should be random.
    pub fn new(started_at: Timestamp, suffix: u64) -> Self {
        Self { started_at, suffix }
    }

    /// The time in the id's prefix.
    #[inline]
    pub fn started_at(self) -> Timestamp {
        self.started_at
    }

    /// The 16 hex digits, as a number.
    #[inline]
    pub fn suffix(self) -> u64 {
        self.suffix
    }

    #[inline]
    pub(crate) fn parse_text(text: &str) -> Option<Self> {
        let text: &[u8; Self::LEN] = text.as_bytes().try_into().ok()?;
        if [text[8], text[21], text[22]] != *b"TZ_" {
            return None;
        }
        let started_at = Timestamp::from_digits(read_word(text, 0)?, read_word(text, 9)?, read_word(text, 13)?)?;
        Some(Self { started_at, suffix: u64::from_be_bytes(decode_lowercase_hex(&text[23..])?) })
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = *b"00000000T000000000000Z_0000000000000000";
        self.started_at.format_digits(&mut text, [0, 2, 4, 6, 9, 11, 13, 15, 17, 19]);
        const_hex::encode_to_slice(self.suffix.to_be_bytes(), &mut text[23..]).expect("16 digits remain");
        formatter.write_str(str::from_utf8(&text).expect("the text is ASCII"))
    }
}

/// The id of a security decision: `sec_<run_id>_<sequence>`.
///
/// The sequence is any decimal digits, and ids compare as text: `…_1` is not `…_01`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SecurityId {
    run_id: RunId,
    sequence: Cow<'static, str>,
}

impl SecurityId {
    pub(crate) const EXPECTED: &str = "a security id: sec_, a run id, _ and decimal digits";

    /// The id of a run's decision, with at least two digits for `sequence`.
    pub fn new(run_id: RunId, sequence: u64) -> Self {
        Self { run_id, sequence: format!("{sequence:02}").into() }
    }

    /// The run id inside this id.
    pub fn run_id(&self) -> RunId {
        self.run_id
    }

    /// The sequence number's digits.
    pub fn sequence(&self) -> &str {
        &self.sequence
    }

    pub(crate) fn parse_text(text: &str) -> Option<Self> {
        let (run_id, sequence) = text.strip_prefix("sec_")?.rsplit_once('_')?;
        if sequence.is_empty() || !sequence.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        // Most runs have one decision, which then needs no allocation.
        let sequence = if sequence == "01" { Cow::Borrowed("01") } else { Cow::Owned(sequence.to_owned()) };
        Some(Self { run_id: RunId::parse_text(run_id)?, sequence })
    }
}

impl fmt::Display for SecurityId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sec_{}_{}", self.run_id, self.sequence)
    }
}

#[inline]
fn decode_lowercase_hex<const N: usize>(text: &[u8]) -> Option<[u8; N]> {
    // Digits and lowercase letters have this bit; uppercase letters do not.
    let is_lowercase = text.len() == 2 * N && text.iter().fold(0x20, |all, byte| all & byte) != 0;
    is_lowercase.then(|| const_hex::decode_to_array(text).ok()).flatten()
}

macro_rules! hex_ids {
    ($($(#[$doc:meta])* $name:ident[$bytes:literal] $expected:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; $bytes]);

        impl $name {
            pub(crate) const EXPECTED: &str = $expected;

            #[inline]
            pub(crate) fn parse_text(text: &str) -> Option<Self> {
                decode_lowercase_hex(text.as_bytes()).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(const_hex::Buffer::<$bytes>::new().format(&self.0))
            }
        }
    )*};
}

hex_ids! {
    /// A SHA-256 digest, written as 64 lowercase hex digits.
    Digest[32] "a SHA-256 digest: 64 lowercase hex digits";
    /// The first 4 bytes of a [`Digest`], written as 8 lowercase hex digits.
    DigestPrefix[4] "8 lowercase hex digits";
    /// An OpenTelemetry trace id, written as 32 lowercase hex digits.
    TraceId[16] "a trace id: 32 lowercase hex digits";
    /// An OpenTelemetry span id, written as 16 lowercase hex digits.
    SpanId[8] "a span id: 16 lowercase hex digits";
}

impl Digest {
    /// The digest of `bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(sha2::Sha256::digest(bytes).into())
    }

    /// The digest of all bytes from `source`, and their count.
    pub fn from_reader(mut source: impl std::io::BufRead) -> std::io::Result<(Self, u64)> {
        let (mut hasher, mut size) = (sha2::Sha256::new(), 0);
        loop {
            let bytes = source.fill_buf()?;
            let length = bytes.len();
            if length == 0 {
                return Ok((Self(hasher.finalize().into()), size));
            }
            hasher.update(bytes);
            size += length as u64;
            source.consume(length);
        }
    }

    /// The first 8 hex digits.
    pub fn prefix(&self) -> DigestPrefix {
        DigestPrefix(std::array::from_fn(|index| self.0[index]))
    }
}

macro_rules! impl_from_str_and_debug {
    ($($name:ident),*) => {$(
        impl FromStr for $name {
            type Err = InvalidValue;

            #[inline]
            fn from_str(text: &str) -> Result<Self, InvalidValue> {
                Self::parse_text(text).ok_or(InvalidValue { expected: Self::EXPECTED })
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, formatter)
            }
        }
    )*};
}

impl_from_str_and_debug!(Timestamp, RunId, SecurityId, Digest, DigestPrefix, TraceId, SpanId);
