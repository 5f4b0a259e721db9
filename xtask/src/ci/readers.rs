//! Uses the bindings as a user would, each in an empty project outside the workspace.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use auditline::Kind;
use xshell::{Cmd, Shell, cmd};

use super::readme::extract_example;
use crate::bindings;
use crate::tools::{self, get_workspace_root, list_tracked_files};

const FIXTURES: &str = "crates/auditline-check/tests/fixtures";
/// The real trees in which every line is a valid record.
const VALID_TREES: [&str; 6] = ["ordinary", "command-line", "rotation", "killed", "leaks", "unaudited-names"];
/// The number of generated records. About half have one invalid field.
const SAMPLE_COUNT: usize = 3000;

const QUICKTYPE: &str = "quicktype@26.0.0";
const QUICKTYPE_OPTIONS: &str = "--src-lang schema --lang go --package audit --just-types-and-package \
    --quiet --out audit/records.go \
    schema/v1/tool-event-flat.schema.json schema/v1/security-event.schema.json \
    schema/v1/snapshot.schema.json schema/v1/checkpoint.schema.json schema/v1/span.schema.json";

pub fn test_python(sh: &Shell) -> Result<()> {
    let (wheel, bin_directory) = (bindings::build_wheel(sh)?, bindings::install_python_tools(sh)?);
    check_sdist(sh, &bin_directory, &wheel)?;
    let project = sh.create_temp_dir()?;
    sh.copy_file("bindings/python/example/adapter.py", project.path())?;
    sh.write_file(project.path().join("example.py"), extract_example(sh, "bindings/python/README.md", "python")?)?;
    sh.change_dir(project.path());
    cmd!(sh, "python3 -m venv --without-pip venv").run()?;
    cmd!(sh, "{bin_directory}/pip --python venv/bin/python install --quiet {wheel}").run()?;
    cmd!(sh, "{bin_directory}/mypy --strict --python-executable venv/bin/python adapter.py example.py").run()?;
    run_example(sh, cmd!(sh, "venv/bin/python example.py"))?;
    check_reader_passes(sh, "venv/bin/python adapter.py")
}

pub fn test_typescript(sh: &Shell) -> Result<()> {
    let (tarball, packages) = (bindings::build_tarball(sh)?, bindings::install_node_tools(sh)?);
    check_unbuilt_source_is_refused(sh)?;
    let files = list_tracked_files(sh, &["*.ts", "*.mts"])?;
    cmd!(sh, "{packages}/.bin/eslint --config xtask/lint/eslint.typescript.cjs --max-warnings 0 {files...}")
        .env("NODE_PATH", &packages)
        .run()?;
    let project = sh.create_temp_dir()?;
    sh.copy_file("bindings/typescript/adapter.mts", project.path())?;
    sh.write_file(project.path().join("example.mts"), extract_example(sh, "bindings/typescript/README.md", "js")?)?;
    sh.change_dir(project.path());
    sh.write_file("package.json", "{}")?;
    cmd!(sh, "npm install --no-audit --no-fund --loglevel=error {tarball}").run()?;
    let tsc_options = "--strict --module node16 --target es2023 --types node".split(' ');
    cmd!(sh, "{packages}/.bin/tsc {tsc_options...} --typeRoots {packages}/@types adapter.mts example.mts").run()?;
    run_example(sh, cmd!(sh, "node example.mjs"))?;
    check_reader_passes(sh, "node adapter.mjs")
}

/// Checks that the sdist, unpacked outside the repository, builds a wheel identical to `expected_wheel`.
fn check_sdist(sh: &Shell, bin_directory: &Path, expected_wheel: &Path) -> Result<()> {
    let directory = sh.create_temp_dir()?;
    let source = bindings::stage_sources(sh, "python", &directory.path().join("checkout"))?;
    // Without `--wheel`, `build` creates the sdist, and then the wheel from it.
    cmd!(sh, "{bin_directory}/python -m build --quiet --no-isolation {source}").run()?;
    let wheel = source.join("dist").join(expected_wheel.file_name().context("the wheel's path has no file name")?);
    let is_identical = sh.read_binary_file(wheel)? == sh.read_binary_file(expected_wheel)?;
    ensure!(is_identical, "the wheel built from the sdist differs from {}", expected_wheel.display());
    Ok(())
}

/// Checks that `npm install DIRECTORY` fails with advice if the directory's own dependencies are not installed.
fn check_unbuilt_source_is_refused(sh: &Shell) -> Result<()> {
    let directory = sh.create_temp_dir()?;
    let source = bindings::stage_sources(sh, "typescript", &directory.path().join("checkout"))?;
    sh.write_file(directory.path().join("project/package.json"), "{}")?;
    let _directory_guard = sh.push_dir(directory.path().join("project"));
    let output = cmd!(sh, "npm install --no-audit --no-fund {source}").ignore_status().output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let is_refused = !output.status.success() && stderr.contains("run `npm install` in");
    ensure!(is_refused, "expected a failure that advises `npm install`, got {}:\n{stderr}", output.status);
    Ok(())
}

