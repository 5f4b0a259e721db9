//! Parses the inputs that the Python and Node packages pass as JSON objects, so that both validate them alike.
//!
//! `NaN`, the infinities, repeated keys and any depth are accepted. `null` is the same as an absent member.

use std::path::PathBuf;

use auditline::json::{Integer, Json, Object, Text, Type};
use auditline::record::extra::{Actor, Extra, StartedExtra};
use auditline::record::{Decision, SecurityFinding};
use auditline::{Call, Ending, Verdict};

use super::error::{AuditError, AuditResult};
use super::input::{CallContext, Timed};
use crate::options::RecordOptions;
use crate::tracker::{Exception, parse_leniently};

/// Reads `sync`, `actor`, `keep_content`, `redact_keys`, `redact_patterns`, `argument_values`, `program` and
/// `server_name`.
pub fn parse_options(root: PathBuf, text: &str) -> Result<RecordOptions, AuditError> {
    read_object(text, |members| {
        let mut options = RecordOptions::new(root);
        options.sync_enabled = members.take_bool("sync")?.unwrap_or(true);
        options.actor = members.take_actor()?;
        options.max_content_bytes = members.take_integer("keep_content", "a number of bytes")?;
        for key in members.take_strings("redact_keys")? {
            options.rules.add_key(&key);
        }
        for (index, pattern) in members.take_strings("redact_patterns")?.iter().enumerate() {
            // A pattern may be a literal secret, so the error gives only its index.
            let wrap_error = |error| AuditError::InvalidInput(format!("`redact_patterns[{index}]`: {error}"));
            options.rules.add_pattern(pattern).map_err(wrap_error)?;
        }
        options.omits_argument_values = members.take_bool("argument_values")? == Some(false);
        options.tracker.program = members.take_text("program")?.map(|program| program.decode().into_owned());
        let read_name = |name: Json<'_>| Some(name.as_text().filter(|name| !name.is_empty())?.decode().into_owned());
        options.server_name = members.take_as("server_name", "a non-empty string", read_name)?;
        Ok(options)
    })
}

/// Reads `tool`, `arguments`, `client`, `protocol_version`, `request_id`, `interface`, `actor`, `fields`,
/// `unrecorded` and `now_us`.
pub fn parse_call(text: &str) -> Result<Timed<Call<'static>>, AuditError> {
    read_object(text, |members| {
        let mut call = Call::new(members.require_text("tool")?);
        call.arguments = members.take("arguments");
        call.client = members.take("client");
        call.protocol_version = members.take_text("protocol_version")?;
        call.request_id =
            members.take("request_id").map(|id| id.clone().into_text().unwrap_or_else(|| id.to_string().into()));
        call.interface = members.take_text("interface")?.unwrap_or(call.interface);
        call.extra = StartedExtra::new()
            .with_actor(members.take_actor()?)
            .with_fields(members.take_object("fields")?)
            .to_extra();
        call.unrecorded = members.take("unrecorded");
        members.add_time(call)
    })
}

