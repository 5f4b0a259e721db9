//! Formats, lints and tests the Rust code.
//!
//! Commands select `--workspace`, because Cargo resolves features per selection and would compile the
//! dependencies again for each `--package`.

use anyhow::Result;
use xshell::{Shell, cmd};

/// The comma-separated feature sets with which `auditline` must compile without its default features.
const CORE_FEATURE_SETS: &[&str] = &["", "reader", "schema"];
/// The test target of the faulty and correct writers. It has `test = false`, so `cargo test` and
/// `--all-targets` skip it.
const WRITERS_TARGET: &str = "writers";

pub fn check_formatting(sh: &Shell) -> Result<()> {
    Ok(cmd!(sh, "cargo fmt --all --check").run()?)
}

pub fn lint_workspace(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo clippy --workspace --locked --all-targets -- -D warnings").run()?;
    Ok(cmd!(sh, "cargo clippy --workspace --locked --test {WRITERS_TARGET} -- -D warnings").run()?)
}

/// Lints `auditline` alone, since a workspace build enables the features that any other crate uses.
pub fn lint_core_features(sh: &Shell) -> Result<()> {
    for features in CORE_FEATURE_SETS {
        cmd!(sh, "cargo clippy --package auditline --locked --no-default-features --features={features}")
            .args(["--", "-D", "warnings"])
            .run()?;
    }
    Ok(())
}

pub fn test_workspace(sh: &Shell) -> Result<()> {
    Ok(cmd!(sh, "cargo test --workspace --locked --no-fail-fast").run()?)
}

pub fn test_writers(sh: &Shell) -> Result<()> {
    Ok(cmd!(sh, "cargo test --workspace --locked --test {WRITERS_TARGET}").run()?)
}
