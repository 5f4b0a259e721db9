//! Development tasks, run as `cargo xtask <task>`.

mod bench;
mod bindings;
mod ci;
mod comparison;
mod fuzz;
mod generated;
mod publish;
mod redaction;
mod tools;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Development tasks for auditline")]
enum Task {
    /// Test a writer against the golden corpus
    Conformance(Box<auditline_conformance::ConformanceArgs>),
    /// Regenerate the schemas, and the generated docs
    Schema {
        /// Change nothing, and fail if a file is out of date
        #[arg(long)]
        check: bool,
    },
    /// Regenerate docs/comparison.md; needs Python
    Comparison,
    /// Build the Python wheels and the npm tarballs into target/bindings; needs Python and Node
    Bindings,
    /// Run the fuzz targets; needs a C++ compiler
    Fuzz(fuzz::Args),
    /// Benchmark auditline against other implementations
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Measure the redactor on real source and on labelled cases; needs Python and Node
    Redaction(redaction::Args),
    /// Set up the Python that some benchmarks need, and print its path
    #[command(hide = true)]
    BenchPython,
    /// Set up the packages that some benchmarks measure, and print their directory
    #[command(hide = true)]
    BenchPackages,
    /// Install the auditing proxies that a benchmark compares with, and print their directory
    #[command(hide = true)]
    BenchProxies,
    /// Publish the crates that crates.io lacks, and wait for its rate limit
    Publish,
    /// Run the formatter, the linter and the tests
    Ci(ci::Args),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Conformance(args) => auditline_conformance::run(&args, &["cargo", "xtask"]),
        Task::Schema { check } => generated::update(check).map(|()| ExitCode::SUCCESS),
        Task::Comparison => {
            tools::create_shell().and_then(|sh| comparison::update(&sh, false)).map(|()| ExitCode::SUCCESS)
        }
        Task::Bindings => bindings::run().map(|()| ExitCode::SUCCESS),
        Task::Fuzz(args) => fuzz::run(&args),
        Task::Bench { arguments } => bench::run(&arguments).map(|()| ExitCode::SUCCESS),
        Task::Redaction(args) => redaction::run(&args).map(|()| ExitCode::SUCCESS),
        Task::BenchPython => bench::print_python_path().map(|()| ExitCode::SUCCESS),
        Task::BenchPackages => bench::install_packages().map(|()| ExitCode::SUCCESS),
        Task::BenchProxies => bench::install_proxies().map(|()| ExitCode::SUCCESS),
        Task::Publish => publish::run().map(|()| ExitCode::SUCCESS),
        Task::Ci(args) => ci::run(&args).map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
