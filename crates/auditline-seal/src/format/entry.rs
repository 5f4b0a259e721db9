//! The entries of `seal/log`. The bytes of an entry are the data of its leaf, unless it is erased.

use std::io::{self, Read};
use std::ops::Range;

use auditline::{Digest, RunId, Timestamp};

use super::FormatError;
use super::merkle::{Hash, hash_leaf};

/// The start of the file. The number is the version of the seal's format.
pub const LOG_HEADER: &[u8] = b"auditline seal 1\n";
const MAX_BODY_BYTES: usize = 2 << 20;
const READ_BYTES: usize = 256 << 10;

pub type Salt = [u8; 16];

const NO_RUN: [u8; 16] = [0; 16];

const ERASED: u8 = 0;
const LINE: u8 = 1;
const OBJECT: u8 = 2;
const TIME: u8 = 3;
/// This type and the later ones have a length after the type.
const LEDGER: u8 = 4;
const KEY: u8 = 5;
const HANDOVER: u8 = 6;
const REMOVAL: u8 = 7;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry<'a> {
    /// The leaf hash of a line, an object or a ledger that was removed.
    Erased(Hash),
    /// The next line of the ledger with this id. `run_id` only names the run in findings.
    Line {
        salt: Salt,
        digest: Digest,
        run_id: Option<RunId>,
        ledger_id: u32,
    },
    Object {
        salt: Salt,
        digest: Digest,
    },
    /// The sealer's clock after it read all earlier leaves.
    Time(Timestamp),
    /// Starts a ledger, which had this path from the root. Its id exceeds that of each earlier one that is not erased.
    Ledger {
        salt: Salt,
        id: u32,
        name: &'a str,
    },
    /// The verifier key that signs from here on, with no consent of the previous key.
    Key(&'a str),
    /// The text of a [`Handover`](super::Handover).
    Handover(&'a str),
    /// Permits the erasure of earlier leaves. `journal` is the digest of the removal's journal.
    Removal {
        journal: Digest,
        leaves: Vec<Range<u64>>,
    },
}

impl<'a> Entry<'a> {
    /// The most ranges in one [`Removal`](Self::Removal).
    pub const MAX_RANGES: usize = 1 << 16;

    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut write = |tag: u8, parts: &[&[u8]]| {
            out.push(tag);
            if tag >= LEDGER {
                out.extend((parts.iter().map(|part| part.len() as u32).sum::<u32>()).to_be_bytes());
            }
            parts.iter().for_each(|part| out.extend_from_slice(part));
        };
        match self {
            Self::Erased(hash) => write(ERASED, &[hash]),
            Self::Line { salt, digest, run_id, ledger_id } => {
                write(LINE, &[salt, &digest.0, &run_id.map_or(NO_RUN, encode_run_id), &ledger_id.to_be_bytes()]);
            }
            Self::Object { salt, digest } => write(OBJECT, &[salt, &digest.0]),
            Self::Time(time) => write(TIME, &[&time.unix_micros().to_be_bytes()]),
            Self::Ledger { salt, id, name } => write(LEDGER, &[salt, &id.to_be_bytes(), name.as_bytes()]),
            Self::Key(key) => write(KEY, &[key.as_bytes()]),
            Self::Handover(note) => write(HANDOVER, &[note.as_bytes()]),
            Self::Removal { journal, leaves } => {
                let bounds = leaves.iter().flat_map(|range| [range.start, range.end]).flat_map(u64::to_be_bytes);
                write(REMOVAL, &[&journal.0, &bounds.collect::<Vec<_>>()]);
            }
        }
    }

    /// Decodes exactly one entry.
    #[inline]
    pub fn decode(bytes: &'a [u8]) -> Result<Self, FormatError> {
        let is_whole = measure_entry(bytes)? == Some(bytes.len());
        is_whole.then(|| Self::decode_body(bytes)).flatten().ok_or(FormatError("an entry is malformed"))
    }

    #[inline]
    fn decode_body(bytes: &'a [u8]) -> Option<Self> {
        let body = &mut &bytes[if bytes[0] >= LEDGER { 5 } else { 1 }..];
        Some(match bytes[0] {
            ERASED => Self::Erased(take(body)?),
            LINE => Self::Line {
                salt: take(body)?,
                digest: Digest(take(body)?),
                run_id: match take(body)? {
                    NO_RUN => None,
                    id => Some(decode_run_id(id)?),
                },
                ledger_id: u32::from_be_bytes(take(body)?),
            },
            OBJECT => Self::Object { salt: take(body)?, digest: Digest(take(body)?) },
            TIME => Self::Time(Timestamp::from_unix_micros(i64::from_be_bytes(take(body)?))?),
            LEDGER => Self::Ledger {
                salt: take(body)?,
                id: u32::from_be_bytes(take(body)?),
                name: str::from_utf8(body).ok()?,
            },
            KEY => Self::Key(str::from_utf8(body).ok()?),
            HANDOVER => Self::Handover(str::from_utf8(body).ok()?),
            _ => {
                let (journal, mut leaves) = (Digest(take(body)?), Vec::new());
                while !body.is_empty() {
                    leaves.push(u64::from_be_bytes(take(body)?)..u64::from_be_bytes(take(body)?));
                }
                Self::Removal { journal, leaves }
            }
        })
    }

    /// The leaf hash of the entry that `bytes` encode.
    #[inline]
    pub fn hash_encoded(bytes: &[u8]) -> Hash {
        bytes.strip_prefix(&[ERASED]).and_then(|hash| hash.try_into().ok()).unwrap_or_else(|| hash_leaf(bytes))
    }
}

