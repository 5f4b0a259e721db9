//! Reads Article 12 documents, ours or another writer's, one interaction at a time.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use auditline::json::lenient::TokenKind;
use auditline::json::{Json, Text, Type};
use auditline::read::Entry;
use auditline::record::Decision;
use auditline::{Reader, Timestamp, redact};
use auditline_evidence::discovery::File;
use auditline_evidence::selection::TextMatcher;
use auditline_evidence::{
    Attribute, Attribution, Evidence, Filter, Limits, Location, Status, Unread, parse_absolute_time,
};
use auditline_evidence::{Error as EvidenceError, input};
use auditline_util::decode_text;

use super::aggregator::StatsOptions;
use super::identity::Identity;
use super::model::Stats;
use super::parts::{Part, Parts};
use super::samples::{Label, Position, Sample, Samples};
use super::split::{DocumentError, Splitter};
use crate::Error;

/// The number of leading bytes that are examined to detect a document.
const HEAD_BYTES: u64 = 64 << 10;

/// Returns the files of `evidence` that are documents. Fails if documents and ledgers are mixed.
pub(super) fn find_documents(evidence: &Evidence) -> Result<Vec<&File>, Error> {
    let mut documents = Vec::new();
    for file in evidence.loose_files() {
        let head = input::peek(file, HEAD_BYTES).map_err(|error| EvidenceError::unreadable(&file.path, error))?;
        if is_document(&head) {
            documents.push(file);
        }
    }
    match documents.first() {
        Some(first) if documents.len() < evidence.files.len() => Err(Error::Mixed(first.path.clone())),
        _ => Ok(documents),
    }
}

/// Examines only top-level keys, so that a ledger with the same keys in its arguments is not detected as a document.
fn is_document(head: &[u8]) -> bool {
    if Reader::new(head).next_line().is_ok_and(|line| line.is_some_and(|line| matches!(line.entry, Entry::Record(_)))) {
        return false;
    }
    let mut is_document = false;
    let _ = for_each_member(&mut Splitter::new(decode_buffered(head)), |key, splitter| {
        is_document |= ["log_format_version", "compliance_framework", "interactions"].contains(&key);
        splitter.read_value().map(drop)
    });
    is_document
}

fn decode_buffered(bytes: impl Read) -> impl BufRead {
    BufReader::with_capacity(256 << 10, decode_text(bytes))
}

/// Calls `visit` with each top-level key. `visit` must consume the key's value.
fn for_each_member<R: BufRead>(
    splitter: &mut Splitter<R>,
    mut visit: impl FnMut(&str, &mut Splitter<R>) -> Result<(), DocumentError>,
) -> Result<(), DocumentError> {
    splitter.expect(TokenKind::BeginObject, "an object")?;
    splitter.for_each_element(TokenKind::EndObject, |splitter| {
        let key =
            parse(splitter.read_value()?.1).ok().and_then(Json::into_text).ok_or(DocumentError::Expected("a key"))?;
        let key = key.into_decoded().into_owned();
        splitter.expect(TokenKind::Colon, "a colon")?;
        visit(&key, splitter)
    })
}

fn parse(bytes: &[u8]) -> Result<Json<'_>, String> {
    let text = str::from_utf8(bytes).map_err(|_| "the text is not valid UTF-8")?;
    Json::parse(text).map_err(|error| error.kind.to_string())
}

pub(super) fn compute_stats(documents: &[&File], filter: &Filter, options: StatsOptions) -> Result<Stats, Error> {
    let (samples, parts, limits, seen_limits, seen_damage) = Default::default();
    let mut reader = DocumentReader {
        filter,
        matcher: filter.grep.as_deref().map(TextMatcher::new),
        samples,
        parts,
        limits,
        seen_limits,
        seen_damage,
    };
    for (file_index, file) in documents.iter().enumerate() {
        let unreadable = |error| EvidenceError::unreadable(&file.path, error);
        let mut splitter = Splitter::new(decode_buffered(input::open_decompressed(file).map_err(unreadable)?));
        reader.read(file, file_index, &mut splitter).map_err(|error| match error {
            DocumentError::Io(error) => unreadable(error).into(),
            other => {
                let location = locate(file, Some(splitter.line));
                Error::Document(Unread { location, cause: other.to_string() }.into())
            }
        })?;
    }
    for (count, unread) in reader.parts.list_absent() {
        reader.limits.unread_files += count;
        reader.add_unread(unread);
    }
    let locate_position = |position: Position| locate(documents[position.file_index], Some(position.line));
    Ok(reader.samples.aggregate(options, filter, reader.limits, locate_position))
}

