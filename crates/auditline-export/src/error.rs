use std::io;
use std::path::PathBuf;

use auditline_evidence::Unread;

/// An error that prevents output. Corrupt lines are not errors: [`Limits`](auditline_evidence::Limits) counts them.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Evidence(#[from] auditline_evidence::Error),
    /// An Article 12 document is truncated or malformed.
    #[error("{0}")]
    Document(Box<Unread>),
    #[error("{} is an Article 12 document, and cannot be counted together with evidence", .0.display())]
    Mixed(PathBuf),
    #[error("cannot write the output")]
    Write(#[from] io::Error),
}
