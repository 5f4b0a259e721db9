//! The limit on the number of ledgers, which clients could otherwise raise with arbitrary tool names.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::error::WriteError;
use crate::layout::LEDGER_SUFFIX;

const MAX_LEDGERS: usize = 10_000;
/// The number of requests between two counts. Other processes also create and remove ledgers.
const RECOUNT_INTERVAL: usize = 100;

#[derive(Default)]
pub(super) struct LedgerQuota {
    ledger_count: usize,
    requests_until_recount: usize,
}

impl LedgerQuota {
    /// Returns whether `directory` may get another ledger, and counts that ledger if so.
    pub(super) fn try_reserve(&mut self, directory: &Path) -> Result<bool, WriteError> {
        if self.requests_until_recount == 0 {
            *self = Self { ledger_count: count_ledgers(directory)?, requests_until_recount: RECOUNT_INTERVAL };
        }
        self.requests_until_recount -= 1;
        let is_available = self.ledger_count < MAX_LEDGERS;
        self.ledger_count += usize::from(is_available);
        Ok(is_available)
    }
}

fn count_ledgers(directory: &Path) -> Result<usize, WriteError> {
    let is_ledger = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().ends_with(LEDGER_SUFFIX.as_bytes());
    match fs::read_dir(directory) {
        // A directory may allow writing but not listing.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(0),
        entries => Ok(entries.map_err(WriteError::wrap("list", directory))?.flatten().filter(is_ledger).count()),
    }
}
