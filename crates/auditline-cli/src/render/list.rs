use std::collections::HashSet;
use std::io::Write;

use auditline::RunId;
use auditline::json::Text;
use auditline_evidence::{Attribution, Catalog, LoadedRun, RunContext, RunSummary, Status};
use auditline_export::Error;
use auditline_export::format::{format_date_time, format_milliseconds};
use auditline_util::format_count;

use super::limits::format_filter_suffix;
use super::table::{BOLD, Cell, DIM, Page, apply_color_choice, push_row};

const MAX_NAME_WIDTH: usize = 40;
const HEADINGS: [&str; 8] = ["Run id", "Started (UTC)", "Actor", "Server", "Tool", "Outcome", "ms", "Subject"];
/// The index of the column of the actor, which those of the server, the tool and the outcome follow.
const FIRST_FITTED_COLUMN: usize = 2;
const DURATION_COLUMN: usize = 6;

/// The width of each column. A column that no run has a value for has the width 0, and is omitted.
#[derive(Clone, Copy, PartialEq)]
pub struct Layout {
    widths: [usize; HEADINGS.len()],
    use_color: bool,
}

impl Layout {
    pub fn from_runs(catalog: &Catalog<'_>, runs: &[RunSummary], use_color: bool) -> Self {
        let mut layout =
            Self { widths: [RunId::LEN, 19, 0, 0, 0, Status::Interrupted.as_str().len(), 10, 0], use_color };
        let list_values = |run| {
            let attribution = catalog.attribution(run);
            [attribution.actor, attribution.server, Some(catalog.tool(run)), Some(run.status.as_str())]
        };
        let distinct: HashSet<_, foldhash::fast::RandomState> = runs.iter().map(list_values).collect();
        distinct.into_iter().for_each(|values| layout.fit_values(values));
        layout
    }

    /// Widens the columns for `run`.
    pub fn fit_run(&mut self, run: &LoadedRun<'_>) {
        let context = run.context();
        let [actor, server] = [&context.actor, &context.server].map(|name| name.as_ref().map(Text::decode));
        self.fit_values([actor.as_deref(), server.as_deref(), Some(&run.tool().decode()), Some(run.status.as_str())]);
    }

    fn fit_values(&mut self, values: [Option<&str>; 4]) {
        for (column, value) in (FIRST_FITTED_COLUMN..).zip(values) {
            let width =
                value.map_or(0, |value| Cell::truncated(value, MAX_NAME_WIDTH).width().max(HEADINGS[column].len()));
            self.widths[column] = self.widths[column].max(width);
        }
    }

    pub fn push_header(&self, text: &mut String) {
        let create_cell = |column: usize| match column {
            DURATION_COLUMN => Cell::number(HEADINGS[column]).styled(BOLD),
            _ if self.widths[column] == 0 && column < DURATION_COLUMN => Cell::default(),
            _ => Cell::text(HEADINGS[column]).styled(BOLD),
        };
        push_row(text, &std::array::from_fn::<_, { HEADINGS.len() }, _>(create_cell), &self.widths, self.use_color);
    }

    pub fn push_run(&self, text: &mut String, run: &LoadedRun<'_>) {
        let RunContext { actor, server, subject, .. } = run.context();
        let duration_ms = run.terminal().map(|end| end.duration_ms.to_f64()).filter(|duration| duration.is_finite());
        self.push_values(text, run, [actor, server, subject], duration_ms);
    }

    /// Like [`push_run`](Self::push_run), for a `run` whose terminal event may not be loaded.
    fn push_summary(&self, text: &mut String, catalog: &Catalog<'_>, summary: &RunSummary, run: &LoadedRun<'_>) {
        if run.terminal().is_some() || run.status == Status::Unfinished {
            return self.push_run(text, run);
        }
        let Attribution { actor, server, .. } = catalog.attribution(summary);
        self.push_values(
            text,
            run,
            [actor.map(Text::from), server.map(Text::from), run.subject()],
            summary.duration_ms(),
        );
    }

    fn push_values(
        &self,
        text: &mut String,
        run: &LoadedRun<'_>,
        [actor, server, subject]: [Option<Text<'_>>; 3],
        duration_ms: Option<f64>,
    ) {
        let create_name_cell =
            |name: Option<Text<'_>>| name.map(|name| Cell::truncated(name, MAX_NAME_WIDTH)).unwrap_or_default();
        let row = [
            Cell::text(run.id),
            Cell::text(format_date_time(run.time)).styled(DIM),
            create_name_cell(actor),
            create_name_cell(server),
            Cell::truncated(run.tool(), MAX_NAME_WIDTH),
            Cell::status(run.status),
            Cell::number(format_milliseconds(duration_ms)),
            subject.map(Cell::text).unwrap_or_default(),
        ];
        push_row(text, &row, &self.widths, self.use_color);
    }
}

/// Writes the header and the rows, or nothing if there are no `runs`.
pub fn write_table(
    catalog: &Catalog<'_>,
    runs: &[RunSummary],
    use_color: bool,
    out: &mut (dyn Write + Send),
) -> Result<Layout, Error> {
    let (layout, mut header) = (Layout::from_runs(catalog, runs, use_color), String::new());
    let mut write = |text: &str| out.write_all(text.as_bytes()).map_err(Error::Write);
    if !runs.is_empty() {
        layout.push_header(&mut header);
    }
    write(&header)?;
    catalog.render_first_records(runs, |summary, run, text| layout.push_summary(text, catalog, summary, run), write)?;
    Ok(layout)
}

pub fn write_text(
    catalog: &Catalog<'_>,
    runs: &[RunSummary],
    use_color: bool,
    out: &mut (dyn Write + Send),
) -> Result<(), Error> {
    write_table(catalog, runs, use_color, out)?;
    let (all, mut page) = (catalog.runs().len(), Page::default());
    let total = format_count(all, "run");
    let total = if runs.len() < all { format!("The last {} of {total}", runs.len()) } else { total };
    page.push_rows([[Cell::untruncated(total + &format_filter_suffix(catalog.filter(), catalog.limits()))]]);
    page.push_catalog_limits(catalog.limits());
    Ok(write!(out, "{}{}", if runs.is_empty() { "" } else { "\n" }, apply_color_choice(&page.0, use_color))?)
}
