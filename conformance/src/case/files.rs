//! Reads or embeds case files, and splits those in JSON Lines into cases. See `docs/cases.md`.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, bail};
use auditline::json::Json;
use auditline_check::requirement::Audience;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use super::corpus::Case;
use super::requirements::{RequirementTable, validate_id};
use crate::report::CaseLocation;

/// Expands to the name and text of each file, from a directory of this package.
macro_rules! embed_files {
    ($directory:literal, $extension:literal: $($stem:literal)*) => {
        &[$((
            concat!("conformance/", $directory, "/", $stem, $extension),
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $directory, "/", $stem, $extension)),
        )),*]
    };
}
pub(crate) use embed_files;

/// Returns the name and text of the file at `path`, or of each file with `extension` in that directory.
pub fn read_files(path: &Path, extension: &str) -> anyhow::Result<Vec<(String, String)>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = entry
            .map_err(|error| error.into_io_error().unwrap_or_else(|| io::Error::other("its links form a loop")))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let is_case_file = entry.depth() == 0 || entry.path().extension().is_some_and(|found| found == extension);
        if is_case_file && !entry.file_type().is_dir() {
            let name = entry.path().display().to_string();
            let text = read_text(entry.path()).with_context(|| format!("cannot read {name}"))?;
            files.push((name, text));
        }
    }
    Ok(files)
}

pub fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(auditline_util::decode_text(File::open(path)?))
}

/// The first line of every case file.
pub const FORMAT_LINE: &str = r#"{"corpus_format":1}"#;

/// The body of a case, with its steps not yet parsed.
#[derive(Clone, Debug)]
pub struct CaseText<Prerequisite> {
    /// The prerequisites that the steps do not imply.
    pub(crate) needs: Vec<Prerequisite>,
    /// Whether every problem is attributed to the case's own requirement.
    pub(crate) advisory: bool,
    pub(crate) file: String,
    /// The lines after the header, with their line numbers.
    pub(crate) lines: Vec<(usize, String)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Header<Prerequisite> {
    case: String,
    tests: String,
    about: String,
    #[serde(default = "Vec::new")]
    needs: Vec<Prerequisite>,
    #[serde(default)]
    also: Vec<String>,
    #[serde(default)]
    advisory: bool,
}

/// Returns the cases of `files`, given as name and text. A case may name a requirement that any of them declares.
pub fn parse_files<P: DeserializeOwned>(
    files: &[(impl AsRef<str>, impl AsRef<str>)],
) -> anyhow::Result<Vec<Case<CaseText<P>>>> {
    let mut requirements = RequirementTable::new(Audience::Writers);
    let mut sections = Vec::new();
    for (file, text) in files {
        sections.extend(split_file(file.as_ref(), text.as_ref(), &mut requirements)?);
    }
    let build_case = |Section { location, header, lines }: Section<P>| {
        let resolve = || {
            validate_id(&header.case)?;
            let also_tested = header.also.iter().map(|id| requirements.find(id)).collect::<anyhow::Result<_>>()?;
            anyhow::Ok((requirements.find(&header.tests)?, also_tested))
        };
        let (requirement, also_tested) = resolve().with_context(|| location.to_string())?;
        let Header { case: id, about, needs, advisory, .. } = header;
        let complexity = lines.iter().map(|(_, line)| estimate_complexity(line)).sum();
        let body = CaseText { needs, advisory, file: location.file.clone(), lines };
        Ok(Case { id, requirement, also_tested, about, location: Some(location), complexity, body })
    };
    sections.into_iter().map(build_case).collect()
}

/// The length of `line`, with a penalty for a block or a repetition, which expand to much more.
fn estimate_complexity(line: &str) -> usize {
    let is_expanded = ["${times:", "${repeat:", r#""times":"#, r#""lanes":"#].iter().any(|text| line.contains(text));
    line.len() + if is_expanded { 10_000 } else { 0 }
}

/// A header, and the numbered lines that follow it.
struct Section<Prerequisite> {
    location: CaseLocation,
    header: Header<Prerequisite>,
    lines: Vec<(usize, String)>,
}

fn split_file<P: DeserializeOwned>(
    file: &str,
    text: &str,
    requirements: &mut RequirementTable,
) -> anyhow::Result<Vec<Section<P>>> {
    let mut lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    if let Some((number, line)) = lines.next() {
        check_format(line).with_context(|| format!("{file}:{number}"))?;
    }
    let mut sections: Vec<Section<P>> = Vec::new();
    for (number, line) in lines {
        let location = || CaseLocation { file: file.to_owned(), line: number };
        // A step may not be valid JSON until its placeholders are expanded.
        let json = Json::parse(line).ok();
        let has_key = |key| json.as_ref().is_some_and(|json| json.get(key).is_some());
        if has_key("case") {
            let header = serde_json::from_str(line).with_context(location)?;
            sections.push(Section { location: location(), header, lines: Vec::new() });
        } else if has_key("requirement") && !has_key("op") {
            let declaration = serde_json::from_str(line).with_context(location)?;
            requirements.declare(declaration, file).with_context(location)?;
        } else {
            let section = sections.last_mut().with_context(|| format!(r#"{}: expected {{"case":…}}"#, location()))?;
            section.lines.push((number, line.to_owned()));
        }
    }
    Ok(sections)
}

fn check_format(line: &str) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Format {
        corpus_format: u64,
    }
    match serde_json::from_str(line) {
        Ok(Format { corpus_format: 1 }) => Ok(()),
        Ok(Format { corpus_format }) => bail!("corpus format {corpus_format} needs a later release"),
        Err(_) => bail!("a case file starts with {FORMAT_LINE}"),
    }
}
