use anyhow::{Result, ensure};
use auditline_check::{Checker, Finding, Options, Report, RootSeal, RuleCount, Summary};
use auditline_evidence::discovery::Tree;
use auditline_evidence::{Catalog, Detail, Error as EvidenceError, Evidence};
use auditline_export::report::{
    self, CheckResult, ListedFinding, ReportOptions, RuleFindings, SealCoverage, SealState,
};
use auditline_seal::SealStatus;

use super::common::CommonArgs;
use super::privacy::{Privacy, print_withheld_note};
use crate::commands::key_files::TrustArgs;
use crate::render::limits::{print_seal_warning, print_unknown_names};
use crate::render::print_diagnostic;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  auditline report trail --verifier-key audit.pub --output report.html
  auditline report trail --since 7d --server files --name-actors --keep-key user_intent --output week.html")]
pub struct Args {
    /// The heading of the page
    #[arg(long, value_name = "TEXT", default_value = "Audit trail report")]
    title: String,
    /// The maximum number of runs to list with timelines; the other sections include all runs
    #[arg(long, value_name = "N", default_value_t = 1000)]
    max_runs: usize,
    /// Show the id of each actor instead of a pseudonym; the level still applies to everything else
    #[arg(long = "name-actors")]
    names_actors: bool,
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    privacy: Privacy,
    #[command(flatten)]
    trust: TrustArgs,
}

pub fn run(args: Args) -> Result<()> {
    let _lock = auditline_seal::lock_against_pruning(&args.common.evidence.list_paths()?);
    let (filter, evidence, destination) = args.common.resolve()?;
    let Args { title, max_runs, names_actors, .. } = args;
    let options = ReportOptions { title, max_runs, policy: args.privacy.to_policy()?, names_actors };
    ensure!(
        !destination.is_terminal(),
        "HTML cannot be written to a terminal: give --output report.html, or redirect it"
    );
    let trust = args.trust.load()?;
    let checker = Checker::new(&evidence, &Options { trust: Some(&trust), ..Options::default() });
    print_seal_warning(checker.seals());
    let seal_statements = checker.seals().describe(|index| evidence.trees[index].path.display().to_string());
    let (root_seals, are_seals_intact) = (checker.seals().list_statuses(), checker.seals().is_intact());
    let (catalog, check_report) = Catalog::read_with(&evidence, &filter, Detail::Everything, checker)?;
    print_unknown_names(catalog.unknown_names());
    let check = match check_report {
        // `check` has no result without a run, but the report can still show the sessions.
        Err(EvidenceError::Empty { .. }) if are_seals_intact && has_only_sessions(&evidence, &catalog) => CheckResult {
            is_complete: true,
            seal_statements: seal_statements.into_iter().map(|statement| statement + ".").collect(),
            seals: evidence.trees.iter().map(|tree| convert_seal(&root_seals, tree)).collect(),
            ..CheckResult::default()
        },
        result => convert_report(&result?, &evidence, seal_statements.len()),
    };
    let page = report::render(&evidence, &catalog, check, &options)?;
    destination.write(|out| Ok(out.write_all(page.html.as_bytes())?))?;
    print_withheld_note(page.withheld);
    if page.has_pseudonyms {
        print_diagnostic("note", "actors have pseudonyms such as [ACTOR-1]; to show their ids, give --name-actors");
    }
    Ok(())
}

/// Whether every tree has session records, and none has any other record.
fn has_only_sessions(evidence: &Evidence, catalog: &Catalog<'_>) -> bool {
    let has_sessions = |tree: &Tree| tree.list_session_files().any(|file| file.size != Some(0));
    catalog.limits().lines == 0 && evidence.trees.iter().all(has_sessions)
}

fn convert_report(report: &Report, evidence: &Evidence, seal_statement_count: usize) -> CheckResult {
    let has_many_roots = evidence.trees.len() > 1;
    let convert_finding = |finding: &Finding| ListedFinding {
        file: if has_many_roots { finding.path() } else { finding.file.clone() },
        line: finding.line,
        run_id: finding.run_id,
        message: finding.message.clone(),
    };
    let convert_rule = |&RuleCount { rule, severity, count, .. }| {
        let listed = report.findings.iter().filter(|finding| finding.rule.id == rule.id).map(convert_finding).collect();
        RuleFindings { id: rule.id, severity: severity.to_string(), reason: rule.reason, count, listed }
    };
    let Summary { files, lines, runs, objects, errors, warnings, notes, .. } = report.summary;
    let is_complete = report.is_complete();
    let (mut limits, rules) = (report.limits.clone(), report.rules.iter().map(convert_rule).collect());
    // The statements about seals come last. The verdict rewords them.
    let seal_statements = limits.split_off(limits.len() - seal_statement_count);
    let seals = evidence.trees.iter().map(|tree| convert_seal(&report.seals, tree)).collect();
    CheckResult {
        is_complete,
        runs,
        lines,
        files,
        objects,
        errors,
        warnings,
        notes,
        limits,
        seal_statements,
        seals,
        rules,
    }
}

fn convert_seal(seals: &[RootSeal], tree: &Tree) -> SealState {
    let root = tree.path.display().to_string();
    match seals.iter().find(|seal| seal.root == root).map(|seal| seal.status.clone()) {
        None if tree.is_sealed => SealState::Unusable,
        None => SealState::Absent,
        Some(SealStatus { is_intact: false, .. }) => SealState::Violated,
        Some(SealStatus { trusted_key, sealed_at, anchored_at, sealed_lines, unsealed_lines, removals, .. }) => {
            SealState::Intact(SealCoverage {
                trusted_key,
                sealed_at,
                anchored_at,
                sealed_lines,
                unsealed_lines,
                removals,
            })
        }
    }
}
