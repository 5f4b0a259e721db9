//! The rules of `check`, by subject. Each file declares its rules and holds the code that applies them.

pub mod debug;
pub mod files;
pub mod ledgers;
pub mod lines;
pub mod outcomes;
pub mod runs;
pub mod seal;
pub mod secrets;
pub mod security;
pub(crate) mod sessions;
pub mod snapshots;
pub mod stata;
pub mod time;
pub mod user_schemas;

use std::fmt::Write;

use crate::rule::Rule;

pub static BY_SUBJECT: &[(&str, &[&Rule])] = &[
    ("Files", files::RULES),
    ("Lines", lines::RULES),
    ("Runs", runs::RULES),
    ("Ledgers", ledgers::RULES),
    ("Time", time::RULES),
    ("Outcomes", outcomes::RULES),
    ("Security decisions", security::RULES),
    ("Snapshots", snapshots::RULES),
    ("Secrets", secrets::RULES),
    ("Debug records", debug::RULES),
    ("MCP-for-Stata", stata::RULES),
    ("Seals and removals", seal::RULES),
    ("Your own schemas", user_schemas::RULES),
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    BY_SUBJECT.iter().flat_map(|(_, rules)| rules.iter().copied())
}

/// A rule's entry in the manual, as Markdown.
pub fn render_entry(rule: &Rule) -> String {
    let Rule { id, severity, requirement, reason, example, .. } = rule;
    let (requirement, sentence) = (requirement.id, requirement.sentence);
    format!("### `{id}` ({severity})\n\n{reason}\n\n- Example: {example}\n- Requirement `{requirement}`: {sentence}\n")
}

/// The manual of all rules, as Markdown.
pub fn render_manual() -> String {
    let mut page = String::from(
        "# Rules\n\nWhat [`auditline check`](check.md) looks for. `auditline rules ID` prints one entry. Ids are stable.\n\
         `cargo xtask schema` generates this page.\n",
    );
    for (subject, rules) in BY_SUBJECT {
        let entries: Vec<_> = rules.iter().map(|rule| render_entry(rule)).collect();
        write!(page, "\n## {subject}\n\n{}", entries.join("\n")).expect("a `String` accepts every write");
    }
    page
}
