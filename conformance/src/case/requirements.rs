//! The requirements that a case may name: the built-in ones, and those that a user's corpus declares.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use auditline_check::requirement::{self, Audience, Requirement, Strength};
use serde::Deserialize;

use crate::report::Level;

/// A line of a case file that declares a requirement.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    pub requirement: String,
    pub level: Level,
    pub about: String,
}

pub struct RequirementTable {
    audience: Audience,
    declared: HashMap<&'static str, &'static Requirement>,
}

impl RequirementTable {
    pub fn new(audience: Audience) -> Self {
        Self { audience, declared: HashMap::new() }
    }

    /// Several files may repeat one declaration, so that each also runs alone.
    pub fn declare(&mut self, Declaration { requirement: id, level, about }: Declaration, file: &str) -> Result<()> {
        validate_id(&id)?;
        ensure!(id.contains('/'), "a declared requirement needs a prefix, as in `acme/{id}`");
        let strength = if level == Level::Must { Strength::Documented } else { Strength::Hardening };
        if let Some(earlier) = self.declared.get(id.as_str()) {
            let is_equal = earlier.strength == strength && earlier.sentence == about;
            ensure!(is_equal, "`{id}` is declared differently in {}", earlier.origin);
            return Ok(());
        }
        // A corpus is loaded once in a process, so this leak is bounded by its size.
        let (id, sentence, origin) = (&*id.leak(), about.leak(), file.to_owned().leak());
        let declared = Requirement { id, strength, audience: self.audience, sentence, origin };
        self.declared.insert(id, Box::leak(Box::new(declared)));
        Ok(())
    }

    pub fn find(&self, id: &str) -> Result<&'static Requirement> {
        let role = if self.audience == Audience::Readers { "readers" } else { "writers" };
        let built_in = requirement::find(id).filter(|requirement| requirement.audience == self.audience);
        let found = built_in.or_else(|| self.declared.get(id).copied());
        found.with_context(|| format!("{id:?} is not the id of a requirement for {role}, and no file declares it"))
    }
}

/// No built-in id has a prefix.
pub fn is_declared(requirement: &Requirement) -> bool {
    requirement.id.contains('/')
}

/// Validates the id of a case or a requirement.
pub fn validate_id(id: &str) -> Result<()> {
    let is_id_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"/_-.".contains(&byte);
    ensure!(!id.is_empty() && id.bytes().all(is_id_byte), "an id is made of letters, digits and `/_-.`");
    Ok(())
}