#[inline]
pub(super) fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*head)
}

pub(super) fn encode_run_id(id: RunId) -> [u8; 16] {
    (u128::from(id.started_at().unix_micros() as u64) << 64 | u128::from(id.suffix())).to_be_bytes()
}

#[inline]
pub(super) fn decode_run_id(bytes: [u8; 16]) -> Option<RunId> {
    let bits = u128::from_be_bytes(bytes);
    Some(RunId::new(Timestamp::from_unix_micros((bits >> 64) as i64)?, bits as u64))
}

/// The length of the entry that starts `bytes`. `None` if they are too few to tell.
#[inline]
fn measure_entry(bytes: &[u8]) -> Result<Option<usize>, FormatError> {
    Ok(match *bytes {
        [ERASED, ..] => Some(33),
        [LINE, ..] => Some(69),
        [OBJECT, ..] => Some(49),
        [TIME, ..] => Some(9),
        [LEDGER..=REMOVAL, a, b, c, d, ..] => match u32::from_be_bytes([a, b, c, d]) as usize {
            length @ ..=MAX_BODY_BYTES => Some(5 + length),
            _ => return Err(FormatError("an entry exceeds the limit of 2 MiB")),
        },
        [] | [LEDGER..=REMOVAL, ..] => None,
        _ => return Err(FormatError("an entry has an unknown type")),
    })
}

/// Splits a log into entries. A malformed log gives `InvalidData`, which wraps a [`FormatError`].
pub struct EntryReader<R> {
    source: R,
    buffer: Vec<u8>,
    /// The start of the unread bytes in `buffer`.
    start: usize,
    offset: u64,
}

impl<R: Read> EntryReader<R> {
    /// Reads the header.
    pub fn new(mut source: R) -> io::Result<Self> {
        let mut header = Vec::new();
        source.by_ref().take(LOG_HEADER.len() as u64).read_to_end(&mut header)?;
        if header != LOG_HEADER {
            return Err(FormatError("it does not start with `auditline seal 1`, the only supported version").into());
        }
        Ok(Self { source, buffer: Vec::new(), start: 0, offset: LOG_HEADER.len() as u64 })
    }

    /// The offset in the file after the last entry that was read.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Returns the bytes of the next entry.
    #[inline]
    pub fn read_entry(&mut self) -> io::Result<&[u8]> {
        loop {
            let unread = &self.buffer[self.start..];
            if let Some(length) = measure_entry(unread)?.filter(|&length| length <= unread.len()) {
                (self.start, self.offset) = (self.start + length, self.offset + length as u64);
                return Ok(&self.buffer[self.start - length..self.start]);
            }
            self.buffer.drain(..std::mem::take(&mut self.start));
            self.buffer.reserve(READ_BYTES);
            if self.source.by_ref().take(READ_BYTES as u64).read_to_end(&mut self.buffer)? == 0 {
                return Err(FormatError("it has fewer entries than its checkpoint").into());
            }
        }
    }
}

impl From<FormatError> for io::Error {
    fn from(error: FormatError) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}
