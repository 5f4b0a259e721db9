//! Prints the result of `definitions`.

use std::fmt::Display;

use anstyle::Style;
use auditline::json::Json;
use auditline::record::session::DefinitionKind;
use auditline_evidence::session::{FieldChange, format_visible_lines, reveal_hidden_characters};
use auditline_export::format::format_date_time;
use auditline_export::session::{DefinitionListing, ListedChange, ListedDefinition, ListedRemoval, ListedVersion};
use auditline_util::{format_count, format_count_with};

use super::sessions::push_all_limits;
use super::table::{BOLD, Cell, DIM, ERROR, Page, SUCCESS, WARNING};

/// A line of its own, which is never truncated.
type Row = [Cell; 1];

pub fn render_page(listing: &DefinitionListing) -> Page {
    let mut page = Page::default();
    listing.definitions.iter().flatten().for_each(|definition| page.push_rows(list_definition_rows(definition)));
    let has_removals = listing.session_limits.removed_definitions > 0;
    let changes = listing.changes.iter().map(|it| (it.current.listed_at, list_change_rows(it, has_removals)));
    let removals = listing.removals.iter().map(|it| (it.removed_at, list_removal_rows(it)));
    let mut entries: Vec<_> = changes.chain(removals).collect();
    entries.sort_by_key(|&(time, _)| time);
    entries.into_iter().for_each(|(_, rows)| page.push_rows(rows));
    page.push_rows(list_sentences(listing).map(|sentence| create_row(sentence, Style::new())));
    push_all_limits(&mut page, &listing.session_limits, &listing.limits);
    page
}

fn create_row(text: impl Display, style: Style) -> Row {
    [Cell::untruncated(text).styled(style)]
}

fn format_subject(kind: DefinitionKind, name: &str, server: Option<&str>) -> String {
    let server = server.map(|server| format!(" of {}", reveal_hidden_characters(server)));
    format!("{kind} {}{}", reveal_hidden_characters(name), server.unwrap_or_default())
}

fn format_version(ListedVersion { sha256, listed_at, session_id, runs, .. }: &ListedVersion) -> String {
    format!(
        "{sha256:.12}  listed {} UTC in session {session_id}, used by {}",
        format_date_time(*listed_at),
        format_count(*runs, "run")
    )
}

fn list_change_rows(change: &ListedChange, has_removals: bool) -> Vec<Row> {
    let subject = format_subject(change.kind, &change.name, change.server.as_deref());
    let action = if change.previous.is_some() { "changed" } else { "added" };
    let mut rows =
        vec![create_row(format_args!("{}  {subject} {action}", format_date_time(change.current.listed_at)), BOLD)];
    if let Some(name) = change.previous_server.as_deref().map(reveal_hidden_characters) {
        let note =
            format!("  The reported name differs: it was `{name}`. It may be another server of the same program.");
        rows.push(create_row(note, WARNING));
    } else if change.previous.is_none() && has_removals {
        rows.push(create_row("  An earlier version may have been removed by `auditline prune`.", WARNING));
    }
    rows.extend(change.previous.iter().map(|it| create_row(format_args!("  old {}", format_version(it)), DIM)));
    rows.push(create_row(format_args!("  new {}", format_version(&change.current)), DIM));
    rows.extend(change.note.map(|note| create_row(format_args!("  No field can be shown: {note}."), WARNING)));
    rows.extend(change.fields.iter().flat_map(list_field_rows));
    rows
}

fn list_removal_rows(removal: &ListedRemoval) -> Vec<Row> {
    let subject = format_subject(removal.kind, &removal.name, removal.server.as_deref());
    let relisting = removal.relisted_at.map(|time| format!(", and listed again {} UTC", format_date_time(time)));
    vec![
        create_row(format_args!("{}  {subject} removed", format_date_time(removal.removed_at)), BOLD),
        create_row(format_args!("  old {}", format_version(&removal.previous)), DIM),
        create_row(
            format_args!("  not listed in session {}{}", removal.session_id, relisting.unwrap_or_default()),
            DIM,
        ),
    ]
}

/// The lines that both values start or end with have no sign.
fn list_field_rows(FieldChange { pointer, old, new }: &FieldChange) -> Vec<Row> {
    let action = if old.is_none() {
        " (added)"
    } else if new.is_none() {
        " (removed)"
    } else {
        ""
    };
    let heading = format!("  {}{action}", reveal_hidden_characters(pointer.strip_prefix('/').unwrap_or(pointer)));
    let mut values = [old, new].map(|value| value.as_ref().map(format_visible_lines).unwrap_or_default());
    if values[0] == values[1] {
        // A string can read as another value does, such as "1" and 1.
        values = [old, new].map(|value| value.iter().map(|value| reveal_hidden_characters(value.as_str())).collect());
    }
    let [old, new] = &values;
    let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let common_end =
        old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(old, new)| old == new).count();
    let (old_end, new_end) = (old.len() - common_end, new.len() - common_end);
    let parts = [
        (' ', &old[..start], Style::new()),
        ('-', &old[start..old_end], ERROR),
        ('+', &new[start..new_end], SUCCESS),
        (' ', &new[new_end..], Style::new()),
    ];
    let lines = parts.into_iter().flat_map(|(sign, lines, style)| list_text_rows(sign, lines, style));
    std::iter::once(create_row(heading, BOLD)).chain(lines).collect()
}

/// The margin keeps a server's text from imitating this command's own lines.
fn list_text_rows(sign: char, lines: &[String], style: Style) -> impl Iterator<Item = Row> {
    lines.iter().map(move |line| create_row(format!("  {sign} | {line}").trim_end(), style))
}

fn list_definition_rows(definition: &ListedDefinition) -> Vec<Row> {
    let mut rows =
        vec![create_row(format_subject(definition.kind, &definition.name, definition.server.as_deref()), BOLD)];
    for version in &definition.versions {
        rows.push(create_row(format_args!("  {}", format_version(version)), DIM));
        rows.extend(version.definition.is_none().then(|| create_row("  Its text was not recorded.", WARNING)));
        for (key, value) in version.definition.iter().flat_map(Json::members).filter(|(key, _)| *key != "name") {
            rows.push(create_row(format_args!("  {}", reveal_hidden_characters(&key.decode())), Style::new()));
            rows.extend(list_text_rows(' ', &format_visible_lines(&value), Style::new()));
        }
    }
    rows
}

fn list_sentences(listing: &DefinitionListing) -> impl Iterator<Item = String> {
    let scope = listing.filter.describe().map(|filter| format!(" ({filter})")).unwrap_or_default();
    let unchanged = format_count_with(listing.unchanged, "definition is unchanged", "definitions are unchanged");
    let hint = if listing.definitions.is_none() && listing.unchanged > 0 { "; --all prints each" } else { "" };
    let total = match (listing.changes.len() + listing.removals.len(), listing.unchanged) {
        (0, 0) => format!("No definition is recorded{scope}, so a change would not show here."),
        (0, _) => format!("No change{scope}: {unchanged}{hint}."),
        (count, _) => format!("{}{scope}; {unchanged}{hint}.", format_count(count, "change")),
    };
    let describe_runs = |count| {
        format_count_with(count, "run names", "runs name")
            + " no recorded definition, as when a client calls a tool without listing it, or reads a resource."
    };
    let new_servers = (listing.new_servers > 0).then(|| {
        format_count_with(listing.new_servers, "server was", "servers were")
            + " first seen in this period; a server's first listing is no change."
    });
    std::iter::once(total)
        .chain(new_servers)
        .chain(Some(listing.runs_without_definition).filter(|&count| count > 0).map(describe_runs))
}
