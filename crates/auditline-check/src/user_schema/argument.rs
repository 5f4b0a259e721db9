//! The value of `--schema`.

use std::path::PathBuf;
use std::str::FromStr;

use auditline::Kind;

/// `KIND=FILE`: a kind of record, and the file of a JSON Schema for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaArgument {
    pub kind: Kind,
    pub path: PathBuf,
}

impl FromStr for SchemaArgument {
    type Err = String;

    fn from_str(argument: &str) -> Result<Self, String> {
        let (name, path) = argument
            .split_once('=')
            .filter(|(_, path)| !path.is_empty())
            .ok_or("expected KIND=FILE, such as tool-event=tenant.schema.json")?;
        let kind = Kind::ALL.into_iter().find(|kind| kind.as_str() == name).ok_or_else(|| {
            format!("unknown kind `{name}`; expected one of {}", Kind::ALL.map(Kind::as_str).join(", "))
        })?;
        Ok(Self { kind, path: path.into() })
    }
}
