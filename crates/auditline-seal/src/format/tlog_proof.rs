//! C2SP tlog-proof, with the leaf's data as `extra`.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::checkpoint::Checkpoint;
use super::merkle::{Hash, hash_leaf, is_included};
use super::{FormatError, decode_base64, parse_decimal};

const HEADER: &str = "c2sp.org/tlog-proof@v1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlogProof {
    pub leaf_data: Vec<u8>,
    pub index: u64,
    pub path: Vec<Hash>,
    pub checkpoint: Checkpoint,
}

impl TlogProof {
    /// Whether the leaf is in the tree of the checkpoint. It does not verify the signature.
    pub fn is_leaf_included(&self) -> bool {
        let head = self.checkpoint.head();
        is_included(hash_leaf(&self.leaf_data), self.index, &self.path, head.size, &head.root)
    }
}

impl FromStr for TlogProof {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let parse = || {
            let (body, checkpoint) = text.split_once("\n\n")?;
            let mut lines = body.split('\n');
            lines.next().filter(|&line| line == HEADER)?;
            let leaf_data = BASE64_STANDARD.decode(lines.next()?.strip_prefix("extra ")?).ok()?;
            let index = parse_decimal(lines.next()?.strip_prefix("index ")?)?;
            Some((leaf_data, index, lines.map(decode_base64).collect::<Option<_>>()?, checkpoint))
        };
        let (leaf_data, index, path, checkpoint) =
            parse().ok_or(FormatError("expected a c2sp.org/tlog-proof@v1 with `extra`, `index` and base64 hashes"))?;
        Ok(Self { leaf_data, index, path, checkpoint: checkpoint.parse()? })
    }
}

impl fmt::Display for TlogProof {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{HEADER}\nextra {}\nindex {}", BASE64_STANDARD.encode(&self.leaf_data), self.index)?;
        self.path.iter().try_for_each(|hash| writeln!(out, "{}", BASE64_STANDARD.encode(hash)))?;
        write!(out, "\n{}", self.checkpoint)
    }
}
