//! Renders one scrubbed row for each run.

use std::io;

use auditline_evidence::{Catalog, LoadedRun};

use crate::Error;
use crate::personal::{ActorNumbers, Policy, Scrubber, WithheldCounts};

/// Calls `render_row` for each run on several threads, and `write_row` with the rows in order.
pub(super) fn write_rows(
    catalog: &Catalog<'_>,
    policy: &Policy,
    render_row: impl Fn(&LoadedRun<'_>, &mut Scrubber<'_>, &mut String) + Sync,
    mut write_row: impl FnMut(&str) -> io::Result<()> + Send,
) -> Result<WithheldCounts, Error> {
    let (mut actors, mut withheld) = (ActorNumbers::default(), WithheldCounts::default());
    catalog.render(
        catalog.runs(),
        || Scrubber::new(policy),
        |scrubber, run, row| {
            scrubber.start_run(run);
            render_row(run, scrubber, row);
            scrubber.finish_run()
        },
        |_, row, tally| {
            withheld += tally.withheld;
            write_row(&actors.number_actor(row, tally)).map_err(Error::Write)
        },
    )?;
    Ok(withheld)
}
