//! Building blocks of the secret scanner, which the personal-data scanner in `auditline-export` shares.
//!
//! This module is internal: its API has no stability guarantee.

mod bytes;
mod walk;

pub(super) use bytes::WordList;
pub use bytes::{is_in_list, skip_backward, skip_forward, split_words};
pub use walk::{Container, Visitor, parse_embedded_json, walk_json};
