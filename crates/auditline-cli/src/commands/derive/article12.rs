use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use auditline_check::Seals;
use auditline_evidence::{Catalog, Detail};
use auditline_export::Error;
use auditline_export::article12::{self, Article12Options, OperatorDefaults, Packaging, Recipient, Split};
use auditline_util::{StagedFile, escape_control_characters, format_count};
use clap::builder::NonEmptyStringValueParser;

use super::common::{CommonArgs, read_catalog};
use super::privacy::{Privacy, print_withheld_note};
use crate::commands::arguments::parse_size;
use crate::commands::key_files::{TrustArgs, read_key_file};
use crate::commands::output::{InterruptibleFile, canonicalize_outside_evidence};
use crate::render::limits::{print_limit_warnings, print_seal_warning};

#[derive(clap::Args)]
pub struct Args {
    /// The name and version of the AI system, for `system_identifier`
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    system: String,
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    privacy: Privacy,
    #[command(flatten)]
    operator: OperatorDefaults,
    #[command(flatten)]
    archive: Archive,
    #[command(flatten)]
    trust: TrustArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Archives")]
struct Archive {
    /// Write several documents into the directory --output: by `day`, by a size such as 100MB, or `day,100MB`
    #[arg(long, value_name = "day|SIZE", value_delimiter = ',', requires = "output")]
    split: Vec<String>,
    /// Compress with gzip; implied by an --output that ends in .gz or .gz.age
    #[arg(long)]
    gzip: bool,
    /// Encrypt to this age recipient (age1…); repeat it for several
    #[arg(short, long = "recipient", value_name = "RECIPIENT")]
    recipients: Vec<String>,
    /// Encrypt to the age recipients in this file, one on each line
    #[arg(short = 'R', long = "recipients-file", value_name = "FILE")]
    recipients_files: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let (filter, split) = (args.common.filter.to_filter()?, args.archive.parse_split()?);
    let path = args.common.output.output.as_deref().unwrap_or(Path::new("-"));
    let trust = args.trust.load()?;
    let mut options = Article12Options {
        policy: args.privacy.to_policy()?,
        supplied: args.operator,
        packaging: args.archive.to_packaging(path)?,
        ..Article12Options::new(args.system)
    };
    let _lock = auditline_seal::lock_against_pruning(&args.common.evidence.list_paths()?);
    let evidence = args.common.evidence.find()?;
    let seals = Seals::verify(&evidence, &trust);
    // A path may name a person, so the document numbers the roots.
    options.integrity = Some(seals.describe(|index| format!("Input {}", index + 1)));
    print_seal_warning(&seals);
    let read =
        || read_catalog(&evidence, &filter, Detail::Durable).inspect(|catalog| print_limit_warnings(catalog.limits()));
    if let Some(split) = split {
        ensure!(path != "-" && (path.is_dir() || !path.exists()), "with --split, --output must name a directory");
        return write_parts(&canonicalize_outside_evidence(path, &evidence)?, &read()?, &options, split);
    }
    let destination = args.common.output.resolve(&evidence)?;
    let is_binary = options.packaging.gzip || !options.packaging.recipients.is_empty();
    ensure!(
        !(is_binary && destination.is_terminal()),
        "compressed or encrypted output cannot be written to a terminal: give --output, or redirect it"
    );
    let catalog = read()?;
    destination.write(|out| article12::write(&catalog, &options, out)).map(print_withheld_note)
}

impl Archive {
    fn parse_split(&self) -> Result<Option<Split>> {
        let mut split = Split::default();
        for rule in &self.split {
            match rule.as_str() {
                "day" => split.by_day = true,
                _ => split.max_bytes = Some(parse_size(rule).context("--split takes `day` or a size")?),
            }
        }
        Ok((!self.split.is_empty()).then_some(split))
    }

    fn to_packaging(&self, output: &Path) -> Result<Packaging> {
        // Parsed here, because clap would quote a private key that was given by mistake.
        let parsed = self.recipients.iter().map(|text| text.parse().context("invalid --recipient"));
        let mut recipients = parsed.collect::<Result<Vec<_>>>()?;
        for path in &self.recipients_files {
            recipients.extend(read_recipients(path)?);
        }
        let name = output.to_string_lossy();
        if name.ends_with(".age") && recipients.is_empty() {
            bail!("{name} would not be encrypted: give --recipient or --recipients-file");
        }
        Ok(Packaging { gzip: self.gzip || name.trim_end_matches(".age").ends_with(".gz"), recipients })
    }
}

fn read_recipients(path: &Path) -> Result<Vec<Recipient>> {
    let bytes = read_key_file(path)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let parsed = lines.map(|(number, line)| line.parse().with_context(|| format!("{}:{number}", path.display())));
    let recipients = parsed.collect::<Result<Vec<_>>>()?;
    ensure!(!recipients.is_empty(), "{} contains no recipient", path.display());
    Ok(recipients)
}

/// Writes a split export. The parts are only renamed after all of them are written.
fn write_parts(directory: &Path, catalog: &Catalog<'_>, options: &Article12Options, split: Split) -> Result<()> {
    let format_write_error = || format!("cannot write into {}", directory.display());
    std::fs::create_dir_all(directory).with_context(format_write_error)?;
    let create_part = |name: &str| match directory.join(name) {
        // An existing part may contain runs that are no longer in the evidence.
        path if path.symlink_metadata().is_ok() => {
            Err(io::Error::other(format!("{name} exists, and an archive is never replaced")))
        }
        path => InterruptibleFile::create(&path),
    };
    let mut parts = Vec::new();
    let withheld = match article12::write_split(catalog, options, split, create_part, |file| {
        file.stage().map(|part| parts.push(part))
    }) {
        Err(Error::Write(cause)) => return Err(cause).with_context(format_write_error),
        result => result?,
    };
    let (runs, files) = (format_count(catalog.runs().len(), "run"), format_count(parts.len(), "file"));
    parts.into_iter().try_for_each(StagedFile::commit).with_context(format_write_error)?;
    let name = directory.to_string_lossy();
    let _ = writeln!(io::stderr(), "wrote {runs} to {files} in {}", escape_control_characters(&name));
    print_withheld_note(withheld);
    Ok(())
}
