//! Runs the official MCP conformance suite and the official clients, directly and through the HTTP recorder.

use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};
use xshell::{Shell, cmd};

use crate::tools;

const TESTS_DIR: &str = "crates/auditline-http/tests/real";
const SDK2_REQUIREMENTS: &str = "crates/auditline-mcp/tests/real/requirements.txt";
/// The official suite needs Node 22.
const NODE: &str = "nodejs=22";
const NODE_PACKAGES: &[&str] = &[
    "@modelcontextprotocol/client@2.6.0",
    "@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "@modelcontextprotocol/node@2.1.3",
    // For server-everything. With 1.32 its event store fails every resumption.
    "@modelcontextprotocol/sdk@1.30.0",
    "@modelcontextprotocol/server@2.6.0",
    "@modelcontextprotocol/server-everything@2026.8.31",
    "sdk1@npm:@modelcontextprotocol/sdk@1.32.3",
    "zod@4.7.3",
];

pub fn test_transparency(sh: &Shell) -> Result<()> {
    // In the order of the arguments of `main.py`.
    let installations = [
        spawn_installation(|sh| Ok(tools::install_conda_packages(sh, "node", &[NODE])?.join("node"))),
        spawn_installation(|sh| tools::install_node_packages(sh, "transparency", NODE_PACKAGES)),
        spawn_installation(|sh| install_python(sh, "mcp-sdk1", &format!("{TESTS_DIR}/requirements-sdk1.txt"))),
        spawn_installation(|sh| install_python(sh, "mcp", SDK2_REQUIREMENTS)),
    ];
    let results = installations.map(|thread| thread.join().map_err(|_| anyhow!("an installation panicked"))?);
    let paths = results.into_iter().collect::<Result<Vec<PathBuf>>>()?;
    let auditline = tools::build_auditline(sh)?;
    Ok(cmd!(sh, "python3 -B -E {TESTS_DIR}/main.py {auditline} {paths...}").run()?)
}

fn spawn_installation(install: fn(&Shell) -> Result<PathBuf>) -> JoinHandle<Result<PathBuf>> {
    thread::spawn(move || install(&tools::create_shell()?))
}

fn install_python(sh: &Shell, name: &str, requirements: &str) -> Result<PathBuf> {
    Ok(tools::install_python_environment(sh, name, requirements)?.join("python"))
}
