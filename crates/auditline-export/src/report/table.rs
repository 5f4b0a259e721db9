//! A table of sanitized text, which one template macro renders for screens, phones and paper.

use auditline::RunId;
use auditline_evidence::RunSummary;

use super::outcome::Outcome;
use super::text::format_number;
use crate::format::format_date_time;

pub(super) struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    /// States which rows are omitted.
    pub omission: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Column(pub &'static str, pub ColumnStyle);

/// The CSS class of a column.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum ColumnStyle {
    Name,
    Number,
    Time,
    Prose,
    Code,
}

#[derive(Default)]
pub(super) struct Cell {
    pub outcome: Option<Outcome>,
    pub text: String,
    /// The run that `text` links to, if the page lists it.
    pub link: Option<RunId>,
    /// Names, each with an optional count.
    pub items: Vec<(String, Option<String>)>,
    /// A second line, in a monospaced font.
    pub code: Option<String>,
    pub note: Option<String>,
}

impl Table {
    /// Drops each column that is empty in every row.
    pub(super) fn new<const N: usize>(columns: [Column; N], rows: Vec<[Cell; N]>, omission: Option<String>) -> Self {
        let is_used: [_; N] = std::array::from_fn(|index| rows.iter().any(|row| !row[index].is_empty()));
        let rows = rows.into_iter().map(|row| filter_by_mask(row, is_used)).collect();
        Self { columns: filter_by_mask(columns, is_used), rows, omission }
    }

    pub(super) fn list_links(&self) -> impl Iterator<Item = RunId> {
        self.rows.iter().flatten().filter_map(|cell| cell.link)
    }
}

fn filter_by_mask<T, const N: usize>(values: [T; N], mask: [bool; N]) -> Vec<T> {
    values.into_iter().zip(mask).filter_map(|(value, is_kept)| is_kept.then_some(value)).collect()
}

impl Cell {
    pub(super) fn from_text(text: impl Into<Option<String>>) -> Self {
        Self { text: text.into().unwrap_or_default(), ..Self::default() }
    }

    /// A count of zero gives an empty cell.
    pub(super) fn from_count(count: usize) -> Self {
        Self::from_text((count > 0).then(|| format_number(count)))
    }

    /// The start time of `run`, as a link to it.
    pub(super) fn from_run(run: &RunSummary) -> Self {
        Self { link: Some(run.id), ..Self::from_text(format_date_time(run.time)) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.outcome.is_none()
            && self.text.is_empty()
            && self.items.is_empty()
            && self.code.is_none()
            && self.note.is_none()
    }
}
