//! Parses reader cases, and expands their `<…>` placeholders. `docs/cases.md` describes the format.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use auditline::Kind;
use auditline::json::{Json, Object};
use auditline_check::requirement::Audience;
use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::protocol::Class;
use crate::case::files::embed_files;
use crate::case::requirements::{Declaration, RequirementTable, validate_id};
use crate::child::MAX_LINE_BYTES;
use crate::report::CaseLocation;

const FORMAT_LINE: &str = "auditline reader cases 1";

/// Definitions that every case file may use.
const PRELUDE: &str = include_str!("../../reader-cases/prelude.txt");
pub(super) const BUILT_IN: &[(&str, &str)] =
    embed_files!("reader-cases", ".txt": "valid" "version" "invalid" "malformed" "unknown" "exact" "saved");

/// An input file, and the expected class of each line.
pub type Case = crate::case::Case<InputFile>;
pub type Corpus = crate::case::Corpus<InputFile>;

#[derive(Clone, Debug)]
pub struct InputFile {
    pub kind: Kind,
    pub lines: Vec<ExpectedLine>,
    saved: Vec<FileEncoding>,
}

#[derive(Clone, Debug)]
pub struct ExpectedLine {
    /// The line, without its line end.
    pub bytes: Vec<u8>,
    /// The accepted classes, the preferred one first. A blank line has none.
    pub classes: Vec<Class>,
}

/// A deviation from UTF-8 with a line feed after each line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum FileEncoding {
    Bom,
    Crlf,
    NoLastLineEnd,
    Utf16le,
    Utf16be,
}

impl Corpus {
    pub fn built_in() -> Self {
        Self::parse("built-in", BUILT_IN).expect("a test loads the built-in corpus")
    }

    pub fn parse(name: &str, files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<Self> {
        let requirements = RequirementTable::new(Audience::Readers);
        let mut parser = Parser { definitions: Definitions::default(), requirements, cases: Vec::new() };
        let mut texts = PRELUDE.to_owned();
        for (file, text) in files {
            parser.definitions = Definitions::default();
            parser.read_file("prelude.txt", PRELUDE)?;
            parser.read_file(file.as_ref(), text.as_ref())?;
            texts += text.as_ref();
        }
        Self::new(name, &texts, parser.cases).validate("txt")
    }
}

impl Case {
    pub fn encode_file(&self) -> Vec<u8> {
        let has_encoding = |saved| self.body.saved.contains(&saved);
        let end: &[u8] = if has_encoding(FileEncoding::Crlf) { b"\r\n" } else { b"\n" };
        let mut bytes = if has_encoding(FileEncoding::Bom) { "\u{feff}".into() } else { Vec::new() };
        self.body.lines.iter().for_each(|line| bytes.extend([&line.bytes, end].concat()));
        if has_encoding(FileEncoding::NoLastLineEnd) {
            bytes.truncate(bytes.len() - end.len());
        }
        if has_encoding(FileEncoding::Utf16le) || has_encoding(FileEncoding::Utf16be) {
            let order = if has_encoding(FileEncoding::Utf16le) { u16::to_le_bytes } else { u16::to_be_bytes };
            bytes = String::from_utf8_lossy(&bytes).encode_utf16().flat_map(order).collect();
        }
        bytes
    }
}

impl ExpectedLine {
    /// Parses the line, if its only class is `record`.
    pub fn record(&self) -> Option<Object<'_>> {
        let text = str::from_utf8(&self.bytes).ok().filter(|_| self.classes == [Class::Record])?;
        Json::parse(text).ok().and_then(Object::new)
    }
}

struct Parser {
    definitions: Definitions,
    requirements: RequirementTable,
    cases: Vec<Case>,
}

impl Parser {
    fn read_file(&mut self, file: &str, text: &str) -> Result<()> {
        let lines = (1..).zip(text.lines().map(str::trim));
        let mut lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let has_format = lines.next().is_none_or(|(_, first)| first == FORMAT_LINE);
        ensure!(has_format, "{file}: a file of reader cases starts with the line `{FORMAT_LINE}`");
        let first_case = self.cases.len();
        for (number, line) in lines {
            let location = CaseLocation { file: file.to_owned(), line: number };
            self.read_line(line, &location, first_case).context(location)?;
        }
        match self.cases[first_case..].iter().find(|case| case.body.lines.is_empty() && !case.body.saved.is_empty()) {
            Some(case) => bail!("{file}: the case `{}` has `saved`, but no line to save", case.id),
            None => Ok(()),
        }
    }

