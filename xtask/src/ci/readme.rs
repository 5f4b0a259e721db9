//! Runs the servers of the README as written.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::tools::get_workspace_root;

const CALLS: &str = r#"{"calls_version": 1, "calls": [{"tool": "list_notes", "ends": "completed"}]}"#;

/// Returns the first code block in `language` of a page, which is relative to the workspace.
pub fn extract_example(sh: &Shell, page: &str, language: &str) -> Result<String> {
    let text = sh.read_file(get_workspace_root().join(page))?;
    let block = text.split_once(&format!("```{language}\n")).and_then(|(_, rest)| rest.split_once("```"));
    Ok(block.with_context(|| format!("{page} has no code block in {language}"))?.0.to_owned())
}

/// Checks that the README's server, which `command` starts in the shell's directory, records a call in `trail`.
pub fn test_server(sh: &Shell, auditline: &Path, command: &str) -> Result<()> {
    sh.write_file("readme-calls.json", CALLS)?;
    let conformance = cmd!(sh, "{auditline} conformance --timeout 120 --strict --server {command} --root trail");
    Ok(conformance.args(["--calls", "readme-calls.json", "list_notes"]).run()?)
}
