//! Prints what `prune` removed, or would remove.

use auditline_seal::prune::{PruneReport, RetainedLine};
use auditline_util::{format_count, format_count_with};

use super::table::{Cell, Page};

const MAX_ROWS: usize = 20;

pub fn render_page(report: &PruneReport, has_key: bool) -> Page {
    let mut page = Page::default();
    let tools = report
        .runs_by_tool
        .iter()
        .map(|(tool, &count)| (if tool.is_empty() { "(debug records only)" } else { tool }, count));
    push_counts(&mut page, ["Tool", "Runs"], tools.collect());
    push_counts(
        &mut page,
        ["File", "Lines"],
        report.lines_by_file.iter().map(|(file, &count)| (file.as_str(), count)).collect(),
    );
    let describe_retained = |RetainedLine { file, line, cause }: &RetainedLine| {
        [Cell::untruncated(format_args!("{file}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default()))]
    };
    page.push_table(
        ["Not removed, and may hold data of these runs"],
        report.retained.iter().take(MAX_ROWS).map(describe_retained),
    );
    let lines: Vec<_> =
        list_sentences(report, has_key).into_iter().map(|sentence| [Cell::untruncated(sentence)]).collect();
    page.push_rows(lines);
    page
}

fn push_counts(page: &mut Page, headings: [&str; 2], mut rows: Vec<(&str, u64)>) {
    rows.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let others = rows.split_off(MAX_ROWS.min(rows.len()));
    let rest =
        (!others.is_empty()).then(|| (format!("({} more)", others.len()), others.iter().map(|(_, count)| count).sum()));
    let rows = rows.into_iter().map(|(name, count)| (name.to_owned(), count)).chain(rest);
    page.push_table(headings, rows.map(|(name, count)| [Cell::text(name), Cell::number(count)]));
}

fn list_sentences(report: &PruneReport, has_key: bool) -> Vec<String> {
    let mut sentences = Vec::new();
    sentences.extend(report.interrupted.iter().map(|removal| match report.is_applied {
        true => format!("Finished the interrupted removal of {}.", removal.describe_extent()),
        false => format!("The removal of {} was interrupted; --yes finishes it first.", removal.describe_extent()),
    }));
    sentences.extend((report.open_sessions > 0).then(|| {
        format!(
            "{} no end record, and may be open; give --assume-ended if the recorder was killed.",
            format_count_with(report.open_sessions, "session stays because it has", "sessions stay because they have")
        )
    }));
    let Some(removal) = &report.removal else {
        sentences.push(format!("No run matches, of {}.", format_count(report.kept_runs, "run")));
        return sentences;
    };
    let verb = if report.is_applied { "Removed" } else { "Would remove" };
    sentences.push(format!(
        "{verb} {}; {}.",
        removal.describe_extent(),
        format_count_with(report.kept_runs, "run stays", "runs stay")
    ));
    sentences.push(format!("Reason: {}", removal.reason));
    sentences.push(match (report.is_applied, report.is_sealed) {
        (true, true) => format!("The removal is recorded in {}, and sealed.", auditline::layout::REMOVAL_LEDGER),
        (true, false) => format!("The removal is recorded in {}.", auditline::layout::REMOVAL_LEDGER),
        (false, true) if !has_key => {
            "Nothing was changed. To remove them, add --yes, and --key since the tree is sealed.".to_owned()
        }
        (false, _) => "Nothing was changed. To remove them, add --yes.".to_owned(),
    });
    sentences
}
