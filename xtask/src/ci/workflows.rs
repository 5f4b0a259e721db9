//! Lints our workflows and the one that the docs show, and with them the Action's inputs.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::tools;

const EXAMPLE: &str = "docs/examples/github.yml";
const PUBLISHED_ACTION: &str = concat!("OWNER/auditline@v", env!("CARGO_PKG_VERSION"));

pub fn lint(sh: &Shell) -> Result<()> {
    let bin_directory = tools::install_conda_packages(sh, "actionlint", &["actionlint=1.7.12"])?;
    let workflows = tools::list_tracked_files(sh, &[".github/workflows/*.yml"])?;
    cmd!(sh, "{bin_directory}/actionlint {workflows...}").run()?;
    // actionlint reads `action.yml` only for an action that is named by its path.
    let example = sh.read_file(EXAMPLE)?;
    ensure!(example.contains(PUBLISHED_ACTION), "{EXAMPLE} does not use {PUBLISHED_ACTION}");
    let local = example.replace(PUBLISHED_ACTION, "./");
    Ok(cmd!(sh, "{bin_directory}/actionlint -stdin-filename {EXAMPLE} -").stdin(local).run()?)
}
