//! Finds other toolchains, and installs their packages under `target/`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

/// The Ajv version that the TypeScript package uses, and that CI validates the schemas with.
pub const AJV: &str = "ajv@8.21.0";

/// Returns the root directory of the workspace.
pub fn get_workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// Creates a shell whose working directory is the workspace root.
pub fn create_shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(get_workspace_root());
    Ok(sh)
}

/// Lists the files under `directory` recursively, sorted, as paths relative to it.
pub fn list_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(directory).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(directory)?.to_owned());
        }
    }
    Ok(files)
}

/// Fails with installation advice unless `program` runs.
pub fn require_program(sh: &Shell, program: &str, version_flag: &str) -> Result<()> {
    let probe = cmd!(sh, "{program} {version_flag}").quiet().ignore_stdout().ignore_stderr().run();
    probe.with_context(|| format!("this step needs `{program}` on PATH; `.ci/run` shows how to install it"))
}

/// Builds the `auditline` binary and the workspace's examples, and returns the binary's path.
pub fn build_auditline(sh: &Shell) -> Result<PathBuf> {
    // `--workspace` with a development target resolves the same features as `cargo test --workspace`, so the
    // two share their artifacts. `--package` would compile the dependencies again.
    cmd!(sh, "cargo build --quiet --workspace --bin auditline --examples").run()?;
    get_binary_path("auditline")
}

/// Returns the path of a built binary. `name` is relative to the directory of the running xtask.
pub fn get_binary_path(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(format!("{name}{}", std::env::consts::EXE_SUFFIX)))
}

/// Puts `directories` first in the `PATH` of the shell's commands.
pub fn prepend_to_path(sh: &Shell, directories: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    let inherited = sh.var_os("PATH").unwrap_or_default();
    sh.set_var("PATH", std::env::join_paths(directories.into_iter().chain(std::env::split_paths(&inherited)))?);
    Ok(())
}

/// Lists the files that git tracks and that match any of `patterns`, at any depth.
pub fn list_tracked_files(sh: &Shell, patterns: &[&str]) -> Result<Vec<PathBuf>> {
    let listing = cmd!(sh, "git ls-files -z -- {patterns...}").read()?;
    ensure!(!listing.is_empty(), "git tracks no file that matches {}", patterns.join(" or "));
    Ok(listing.split_terminator('\0').map(PathBuf::from).collect())
}

/// Lists the workspace's packages that are published, or those that have `publish = false`.
pub fn list_packages(sh: &Shell, is_published: bool) -> Result<Vec<String>> {
    let metadata: Value = serde_json::from_str(&cmd!(sh, "cargo metadata --no-deps --format-version 1").read()?)?;
    let packages = metadata["packages"].as_array().context("`cargo metadata` printed no `packages`")?;
    let selected = packages.iter().filter(|package| (package["publish"] != json!([])) == is_published);
    Ok(selected.filter_map(|package| Some(package["name"].as_str()?.to_owned())).collect())
}

/// Installs the packages of a requirements file into `target/python/<name>`, and returns its `bin` directory.
pub fn install_python_environment(sh: &Shell, name: &str, requirements: &str) -> Result<PathBuf> {
    require_program(sh, "python3", "--version")?;
    let environment = get_workspace_root().join("target/python").join(name);
    let bin_directory = environment.join("bin");
    install_once(sh, &environment, &sh.read_file(requirements)?, || {
        cmd!(sh, "python3 -m venv {environment}").run()?;
        Ok(cmd!(sh, "{bin_directory}/pip install --quiet --requirement {requirements}").run()?)
    })?;
    Ok(bin_directory)
}

/// Installs maturin, and returns its path.
pub fn install_maturin(sh: &Shell) -> Result<PathBuf> {
    Ok(install_python_environment(sh, "maturin", "xtask/maturin.txt")?.join("maturin"))
}

/// Installs npm packages, each written `name@version`, into `target/node/<name>`, and returns that
/// directory's `node_modules`.
pub fn install_node_packages(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    require_program(sh, "node", "--version")?;
    require_program(sh, "npm", "--version")?;
    let prefix = get_workspace_root().join("target/node").join(name);
    install_once(sh, &prefix, &packages.join("\n"), || {
        sh.write_file(prefix.join("package.json"), "{}")?;
        Ok(cmd!(sh, "npm install --no-audit --no-fund --loglevel=error --prefix {prefix} {packages...}").run()?)
    })?;
    Ok(prefix.join("node_modules"))
}

/// Installs conda-forge packages, each written `name=version`, into `target/conda/<name>`, and returns its
/// `bin` directory.
pub fn install_conda_packages(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let prefix = get_workspace_root().join("target/conda").join(name);
    install_once(sh, &prefix, &packages.join("\n"), || {
        let create = cmd!(sh, "micromamba create --yes --quiet --prefix {prefix} --channel conda-forge {packages...}");
        create.run().context("this step needs `micromamba` on PATH, and the conda-forge channel")
    })?;
    Ok(prefix.join("bin"))
}

/// Installs Go, sets its variables in `sh`, and returns its `bin` directory.
pub fn install_go(sh: &Shell) -> Result<PathBuf> {
    sh.set_var("GOCACHE", get_workspace_root().join("target/go-cache"));
    sh.set_var("CGO_ENABLED", "0");
    install_conda_packages(sh, "go", &["go-nocgo=1.26.3"])
}

/// Removes `directory` and runs `install`, unless its stamp file already equals `specification`.
pub fn install_once(
    sh: &Shell,
    directory: &Path,
    specification: &str,
    install: impl FnOnce() -> Result<()>,
) -> Result<()> {
    // A background step of CI may need the same directory.
    sh.create_dir(directory.with_file_name(""))?;
    let lock_file = std::fs::File::create(directory.with_extension("lock"))?;
    lock_file.lock()?;
    let stamp_file = directory.join(".installed");
    if sh.read_file(&stamp_file).is_ok_and(|installed| installed == specification) {
        return Ok(());
    }
    sh.remove_path(directory)?;
    install()?;
    Ok(sh.write_file(stamp_file, specification)?)
}
