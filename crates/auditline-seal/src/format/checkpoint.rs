//! The two signed notes of a seal: the C2SP tlog-checkpoint, and the handover to a new key.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::key::{SigningKey, VerifierKey};
use super::merkle::Hash;
use super::note::{Note, SIGNATURE_PREFIX};
use super::{FormatError, decode_base64, parse_decimal};

/// The first line of a handover. An origin has no space, so a handover is never a checkpoint.
const HANDOVER_TITLE: &str = "auditline key handover 1";

/// The state of a seal's Merkle tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeHead {
    /// Identifies the seal: the name of its first key, a slash, and 16 random hex digits.
    pub origin: String,
    /// The number of leaves.
    pub size: u64,
    pub root: Hash,
}

impl TreeHead {
    fn parse<'a>(lines: &mut impl Iterator<Item = &'a str>) -> Result<Self, FormatError> {
        let mut parse = || {
            let origin = lines.next().filter(|origin| !origin.is_empty())?.to_owned();
            Some(Self { origin, size: parse_decimal(lines.next()?)?, root: decode_base64(lines.next()?)? })
        };
        parse().ok_or(FormatError("expected the three lines of a checkpoint: origin, tree size and base64 root hash"))
    }
}

impl fmt::Display for TreeHead {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}\n{}\n{}", self.origin, self.size, BASE64_STANDARD.encode(self.root))
    }
}

/// A signed tree head. Parsing does not verify the signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    head: TreeHead,
    note: Note,
}

impl Checkpoint {
    pub fn sign(head: TreeHead, key: &SigningKey) -> Self {
        Self { note: Note::sign(head.to_string(), key), head }
    }

    pub fn head(&self) -> &TreeHead {
        &self.head
    }

    pub fn is_signed_by(&self, key: &VerifierKey) -> bool {
        self.note.is_signed_by(key)
    }

    /// Parses the checkpoints in a file that a user saved: any number, with any blank lines and line ends. An error
    /// comes with the number of the line at which its checkpoint starts.
    pub fn parse_saved(text: &str) -> Result<Vec<Self>, (usize, FormatError)> {
        let mut lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty()).peekable();
        let mut checkpoints = Vec::new();
        while let Some(&(number, _)) = lines.peek() {
            let mut take_lines = |is_signature| {
                let next_line = || lines.next_if(|(_, line)| line.starts_with(SIGNATURE_PREFIX) == is_signature);
                std::iter::from_fn(next_line).flat_map(|(_, line)| [line, "\n"]).collect::<String>()
            };
            let note = take_lines(false) + "\n" + &take_lines(true);
            checkpoints.push(note.parse().map_err(|error| (number, error))?);
        }
        Ok(checkpoints)
    }
}

impl FromStr for Checkpoint {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let note = Note::parse(text)?;
        let head = TreeHead::parse(&mut note.text.lines())?;
        match head.to_string() == note.text {
            true => Ok(Self { head, note }),
            false => Err(FormatError("the checkpoint has more than three lines before its signature")),
        }
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.note.fmt(out)
    }
}

/// A key's signed statement that `successor` signs the seal after `head`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handover {
    head: TreeHead,
    successor: VerifierKey,
    note: Note,
}

impl Handover {
    pub fn sign(head: TreeHead, successor: VerifierKey, key: &SigningKey) -> Self {
        Self { note: Note::sign(format!("{HANDOVER_TITLE}\n{head}{successor}\n"), key), head, successor }
    }

    pub fn head(&self) -> &TreeHead {
        &self.head
    }

    pub fn successor(&self) -> &VerifierKey {
        &self.successor
    }

    pub fn is_signed_by(&self, key: &VerifierKey) -> bool {
        self.note.is_signed_by(key)
    }
}

impl FromStr for Handover {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        const SYNTAX: FormatError = FormatError("expected a key handover: its title, a tree head and a verifier key");
        let note = Note::parse(text)?;
        let mut lines =
            note.text.strip_prefix(HANDOVER_TITLE).and_then(|it| it.strip_prefix('\n')).ok_or(SYNTAX)?.lines();
        let head = TreeHead::parse(&mut lines)?;
        let (Some(successor), None) = (lines.next(), lines.next()) else { return Err(SYNTAX) };
        Ok(Self { head, successor: successor.parse()?, note })
    }
}

impl fmt::Display for Handover {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.note.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_checkpoints_survive_editors_and_shells() {
        let key = SigningKey::generate("k").unwrap();
        let checkpoints =
            [7, 10].map(|size| Checkpoint::sign(TreeHead { origin: "k/1".into(), size, root: [9; 32] }, &key));
        let text = format!("{}{}", checkpoints[0], checkpoints[1]);
        for saved in [&text, text.trim_end(), &text.replace('\n', "\r\n"), &text.replace('\n', " \n\n")] {
            assert_eq!(Checkpoint::parse_saved(saved).unwrap(), checkpoints);
        }
        assert_eq!(Checkpoint::parse_saved(&text.replace("\n10\n", "\n010\n")).unwrap_err().0, 6);
        assert!(Checkpoint::parse_saved(&text.replace('\u{2014}', "-")).is_err());
    }

    #[test]
    fn handover_and_checkpoint_are_never_confused() {
        let (key, head) =
            (SigningKey::generate("k").unwrap(), TreeHead { origin: "k/1".into(), size: 1, root: [0; 32] });
        let handover = Handover::sign(head.clone(), key.verifier_key(), &key);
        assert_eq!(handover.to_string().parse(), Ok(handover.clone()));
        assert!(handover.to_string().parse::<Checkpoint>().is_err());
        assert!(Checkpoint::sign(head, &key).to_string().parse::<Handover>().is_err());
    }
}
