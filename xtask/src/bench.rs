//! Builds and starts the benchmark. It is a separate crate, so other tasks do not compile its dependencies.

use anyhow::Result;
use xshell::cmd;

use crate::bindings::{self, Profile};
use crate::tools;

const SIGNET_PACKAGE: &str = "signet-cli@0.11.0";
const OBSIGNO_PACKAGE: &str = "obsigno==0.3.0";

pub fn run(arguments: &[String]) -> Result<()> {
    let sh = tools::create_shell()?;
    // Built separately, so that the benchmark's dependency features do not change the binary under test.
    cmd!(sh, "cargo build --release --package auditline-cli").run()?;
    Ok(cmd!(sh, "cargo run --release --package auditline-bench -- {arguments...}").run()?)
}

pub fn print_python_path() -> Result<()> {
    let bin_directory =
        tools::install_python_environment(&tools::create_shell()?, "bench", "crates/auditline-bench/requirements.txt")?;
    println!("{}", bin_directory.join("python").display());
    Ok(())
}

/// Installs release builds of the writer packages beside their SDKs, and prints the directory.
pub fn install_packages() -> Result<()> {
    let sh = &tools::create_shell()?;
    let directory = sh.create_dir("target/bench-packages")?;
    let wheel = bindings::build_writer_wheel(sh, Profile::Release)?;
    cmd!(sh, "python3 -m venv {directory}/python").run()?;
    let pip = directory.join("python/bin/pip");
    cmd!(sh, "{pip} install --quiet --requirement bindings/writer-python/tests/requirements.txt").run()?;
    cmd!(sh, "{pip} install --quiet --no-index --force-reinstall {wheel}").run()?;
    let tarball = bindings::build_writer_tarball(sh, Profile::Release)?;
    sh.copy_file("bindings/writer-node/tests/package.json", &directory)?;
    cmd!(sh, "npm install --no-audit --no-fund --loglevel=error --prefix {directory} {tarball}").run()?;
    cmd!(sh, "cargo build --release --package auditline-rmcp --example echo").run()?;
    println!("{}", directory.display());
    Ok(())
}

/// Installs the auditing proxies that `record` is compared with, and prints their directory.
pub fn install_proxies() -> Result<()> {
    let sh = &tools::create_shell()?;
    let directory = sh.create_dir("target/bench-proxies")?;
    let (signet, obsigno) = (directory.join("signet"), directory.join("obsigno"));
    tools::install_once(sh, &signet, SIGNET_PACKAGE, || {
        Ok(cmd!(sh, "cargo install --locked --root {signet} {SIGNET_PACKAGE}").run()?)
    })?;
    tools::install_once(sh, &obsigno, OBSIGNO_PACKAGE, || {
        cmd!(sh, "python3 -m venv {obsigno}").run()?;
        Ok(cmd!(sh, "{obsigno}/bin/pip install --quiet {OBSIGNO_PACKAGE}").run()?)
    })?;
    println!("{}", directory.display());
    Ok(())
}