pub fn test_go(sh: &Shell) -> Result<()> {
    let documented = sh.read_file("docs/schemas.md")?.replace("\\\n", "");
    let documented = documented.split_whitespace().collect::<Vec<_>>().join(" ");
    let command = format!("npx {QUICKTYPE} {QUICKTYPE_OPTIONS}");
    ensure!(documented.contains(&command), "docs/schemas.md does not contain the command `{command}`");

    let packages = tools::install_node_packages(sh, "quicktype", &[QUICKTYPE])?;
    let bin_directory = tools::install_go(sh)?;
    let (auditline, project) = (tools::build_auditline(sh)?, sh.create_temp_dir()?);
    sh.copy_file("bindings/go/decode.go", project.path())?;
    sh.change_dir(project.path());
    sh.create_dir("audit")?;
    cmd!(sh, "{auditline} schema --output schema").run()?;
    cmd!(sh, "{packages}/.bin/quicktype").args(QUICKTYPE_OPTIONS.split(' ')).run()?;
    cmd!(sh, "{bin_directory}/go mod init example").ignore_stderr().run()?;
    ensure!(cmd!(sh, "{bin_directory}/gofmt -l decode.go").read()?.is_empty(), "run gofmt on bindings/go/decode.go");
    cmd!(sh, "{bin_directory}/go vet ./...").run()?;
    let trees = VALID_TREES.map(|tree| get_workspace_root().join(FIXTURES).join(tree));
    Ok(cmd!(sh, "{bin_directory}/go run . {trees...}").run()?)
}

/// Checks that a naive `JSON.parse` reader fails the suite, and that the report states each cause.
pub fn check_json_parse_fails(sh: &Shell) -> Result<()> {
    tools::require_program(sh, "node", "--version")?;
    let output =
        create_conformance_command(sh, "node conformance/adapters/json-parse/reader.mjs")?.ignore_status().output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    ensure!(output.status.code() == Some(1), "expected exit status 1, got {}:\n{report}", output.status);
    for expected in [
        "`unsupported-version` is read as a record",
        "`repeated-key` is read as a record",
        "`invalid-record` is read as a record",
        "`torn` is rejected for the wrong reason",
        "a number is rounded to a double",
    ] {
        ensure!(report.contains(expected), "the report does not contain {expected:?}:\n{report}");
    }
    ensure!(!report.contains("read-valid"), "the report has an unexpected `read-valid` failure:\n{report}");
    Ok(())
}

fn create_conformance_command<'a>(sh: &'a Shell, reader: &str) -> Result<Cmd<'a>> {
    let xtask = std::env::current_exe()?;
    // The long timeout keeps a slow reply on a loaded machine from counting as a hang.
    Ok(cmd!(sh, "{xtask} conformance --reader {reader} --timeout 120"))
}

/// Checks that `reader` passes the built-in corpus and a corpus of generated valid and invalid records.
fn check_reader_passes(sh: &Shell, reader: &str) -> Result<()> {
    create_conformance_command(sh, reader)?.arg("--strict").run()?;
    let samples: Vec<_> = auditline_testkit::generate_samples(2).take(SAMPLE_COUNT).collect();
    let mut cases = "auditline reader cases 1\n".to_owned();
    for kind in Kind::ALL {
        writeln!(cases, "case generated/{kind} read-exact {kind}: Generated valid and invalid records")?;
        for sample in samples.iter().filter(|sample| sample.kind == kind) {
            let class = match sample.defect.as_deref() {
                None => "record",
                Some("schema_version") => "unsupported-version",
                Some(_) => "invalid-record",
            };
            writeln!(cases, "{class} {}", sample.line.replace('<', "<x3c>"))?;
        }
    }
    sh.write_file("generated.txt", cases)?;
    Ok(create_conformance_command(sh, reader)?.args(["--strict", "--corpus", "generated.txt"]).run()?)
}

/// Runs the example, which prints a ledger's failed runs, on a ledger with exactly one.
fn run_example(sh: &Shell, example: Cmd<'_>) -> Result<()> {
    let ledger = get_workspace_root().join(FIXTURES).join("command-line/audit/stata_do.jsonl");
    sh.copy_file(ledger, sh.create_dir(".statamcp/audit")?)?;
    let stdout = example.read()?;
    ensure!(stdout.lines().count() == 1 && stdout.contains(r#""event":"failed""#), "the example printed {stdout}");
    Ok(())
}
