//! The runs as a JSON document that can support record-keeping under Article 12 of the EU AI Act.
//!
//! The regulation prescribes no format. This is `log_format_version` 1.0.0, with additional fields for the source
//! location of each value and for missing data.
//!
//! ```no_run
//! use auditline_evidence::{Catalog, Detail, Evidence, Filter};
//! use auditline_export::article12;
//!
//! let evidence = Evidence::find(&[".statamcp"])?;
//! let catalog = Catalog::read(&evidence, &Filter::default(), Detail::Durable)?;
//! article12::write(&catalog, &article12::Article12Options::new("wage-study"), &mut std::io::stdout())?;
//! # Ok::<(), auditline_export::Error>(())
//! ```

mod document;
mod encode;
mod gaps;
mod interaction;
mod mapping;
mod options;
mod packaging;
mod stream;

pub use document::Document;
pub use options::{Article12Options, OperatorDefaults};
pub use packaging::{InvalidRecipient, Packaging, Recipient};
pub use stream::{Split, write, write_split};
