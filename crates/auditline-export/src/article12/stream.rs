//! Streams the interactions into one document, or into several self-contained documents.

use std::io::{self, Write};

use auditline_evidence::{Catalog, RunSummary};

use super::document::{Footer, Header};
use super::encode::Encode;
use super::gaps::Gap;
use super::interaction::Interaction;
use super::options::Article12Options;
use super::packaging::{PackagedWriter, Packaging, finish_packaging};
use crate::Error;
use crate::personal::{ActorNumbers, Scrubber, WithheldCounts};

const MICROS_PER_DAY: i64 = 86_400_000_000;
const SEPARATOR: &str = ",\n";

#[derive(Clone, Copy, Default)]
pub struct Split {
    /// At each UTC midnight, by the start of the run.
    pub by_day: bool,
    /// Before the uncompressed JSON would exceed this size. A document has at least one interaction.
    pub max_bytes: Option<u64>,
}

/// Writes the runs of a catalog as one document, with one interaction on each line. Returns what was withheld.
pub fn write(
    catalog: &Catalog<'_>,
    options: &Article12Options,
    out: &mut (dyn Write + Send),
) -> Result<WithheldCounts, Error> {
    let mut document = DocumentWriter::new(out, &Header::new(catalog, options), &options.packaging)?;
    let withheld = render_interactions(catalog, options, |_, interaction| document.push(interaction))?;
    document.finish(None)?;
    Ok(withheld)
}

/// Writes the runs as several documents. Writes no file if there are no runs.
///
/// Each file is closed before the next is created. The names that `create_file` receives sort in part order.
pub fn write_split<W: Write + Send>(
    catalog: &Catalog<'_>,
    options: &Article12Options,
    split: Split,
    mut create_file: impl FnMut(&str) -> io::Result<W> + Send,
    mut close_file: impl FnMut(W) -> io::Result<()> + Send,
) -> Result<WithheldCounts, Error> {
    let mut header = Header::new(catalog, options);
    let runs = catalog.runs().len() as u64;
    let max_counts = WithheldCounts { strings: u64::MAX, bytes: u64::MAX, personal_values: u64::MAX };
    let max_suffix_bytes =
        Footer::new(runs, &vec![runs; Gap::ALL.len()], max_counts, Some(false)).serialize_suffix().len();
    let mut current: Option<(DocumentWriter<_>, i64)> = None;
    let withheld = render_interactions(catalog, options, |run, interaction| {
        let day = run.time.unix_micros().div_euclid(MICROS_PER_DAY);
        let should_split = |(document, first_day): &mut (DocumentWriter<_>, i64)| {
            let size = document.bytes + (SEPARATOR.len() + interaction.json.len() + max_suffix_bytes) as u64;
            (split.by_day && *first_day != day) || split.max_bytes.is_some_and(|max| size > max)
        };
        if let Some((document, _)) = current.take_if(should_split) {
            close_file(document.finish(Some(false))?)?;
        }
        let (document, _) = match &mut current {
            Some(open) => open,
            none => {
                let part = *header.part.insert(header.part.unwrap_or_default() + 1);
                let suffix = split.max_bytes.map(|_| format!("-{part:06}")).unwrap_or_default();
                let (time, extension) = (run.time.to_string(), options.packaging.extension());
                let file = create_file(&format!("article12-{time:.10}{suffix}{extension}"))?;
                none.insert((DocumentWriter::new(file, &header, &options.packaging)?, day))
            }
        };
        document.push(interaction)
    })?;
    current.map_or(Ok(()), |(document, _)| close_file(document.finish(Some(true))?))?;
    Ok(withheld)
}

struct RenderedInteraction<'a> {
    json: &'a str,
    gaps: Vec<Gap>,
    withheld: WithheldCounts,
}

fn render_interactions(
    catalog: &Catalog<'_>,
    options: &Article12Options,
    mut write: impl FnMut(&RunSummary, RenderedInteraction<'_>) -> io::Result<()> + Send,
) -> Result<WithheldCounts, Error> {
    let supplied = options.supplied.redact_secrets();
    let (mut actors, mut total) = (ActorNumbers::default(), WithheldCounts::default());
    catalog.render(
        catalog.runs(),
        || Scrubber::new(&options.policy),
        |scrubber, run, out| {
            let interaction = Interaction::from_run(run, &supplied);
            scrubber.set_prompt_name(run);
            let tally = scrubber.write_run(out, |scrubber, out| interaction.encode(scrubber, out));
            (interaction.gaps, tally)
        },
        |run, json, (gaps, tally)| {
            let withheld = tally.withheld;
            total += withheld;
            write(run, RenderedInteraction { json: &actors.number_actor(json, tally), gaps, withheld })
                .map_err(Error::Write)
        },
    )?;
    Ok(total)
}

struct DocumentWriter<W: Write> {
    out: PackagedWriter<W>,
    bytes: u64,
    interactions: u64,
    gaps: Vec<u64>,
    withheld: WithheldCounts,
}

impl<W: Write> DocumentWriter<W> {
    fn new(file: W, header: &Header, packaging: &Packaging) -> io::Result<Self> {
        let (mut out, prefix) = (packaging.wrap(file)?, header.serialize_prefix());
        out.write_all(prefix.as_bytes())?;
        Ok(Self {
            out,
            bytes: prefix.len() as u64,
            interactions: 0,
            gaps: vec![0; Gap::ALL.len()],
            withheld: Default::default(),
        })
    }

    fn push(&mut self, interaction: RenderedInteraction<'_>) -> io::Result<()> {
        let separator = if self.interactions == 0 { "\n" } else { SEPARATOR };
        self.bytes += (separator.len() + interaction.json.len()) as u64;
        self.interactions += 1;
        self.withheld += interaction.withheld;
        interaction.gaps.into_iter().for_each(|gap| self.gaps[gap as usize] += 1);
        self.out.write_all(separator.as_bytes())?;
        self.out.write_all(interaction.json.as_bytes())
    }

    fn finish(mut self, is_last_part: Option<bool>) -> io::Result<W> {
        self.out.write_all(
            Footer::new(self.interactions, &self.gaps, self.withheld, is_last_part).serialize_suffix().as_bytes(),
        )?;
        finish_packaging(self.out)
    }
}
