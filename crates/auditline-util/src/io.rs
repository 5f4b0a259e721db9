//! Text input and standard output.

use std::io;

/// Decodes UTF-16 with a byte-order mark to UTF-8, and strips a UTF-8 byte-order mark. Other bytes pass unchanged.
#[cfg(feature = "decode")]
pub fn decode_text<R: io::Read>(source: R) -> encoding_rs_io::DecodeReaderBytes<R, Vec<u8>> {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Whether the reader closed the pipe, as `head` does.
pub fn is_broken_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Maps a broken pipe to success, so that `| head` does not change the exit code.
pub fn ignore_broken_pipe(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if is_broken_pipe(&error) { Ok(()) } else { Err(error) })
}
