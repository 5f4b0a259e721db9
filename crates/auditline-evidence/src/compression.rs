//! Decompresses gzip, zstd, xz and bzip2, with a limit on expansion.

use std::io::{self, BufRead, BufReader, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

/// The size to which any stream may expand. It exceeds the longest line.
pub const EXPANSION_ALLOWANCE: u64 = 160 << 20;
/// The expansion ratio allowed beyond [`EXPANSION_ALLOWANCE`]. Real ledgers compress 5 to 50 times.
pub const MAX_EXPANSION_RATIO: u64 = 200;
/// Twice the dictionary of `xz -9`. The zstd decoder has the same limit by default.
const MAX_DICTIONARY_KIB: u32 = 128 << 10;

/// The number of leading bytes that [`Compression::detect`] needs.
pub(crate) const MAGIC_LENGTH: u64 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Compression {
    pub(crate) fn detect(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second form is a skippable frame, with which `pzstd` begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            _ => None,
        }
    }

    /// Splits a file name into the name of its content and the compression in its extension.
    pub fn split_extension(name: &str) -> (&str, Option<Self>) {
        match name.rsplit_once('.') {
            Some((stem, "gz")) => (stem, Some(Self::Gzip)),
            Some((stem, "zst")) => (stem, Some(Self::Zstd)),
            Some((stem, "xz")) => (stem, Some(Self::Xz)),
            Some((stem, "bz2")) => (stem, Some(Self::Bzip2)),
            _ => (name, None),
        }
    }
}

/// A fault in the compressed data, as opposed to an error of the operating system.
#[derive(Debug, thiserror::Error)]
pub enum DecompressionError {
    #[error("the {0} data is damaged ({1}), so the rest of the file is lost")]
    Corrupt(Compression, io::Error),
    #[error(
        "the {0} data exceeds the limit of {mib} MiB plus {MAX_EXPANSION_RATIO} times its own size, so the rest is not read",
        mib = EXPANSION_ALLOWANCE >> 20
    )]
    ExpansionLimit(Compression),
}

impl DecompressionError {
    pub fn downcast(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

/// Returns the content of `source`, which is decompressed if `compression` is given.
pub fn decompress<'r>(source: impl Read + Send + 'r, compression: Option<Compression>) -> Box<dyn Read + Send + 'r> {
    let Some(compression) = compression else { return Box::new(source) };
    let state = Some(State::BetweenMembers(BufReader::with_capacity(64 << 10, source.take(u64::MAX))));
    Box::new(Decompressor { compression, state, output_bytes: 0 })
}

/// `Take` only counts the compressed bytes.
type CountingReader<R> = BufReader<io::Take<R>>;

enum State<R: Read> {
    BetweenMembers(CountingReader<R>),
    Gzip(Box<GzDecoder<CountingReader<R>>>),
    Zstd(Box<StreamingDecoder<CountingReader<R>, FrameDecoder>>),
    Xz(Box<XzReader<CountingReader<R>>>),
    Bzip2(BzDecoder<CountingReader<R>>),
}

/// Reads concatenated members. Zero padding may follow each, as tape and block copies leave it.
struct Decompressor<R: Read> {
    compression: Compression,
    /// `None` after the end or an error.
    state: Option<State<R>>,
    output_bytes: u64,
}

impl<R: Read> Decompressor<R> {
    fn open_member(&self, mut source: CountingReader<R>) -> io::Result<Option<State<R>>> {
        while let padding @ 1.. = source.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
            source.consume(padding);
        }
        let Some(&first_byte) = source.buffer().first() else { return Ok(None) };
        Ok(Some(match self.compression {
            Compression::Gzip => State::Gzip(GzDecoder::new(source).into()),
            Compression::Zstd if first_byte != 0x28 => {
                let length = match FrameDecoder::new().init(&mut source) {
                    Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                        length, ..
                    })) => length,
                    _ => return Err(io::Error::other("expected a frame")),
                };
                io::copy(&mut source.by_ref().take(length.into()), &mut io::sink())?;
                State::BetweenMembers(source)
            }
            Compression::Zstd => State::Zstd(StreamingDecoder::new(source).map_err(io::Error::other)?.into()),
            Compression::Xz => State::Xz(XzReader::new_mem_limit(source, false, MAX_DICTIONARY_KIB).into()),
            Compression::Bzip2 => State::Bzip2(BzDecoder::new(source)),
        }))
    }

    fn close_member(&self, state: State<R>) -> io::Result<Option<State<R>>> {
        Ok(Some(State::BetweenMembers(match state {
            State::BetweenMembers(source) => return self.open_member(source),
            State::Gzip(decoder) => decoder.into_inner(),
            State::Xz(decoder) => decoder.into_inner(),
            State::Bzip2(decoder) => decoder.into_inner(),
            State::Zstd(decoder) => {
                // The decoder computes the checksum, and leaves the comparison to its caller.
                let (source, frame) = decoder.into_parts();
                if frame.get_checksum_from_data().is_some_and(|stored| Some(stored) != frame.get_calculated_checksum())
                {
                    return Err(io::Error::other("the checksum does not match"));
                }
                source
            }
        })))
    }

    /// Returns the number of bytes written to `buffer`, and the number of compressed bytes read so far.
    fn read_members(&mut self, buffer: &mut [u8]) -> io::Result<(usize, u64)> {
        while let Some(state) = &mut self.state {
            let (count, source) = match state {
                State::BetweenMembers(source) => (0, &*source),
                State::Gzip(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
                State::Zstd(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
                State::Xz(decoder) => (decoder.read(buffer)?, decoder.inner()),
                State::Bzip2(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
            };
            if count > 0 || buffer.is_empty() {
                return Ok((count, u64::MAX - source.get_ref().limit()));
            }
            self.state = self.state.take().map_or(Ok(None), |state| self.close_member(state))?;
        }
        Ok((0, self.output_bytes))
    }
}

impl<R: Read> Read for Decompressor<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, input_bytes) = self.read_members(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => io::Error::other(DecompressionError::Corrupt(self.compression, error)),
        })?;
        self.output_bytes += count as u64;
        if self.output_bytes > EXPANSION_ALLOWANCE + MAX_EXPANSION_RATIO * input_bytes {
            return Err(io::Error::other(DecompressionError::ExpansionLimit(self.compression)));
        }
        Ok(count)
    }
}