    fn read_line(&mut self, line: &str, location: &CaseLocation, first_case: usize) -> Result<()> {
        let (keyword, rest) = split_first_word(line);
        if keyword == "let" {
            let (name, text) = split_first_word(rest);
            self.definitions.0.insert(name.to_owned(), self.definitions.expand(text)?);
            return Ok(());
        } else if keyword == "case" {
            return self.begin_case(rest, location);
        } else if keyword == "requirement" {
            let (head, about) = rest.split_once(": ").context("expected `requirement ID LEVEL: what it asks`")?;
            let (id, level) = split_first_word(head);
            let declaration = Declaration { requirement: id.into(), level: parse_keyword(level)?, about: about.into() };
            return self.requirements.declare(declaration, &location.file);
        }
        let case = self.cases[first_case..].last_mut().context("expected `case` or `let`")?;
        if keyword == "saved" {
            case.body.saved = rest.split_whitespace().map(parse_keyword).collect::<Result<_>>()?;
            return Ok(());
        }
        let classes = keyword.split('|').filter(|_| keyword != "blank").map(parse_keyword).collect::<Result<_>>()?;
        let line = ExpectedLine { bytes: self.definitions.expand(rest)?, classes };
        ensure!(!line.bytes.contains(&b'\n'), "a line cannot contain a line feed");
        ensure!(!line.classes.contains(&Class::Record) || line.record().is_some(), "a `record` is one JSON object");
        case.complexity += line.bytes.len();
        case.body.lines.push(line);
        Ok(())
    }

    fn begin_case(&mut self, header: &str, location: &CaseLocation) -> Result<()> {
        let parts = header.split_once(": ").map(|(head, about)| (Vec::from_iter(head.split_whitespace()), about));
        let Some((&[id, tests, kind], about)) = parts.as_ref().map(|(head, about)| (&head[..], about)) else {
            bail!("expected `case ID REQUIREMENT KIND: what it does`");
        };
        let body = InputFile { kind: parse_keyword(kind)?, lines: Vec::new(), saved: Vec::new() };
        validate_id(id)?;
        let case = Case::new(id, self.requirements.find(tests)?, about, body);
        self.cases.push(Case { location: Some(location.clone()), ..case });
        Ok(())
    }
}

fn split_first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

fn parse_keyword<T: for<'de> Deserialize<'de>>(text: &str) -> Result<T> {
    Ok(T::deserialize(IntoDeserializer::<serde::de::value::Error>::into_deserializer(text))?)
}

/// A reply must contain the line, and escaping may double its length.
const MAX_BYTES: usize = MAX_LINE_BYTES / 2;

/// The texts defined by `let`.
#[derive(Default)]
struct Definitions(HashMap<String, Vec<u8>>);

impl Definitions {
    fn expand(&self, mut text: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some((before, rest)) = text.split_once('<') {
            let (placeholder, after) = rest.split_once('>').context("a `<` has no `>`; write a plain one as <x3c>")?;
            bytes.extend(before.as_bytes());
            let expanded = self.expand_placeholder(placeholder);
            bytes.extend(expanded.with_context(|| format!("cannot expand <{placeholder}>"))?);
            ensure!(bytes.len() <= MAX_BYTES, "the line exceeds the limit of {} MiB", MAX_BYTES >> 20);
            text = after;
        }
        bytes.extend(text.as_bytes());
        Ok(bytes)
    }

    fn expand_placeholder(&self, placeholder: &str) -> Result<Vec<u8>> {
        if let Some((count, text)) = placeholder.split_once('*') {
            let count: usize = count.parse()?;
            ensure!(count.saturating_mul(text.len()) <= MAX_BYTES, "it exceeds the limit of {} MiB", MAX_BYTES >> 20);
            return Ok(text.repeat(count).into_bytes());
        }
        if let Some(hex) = placeholder.strip_prefix('x') {
            return Ok(const_hex::decode(hex)?);
        }
        let mut words = placeholder.split(" -");
        let text = words.next().and_then(|name| self.0.get(name)).context("no `let` defines it")?;
        words.try_fold(text.clone(), |members, key| remove_member(&members, key))
    }
}

/// `members` is the text of an object without its braces.
fn remove_member(members: &[u8], key: &str) -> Result<Vec<u8>> {
    let object = Json::parse(format!("{{{}}}", str::from_utf8(members)?))?;
    let mut object = Object::new(object).expect("it has braces");
    ensure!(object.get(key).is_some(), "it has no field `{key}`");
    object.set(key, None);
    let text = object.as_str();
    Ok(text.as_bytes()[1..text.len() - 1].to_vec())
}
