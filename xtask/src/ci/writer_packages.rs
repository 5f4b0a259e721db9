//! Tests the packages that write a trail. The Python and Node ones are installed into an empty project.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, TempDir, cmd};

use super::readme;
use crate::bindings::{self, Profile};
use crate::tools::{self, get_workspace_root, list_tracked_files};

pub fn test_python(sh: &Shell) -> Result<()> {
    let wheel = bindings::build_writer_wheel(sh, Profile::Debug)?;
    let (auditline, project) = enter_empty_project(sh)?;
    let tests = get_workspace_root().join("bindings/writer-python/tests");
    cmd!(sh, "python3 -m venv venv").run()?;
    cmd!(sh, "venv/bin/pip install --quiet --no-index {wheel}").run()?;
    // This runs before the SDKs are installed, since the plain writer must not need them.
    test_writer(sh, &auditline, &format_command("venv/bin/python", &[&tests.join("adapter.py")]))?;

    cmd!(sh, "venv/bin/pip install --quiet --no-compile --requirement {tests}/requirements.txt").run()?;
    sh.set_var("PYTHONPYCACHEPREFIX", project.path().join("bytecode"));
    cmd!(sh, "venv/bin/python -m pytest --quiet {tests}").run()?;
    for server in ["mcp_server.py", "fastmcp_server.py"] {
        let command = format_command("venv/bin/python", &[&tests.join("servers").join(server)]);
        test_server(sh, &auditline, &command, &tests.join("servers/calls.json"))?;
    }
    // In a session, the SDK never answers one of the ids 42 and "42", which would cost a whole timeout.
    let http_server = cmd!(sh, "venv/bin/python {tests}/servers/http_server.py");
    test_http_server(sh, &auditline, http_server, "stateless", &tests.join("servers/calls.json"), true)?;
    sh.write_file("server.py", readme::extract_example(sh, "README.md", "python")?)?;
    readme::test_server(sh, &auditline, "venv/bin/python server.py")?;
    // With the SDKs installed, this checks the package's types as a user's project sees them.
    let mypy = tools::install_python_environment(&tools::create_shell()?, "lint", "xtask/lint/requirements.txt")?;
    Ok(cmd!(sh, "{mypy}/mypy --strict --python-executable venv/bin/python server.py").run()?)
}

pub fn test_node(sh: &Shell) -> Result<()> {
    const TESTS_DIR: &str = "bindings/writer-node/tests";
    let (tarball, files) = (bindings::build_writer_tarball(sh, Profile::Debug)?, list_tracked_files(sh, &[TESTS_DIR])?);
    let (auditline, _project) = enter_empty_project(sh)?;
    for file in &files {
        sh.write_file(file.strip_prefix(TESTS_DIR)?, sh.read_binary_file(get_workspace_root().join(file))?)?;
    }
    cmd!(sh, "npm install --no-audit --no-fund --loglevel=error {tarball}").run()?;
    test_writer(sh, &auditline, "node adapter.mjs")?;
    let tests = sh.read_dir(".")?.into_iter().filter(|file| file.to_string_lossy().ends_with(".test.mjs"));
    cmd!(sh, "node --test --test-reporter=spec {tests...}").env("AUDITLINE_REPOSITORY", get_workspace_root()).run()?;
    for command in ["node servers/sdk1.mjs", "node servers/sdk2.mjs"] {
        test_server(sh, &auditline, command, Path::new("servers/calls.json"))?;
    }
    // Over HTTP the SDK rounds large numbers before any hook, which fails two `should` cases.
    test_http_server(
        sh,
        &auditline,
        cmd!(sh, "node servers/http.mjs"),
        "handler",
        Path::new("servers/calls.json"),
        false,
    )?;
    sh.write_file("server.mjs", readme::extract_example(sh, "README.md", "js")?)?;
    readme::test_server(sh, &auditline, "node server.mjs")
}

/// The step `packages` builds the README's server with the packaged crate.
pub fn test_rmcp(sh: &Shell) -> Result<()> {
    let command = format_command(&tools::get_binary_path("examples/notes")?.to_string_lossy(), &[]);
    test_server(sh, &tools::build_auditline(sh)?, &command, Path::new("bindings/rmcp/examples/calls.json"))
}

/// Makes a new directory current, and removes Rust from `PATH`. Returns the `auditline` binary, and the directory.
fn enter_empty_project(sh: &Shell) -> Result<(PathBuf, TempDir)> {
    let (auditline, project) = (tools::build_auditline(sh)?, sh.create_temp_dir()?);
    sh.change_dir(project.path());
    sh.set_var("AUDITLINE", &auditline);
    // The directory of `cargo` may also hold Python or Node, so the programs are shadowed.
    for program in ["cargo", "rustc"] {
        sh.write_file(format!("no-rust/{program}"), "#!/bin/sh\nexit 127\n")?;
        cmd!(sh, "chmod +x no-rust/{program}").quiet().run()?;
    }
    tools::prepend_to_path(sh, [project.path().join("no-rust")])?;
    Ok((auditline, project))
}

fn format_command(program: &str, arguments: &[&Path]) -> String {
    shell_words::join(std::iter::once(program.into()).chain(arguments.iter().map(|path| path.to_string_lossy())))
}

fn test_writer(sh: &Shell, auditline: &Path, command: &str) -> Result<()> {
    let conformance = cmd!(sh, "{auditline} conformance --timeout 120 --strict --writer {command}");
    Ok(conformance.args(["--require", "clock,security,snapshot,threads"]).run()?)
}

/// `command` takes the evidence root as a further argument.
fn test_server(sh: &Shell, auditline: &Path, command: &str, calls: &Path) -> Result<()> {
    let directory = sh.create_temp_dir()?;
    let root = directory.path().join("trail");
    let command = format!("{command} {}", shell_words::quote(&root.to_string_lossy()));
    Ok(cmd!(sh, "{auditline} conformance --timeout 120 --strict --server {command} --root {root} --calls {calls}")
        .run()?)
}

/// `server` takes the evidence root and `mode` as further arguments, and prints its URL.
fn test_http_server(
    sh: &Shell,
    auditline: &Path,
    server: Cmd<'_>,
    mode: &str,
    calls: &Path,
    is_strict: bool,
) -> Result<()> {
    let directory = sh.create_temp_dir()?;
    let (root, strict) = (directory.path().join("trail"), is_strict.then_some("--strict"));
    let mut child = Command::from(server.arg(&root).arg(mode)).stdout(Stdio::piped()).spawn()?;
    let url = child.stdout.take().and_then(|stdout| BufReader::new(stdout).lines().next()?.ok());
    let result = url.context("the server printed no URL").and_then(|url| {
        Ok(cmd!(sh, "{auditline} conformance --timeout 120 {strict...} --server {url} --root {root} --calls {calls}")
            .run()?)
    });
    child.kill().and_then(|()| child.wait())?;
    result
}
