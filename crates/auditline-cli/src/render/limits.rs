//! Reports the runs and lines that an output omits.

use std::io::{self, Write};

use auditline_check::Seals;
use auditline_evidence::selection::UnknownName;
use auditline_evidence::{Filter, Limits};
use auditline_util::escape_control_characters;

/// Prints `limits` as warnings on standard error, which stays visible when the output is redirected.
pub fn print_limit_warnings(limits: &Limits) {
    let unread = limits.unread.iter().map(|unread| format!("  {}\n", escape_control_characters(&unread.to_string())));
    let text: String = limits.statements().iter().map(|limit| format!("warning: {limit}\n")).chain(unread).collect();
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn print_unknown_names(names: &[UnknownName]) {
    names.iter().for_each(|name| super::print_diagnostic("warning", name));
}

/// Returns the suffix of a run count that describes `filter`, or an empty string if it matches every run.
pub fn format_filter_suffix(filter: &Filter, limits: &Limits) -> String {
    let Some(description) = filter.describe() else { return String::new() };
    format!(" ({description}; {} excluded)", limits.runs_filtered_out)
}

pub fn print_seal_warning(seals: &Seals<'_>) {
    if !seals.is_intact() {
        super::print_diagnostic(
            "warning",
            "the seal did not verify, and the output says so; `auditline check` lists the findings",
        );
    }
}
