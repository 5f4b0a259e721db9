use std::sync::atomic::AtomicU64;

use auditline::RunId;

use crate::summary::DebugDetail;

#[derive(Clone, Copy, Default)]
pub struct ScanOptions<'a> {
    /// No writer is appending, so an incomplete last line is not awaited.
    pub at_rest: bool,
    /// Copy streams, compressed files and UTF-16 to a private temporary file, so that any line can be read again.
    pub spill: bool,
    /// Which debug records are joined to their runs.
    pub debug_detail: DebugDetail,
    /// Intern the actor, server, client and session of each run.
    pub collects_names: bool,
    /// Mark each run that has a line that may hold a secret.
    pub marks_secrets: bool,
    /// Joins only the runs whose id passes this test.
    pub run_filter: Option<&'a (dyn Fn(RunId) -> bool + Sync)>,
    /// Counts the bytes that have been read.
    pub progress: Option<&'a AtomicU64>,
}
