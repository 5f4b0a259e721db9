//! Runs the conformance suite on real writers and servers, and the recorder between real clients and servers.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::tools;

const STATA_ADAPTER_DIR: &str = "conformance/adapters/stata-mcp";
const STATA_PYTHON: &str = "target/python/stata-mcp/bin/python";
const SESSION_TESTS_DIR: &str = "crates/auditline-mcp/tests/real";
pub const NODE_SERVERS: &[&str] =
    &["@modelcontextprotocol/server-everything@2026.8.31", "@modelcontextprotocol/server-filesystem@2026.8.31"];

pub fn install_stata_mcp(sh: &Shell) -> Result<PathBuf> {
    tools::install_python_environment(sh, "stata-mcp", &format!("{STATA_ADAPTER_DIR}/requirements.txt"))
}

/// Returns a Python that has the official SDK.
fn install_python_sdk(sh: &Shell) -> Result<PathBuf> {
    Ok(tools::install_python_environment(sh, "mcp", &format!("{SESSION_TESTS_DIR}/requirements.txt"))?.join("python"))
}

/// Returns the command of stata-mcp's adapter for the writer protocol.
pub fn install_stata_writer(sh: &Shell) -> Result<String> {
    install_stata_mcp(sh).map(|_| format!("{STATA_PYTHON} {STATA_ADAPTER_DIR}/adapter.py"))
}

pub fn test_node_writer(sh: &Shell) -> Result<()> {
    tools::require_program(sh, "node", "--version")?;
    run_conformance(
        sh,
        &[
            "--writer",
            "node conformance/adapters/node/writer.mjs",
            "--require",
            "clock,security,snapshot",
            "--strict",
            "--baseline",
            "conformance/adapters/node/baseline.json",
        ],
    )
}

/// Checks that the template passes `--strict`, and that a broken copy fails against the template's baseline.
pub fn test_python_template(sh: &Shell) -> Result<()> {
    tools::require_program(sh, "python3", "--version")?;
    let (auditline, directory) = (tools::build_auditline(sh)?, sh.create_temp_dir()?);
    let _directory_guard = sh.push_dir(directory.path());
    let template = cmd!(sh, "{auditline} conformance --template").read()?;
    sh.write_file("writer.py", &template)?;
    let test = || cmd!(sh, "{auditline} conformance --timeout 120 --writer 'python3 writer.py'").ignore_stdout();
    test().arg("--strict").run()?;
    let test = || test().arg("redact/");
    test().args(["--baseline", "known.json", "--update-baseline"]).run()?;
    sh.write_file("writer.py", template.replace("password|", ""))?;
    let broken = std::process::Command::from(test().args(["--baseline", "known.json"])).output()?;
    ensure!(broken.status.code() == Some(1), "expected exit status 1 for a broken writer, got {}", broken.status);
    Ok(())
}

/// Fails on any difference from the baseline. The version is pinned, so a known failure that passes is a
/// false pass.
pub fn test_stata_writer(sh: &Shell) -> Result<()> {
    let writer = install_stata_writer(sh)?;
    run_conformance(sh, &["--writer", &writer, "--baseline", &format!("{STATA_ADAPTER_DIR}/baseline.json")])
}

pub fn test_stata_server(sh: &Shell) -> Result<()> {
    const PROJECT: &str = "target/stata-project";
    install_stata_mcp(sh)?;
    sh.remove_path(PROJECT)?;
    let project = sh.create_dir(PROJECT)?;
    for file in sh.read_dir(format!("{STATA_ADAPTER_DIR}/project"))? {
        sh.copy_file(file, &project)?;
    }
    let (server, root) =
        (format!("{STATA_PYTHON} {STATA_ADAPTER_DIR}/launch.py {PROJECT} server"), format!("{PROJECT}/.statamcp"));
    let (calls, baseline) =
        (format!("{STATA_ADAPTER_DIR}/calls.json"), format!("{STATA_ADAPTER_DIR}/server-baseline.json"));
    run_conformance(sh, &["--server", &server, "--root", &root, "--calls", &calls, "--baseline", &baseline])
}

/// The example writers get unvalidated calls from the official SDKs, and must still write a valid trail.
pub fn test_examples_in_servers(sh: &Shell) -> Result<()> {
    const SERVERS_DIR: &str = "conformance/tests/servers/real";
    const ROOT: &str = "target/example-trail";
    let python = install_python_sdk(sh)?;
    let packages = tools::install_node_packages(sh, "servers", NODE_SERVERS)?;
    for arguments in [
        [&*python.to_string_lossy(), "-B", &format!("{SERVERS_DIR}/server.py"), ROOT],
        ["node", &format!("{SERVERS_DIR}/server.mjs"), ROOT, &packages.to_string_lossy()],
    ] {
        sh.remove_path(ROOT)?;
        let (server, calls) = (shell_words::join(arguments), format!("{SERVERS_DIR}/calls.json"));
        run_conformance(sh, &["--server", &server, "--root", ROOT, "--calls", &calls])?;
    }
    Ok(())
}

pub fn test_recorder(sh: &Shell) -> Result<()> {
    const ROOT: &str = "target/recorded";
    let python = install_python_sdk(sh)?;
    let servers = tools::install_node_packages(sh, "servers", NODE_SERVERS)?.join(".bin");
    let auditline = tools::build_auditline(sh)?;
    cmd!(sh, "{python} {SESSION_TESTS_DIR}/sessions.py {auditline} {servers}").run()?;

    sh.remove_path(ROOT)?;
    let arguments = [auditline, "record".into(), "--dir".into(), ROOT.into(), servers.join("mcp-server-everything")];
    let server = shell_words::join(arguments.iter().map(|argument: &PathBuf| argument.to_string_lossy()));
    run_conformance(
        sh,
        &["--server", &server, "--root", ROOT, "--calls", &format!("{SESSION_TESTS_DIR}/calls.json"), "--strict"],
    )
}

/// Runs the commands of the operator's guide on a trail of real servers.
pub fn test_guide(sh: &Shell) -> Result<()> {
    let python = install_python_sdk(sh)?;
    let server = tools::install_node_packages(sh, "servers", NODE_SERVERS)?.join(".bin/mcp-server-filesystem");
    tools::prepend_to_path(sh, [tools::build_auditline(sh)?.with_file_name("")])?;
    Ok(cmd!(sh, "{python} -B crates/auditline-cli/tests/guide/main.py docs/guide.md {server}").run()?)
}

fn run_conformance(sh: &Shell, options: &[&str]) -> Result<()> {
    let auditline = tools::build_auditline(sh)?;
    // The long timeout keeps a slow reply on a loaded machine from counting as a hang.
    Ok(cmd!(sh, "{auditline} conformance --timeout 120 {options...}").run()?)
}
