//! Output destinations: standard output, a stream, or an owner-only file that is replaced atomically.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anstream::ColorChoice;
use anyhow::{Context, Result};
use auditline_evidence::Evidence;
use auditline_export::Error;
use auditline_util::{AtomicFile, Permissions, StagedFile};

const BUFFER_BYTES: usize = 256 << 10;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct Output {
    /// Write to this file, which only its owner can read, instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

/// An output destination that is outside the evidence.
pub enum Destination {
    Stdout,
    /// A device or a pipe, which must not be replaced.
    Stream(PathBuf),
    File(PathBuf),
}

impl Output {
    /// Resolves `--output`. Call it before reading `evidence`, so that an invalid path fails early.
    pub fn resolve(&self, evidence: &Evidence) -> Result<Destination> {
        // Following `/dev/stdout` could replace a log that the shell is appending to.
        let path = self.output.as_deref().filter(|&path| path != "-" && path != "/dev/stdout");
        let Some(path) = path else { return Ok(Destination::Stdout) };
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() => {
                Err(io::Error::from(io::ErrorKind::IsADirectory)).context(format_write_error(path))
            }
            Ok(metadata) if !metadata.is_file() => Ok(Destination::Stream(path.to_owned())),
            _ => canonicalize_outside_evidence(path, evidence).map(Destination::File),
        }
    }
}

impl Destination {
    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Stdout) && io::stdout().is_terminal()
    }

    pub fn uses_color(&self) -> bool {
        matches!(self, Self::Stdout) && anstream::stdout().current_choice() == ColorChoice::AlwaysAnsi
    }

    /// Calls `fill` with a buffered writer. After an error or Ctrl-C, no partial file remains.
    pub fn write<T>(&self, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<T, Error>) -> Result<T> {
        let fill_and_flush = |out: &mut (dyn Write + Send), name: &Path| {
            let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
            match fill(&mut out).and_then(|value| Ok(out.flush().map(|()| value)?)) {
                Err(Error::Write(cause)) => Err(cause).context(format_write_error(name)),
                result => Ok(result?),
            }
        };
        match self {
            Self::Stdout => fill_and_flush(&mut io::stdout(), Path::new("to standard output")),
            Self::Stream(path) => {
                fill_and_flush(&mut File::options().write(true).open(path).context(format_write_error(path))?, path)
            }
            Self::File(path) => {
                let mut file = InterruptibleFile::create(path).context(format_write_error(path))?;
                let value = fill_and_flush(&mut file, path)?;
                file.stage().and_then(StagedFile::commit).context(format_write_error(path))?;
                Ok(value)
            }
        }
    }
}

fn format_write_error(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Canonicalizes `path`, whose parent must exist. Fails if the result is inside `evidence`.
pub fn canonicalize_outside_evidence(path: &Path, evidence: &Evidence) -> Result<PathBuf> {
    let canonicalize_parent = |_| {
        let path = std::path::absolute(path)?;
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
        parent.canonicalize().map(|parent| parent.join(name))
    };
    let canonical = path.canonicalize().or_else(canonicalize_parent).context(format_write_error(path))?;
    evidence.ensure_outside(path)?;
    Ok(canonical)
}

/// An owner-only [`AtomicFile`] whose writes fail after Ctrl-C, so that it is dropped and deleted.
pub struct InterruptibleFile(AtomicFile);

impl InterruptibleFile {
    /// `path` should come from [`canonicalize_outside_evidence`]. After this call, Ctrl-C only takes effect at the next
    /// write, so read the evidence first.
    pub fn create(path: &Path) -> io::Result<Self> {
        static HANDLER: Once = Once::new();
        let mut installed = Ok(());
        HANDLER.call_once(|| installed = ctrlc::set_handler(|| INTERRUPTED.store(true, Relaxed)));
        installed.map_err(io::Error::other)?;
        AtomicFile::create(path, Permissions::OwnerOnly).map(Self)
    }

    pub fn stage(self) -> io::Result<StagedFile> {
        let staged = self.0.stage()?;
        fail_if_interrupted().map(|()| staged)
    }
}

impl Write for InterruptibleFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        fail_if_interrupted()?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn fail_if_interrupted() -> io::Result<()> {
    // `write_all` would retry after `ErrorKind::Interrupted`.
    if INTERRUPTED.load(Relaxed) { Err(io::Error::other("interrupted")) } else { Ok(()) }
}
