//! Turns test results into a CI exit code and reports. Test ids and faults are opaque strings to this crate.
//!
//! A command describes its results as a [`TestRun`]. A [`GateResult`] compares them with a [`Baseline`] of known
//! failures. [`Gate`] adds file access, printing and the exit code for a command line.
//!
//! ```
//! use auditline_gate::{Baseline, TestFailure, TestItem, GateMode, TestRun, FailureSeverity, TestState, GateResult};
//!
//! let failure = TestFailure::new(FailureSeverity::Error, "a password is not redacted");
//! let mut run = TestRun::new(GateMode::Writer, "my-writer 1.0");
//! run.items.push(TestItem { id: "redact/password".into(), state: TestState::Failed(failure) });
//! assert_eq!(GateResult::new(&run, None).exit_code(), 1);
//!
//! let baseline = Baseline::from_run(&run, None, Some("Fixed in the next release"))?;
//! assert_eq!(GateResult::new(&run, Some(&baseline)).exit_code(), 0);
//!
//! // A known failure that passes makes the baseline outdated.
//! run.items[0].state = TestState::Passed;
//! assert_eq!(GateResult::new(&run, Some(&baseline)).exit_code(), 1);
//! # Ok::<(), anyhow::Error>(())
//! ```

mod baseline;
mod command;
pub mod report;
mod result;
mod test_run;

pub use baseline::{Baseline, KnownFailure};
pub use command::{Gate, GateOptions, ReportFormat};
pub use result::{BaselineComparison, GateResult, GatedReport, OutdatedEntry, OutdatedReason};
pub use test_run::{
    FailureLocation, FailureSeverity, GateMode, TestCoverage, TestFailure, TestItem, TestRun, TestState,
};