fn locate(file: &File, line: Option<u64>) -> Location<'static> {
    Location { root: None, file: file.name.clone().into(), line }
}

/// The members of a document other than its interactions.
#[derive(Default)]
struct Metadata {
    system: String,
    export_timestamp: String,
    part: Option<u32>,
    is_last_part: Option<bool>,
    interaction_count: Option<f64>,
}

struct DocumentReader<'f> {
    filter: &'f Filter,
    matcher: Option<TextMatcher>,
    samples: Samples,
    parts: Parts,
    limits: Limits,
    /// The distinct `limits` objects seen so far. All parts of a split export repeat the same one.
    seen_limits: foldhash::HashSet<String>,
    /// The members of those that describe the damaged lines and files.
    seen_damage: foldhash::HashSet<[Option<String>; 4]>,
}

impl DocumentReader<'_> {
    fn read(
        &mut self,
        file: &File,
        file_index: usize,
        splitter: &mut Splitter<impl BufRead>,
    ) -> Result<(), DocumentError> {
        self.limits.files += 1;
        let (mut has_interactions, mut metadata, first_index) = (false, Metadata::default(), self.limits.lines);
        for_each_member(splitter, |key, splitter| {
            if key != "interactions" {
                let value = parse(splitter.read_value()?.1).map_err(DocumentError::Content)?;
                return self.read_metadata(key, &value, &mut metadata);
            }
            has_interactions = true;
            splitter.expect(TokenKind::BeginArray, "an array of interactions")?;
            splitter.for_each_element(TokenKind::EndArray, |splitter| {
                let (line, bytes) = splitter.read_value()?;
                self.read_interaction(file, Position { index: self.limits.lines, file_index, line }, bytes);
                Ok(())
            })
        })?;
        if splitter.peek()?.is_some() {
            return Err(DocumentError::Expected("the end of the file"));
        }
        if !has_interactions {
            return Err(DocumentError::Content("the document has no `interactions`".to_owned()));
        }
        self.end_document(locate(file, None), &metadata, self.limits.lines - first_index);
        Ok(())
    }

    fn read_metadata(&mut self, key: &str, value: &Json<'_>, metadata: &mut Metadata) -> Result<(), DocumentError> {
        let is_version_1 = || value.as_text().is_some_and(|version| version.decode().split('.').next() == Some("1"));
        let to_string = || to_scalar_text(value).unwrap_or_default().into_owned();
        match key {
            "log_format_version" if !is_version_1() => {
                return Err(DocumentError::Content("only `log_format_version` 1.x is supported".to_owned()));
            }
            "limits" if self.seen_limits.insert(value.as_str().to_owned()) => self.add_stated_limits(value),
            "system_identifier" => metadata.system = to_string(),
            "export_timestamp" => metadata.export_timestamp = to_string(),
            "part" => metadata.part = to_string().parse().ok(),
            "is_last_part" => metadata.is_last_part = value.as_str().parse().ok(),
            "interaction_count" => metadata.interaction_count = to_string().parse().ok(),
            _ => {}
        }
        Ok(())
    }

    /// Each export of a root states all its damage, whatever the filter, so the same damage counts once.
    fn add_stated_limits(&mut self, stated: &Json<'_>) {
        let Limits { damaged_lines, unsupported_lines, unread_files, .. } = self.limits;
        self.limits.add_stated_counts(stated);
        let damage = ["unread", "damaged_lines", "unsupported_lines", "unread_files"].map(|key| stated.get(key));
        let has_locations = damage[0].as_ref().is_some_and(|unread| unread.items().next().is_some());
        if has_locations && !self.seen_damage.insert(damage.map(|value| value.map(|value| value.to_string()))) {
            self.limits = Limits { damaged_lines, unsupported_lines, unread_files, ..std::mem::take(&mut self.limits) };
        }
    }

    fn end_document(&mut self, location: Location<'static>, metadata: &Metadata, actual_count: u64) {
        self.samples.end_document(&metadata.system);
        if let Some(stated_count) = metadata.interaction_count.filter(|&count| count != actual_count as f64) {
            let cause = format!("`interaction_count` is {stated_count}, but `interactions` has {actual_count}");
            self.limits.unread_files += 1;
            self.add_unread(Unread { location: location.clone(), cause });
        }
        if let Some((number, is_last)) = metadata.part.zip(metadata.is_last_part) {
            let export_key = format!("{} {}", metadata.export_timestamp, metadata.system);
            self.parts.add(export_key, number.into(), Part { location, is_last });
        }
    }

    fn add_unread(&mut self, unread: Unread) {
        if self.limits.unread.len() < Limits::MAX_UNREAD {
            self.limits.unread.push(unread);
        }
    }

    fn read_interaction(&mut self, file: &File, position: Position, bytes: &[u8]) {
        self.limits.lines += 1;
        if let Err(cause) = parse(bytes).and_then(|value| self.add_sample(&value, position)) {
            self.limits.damaged_lines += 1;
            self.add_unread(Unread { location: locate(file, Some(position.line)), cause });
        }
    }

    fn has_matching_text(&self, interaction: &Json<'_>) -> bool {
        self.matcher
            .as_ref()
            .is_none_or(|matcher| matcher.is_in_record(interaction) && matcher.is_in_record(&redact::json(interaction)))
    }

    fn add_sample(&mut self, value: &Json<'_>, position: Position) -> Result<(), String> {
        let interaction = InteractionMembers::from_json(value)?;
        let tool = decode_string(interaction.request.get("tool")).unwrap_or_default();
        let (time, status) = (interaction.parse_time(), interaction.derive_status());
        let latency = interaction.metrics.get("latency_ms").and_then(|value| Some(value.as_number()?.to_f64()));
        let id = to_scalar_text(&interaction.id).unwrap_or_default();
        let names = Attribute::ALL.map(|attribute| interaction.find_name(attribute));
        let attribution = Attribution::from_fn(|attribute| names[attribute as usize].as_deref());
        let label_index = self.samples.intern_label(Label {
            tool: redact::text(&tool).into_owned(),
            names: names.each_ref().map(|name| Some(redact::text(name.as_ref()?).into_owned())),
            status,
            error_type: interaction.derive_error_type(),
            decisions: interaction.list_decisions(),
        });
        self.samples.add(Sample {
            identity: Identity::new(value, &id, time),
            id: redact::text(&id).into(),
            time,
            duration_ms: latency.filter(|latency| latency.is_finite()),
            label_index,
            matches_filter: self.filter.matches_summary(time, &tool, status)
                && self.filter.matches_attribution(&attribution)
                && self.has_matching_text(value),
            position,
        });
        Ok(())
    }
}

