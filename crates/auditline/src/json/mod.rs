//! JSON values stored as validated source text.
//!
//! Evidence contains values that a parsed tree would alter or reject: 400-digit integers, `1e999`, unpaired
//! surrogates, hundreds of nested arrays. These types borrow the source text instead, so they are lossless and
//! are decoded only on access.
//!
//! ```
//! use auditline::json::Json;
//!
//! let arguments = Json::parse(r#"{"n": 9007199254740993, "path": "a.do"}"#)?;
//! assert_eq!(arguments.get("n").unwrap().as_str(), "9007199254740993");
//! assert_eq!(arguments.get("path").unwrap().as_text().unwrap(), "a.do");
//! # Ok::<(), auditline::json::SyntaxError>(())
//! ```

mod edit;
mod error;
mod index;
mod keys;
pub mod lenient;
mod lex;
mod number;
mod scan;
mod specials;
mod text;
mod value;
mod walk;

pub(crate) use edit::{ObjectEditor, join_lines, offset_in, push_on_one_line, with_member};
pub use error::{MAX_DEPTH, SyntaxError, SyntaxKind};
pub(crate) use index::MemberIndex;
pub(crate) use keys::KeyTable;
pub(crate) use lex::is_whitespace;
pub use number::{Integer, Number};
pub(crate) use scan::Scanner;
pub use text::Text;
pub use value::{Json, Object, Type};
pub(crate) use walk::{RawMember, parse_member_at, raw_items, raw_members};
pub use walk::{Token, Tokens};
