//! Names the fault in a field that is already known to be wrong.
//!
//! Each function returns the predicate of a sentence whose subject is the field. A predicate contains no value that
//! varies between records, because the report groups problems by their message.

pub mod id;
pub mod time;
pub mod value;
