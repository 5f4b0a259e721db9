//! Tests exports and reports with the external programs that consume them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::tools;

pub fn test_age(sh: &Shell) -> Result<()> {
    tools::require_program(sh, "age", "--version")?;
    run_ignored_test(sh, "archives::age_decrypts_an_archive")
}

pub fn test_promtool(sh: &Shell) -> Result<()> {
    tools::require_program(sh, "promtool", "--version")?;
    run_ignored_test(sh, "metrics::promtool_accepts_the_metrics")?;
    run_ignored_test(sh, "metrics::alerts_fire_on_the_first_block_and_burst_of_a_tool")
}

pub fn test_feeds(sh: &Shell) -> Result<()> {
    let bin_directory = tools::install_python_environment(sh, "feeds", "xtask/feeds/requirements.txt")?;
    run_feed_recipes(sh, Some(bin_directory), &["otlp", "loki", "duckdb"])
}

pub fn test_opensearch(sh: &Shell) -> Result<()> {
    let bin_directory = tools::install_conda_packages(sh, "opensearch", &["opensearch=3.5.0"])?;
    sh.set_var("OPENSEARCH_JAVA_HOME", bin_directory.with_file_name("lib/jvm"));
    run_feed_recipes(sh, Some(bin_directory.with_file_name("libexec/opensearch/bin")), &["opensearch"])
}

pub fn test_prometheus(sh: &Shell) -> Result<()> {
    for program in ["prometheus", "prometheus-node-exporter"] {
        let probe = cmd!(sh, "{program} --version").ignore_stdout().ignore_stderr().run();
        probe.with_context(|| format!("this step needs `{program}` on PATH, from the Debian package of that name"))?;
    }
    run_feed_recipes(sh, None, &["prometheus"])
}

pub fn test_spark(sh: &Shell) -> Result<()> {
    cmd!(sh, "java -version").run().context("this step needs Java 17 or later on PATH")?;
    let bin_directory = tools::install_python_environment(sh, "spark", "xtask/feeds/requirements-spark.txt")?;
    run_feed_recipes(sh, Some(bin_directory), &["spark"])
}

/// Runs the recipes of `docs/feeds.md` for `consumers`, with `bin_directory` on the `PATH`.
fn run_feed_recipes(sh: &Shell, bin_directory: Option<PathBuf>, consumers: &[&str]) -> Result<()> {
    for program in ["python3", "curl", "jq"] {
        tools::require_program(sh, program, "--version")?;
    }
    tools::prepend_to_path(sh, [tools::build_auditline(sh)?.with_file_name("")].into_iter().chain(bin_directory))?;
    Ok(cmd!(sh, "python3 -B xtask/feeds/consumers.py {consumers...}").run()?)
}

pub fn test_report(sh: &Shell) -> Result<()> {
    tools::require_program(sh, "chromium", "--version")?;
    sh.set_var("NODE_PATH", tools::install_node_packages(sh, "report", &["puppeteer-core@24.43.1"])?);
    run_ignored_test(sh, "report::browser::report_works_in_chromium")
}

fn run_ignored_test(sh: &Shell, name: &str) -> Result<()> {
    let test = cmd!(sh, "cargo test --locked --workspace --test derived -- --ignored --exact {name}");
    let stdout = test.ignore_status().read()?;
    println!("{stdout}");
    // A name that matches no test would exit with 0.
    ensure!(stdout.contains("test result: ok. 1 passed"), "{name} did not pass");
    Ok(())
}
