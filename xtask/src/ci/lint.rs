//! Lints every tracked Python, JavaScript and shell file, and checks the types of all but tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools::{self, list_tracked_files};

const NODE_LINTERS: &[&str] =
    &["@eslint/js@9.39.5", "@types/node@20.19.43", "eslint@9.39.5", "globals@17.16.0", "typescript@5.9.3"];

pub fn lint_python(sh: &Shell) -> Result<()> {
    let bin_directory = tools::install_python_environment(sh, "lint", "xtask/lint/requirements.txt")?;
    let files = &list_tracked_files(sh, &["*.py"])?;
    cmd!(sh, "{bin_directory}/ruff check {files...}").run()?;
    cmd!(sh, "{bin_directory}/ruff format --check {files...}").run()?;
    for sources in group_sources_by_directory(files) {
        cmd!(sh, "{bin_directory}/mypy --config-file xtask/lint/mypy.ini {sources...}").run()?;
    }
    Ok(())
}

/// A `.mjs` or `.cjs` file runs in Node, and a `.js` file in a browser.
pub fn lint_javascript(sh: &Shell) -> Result<()> {
    let packages = tools::install_node_packages(sh, "lint", NODE_LINTERS)?;
    let files = &list_tracked_files(sh, &["*.js", "*.mjs", "*.cjs"])?;
    cmd!(sh, "{packages}/.bin/eslint --config xtask/lint/eslint.config.cjs --max-warnings 0 {files...}")
        .env("NODE_PATH", &packages)
        .run()?;
    for sources in group_sources_by_directory(files) {
        let tsc_options =
            "--allowJs --checkJs --strict --noEmit --skipLibCheck --module node16 --target es2023".split(' ');
        cmd!(sh, "{packages}/.bin/tsc {tsc_options...} --typeRoots {packages}/@types {sources...}").run()?;
    }
    Ok(())
}

pub fn lint_shell(sh: &Shell) -> Result<()> {
    tools::require_program(sh, "shellcheck", "--version")?;
    // Scripts such as `.ci/run` have no extension, so they are detected by their shebang.
    let scripts = cmd!(sh, "git grep -I -l -E '^#!.*\\b(ba)?sh\\b'").read()?;
    let is_script = |file: &&str| sh.read_file(file).is_ok_and(|text| text.starts_with("#!"));
    let scripts = scripts.lines().filter(is_script);
    Ok(cmd!(sh, "shellcheck {scripts...}").run()?)
}

/// Each directory is type-checked separately, because two may define modules with the same name.
fn group_sources_by_directory(files: &[PathBuf]) -> impl Iterator<Item = Vec<&PathBuf>> {
    let is_source = |file: &&PathBuf| !file.starts_with("xtask/lint") && !file.iter().any(|part| part == "tests");
    let mut directories: BTreeMap<Option<&Path>, Vec<_>> = BTreeMap::new();
    for file in files.iter().filter(is_source) {
        directories.entry(file.parent()).or_default().push(file);
    }
    directories.into_values()
}
