//! The arguments that select the output, the evidence and the runs.

use anyhow::Result;
use auditline_evidence::{Catalog, Detail, Evidence, Filter};

use crate::commands::arguments::EvidenceArgs;
use crate::commands::filter::FilterArgs;
use crate::commands::output::{Destination, Output};
use crate::render::limits::print_unknown_names;

#[derive(clap::Args)]
pub struct CommonArgs {
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub evidence: EvidenceArgs,
    #[command(flatten)]
    pub filter: FilterArgs,
}

impl CommonArgs {
    pub fn resolve(&self) -> Result<(Filter, Evidence, Destination)> {
        let (filter, evidence) = (self.filter.to_filter()?, self.evidence.find()?);
        let destination = self.output.resolve(&evidence)?;
        Ok((filter, evidence, destination))
    }
}

/// Reads the catalog, and says on standard error which names in `filter` no run has.
pub fn read_catalog<'e>(evidence: &'e Evidence, filter: &Filter, detail: Detail) -> Result<Catalog<'e>> {
    Ok(Catalog::read(evidence, filter, detail).inspect(|catalog| print_unknown_names(catalog.unknown_names()))?)
}
