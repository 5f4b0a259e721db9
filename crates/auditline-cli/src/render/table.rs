//! Lays out text for a terminal.

use std::borrow::Cow;
use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use auditline_evidence::{Limits, Status, Unread};
use auditline_util::escape_control_characters;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const SUCCESS: Style = AnsiColor::Green.on_default();
pub const ERROR: Style = AnsiColor::Red.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();

const MAX_CELL_WIDTH: usize = 100;

/// Text that is safe to print, and its style.
#[derive(Default)]
pub struct Cell {
    text: String,
    /// In terminal columns.
    width: usize,
    style: Style,
    /// Numbers are aligned to the right.
    is_number: bool,
}

impl Cell {
    pub fn text(text: impl Display) -> Self {
        Self::truncated(text, MAX_CELL_WIDTH)
    }

    /// Truncates `text` to `width` columns, ending with `…` if it was longer.
    pub fn truncated(text: impl Display, width: usize) -> Self {
        let mut text = text.to_string();
        // The fold has no early exit, so the compiler vectorizes it.
        if text.len() <= width && text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~')) {
            return Self { width: text.len(), text, ..Self::default() };
        }
        text = escape_control_characters(&text).into_owned();
        if text.width() > width {
            let mut used = 0;
            let end = text.find(|character: char| {
                used += character.width().unwrap_or(0);
                used >= width
            });
            text.replace_range(end.unwrap_or(text.len()).., "…");
        }
        Self { width: text.width(), text, ..Self::default() }
    }

    pub fn untruncated(text: impl Display) -> Self {
        Self::truncated(text, usize::MAX)
    }

    pub fn number(text: impl Display) -> Self {
        Self { is_number: true, ..Self::text(text) }
    }

    pub fn status(status: Status) -> Self {
        Self::text(status).styled(match status {
            Status::Completed => SUCCESS,
            Status::Failed | Status::Blocked | Status::Timeout => ERROR,
            Status::Interrupted | Status::Unfinished | Status::InputRequired | Status::Unknown => WARNING,
        })
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    pub fn width(&self) -> usize {
        self.width
    }
}

impl Display for Cell {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(&self.text)
    }
}

/// Appends one line, with each cell padded to its width. An empty cell of width 0 takes no space.
pub fn push_row(out: &mut String, cells: &[Cell], widths: &[usize], use_color: bool) {
    use std::fmt::Write;
    let mut gap = 0;
    let columns = cells.iter().zip(widths).filter(|(cell, width)| **width > 0 || !cell.text.is_empty());
    for (cell @ Cell { text, style, is_number, .. }, width) in columns {
        let padding = width.saturating_sub(cell.width());
        gap += if *is_number { padding } else { 0 };
        if !text.is_empty() {
            out.extend(std::iter::repeat_n(' ', std::mem::take(&mut gap)));
            match use_color {
                true => write!(out, "{style}{text}{style:#}").expect("a `String` accepts every write"),
                false => out.push_str(text),
            }
        }
        gap += 2 + if *is_number { 0 } else { padding };
    }
    out.push('\n');
}

/// Returns `text` without its ANSI styles, unless `use_color` is set.
pub fn apply_color_choice(text: &str, use_color: bool) -> Cow<'_, str> {
    if use_color { text.into() } else { anstream::adapter::strip_str(text).collect::<String>().into() }
}

#[derive(Default)]
pub struct Page(pub String);

impl Page {
    /// Adds aligned rows, after a blank line unless they come first.
    pub fn push_rows<const N: usize>(&mut self, rows: impl IntoIterator<Item = [Cell; N]>) {
        let rows: Vec<_> = rows.into_iter().collect();
        let widths: [_; N] =
            std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
        self.0.push_str(if self.0.is_empty() || rows.is_empty() { "" } else { "\n" });
        rows.iter().for_each(|row| push_row(&mut self.0, row, &widths, true));
    }

    /// Adds `rows` under `headings`. Adds nothing if `rows` is empty, and omits a column that is empty.
    pub fn push_table<const N: usize>(&mut self, headings: [&str; N], rows: impl IntoIterator<Item = [Cell; N]>) {
        let rows = Vec::from_iter(rows);
        let Some(first) = rows.first() else { return };
        let heading = |column: usize| match rows.iter().all(|row| row[column].text.is_empty()) {
            true => Cell::default(),
            false => Cell { is_number: first[column].is_number, ..Cell::text(headings[column]).styled(BOLD) },
        };
        let headings = std::array::from_fn(heading);
        self.push_rows(std::iter::once(headings).chain(rows));
    }

    pub fn push_limits(&mut self, statements: &[String], unread: &[Unread]) {
        let statements = statements.iter().map(|limit| [Cell::untruncated(format_args!("- {limit}"))]);
        self.push_table(["Limits of the evidence"], statements);
        self.push_table(["Not read"], unread.iter().map(|unread| [Cell::untruncated(unread)]));
    }

    pub fn push_catalog_limits(&mut self, limits: &Limits) {
        self.push_limits(&[limits.statements(), vec![limits.describe_integrity().to_owned()]].concat(), &limits.unread);
    }
}
