//! Statistics of runs, or of the interactions of Article 12 documents.

mod aggregator;
mod document;
mod grouping;
mod identity;
mod model;
mod parts;
mod samples;
mod split;

pub use aggregator::StatsOptions;
use aggregator::{RunSample, RunSource, aggregate};
use auditline_evidence::{Catalog, DecisionKind, Detail, Evidence, Filter, Location};
pub use grouping::Grouping;
use grouping::RunKeys;
pub use model::{Count, DecisionCount, GroupStats, Latency, Outcomes, RunStats, SlowRun, Stats, ToolCount, ToolStats};

use crate::Error;

impl Stats {
    /// Computes the statistics of evidence, or of Article 12 documents.
    pub fn read(evidence: &Evidence, filter: &Filter, options: StatsOptions) -> Result<Self, Error> {
        match document::find_documents(evidence)?.as_slice() {
            [] => Ok(Self::from_catalog(&Catalog::read(evidence, filter, Detail::Summaries)?, options)),
            documents => document::compute_stats(documents, filter, options),
        }
    }

    pub fn from_catalog(catalog: &Catalog<'_>, options: StatsOptions) -> Self {
        let (filter, limits) = (catalog.filter().clone(), catalog.limits().clone());
        aggregate(catalog, options, filter, limits, catalog.unknown_names().to_vec())
    }
}

impl RunSource for Catalog<'_> {
    fn list_runs(&self) -> impl Iterator<Item = RunSample<'_>> {
        self.runs().iter().map(|run| RunSample {
            keys: RunKeys { tool: self.tool(run), time: Some(run.time), attribution: self.attribution(run) },
            status: run.status,
            duration_ms: run.duration_ms(),
            error_type: self.error_type(run),
        })
    }

    fn list_decisions(&self) -> impl Iterator<Item = DecisionKind<'_>> {
        self.decisions()
    }

    fn identify_run(&self, index: usize) -> (String, Location<'static>) {
        let run = &self.runs()[index];
        (run.id.to_string(), self.location(run).into_owned())
    }
}
