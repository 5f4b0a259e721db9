//! Writes each format that the evidence reader decompresses.

use std::io::{self, BufWriter, Write};

use auditline_evidence::compression::Compression;

/// Calls `fill` with a buffered writer whose bytes reach `out`, compressed if `compression` is given.
pub fn write_compressed<T>(
    out: impl Write,
    compression: Option<Compression>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> io::Result<T> {
    fn run<W: Write, T, F>(
        encoder: W,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
        finish: impl FnOnce(W) -> io::Result<F>,
    ) -> io::Result<T> {
        let mut buffered = BufWriter::with_capacity(256 << 10, encoder);
        let value = fill(&mut buffered)?;
        finish(buffered.into_inner().map_err(io::IntoInnerError::into_error)?).map(|_| value)
    }
    match compression {
        None => run(out, fill, Ok),
        Some(Compression::Gzip) => run(flate2::write::GzEncoder::new(out, Default::default()), fill, |it| it.finish()),
        Some(Compression::Zstd) => {
            let mut encoder = zstd::Encoder::new(out, 0)?;
            encoder.include_checksum(true)?;
            run(encoder, fill, |it| it.finish())
        }
        Some(Compression::Xz) => {
            run(lzma_rust2::XzWriter::new(out, lzma_rust2::XzOptions::with_preset(3))?, fill, |it| it.finish())
        }
        Some(Compression::Bzip2) => run(bzip2::write::BzEncoder::new(out, Default::default()), fill, |it| it.finish()),
    }
}
