//! Tests seals with Go's verifier, the real stata-mcp, and a kill at each system call.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::subjects::install_stata_writer;
use crate::tools;

const TESTS_DIR: &str = "crates/auditline-seal/tests/real";
const SUMDB_DIR: &str = "golang.org/x/mod/sumdb";

pub fn test_seals(sh: &Shell) -> Result<()> {
    tools::require_program(sh, "strace", "--version")?;
    let (auditline, writer, project) = (tools::build_auditline(sh)?, install_stata_writer(sh)?, sh.create_temp_dir()?);
    let go_directory = tools::install_go(sh)?;
    sh.copy_file(format!("{TESTS_DIR}/verify.go"), project.path())?;
    {
        let _directory_guard = sh.push_dir(project.path());
        // The Go distribution has these packages for its own use, so no module proxy is needed.
        let vendored = std::path::PathBuf::from(cmd!(sh, "{go_directory}/go env GOROOT").read()?)
            .join("src/cmd/vendor")
            .join(SUMDB_DIR);
        for file in
            tools::list_files(&vendored)?.iter().filter(|file| file.starts_with("note") || file.starts_with("tlog"))
        {
            sh.write_file(project.path().join("mod/sumdb").join(file), sh.read_binary_file(vendored.join(file))?)?;
        }
        sh.write_file("mod/go.mod", "module golang.org/x/mod\ngo 1.24\n")?;
        sh.write_file(
            "go.mod",
            "module verify\ngo 1.24\nrequire golang.org/x/mod v0.0.0\nreplace golang.org/x/mod => ./mod\n",
        )?;
        ensure!(cmd!(sh, "{go_directory}/gofmt -l verify.go").read()?.is_empty(), "run gofmt on {TESTS_DIR}/verify.go");
        cmd!(sh, "{go_directory}/go vet .").run()?;
        cmd!(sh, "{go_directory}/go build .").run()?;
    }
    let verifier = project.path().join("verify");
    Ok(cmd!(sh, "python3 -B {TESTS_DIR}/main.py {auditline} {verifier}").args(writer.split(' ')).run()?)
}