/// Reads `decision`, `stage`, `risk_type`, `executed`, `findings`, `source_path`, `source_sha256`, `fields` and
/// `now_us`.
pub fn parse_verdict(text: &str) -> Result<Timed<Verdict<'static>>, AuditError> {
    read_object(text, |members| {
        let decision = match &*members.require_text("decision")?.decode() {
            "blocked" => Decision::Blocked,
            "warning" => Decision::Warning,
            _ => return Err(create_type_error("decision", r#""blocked" or "warning""#)),
        };
        let mut verdict = Verdict::new(decision, members.require_text("stage")?, members.require_text("risk_type")?);
        verdict.executed = members.take_bool("executed")?.unwrap_or(verdict.executed);
        let parse_object = |item: Json<'_>| (item.kind() == Type::Object).then(|| parse_finding(&item));
        verdict.findings = members.take_list("findings", "a list of objects", parse_object)?;
        verdict.source_path = members.take_text("source_path")?;
        verdict.source_sha256 =
            members.take_as("source_sha256", "64 lowercase hex digits", |it| it.as_text()?.decode().parse().ok())?;
        verdict.extra = members.take_fields()?;
        members.add_time(verdict)
    })
}

/// Reads `line`, `type` and `rule_id` of a guard's raw finding. Any other member may hold source text, and is ignored.
pub fn parse_finding(finding: &Json<'_>) -> SecurityFinding<'static> {
    let get_text = |key| Some(finding.get(key)?.into_text()?.into_owned());
    SecurityFinding::new()
        .with_line(finding.get("line").and_then(|line| Integer::new(line.as_number()?.into_owned())))
        .with_kind(get_text("type"))
        .with_rule_id(get_text("rule_id"))
}

/// Reads `outcome`, `is_error`, `error` (`type` and `message`), `artifacts`, `fields` and `now_us`.
pub fn parse_ending(text: &str) -> Result<Timed<Ending<'static>>, AuditError> {
    read_object(text, |members| {
        let error = members.take_exception("error")?.map(|error| (error.kind, error.message));
        let is_error = members.take_bool("is_error")?.unwrap_or(false);
        let mut ending = match (&*members.require_text("outcome")?.decode(), error) {
            ("returned", None) => Ending::returned(is_error),
            ("returned", Some((kind, message))) => Ending::returned_error(kind, message),
            ("raised", Some((kind, message))) => Ending::raised(kind, message),
            ("interrupted", Some((kind, message))) => Ending::interrupted(kind, message),
            ("raised" | "interrupted", None) => return Err(create_type_error("error", "given for this outcome")),
            _ => return Err(create_type_error("outcome", r#""returned", "raised" or "interrupted""#)),
        };
        ending.artifacts = members.take_object("artifacts")?.map(Json::from);
        ending.extra = members.take_fields()?;
        members.add_time(ending)
    })
}

/// Reads `actor`, `fields`, `client`, `protocol_version`, `server`, `unrecorded` and `rejection` (`type` and `message`).
pub fn parse_context(text: &str) -> Result<CallContext, AuditError> {
    read_object(text, |members| {
        Ok(CallContext {
            actor: members.take_actor()?,
            fields: members.take_object("fields")?,
            client: members.take("client"),
            protocol_version: members.take_text("protocol_version")?,
            server: members.take("server"),
            unrecorded: members.take("unrecorded"),
            rejection: members.take_exception("rejection")?,
            ..CallContext::default()
        })
    })
}

fn read_object<T>(text: &str, read: impl FnOnce(&mut MemberReader<'_>) -> AuditResult<T>) -> AuditResult<T> {
    let object = Json::parse_allowing_repeated_keys(text).ok().or_else(|| parse_leniently(text));
    let object = object.filter(|object| object.kind() == Type::Object);
    MemberReader::read(&object.ok_or_else(|| AuditError::InvalidInput("expected a JSON object".to_owned()))?, read)
}

fn create_type_error(key: &str, expected: &str) -> AuditError {
    AuditError::InvalidInput(format!("`{key}` must be {expected}"))
}

/// The members of an object that have not been read yet.
struct MemberReader<'a>(Vec<(Text<'a>, Json<'a>)>);

impl MemberReader<'_> {
    /// Fails if `read` leaves a member, so that a misspelt key is not ignored.
    fn read<T>(object: &Json<'_>, read: impl FnOnce(&mut MemberReader<'_>) -> AuditResult<T>) -> AuditResult<T> {
        let mut members = MemberReader(object.members().filter(|(_, value)| value.kind() != Type::Null).collect());
        let output = read(&mut members)?;
        match members.0.first() {
            Some((key, _)) => Err(AuditError::InvalidInput(format!("unknown key `{}`", key.escaped()))),
            None => Ok(output),
        }
    }

    fn take(&mut self, key: &str) -> Option<Json<'static>> {
        let index = self.0.iter().position(|(name, _)| *name == key)?;
        Some(self.0.swap_remove(index).1.into_owned())
    }

    fn take_as<T>(
        &mut self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(Json<'static>) -> Option<T>,
    ) -> AuditResult<Option<T>> {
        self.take(key).map(|value| convert(value).ok_or_else(|| create_type_error(key, expected))).transpose()
    }

    fn take_bool(&mut self, key: &str) -> AuditResult<Option<bool>> {
        self.take_as(key, "a boolean", |value| value.as_bool())
    }

    fn take_integer<T: TryFrom<i128>>(&mut self, key: &str, expected: &str) -> AuditResult<Option<T>> {
        self.take_as(key, expected, |value| value.as_number()?.to_i128()?.try_into().ok())
    }

    fn take_text(&mut self, key: &str) -> AuditResult<Option<Text<'static>>> {
        self.take_as(key, "a string", Json::into_text)
    }

    fn require_text(&mut self, key: &str) -> AuditResult<Text<'static>> {
        self.take_text(key)?.ok_or_else(|| create_type_error(key, "a string"))
    }

    fn take_object(&mut self, key: &str) -> AuditResult<Option<Object<'static>>> {
        self.take_as(key, "an object", Object::new)
    }

    fn take_list<T>(
        &mut self,
        key: &str,
        expected: &str,
        convert: impl Fn(Json<'_>) -> Option<T>,
    ) -> AuditResult<Vec<T>> {
        let convert_items =
            |list: Json<'_>| (list.kind() == Type::Array).then(|| list.items().map(convert).collect::<Option<_>>())?;
        Ok(self.take_as(key, expected, convert_items)?.unwrap_or_default())
    }

    fn take_strings(&mut self, key: &str) -> AuditResult<Vec<String>> {
        let convert = |item: Json<'_>| Some(item.as_text().filter(|text| !text.is_empty())?.decode().into_owned());
        self.take_list(key, "a list of non-empty strings", convert)
    }

    fn take_exception(&mut self, key: &str) -> AuditResult<Option<Exception>> {
        self.take_as(key, "an object with the strings `type` and `message`", |error| {
            let get_text = |key| Some(error.get(key)?.into_text()?.into_owned());
            Some(Exception { kind: get_text("type")?, message: get_text("message")?, is_interrupt: false })
        })
    }

    fn take_fields(&mut self) -> AuditResult<Extra<'static>> {
        Ok(self.take_object("fields")?.map(|fields| ("fields", fields.into())).into_iter().collect())
    }

    /// A string or an integer is the actor's id.
    fn take_actor(&mut self) -> AuditResult<Option<Actor<'static>>> {
        const EXPECTED: &str = "a string, an integer, or an object with `id`, `type` and `role`";
        let convert_id = |id: Json<'static>| match id.as_number() {
            Some(number) => number.is_integer().then(|| id.to_string().into()),
            None => id.into_text(),
        };
        let Some(actor) = self.take("actor") else { return Ok(None) };
        if actor.kind() != Type::Object {
            let id = convert_id(actor).ok_or_else(|| create_type_error("actor", EXPECTED))?;
            return Ok(Some(Actor::new().with_id(Some(id))));
        }
        let actor = MemberReader::read(&actor, |members| {
            let actor = Actor::new().with_id(members.take_as("id", "a string or an integer", convert_id)?);
            Ok(actor.with_kind(members.take_text("type")?).with_role(members.take_text("role")?))
        });
        actor.map(Some).map_err(|error| AuditError::InvalidInput(format!("`actor`: {error}")))
    }

    fn add_time<T>(&mut self, value: T) -> AuditResult<Timed<T>> {
        Timed::new(value, self.take_integer("now_us", "an integer number of microseconds")?)
    }
}
