//! Runs the pytest and pre-commit recipes of `docs/gate.md` as written, in a temporary repository.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::tools;

const PAGE: &str = "docs/gate.md";
/// Each is a code block of the page, whose first line is a comment with the file name.
const RECIPE_FILES: [&str; 3] = ["conftest.py", "test_writer.py", ".pre-commit-config.yaml"];

/// A user's test that records one call. Run as a script, it writes the trail that the pre-commit hook checks.
const SERVER_TEST: &str = r#"
from datetime import datetime, timezone
from pathlib import Path

from writer import Run

def test_login(audit_root):
    now = datetime.now(timezone.utc)
    run = Run(audit_root, {"tool": "login", "arguments": {"passwd": "t4Rk9wQzXm27"}}, now)
    run.finish({"outcome": "returned", "is_error": False}, now)

if __name__ == "__main__":
    test_login(Path("trail"))
"#;

/// Each recipe's command, then a text of its output with a valid writer, and one with a leaking writer.
const RECIPES: [(&str, &str, &str); 4] = [
    ("pytest test_server.py", "1 passed", "warning[suspected-secret]"),
    ("pytest test_writer.py", "1 passed", "FAIL should redact/passwd"),
    ("pre-commit run auditline-check", "Passed", "warning[suspected-secret]"),
    ("pre-commit run auditline-conformance", "Passed", "FAIL should redact/passwd"),
];

pub fn test_recipes(sh: &Shell) -> Result<()> {
    let bin_directory = tools::install_python_environment(sh, "recipes", "xtask/recipes.txt")?;
    let (auditline, page, directory) = (tools::build_auditline(sh)?, sh.read_file(PAGE)?, sh.create_temp_dir()?);
    tools::prepend_to_path(sh, [auditline.with_file_name(""), bin_directory])?;
    sh.set_var("PRE_COMMIT_HOME", directory.path().join("cache"));
    sh.set_var("PYTHONDONTWRITEBYTECODE", "1");
    sh.change_dir(sh.create_dir(directory.path().join("project"))?);
    cmd!(sh, "git init --quiet").run()?;
    for file in RECIPE_FILES {
        let block = page.split_once(&format!("\n# {file}\n")).and_then(|(_, rest)| rest.split_once("```"));
        sh.write_file(file, block.with_context(|| format!("{PAGE} has no code block for {file}"))?.0)?;
    }
    sh.write_file("test_server.py", SERVER_TEST)?;

    let template = cmd!(sh, "{auditline} conformance --template").read()?;
    stage_writer_and_trail(sh, &template)?;
    for (command, expected_text, _) in RECIPES {
        check_command(sh, command, 0, expected_text)?;
    }
    // A leak of `passwd` violates only a `should` requirement, so a recipe without `--strict` would pass.
    stage_writer_and_trail(sh, &template.replace("passwd|", ""))?;
    for (command, _, expected_text) in RECIPES {
        check_command(sh, command, 1, expected_text)?;
    }
    Ok(())
}

/// Writes `source` to `writer.py`, records a new trail with it, and adds both to the git index.
fn stage_writer_and_trail(sh: &Shell, source: &str) -> Result<()> {
    sh.write_file("writer.py", source)?;
    sh.remove_path("trail")?;
    cmd!(sh, "python3 test_server.py").run()?;
    Ok(cmd!(sh, "git add --all").run()?)
}

fn check_command(sh: &Shell, command: &str, expected_code: i32, expected_text: &str) -> Result<()> {
    let output = cmd!(sh, "sh -c {command}").ignore_status().output()?;
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    ensure!(
        output.status.code() == Some(expected_code) && stdout.contains(expected_text),
        "expected exit status {expected_code} and {expected_text:?} from `{command}`, got {}:\n{stdout}{stderr}",
        output.status
    );
    Ok(())
}
