//! Reads the keys and checkpoints that users keep outside the evidence.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use auditline_seal::{Checkpoint, SigningKey, Trust, VerifierKey};
use auditline_util::decode_text;
use bytesize::ByteSize;

/// Stops an endless read from a path such as `/dev/urandom`.
const MAX_KEY_FILE_BYTES: u64 = 1 << 20;
/// About five million checkpoints.
const MAX_CHECKPOINT_FILE_BYTES: u64 = 1 << 30;
const SEAL: &str = "Seal";

#[derive(clap::Args)]
pub struct TrustArgs {
    /// Require a seal by this key, as `keygen` printed it, or in this file; repeat it to accept any of several
    #[arg(long = "verifier-key", value_name = "KEY", help_heading = SEAL)]
    verifier_keys: Vec<String>,
    /// Require that the seal continues the checkpoints in this file, which `seal` printed; repeatable
    #[arg(long = "checkpoint", value_name = "FILE", requires = "verifier_keys", help_heading = SEAL)]
    checkpoint_files: Vec<PathBuf>,
}

impl TrustArgs {
    pub fn load(&self) -> Result<Trust> {
        let keys = self.verifier_keys.iter().map(|argument| read_verifier_key(argument)).collect::<Result<_>>()?;
        Ok(Trust { keys, checkpoints: read_checkpoints(&self.checkpoint_files)? })
    }
}

/// Reads a file as UTF-8, decoding UTF-16 and stripping a byte-order mark.
pub fn read_saved_text(path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| decode_text(file).take(max_bytes).read_to_end(&mut bytes));
    let length = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!((length as u64) < max_bytes, "{} is too large: the limit is {}", path.display(), ByteSize(max_bytes));
    Ok(bytes)
}

pub fn read_key_file(path: &Path) -> Result<Vec<u8>> {
    read_saved_text(path, MAX_KEY_FILE_BYTES)
}

/// `argument` is a key or a path. It is parsed here, because clap would quote a signing key that was given by mistake.
pub fn read_verifier_key(argument: &str) -> Result<VerifierKey> {
    let path = Path::new(argument);
    if argument.contains('+') && !path.exists() {
        return argument.trim().parse().context("invalid verifier key");
    }
    String::from_utf8_lossy(&read_key_file(path)?).trim().parse().with_context(|| path.display().to_string())
}

pub fn read_signing_key(path: &Path) -> Result<SigningKey> {
    ensure!(
        !path.to_string_lossy().contains("PRIVATE+KEY+"),
        "expected the path of a key file, and not the key itself"
    );
    String::from_utf8_lossy(&read_key_file(path)?).trim().parse().with_context(|| path.display().to_string())
}

pub fn read_checkpoints(paths: &[PathBuf]) -> Result<Vec<Checkpoint>> {
    let mut all = Vec::new();
    for path in paths {
        let checkpoints =
            Checkpoint::parse_saved(&String::from_utf8_lossy(&read_saved_text(path, MAX_CHECKPOINT_FILE_BYTES)?))
                .map_err(|(line, cause)| anyhow!("{}:{line}: {cause}", path.display()))?;
        ensure!(!checkpoints.is_empty(), "{} holds no checkpoint", path.display());
        all.extend(checkpoints);
    }
    Ok(all)
}