/// The members of an interaction that the statistics use. An absent member is `null`.
struct InteractionMembers<'a> {
    id: Json<'a>,
    timestamp: Json<'a>,
    request: Json<'a>,
    response: Json<'a>,
    metrics: Json<'a>,
    error: Json<'a>,
    actor: Json<'a>,
    target_server: Json<'a>,
    /// `outcome` and `records` only occur in documents that auditline wrote.
    outcome: Json<'a>,
    records: Json<'a>,
}

impl<'a> InteractionMembers<'a> {
    fn from_json(value: &'a Json<'_>) -> Result<Self, String> {
        if value.kind() != Type::Object {
            return Err("the interaction is not an object".to_owned());
        }
        const KEYS: [&str; 10] = [
            "interaction_id",
            "timestamp",
            "request",
            "response",
            "metrics",
            "error",
            "actor",
            "target_server",
            "outcome",
            "records",
        ];
        let mut parts = [Json::NULL; KEYS.len()];
        for (key, value) in value.members() {
            if let Some(index) = KEYS.iter().position(|known| key == *known) {
                parts[index] = value;
            }
        }
        let [id, timestamp, request, response, metrics, error, actor, target_server, outcome, records] = parts;
        for (object, key) in [(&response, "status_code"), (&metrics, "latency_ms")] {
            if object.get(key).is_some_and(|value| !matches!(value.kind(), Type::Number | Type::Null)) {
                return Err(format!("`{key}` is not a number"));
            }
        }
        Ok(Self { id, timestamp, request, response, metrics, error, actor, target_server, outcome, records })
    }

