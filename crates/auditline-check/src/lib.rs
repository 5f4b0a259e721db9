//! Applies the rules of Audit v1 to evidence, and reports findings.
//!
//! ```no_run
//! let report = auditline_check::check(&[".statamcp"], &Default::default())?;
//! for finding in &report.findings {
//!     println!("{}: {}: {}", finding.file, finding.rule.id, finding.message);
//! }
//! assert_eq!(report.summary.errors, 0);
//! # Ok::<(), auditline_check::Error>(())
//! ```

mod checker;
mod engine;
mod excerpt;
mod fingerprint;
mod limits;
mod report;
pub mod requirement;
mod rule;
pub mod rules;
mod user_schema;

pub use auditline_evidence::Error;
pub use auditline_seal::Trust;
pub use checker::{Checker, Options, check, check_evidence};
pub use excerpt::Excerpt;
pub use fingerprint::migrate_v1_fault;
pub use report::{Finding, Report, RootSeal, RuleCount, Summary};
pub use rule::{Example, Rule, Severity};
pub use rules::seal::Seals;
pub use user_schema::{SchemaArgument, SchemaViolation, UserSchemas};
