//! The arguments that several commands share: the evidence, and sizes.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use auditline::layout::DEFAULT_ROOT;
use auditline_evidence::Evidence;
use auditline_mcp::expand_root;
use bytesize::ByteSize;

const ROOT_VARIABLE: &str = "AUDITLINE_DIR";

#[derive(clap::Args)]
pub struct EvidenceArgs {
    /// Evidence roots, project directories, files (plain, gzip, zstd, xz or bzip2), or - for standard input [default: $AUDITLINE_DIR, or else .statamcp]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl EvidenceArgs {
    /// The paths that were given, or else the default root.
    pub fn list_paths(&self) -> Result<Vec<PathBuf>> {
        if self.paths.is_empty() { Ok(vec![find_default_root()?]) } else { Ok(self.paths.clone()) }
    }

    pub fn find(&self) -> Result<Evidence> {
        Ok(Evidence::find(&self.list_paths()?)?)
    }
}

/// The root that the environment names, if any. A client sets it with no shell, so `~` is expanded here.
pub fn read_root_variable() -> Result<Option<PathBuf>> {
    let value = env::var_os(ROOT_VARIABLE).filter(|value| !value.is_empty());
    Ok(value.map(|value| expand_root(Path::new(&value), ROOT_VARIABLE)).transpose()?)
}

/// The root of a reader that was given none.
pub fn find_default_root() -> Result<PathBuf> {
    // Any other error is reported when the root is read.
    let is_missing = |path: &Path| path.try_exists().is_ok_and(|exists| !exists);
    if let Some(root) = read_root_variable()? {
        ensure!(!is_missing(&root), "{ROOT_VARIABLE} names {}, which does not exist", root.display());
        return Ok(root);
    }
    ensure!(
        !is_missing(Path::new(DEFAULT_ROOT)),
        "the current directory has no {DEFAULT_ROOT}: pass the path of the evidence root, such as the --dir of \
         `auditline record`, or set {ROOT_VARIABLE}"
    );
    Ok(DEFAULT_ROOT.into())
}

pub fn parse_size(text: &str) -> Result<u64> {
    // `ByteSize` saturates on overflow.
    let size = text.trim_end().parse::<ByteSize>().ok().map(|size| size.0).filter(|size| (1..u64::MAX).contains(size));
    size.context("expected a size above zero, such as 4096, 100MB or 2GiB")
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_use_decimal_and_binary_units() {
        let sizes = ["4096", "5b", "2k", "2 kB", "100MB", "3g", "1Ki", "1mib", "2GiB"]
            .map(|text| super::parse_size(text).unwrap());
        assert_eq!(sizes, [4096, 5, 2000, 2000, 100_000_000, 3_000_000_000, 1 << 10, 1 << 20, 2 << 30]);
        for invalid in ["", "0", "0MB", "-1", "MB", "1x", "99999999999999999999GB"] {
            assert!(super::parse_size(invalid).is_err(), "{invalid}");
        }
    }
}