    /// Prefers the run's own records, whose `server` also has the operator's name.
    fn find_name(&self, attribute: Attribute) -> Option<String> {
        let find_in = |member: &Json<'_>| Some(attribute.find_name(member.borrowed())?.decode().into_owned());
        let recorded = self.records.items().filter_map(|record| {
            let fields = record.get("fields")?;
            find_in(&fields.get(attribute.key())?)
        });
        recorded.last().or_else(|| match attribute {
            Attribute::Actor => find_in(&self.actor),
            Attribute::Server => find_in(&self.target_server),
            Attribute::Client | Attribute::Session => None,
        })
    }

    fn parse_time(&self) -> Option<Timestamp> {
        let time = self.timestamp.as_text()?.into_decoded();
        time.parse().ok().or_else(|| parse_absolute_time(&time).ok())
    }

    /// `status_code` and `error` determine success. `outcome` only selects among the other outcomes.
    fn derive_status(&self) -> Status {
        let code = self.response.get("status_code").and_then(|code| code.as_number()?.to_i128());
        if code == Some(200) && self.error.kind() == Type::Null {
            return Status::Completed;
        }
        let outcome = self.outcome.as_text().and_then(|name| name.decode().parse::<Status>().ok());
        let is_consistent =
            |&status: &Status| status.is_failure() || (status != Status::Completed && self.error.kind() == Type::Null);
        outcome.filter(is_consistent).unwrap_or(Status::Failed)
    }

    fn list_decisions(&self) -> Vec<(Decision, String, String)> {
        let is_decision = |record: &Json<'_>| decode_string(record.get("kind")).is_some_and(|kind| kind == "security");
        let decisions = self.records.items().filter(is_decision).filter_map(|record| {
            let event = record.get("fields")?;
            let [decision, stage, risk_type] =
                ["decision", "stage", "risk_type"].map(|key| decode_string(event.get(key)).unwrap_or_default());
            let &decision = Decision::ALL.iter().find(|known| known.as_str() == decision)?;
            Some((decision, redact::text(&stage).into_owned(), redact::text(&risk_type).into_owned()))
        });
        decisions.collect()
    }

    /// Returns the text of `error` before its first colon. For an object, uses `type`, `name`, `code` or `message`.
    fn derive_error_type(&self) -> Option<String> {
        let field = |key| to_scalar_text(&self.error.get(key)?).map(Cow::into_owned).filter(|text| !text.is_empty());
        let text = match self.error.kind() {
            Type::Null => return None,
            Type::String => self.error.as_text().filter(|text| !text.is_empty())?.into_decoded(),
            _ => ["type", "name", "code", "message"].into_iter().find_map(field).map_or("Error".into(), Cow::Owned),
        };
        redact::text(&text).split(':').next().map(str::to_owned)
    }
}

fn decode_string(value: Option<Json<'_>>) -> Option<Cow<'_, str>> {
    value?.into_text().map(Text::into_decoded)
}

/// Returns a string or a number as text.
fn to_scalar_text<'a>(value: &'a Json<'_>) -> Option<Cow<'a, str>> {
    decode_string(Some(value.borrowed())).or_else(|| (value.kind() == Type::Number).then(|| value.as_str().into()))
}
