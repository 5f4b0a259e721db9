//! Decodes a body's content codings as it arrives, so that a flushed event is available at once.

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use flate2::{Decompress, FlushDecompress, Status};
use zstd::stream::raw::{self, DParameter, Operation};

const MAX_CODINGS: usize = 3;
const OUTPUT_BLOCK_BYTES: usize = 16 << 10;
/// 16 MiB, as in Brotli. RFC 9659 limits HTTP's zstd to 8 MiB.
const MAX_ZSTD_WINDOW_LOG: u32 = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ContentCoding {
    Identity,
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("`Content-Encoding` must list at most {MAX_CODINGS} of gzip, deflate, br and zstd")]
    Unsupported,
    #[error("the body is not valid in its `Content-Encoding`")]
    Corrupt,
    #[error("the decoded body exceeds the limit on decompression")]
    TooLong,
}

pub(crate) struct Decoder {
    /// The coding that was applied last is first.
    stages: Vec<DecoderStage>,
    /// How much more all stages together may produce.
    remaining_bytes: u64,
    max_ratio: u64,
}

struct DecoderStage {
    coding: ContentCoding,
    /// `None` before each gzip member or zstd frame.
    state: Option<StreamState>,
    has_output_ended: bool,
}

enum StreamState {
    Flate(Decompress),
    Brotli(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
    Zstd(raw::Decoder<'static>),
}

struct DecodeProgress {
    consumed: usize,
    produced: usize,
    is_end: bool,
}

impl ContentCoding {
    pub fn from_name(name: &[u8]) -> Option<Self> {
        let codings = [
            ("identity", Self::Identity),
            ("gzip", Self::Gzip),
            ("x-gzip", Self::Gzip),
            ("deflate", Self::Deflate),
            ("br", Self::Brotli),
            ("zstd", Self::Zstd),
        ];
        codings.into_iter().find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes())).map(|(_, coding)| coding)
    }
}

impl Decoder {
    /// `names` are the items of `Content-Encoding`. The output may have `base_bytes`, and `max_ratio` more for each
    /// byte of input.
    pub fn new<'a>(
        names: impl Iterator<Item = &'a [u8]>,
        base_bytes: usize,
        max_ratio: u64,
    ) -> Result<Self, DecodeError> {
        let mut stages = Vec::new();
        for name in names {
            match ContentCoding::from_name(name) {
                Some(ContentCoding::Identity) => {}
                Some(coding) if stages.len() < MAX_CODINGS => {
                    stages.insert(0, DecoderStage { coding, state: None, has_output_ended: false });
                }
                _ => return Err(DecodeError::Unsupported),
            }
        }
        Ok(Self { stages, remaining_bytes: base_bytes as u64, max_ratio })
    }

    pub fn is_identity(&self) -> bool {
        self.stages.is_empty()
    }

    /// Whether the input so far is a whole body.
    pub fn is_complete(&self) -> bool {
        self.stages.iter().all(|stage| stage.has_output_ended)
    }

    /// Passes everything that `input` makes decodable to `sink`, in blocks.
    pub fn push<E: From<DecodeError>>(
        &mut self,
        input: &[u8],
        sink: &mut dyn FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.remaining_bytes = self.remaining_bytes.saturating_add(self.max_ratio.saturating_mul(input.len() as u64));
        push_to_stages(&mut self.stages, input, &mut self.remaining_bytes, sink)
    }
}

fn push_to_stages<E: From<DecodeError>>(
    stages: &mut [DecoderStage],
    mut input: &[u8],
    remaining_bytes: &mut u64,
    sink: &mut dyn FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let [stage, later_stages @ ..] = stages else { return sink(input) };
    let mut output = vec![0; OUTPUT_BLOCK_BYTES];
    // A full block may be followed by more output that needs no further input.
    let mut has_more_output = false;
    while has_more_output || !input.is_empty() {
        let DecodeProgress { consumed, produced, is_end } = stage.decode(input, &mut output)?;
        if consumed == 0 && produced == 0 && !is_end && !input.is_empty() {
            return Err(DecodeError::Corrupt.into());
        }
        // Each end costs a new decoder, so that empty members are not free.
        let cost = produced + usize::from(is_end && consumed < input.len()) * OUTPUT_BLOCK_BYTES;
        *remaining_bytes = remaining_bytes.checked_sub(cost as u64).ok_or(DecodeError::TooLong)?;
        (input, has_more_output) = (&input[consumed..], produced > 0 && !is_end);
        if produced > 0 {
            push_to_stages(later_stages, &output[..produced], remaining_bytes, sink)?;
        }
    }
    Ok(())
}

impl DecoderStage {
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> Result<DecodeProgress, DecodeError> {
        let state = match &mut self.state {
            Some(state) => state,
            None if self.has_output_ended && !matches!(self.coding, ContentCoding::Gzip | ContentCoding::Zstd) => {
                return Err(DecodeError::Corrupt);
            }
            empty => empty.insert(StreamState::new(self.coding, input).ok_or(DecodeError::Corrupt)?),
        };
        let progress = state.decode(input, output).ok_or(DecodeError::Corrupt)?;
        self.has_output_ended = progress.is_end;
        self.state.take_if(|_| progress.is_end);
        Ok(progress)
    }
}

impl StreamState {
    fn new(coding: ContentCoding, input: &[u8]) -> Option<Self> {
        Some(match coding {
            ContentCoding::Identity => return None,
            ContentCoding::Gzip => Self::Flate(Decompress::new_gzip(15)),
            // Some peers omit the zlib wrapper, whose first byte has the method 8 and a window of at most 32 KiB.
            ContentCoding::Deflate => Self::Flate(Decompress::new(input.first()? & 0x8f == 8)),
            ContentCoding::Brotli => {
                let allocator = StandardAlloc::default();
                Self::Brotli(Box::new(BrotliState::new_strict(allocator, allocator, allocator)))
            }
            ContentCoding::Zstd => {
                let mut decoder = raw::Decoder::new().ok()?;
                decoder.set_parameter(DParameter::WindowLogMax(MAX_ZSTD_WINDOW_LOG)).ok()?;
                Self::Zstd(decoder)
            }
        })
    }

    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> Option<DecodeProgress> {
        let (consumed, produced, is_end) = match self {
            Self::Flate(state) => {
                let (total_in, total_out) = (state.total_in(), state.total_out());
                let is_end = state.decompress(input, output, FlushDecompress::None).ok()? == Status::StreamEnd;
                ((state.total_in() - total_in) as usize, (state.total_out() - total_out) as usize, is_end)
            }
            Self::Brotli(state) => {
                let (mut consumed, mut produced) = (0, 0);
                let (unread, unwritten) = (&mut input.len(), &mut output.len());
                match BrotliDecompressStream(
                    unread,
                    &mut consumed,
                    input,
                    unwritten,
                    &mut produced,
                    output,
                    &mut 0,
                    state,
                ) {
                    BrotliResult::ResultFailure => return None,
                    result => (consumed, produced, matches!(result, BrotliResult::ResultSuccess)),
                }
            }
            Self::Zstd(state) => {
                let status = state.run_on_buffers(input, output).ok()?;
                (status.bytes_read, status.bytes_written, status.remaining == 0)
            }
        };
        Some(DecodeProgress { consumed, produced, is_end })
    }
}
