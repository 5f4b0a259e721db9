//! Renders `docs/requirements.md`, which lists each requirement with the cases and the rules that test it.

use auditline_check::requirement::{self, Audience, Requirement};
use auditline_check::rules;

use crate::report::Level;
use crate::{reader, writer};

pub fn render_requirements_page() -> String {
    let writer_cases = writer::Corpus::built_in().cases.into_iter().map(|case| (case.requirement, case.id));
    let reader_cases = reader::Corpus::built_in().cases.into_iter().map(|case| (case.requirement, case.id));
    let cases: Vec<_> = writer_cases.chain(reader_cases).collect();
    let format_section = |audience, level| -> String {
        let is_in_section = |requirement: &&&Requirement| {
            requirement.audience == audience && Level::from_requirement(requirement) == level
        };
        requirement::ALL.iter().filter(is_in_section).map(|requirement| format_entry(requirement, &cases)).collect()
    };
    format!(
        "# Requirements\n\n\
         What [Audit v1](format.md) asks, with the [conformance](conformance.md) cases and the [rules](rules.md) of\n\
         `check` that test it. Ids are stable. `cargo xtask schema` generates this page.\n\n\
         Each origin names a page and section of\n\
         [MCP-for-Stata's audit documentation](https://github.com/SepineTam/mcp-for-stata/blob/HEAD/docs/audit.md), or says\n\
         that the requirement is observed in stata-mcp, our reading where that documentation is silent, or our advice.\n\
         \n## Writers must\n{}\n## Writers should\n{}\n## Readers must\n{}\n## Readers should\n{}",
        format_section(Audience::Writers, Level::Must),
        format_section(Audience::Writers, Level::Should),
        format_section(Audience::Readers, Level::Must),
        format_section(Audience::Readers, Level::Should),
    )
}

fn format_entry(requirement: &Requirement, cases: &[(&Requirement, String)]) -> String {
    let cases = cases.iter().filter(|&&(tested, _)| tested == requirement).map(|(_, id)| id.as_str());
    let rules = rules::all().filter(|rule| rule.requirement == requirement).map(|rule| rule.id);
    let (cases, rules) = (format_id_list("Cases", cases), format_id_list("Rules", rules));
    let Requirement { id, sentence, origin, .. } = requirement;
    format!("\n### `{id}`\n\n{sentence}\n\nOrigin: {origin}\n{cases}{rules}")
}

fn format_id_list<'a>(label: &str, ids: impl Iterator<Item = &'a str>) -> String {
    let ids: Vec<_> = ids.map(|id| format!("`{id}`")).collect();
    if ids.is_empty() { String::new() } else { format!("\n{label}: {}\n", ids.join(", ")) }
}
