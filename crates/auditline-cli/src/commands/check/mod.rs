mod gate;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;
use auditline_check::{Finding, Options, SchemaArgument, UserSchemas, check_evidence, migrate_v1_fault};
use auditline_gate::{GateMode, ReportFormat};

use super::arguments::EvidenceArgs;
use super::key_files::TrustArgs;
use crate::render::{findings, progress};

const TERMINAL_FINDINGS_PER_RULE: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    evidence: EvidenceArgs,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Also validate each record of this kind against this JSON Schema; repeatable
    ///
    /// KIND is tool-event, security-event, snapshot, checkpoint or span.
    #[arg(long = "schema", value_name = "KIND=FILE")]
    schemas: Vec<SchemaArgument>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    /// List this many findings of each rule, and count the rest [default: 1000, or 10 on a terminal]
    #[arg(long, value_name = "N")]
    max_findings: Option<usize>,
    #[command(flatten)]
    gate: auditline_gate::GateOptions,
    #[command(flatten)]
    trust: TrustArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let gate = args.gate.open(GateMode::Check)?.migrate_faults(migrate_v1_fault);
    let (schemas, trust) = (UserSchemas::load(&args.schemas)?, args.trust.load()?);
    let lock = auditline_seal::lock_against_pruning(&args.evidence.list_paths()?);
    let evidence = args.evidence.find()?;
    args.gate.output_paths().try_for_each(|output| evidence.ensure_outside(output))?;
    let on_terminal =
        (args.format == ReportFormat::Text && io::stdout().is_terminal()).then_some(TERMINAL_FINDINGS_PER_RULE);
    let shown_per_rule = args.max_findings.or(on_terminal).unwrap_or(Options::default().listed_per_rule);
    // A finding that was only counted could not be distinguished from a known one.
    let listed_per_rule = if args.gate.baseline.is_some() { usize::MAX } else { shown_per_rule };
    let report = progress::run_with_progress(&evidence, |progress| {
        let (schemas, trust) = (Some(&schemas), Some(&trust));
        check_evidence(&evidence, &Options { listed_per_rule, progress, at_rest: false, schemas, trust })
    })?;
    drop(lock);

    let has_many_roots = evidence.trees.iter().filter(|tree| tree.is_root).count() > 1;
    let paths: Vec<_> = evidence.trees.iter().map(|tree| tree.path.to_string_lossy()).collect();
    let run = gate::convert_report(&report, &schemas, paths.join(", "), args.strict, has_many_roots);
    gate.finish(&run, args.format, &report, |out, known| match known {
        Some(known) => {
            let is_new = |finding: &Finding| !known.contains(gate::format_id(finding, has_many_roots).as_str());
            findings::write_filtered(out, &report, is_new, shown_per_rule)
        }
        None => findings::write_report(out, &report, args.strict),
    })
}
