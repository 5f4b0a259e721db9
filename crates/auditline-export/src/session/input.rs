//! Reads the session records and the runs.

use auditline_evidence::session::SessionLog;
use auditline_evidence::{Analysis, Catalog, Detail, Error, Evidence, Filter, Limits};

pub struct SessionInput<'e, T> {
    pub log: SessionLog,
    /// All runs and the result of the analysis. `None` if the evidence has only session records.
    pub runs: Option<(Catalog<'e>, T)>,
    pub limits: Limits,
}

impl<'e, T> SessionInput<'e, T> {
    /// Fails if the evidence holds no record of any kind.
    pub fn read(evidence: &'e Evidence, analysis: impl Analysis<Output = T>) -> Result<Self, Error> {
        // The scan extracts the session records of a stream.
        let runs = Catalog::read_with(evidence, &Filter::default(), Detail::Summaries, analysis);
        let log = SessionLog::read(evidence)?;
        let has_record =
            !log.sessions().is_empty() || !log.definitions().is_empty() || log.limits().removed_sessions > 0;
        match (runs, log.limits().unread.first()) {
            (Ok(runs), _) => Ok(Self { limits: runs.0.limits().clone(), runs: Some(runs), log }),
            (Err(Error::Empty { .. }), _) if has_record => {
                let is_sealed = evidence.trees.iter().all(|tree| tree.is_sealed);
                Ok(Self { log, runs: None, limits: Limits { is_sealed, ..Limits::default() } })
            }
            (Err(Error::Empty { .. }), Some(unread)) => Err(Error::NoRecord(unread.clone().into())),
            (Err(error), _) => Err(error),
        }
    }
}
