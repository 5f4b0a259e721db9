use std::io::{self, Write};

use anyhow::{Context, Result};
use auditline_check::rules;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  auditline rules unfinished-run")]
pub struct Args {
    /// The rule to explain [default: list them all]
    id: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut out = io::stdout().lock();
    if let Some(id) = &args.id {
        let rule = rules::all().find(|rule| rule.id == id);
        let rule = rule.with_context(|| format!("there is no rule `{id}`; `auditline rules` lists them"))?;
        return Ok(out.write_all(rules::render_entry(rule).as_bytes())?);
    }
    let width = rules::all().map(|rule| rule.id.len()).max().unwrap_or(0);
    for (subject, rules) in rules::BY_SUBJECT {
        writeln!(out, "{subject}")?;
        for rule in *rules {
            let first_sentence = rule.reason.split_inclusive(". ").next().unwrap_or_default().trim_end();
            writeln!(out, "  {:width$}  {:7}  {first_sentence}", rule.id, rule.severity)?;
        }
    }
    Ok(())
}
