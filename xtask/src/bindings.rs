//! Builds the packages in `bindings/`: the two readers, each with its own build script, and the two writers.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::tools::{self, get_workspace_root, list_tracked_files};

const OUTPUT_DIR: &str = "target/bindings";
const VERSION: &str = env!("CARGO_PKG_VERSION");

const NODE_TOOLS: &[&str] = &[tools::AJV, "@eslint/js@9.39.5", "eslint@9.39.5", "typescript-eslint@8.80.0"];

/// The Cargo profile of a writer package.
#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Debug,
    Release,
}

impl Profile {
    fn get_flag(self) -> Option<&'static str> {
        (self == Self::Release).then_some("--release")
    }

    /// A debug package is kept apart from those that users take.
    fn create_output_directory(self, sh: &Shell) -> Result<PathBuf> {
        Ok(sh.create_dir(if self == Self::Release { OUTPUT_DIR } else { "target/debug/bindings" })?)
    }
}

pub fn run() -> Result<()> {
    let sh = &tools::create_shell()?;
    let writers = [build_writer_wheel(sh, Profile::Release)?, build_writer_tarball(sh, Profile::Release)?];
    for package in [build_wheel(sh)?, build_tarball(sh)?].into_iter().chain(writers) {
        println!("wrote {}", package.strip_prefix(get_workspace_root())?.display());
    }
    Ok(())
}

/// Installs the tools that build and check the Python package, and returns their `bin` directory.
pub fn install_python_tools(sh: &Shell) -> Result<PathBuf> {
    tools::install_python_environment(sh, "bindings", "bindings/python/requirements.txt")
}

/// Installs the tools that build and check the TypeScript package, and returns their `node_modules`.
pub fn install_node_tools(sh: &Shell) -> Result<PathBuf> {
    let manifest = sh.read_file(get_workspace_root().join("bindings/typescript/package.json"))?;
    let manifest: Value = serde_json::from_str(&manifest)?;
    let dependencies = manifest["devDependencies"].as_object().context("package.json has no `devDependencies`")?;
    let build_tools: Vec<String> =
        dependencies.iter().map(|(name, version)| format!("{name}@{}", version.as_str().unwrap_or_default())).collect();
    let packages: Vec<&str> = build_tools.iter().map(String::as_str).chain(NODE_TOOLS.iter().copied()).collect();
    tools::install_node_packages(sh, "bindings", &packages)
}

/// Builds the Python package as `pip install ./bindings/python` does, and returns the path of its wheel.
pub fn build_wheel(sh: &Shell) -> Result<PathBuf> {
    let (bin_directory, output) = (install_python_tools(sh)?, sh.create_dir(OUTPUT_DIR)?);
    let source = stage_sources(sh, "python", &bin_directory.with_file_name("checkout"))?;
    cmd!(sh, "{bin_directory}/python -m build --quiet --wheel --no-isolation --outdir {output} {source}").run()?;
    let mypy_options = "--strict --cache-dir target/mypy-bindings".split(' ');
    cmd!(sh, "{bin_directory}/mypy {mypy_options...} {source}/auditline_records").run()?;
    Ok(output.join(format!("auditline_records-{VERSION}-py3-none-any.whl")))
}

/// Builds the TypeScript package with `npm pack`, and returns the path of its tarball.
pub fn build_tarball(sh: &Shell) -> Result<PathBuf> {
    let (packages, output) = (install_node_tools(sh)?, sh.create_dir(OUTPUT_DIR)?);
    // A sibling of `node_modules`, so that the build script resolves its dependencies.
    let source = stage_sources(sh, "typescript", &packages.with_file_name("checkout"))?;
    cmd!(sh, "npm pack --loglevel=error --pack-destination {output} {source}").ignore_stdout().run()?;
    Ok(output.join(format!("auditline-records-{VERSION}.tgz")))
}

/// Builds the Python package `auditline`, and returns the path of its wheel.
pub fn build_writer_wheel(sh: &Shell, profile: Profile) -> Result<PathBuf> {
    let maturin = tools::install_maturin(sh)?;
    let (directory, flag) = (sh.create_temp_dir()?, profile.get_flag());
    let (manifest, wheels) = ("bindings/writer-python/Cargo.toml", directory.path());
    cmd!(sh, "{maturin} build --locked {flag...} --manifest-path {manifest} --out {wheels}").run()?;
    // The file name depends on the platform.
    let wheel = sh.read_dir(wheels)?.pop().context("maturin wrote no wheel")?;
    let output = profile.create_output_directory(sh)?.join(wheel.file_name().unwrap_or_default());
    sh.copy_file(wheel, &output)?;
    Ok(output)
}

/// Builds the npm package `auditline` with the addon of this platform, and returns the path of its tarball.
pub fn build_writer_tarball(sh: &Shell, profile: Profile) -> Result<PathBuf> {
    tools::require_program(sh, "npm", "--version")?;
    let (directory, flag) = (sh.create_temp_dir()?, profile.get_flag());
    // In a debug build, the features of the workspace's tests let it reuse their artifacts.
    let selection: &[_] = if profile == Profile::Debug {
        &["--workspace", "--lib", "--examples"]
    } else {
        &["--package", "auditline-node"]
    };
    let build = cmd!(sh, "cargo build --locked {flag...} {selection...}");
    let messages = build.arg("--message-format=json-render-diagnostics").read()?;
    let messages = messages.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    let artifact = messages.iter().find(|message| message["target"]["name"] == "auditline_node");
    let addon = artifact.and_then(|artifact| artifact["filenames"][0].as_str()).context("Cargo built no addon")?;
    let source = stage_sources(sh, "writer-node", directory.path())?;
    cmd!(sh, "node {source}/stage.cjs {addon}").run()?;
    let output = profile.create_output_directory(sh)?;
    let name = cmd!(sh, "npm pack --loglevel=error --pack-destination {output} {source}").read()?;
    ensure!(name == format!("auditline-{VERSION}.tgz"), "set version {VERSION} in bindings/writer-node/package.json");
    Ok(output.join(name))
}

/// Replaces `checkout` with the tracked files that the build of `bindings/<language>` reads, so that no output
/// of an earlier build is packaged. Returns the package's directory in `checkout`.
pub fn stage_sources(sh: &Shell, language: &str, checkout: &Path) -> Result<PathBuf> {
    let package = format!("bindings/{language}");
    sh.remove_path(checkout)?;
    for file in list_tracked_files(sh, &[package.as_str(), "schema/v1", "Cargo.toml", "LICENSE-*"])? {
        sh.write_file(checkout.join(&file), sh.read_binary_file(&file)?)?;
    }
    Ok(checkout.join(package))
}
