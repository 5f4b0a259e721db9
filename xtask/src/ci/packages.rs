//! Installs auditline from outside the checkout, in each way that a user can.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::readme;
use crate::tools::{self, get_workspace_root};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The library must not depend on these, even transitively.
const FORBIDDEN_DEPENDENCIES: [&str; 5] = ["clap", "anstream", "indicatif", "tokio", "futures"];

pub fn test_installation(sh: &Shell) -> Result<()> {
    let temp_directory = sh.create_temp_dir()?;
    let maturin = tools::install_maturin(sh)?;
    // Unoptimised builds in one directory, so that the dependencies are compiled once. The `dev` profile would not
    // do: a packaged crate lacks the workspace's settings for single packages, and so shares few artifacts.
    sh.set_var("CARGO_TARGET_DIR", get_workspace_root().join("target/packages"));
    for (setting, value) in [("OPT_LEVEL", "0"), ("LTO", "off"), ("CODEGEN_UNITS", "16")] {
        sh.set_var(format!("CARGO_PROFILE_RELEASE_{setting}"), value);
    }
    let patches = package_crates(sh, temp_directory.path())?;
    let _directory_guard = sh.push_dir(temp_directory.path());

    cmd!(sh, "cargo install --root crates --config {patches} --path auditline-cli-{VERSION}").run()?;
    let repository = format!("file://{}", get_workspace_root().display());
    cmd!(sh, "cargo install --root git --locked --git {repository} auditline-cli").run()?;
    let manifest = get_workspace_root().join("crates/auditline-cli/Cargo.toml");
    cmd!(sh, "{maturin} build --release --manifest-path {manifest} --out wheels").run()?;
    cmd!(sh, "python3 -m venv wheel").run()?;
    cmd!(sh, "wheel/bin/pip install --quiet --no-index --find-links wheels auditline-cli").run()?;
    let mut corpus_lines = HashSet::new();
    for root in ["crates", "git", "wheel"] {
        sh.write_file("writer.py", cmd!(sh, "{root}/bin/auditline conformance --template").read()?)?;
        let report = cmd!(sh, "{root}/bin/auditline conformance --timeout 120 --writer 'python3 writer.py' lifecycle/")
            .read()?;
        ensure!(report.contains("PASSED"), "conformance failed for the installation from {root}:\n{report}");
        corpus_lines.extend(report.lines().filter(|line| line.contains("with corpus")).map(String::from));
    }
    // The line has the digest of the whole corpus, which the step `python-template` runs.
    ensure!(corpus_lines.len() == 1, "expected one corpus in every installation, got {corpus_lines:?}");
    test_library_example(sh, &patches)?;
    test_rmcp_example(sh, &patches)
}

/// Packages the crates, and unpacks them. Returns a Cargo configuration file that patches them in.
///
/// The installation and the examples compile every package, so Cargo's own verification would compile each a second time.
fn package_crates(sh: &Shell, directory: &Path) -> Result<PathBuf> {
    let packaged = get_workspace_root().join("target/packages/package");
    sh.remove_path(&packaged)?;
    let unpublished = tools::list_packages(sh, false)?;
    let excluded = unpublished.iter().flat_map(|name| ["--exclude", name]);
    cmd!(sh, "cargo package --workspace --locked --allow-dirty --no-verify {excluded...}").run()?;
    let mut patches = "[patch.crates-io]\n".to_owned();
    for file in sh.read_dir(packaged)? {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let Some(name) = name.strip_suffix(&format!("-{VERSION}.crate")) else { continue };
        cmd!(sh, "tar -xzf {file} -C {directory}").run()?;
        patches += &format!("{name}.path = {:?}\n", directory.join(format!("{name}-{VERSION}")));
    }
    sh.write_file(directory.join("patches.toml"), patches)?;
    Ok(directory.join("patches.toml"))
}

/// Creates the crate `name` in the shell's directory, with the first Rust example of `page` as its program.
fn create_example_crate(sh: &Shell, name: &str, page: &str, dependencies: &str) -> Result<()> {
    sh.write_file(format!("{name}/src/main.rs"), readme::extract_example(sh, page, "rust")?)?;
    let manifest = format!("[package]\nname = {name:?}\nedition = \"2024\"\n[dependencies]\n{dependencies}");
    Ok(sh.write_file(format!("{name}/Cargo.toml"), manifest)?)
}

fn test_rmcp_example(sh: &Shell, patches: &Path) -> Result<()> {
    create_example_crate(sh, "notes", "README.md", &readme::extract_example(sh, "docs/rmcp.md", "toml")?)?;
    let _directory_guard = sh.push_dir("notes");
    cmd!(sh, "cargo build --release --config {patches}").run()?;
    let server = get_workspace_root().join("target/packages/release/notes");
    readme::test_server(sh, Path::new("../crates/bin/auditline"), &shell_words::quote(&server.to_string_lossy()))
}

fn test_library_example(sh: &Shell, patches: &Path) -> Result<()> {
    create_example_crate(sh, "server", "docs/library.md", &format!("auditline = \"{VERSION}\"\nserde_json = \"1\""))?;
    let _directory_guard = sh.push_dir("server");
    cmd!(sh, "cargo run --release --config {patches}").run()?;
    cmd!(sh, "../crates/bin/auditline check --strict").run()?;
    let tree = cmd!(sh, "cargo tree --config {patches} --prefix none").read()?;
    let forbidden: Vec<_> =
        tree.lines().filter(|line| FORBIDDEN_DEPENDENCIES.iter().any(|name| line.starts_with(name))).collect();
    ensure!(forbidden.is_empty(), "the library depends on {forbidden:?}");
    Ok(())
}
