//! The steps of `cargo xtask ci`.

mod background;
mod exports;
mod lint;
mod packages;
mod platforms;
mod readers;
mod readme;
mod recipes;
mod rust;
mod schemas;
mod seals;
mod subjects;
mod transparency;
mod workflows;
mod writer_packages;

use anyhow::{Context, Result, ensure};
use xshell::Shell;

pub use self::subjects::{NODE_SERVERS, install_stata_mcp, install_stata_writer};
use crate::{generated, tools};

#[derive(clap::Args)]
pub struct Args {
    /// Add the faulty writers, and the steps that need Python, Node, Go, a C++ compiler, Chromium or a real server
    #[arg(long)]
    all: bool,
    /// Run only these steps
    #[arg(value_parser = DEFAULT_STEPS.iter().chain(EXTENDED_STEPS).chain(NAMED_STEPS).map(|&(name, _)| name).collect::<Vec<_>>())]
    steps: Vec<String>,
}

type Step = (&'static str, fn(&Shell) -> Result<()>);

/// These need only Rust.
const DEFAULT_STEPS: &[Step] = &[
    ("fmt", rust::check_formatting),
    ("generated", |_| generated::update(true)),
    ("schemas-compatible", schemas::check_compatibility),
    ("clippy", rust::lint_workspace),
    ("core-features", rust::lint_core_features),
    ("test", rust::test_workspace),
];

/// These are slow or need other toolchains, and run with `--all` or by name.
const EXTENDED_STEPS: &[Step] = &[
    ("writers", rust::test_writers),
    ("lint-python", lint::lint_python),
    ("lint-javascript", lint::lint_javascript),
    ("lint-shell", lint::lint_shell),
    ("age", exports::test_age),
    ("promtool", exports::test_promtool),
    ("feeds", exports::test_feeds),
    ("report", exports::test_report),
    ("node-writer", subjects::test_node_writer),
    ("python-template", subjects::test_python_template),
    ("recipes", recipes::test_recipes),
    ("example-servers", subjects::test_examples_in_servers),
    ("stata-writer", subjects::test_stata_writer),
    ("comparison", |sh| crate::comparison::update(sh, true)),
    ("stata-server", subjects::test_stata_server),
    ("seals", seals::test_seals),
    ("recorder", subjects::test_recorder),
    ("guide", subjects::test_guide),
    ("transparency", transparency::test_transparency),
    ("validators", schemas::check_validators),
    ("json-parse", readers::check_json_parse_fails),
    ("bindings-python", readers::test_python),
    ("bindings-typescript", readers::test_typescript),
    ("bindings-go", readers::test_go),
    ("package-python", writer_packages::test_python),
    ("package-node", writer_packages::test_node),
    ("package-rmcp", writer_packages::test_rmcp),
    ("lint-workflows", workflows::lint),
    ("packages", packages::test_installation),
    ("fuzz", crate::fuzz::run_smoke_test),
];

/// These start a large server or compile for other platforms, and run only by name.
const NAMED_STEPS: &[Step] = &[
    ("feeds-opensearch", exports::test_opensearch),
    ("feeds-prometheus", exports::test_prometheus),
    ("feeds-spark", exports::test_spark),
    ("platforms", platforms::check_types),
    ("wine", platforms::test_under_wine),
];

/// These mostly compile, each in a target directory of its own. With `--all` they run at a low priority beside the
/// other steps, many of which leave a core idle.
const BACKGROUND_STEPS: [&str; 2] = ["packages", "fuzz"];

/// Runs every selected step, even after one fails, so that one run reports all failures.
pub fn run(args: &Args) -> Result<()> {
    let runs_all = args.all && args.steps.is_empty();
    let includes_extended = args.all || !args.steps.is_empty();
    let steps = DEFAULT_STEPS.iter().chain(EXTENDED_STEPS.iter().filter(|_| includes_extended));
    let steps = steps.chain(NAMED_STEPS.iter().filter(|_| !args.steps.is_empty()));
    let steps = steps.filter(|(name, _)| args.steps.is_empty() || args.steps.iter().any(|step| step == name));
    let (mut failed, background) = (Vec::new(), runs_all.then(|| background::spawn_steps(&BACKGROUND_STEPS)));
    for &(name, step) in steps.filter(|(name, _)| !(runs_all && BACKGROUND_STEPS.contains(name))) {
        eprintln!("\n== {name}");
        let result = step(&tools::create_shell()?);
        restore_blocking_output();
        if let Err(error) = result.with_context(|| format!("step `{name}` failed")) {
            eprintln!("error: {error:#}");
            failed.push(name);
        }
    }
    failed.extend(background.map(background::join_steps).transpose()?.into_iter().flatten());
    ensure!(failed.is_empty(), "some steps failed; rerun them with `cargo xtask ci {}`", failed.join(" "));
    Ok(())
}

/// Node makes an inherited pipe non-blocking, and leaves it so when it is killed. A write to the full pipe then fails.
fn restore_blocking_output() {
    #[cfg(unix)]
    {
        rustix::io::ioctl_fionbio(std::io::stdout(), false).ok();
        rustix::io::ioctl_fionbio(std::io::stderr(), false).ok();
    }
}
