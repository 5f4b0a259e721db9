//! Workflow commands that GitHub Actions shows as annotations.

use std::path::{MAIN_SEPARATOR, Path};

use auditline_util::truncate;

use super::escape::{escape_legacy_commands, escape_line};
use super::summary::{get_outdated_hint, group_failures};
use crate::result::GateResult;
use crate::test_run::FailureLocation;

/// GitHub shows at most this many annotations of each level for one step.
const MAX_ANNOTATIONS_PER_LEVEL: usize = 10;
const MAX_MESSAGE_CHARS: usize = 4000;
const MAX_TITLE_CHARS: usize = 200;

/// Formats an error for each cause that fails the run, and a warning for each tolerated failure.
/// GitHub resolves a file from `workspace`, the root of the checkout, whatever the working directory is.
pub fn format_annotations(result: &GateResult<'_>, baseline_file: Option<&str>, workspace: Option<&Path>) -> String {
    let workspace = workspace.and_then(|workspace| workspace.canonicalize().ok());
    let relocate = |FailureLocation { file, line }: FailureLocation| FailureLocation {
        file: workspace.as_ref().and_then(|workspace| make_relative(&file, workspace)).unwrap_or(file),
        line,
    };
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    errors.extend(result.rejection_cause().map(|cause| format_annotation("auditline", &escape_line(cause), None)));
    for group in group_failures(result, |failure| (&failure.summary, &failure.location)) {
        let level = if group.is_blocking { &mut errors } else { &mut warnings };
        level.push(format_annotation(
            group.ids[0],
            &group.format_details(),
            group.first.location.clone().map(relocate).as_ref(),
        ));
    }
    let location = baseline_file.map(|file| FailureLocation { file: file.to_owned(), line: None }).map(relocate);
    let hint = get_outdated_hint(result);
    for outdated in &result.outdated {
        let message = format!("`{}` {}. {hint}", escape_line(&outdated.id), outdated.change);
        errors.push(format_annotation("The baseline is out of date", &message, location.as_ref()));
    }
    format_commands("error", errors) + &format_commands("warning", warnings)
}

/// Returns `None` unless `file` exists inside `workspace`, which is canonical.
fn make_relative(file: &str, workspace: &Path) -> Option<String> {
    let path = Path::new(file).canonicalize().ok()?;
    Some(path.strip_prefix(workspace).ok()?.to_str()?.replace(MAIN_SEPARATOR, "/"))
}

fn format_commands(level: &str, mut annotations: Vec<String>) -> String {
    if annotations.len() > MAX_ANNOTATIONS_PER_LEVEL {
        let omitted_count = annotations.split_off(MAX_ANNOTATIONS_PER_LEVEL - 1).len();
        annotations.push(format_annotation("auditline", &format!("{omitted_count} more are in the log."), None));
    }
    annotations.iter().map(|annotation| format!("::{level} {annotation}\n")).collect()
}

/// Formats the part of a workflow command that follows its level.
fn format_annotation(title: &str, message: &str, location: Option<&FailureLocation>) -> String {
    let mut properties = String::new();
    if let Some(FailureLocation { file, line }) = location {
        properties += &format!("file={},", escape_property(&escape_line(file)));
        properties.extend(line.map(|line| format!("line={line},")));
    }
    let title = escape_property(&truncate(&escape_line(title), MAX_TITLE_CHARS, "…"));
    format!("{properties}title={title}::{}", escape_data(&truncate(message, MAX_MESSAGE_CHARS, "…")))
}

fn escape_data(text: &str) -> String {
    escape_legacy_commands(text).replace('%', "%25").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}
