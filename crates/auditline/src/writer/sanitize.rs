//! Sanitizes a caller's values: redacts secrets, renames duplicate keys and limits the nesting depth.

use std::sync::Arc;

use super::input::Call;
use super::policy::{RedactionPolicy, describe_members};
use super::redaction_log::{self, RedactionLog, visit_pointers};
use super::truncate;
use crate::json::{Json, Object, Text, Token, Type};
use crate::record::extra::{Extra, Invocation};
use crate::record::{Artifacts, Field, Source, Started};
use crate::redact::{self, KnownSecrets, MatchScope, Rules, Secret};

/// The limits on the free texts of `invocation`, and on its names.
const MAX_INTENT_BYTES: usize = 4096;
const MAX_INVOCATION_LABEL_BYTES: usize = 256;

/// The part of a record that a value goes to, which decides what is removed from it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    /// The arguments, and whatever else the caller sent.
    Request,
    /// What the operator configured. A caller's secrets do not change it.
    Operator,
    /// A label or a custom field.
    Label,
    /// A path or an artifact, which may be derived from the arguments.
    Reference,
    /// An error message or a response.
    Message,
}

/// Sanitizes the values of one run.
pub(super) struct Sanitizer {
    policy: Arc<RedactionPolicy>,
    call_secrets: KnownSecrets,
    /// Empty unless the policy omits the values of arguments.
    argument_values: KnownSecrets,
}

/// The sanitized JSON fields of a `started` event.
pub(super) struct SanitizedCall {
    pub input: Object<'static>,
    pub client: Option<Object<'static>>,
    pub extra: Source<'static>,
}

impl Sanitizer {
    /// Creates the sanitizer for a run from the secrets anywhere in `call`.
    pub(super) fn for_call(
        call: &Call<'_>,
        policy: Arc<RedactionPolicy>,
        log: &mut RedactionLog,
    ) -> (Self, SanitizedCall) {
        let mut arguments = match call.arguments.as_ref().filter(|arguments| arguments.kind() != Type::Null) {
            None => Object::default().into(),
            Some(object) if object.kind() == Type::Object => object.borrowed(),
            Some(other) => Json::from_valid(format!(r#"{{"arguments":{other}}}"#)),
        };
        let (rules, mut collector) = (&policy.options.rules, KnownSecrets::create_collector());
        let mut collect = |value: &Json<'_>| {
            let secrets = rules.find(value);
            collector.add_secrets(rules, value, &secrets);
            secrets
        };
        let mut argument_secrets = collect(&arguments);
        let client = call.client.as_ref().filter(|it| it.kind() == Type::Object).map(|it| (it, collect(it)));
        let members = call.extra.iter().map(|(key, value)| (*key, build_member(key, value, Started::KEYS)));
        let members: Vec<_> = members.map(|(key, member)| (key, collect(&member), member)).collect();
        call.invocation.iter().for_each(|invocation| drop(collect(&encode_invocation(invocation))));
        call.unrecorded
            .iter()
            .for_each(|value| collector.merge(&policy.unrecorded_cache.collect_secrets(rules, value)));

        let mut values = KnownSecrets::create_collector();
        if policy.options.omits_argument_values && arguments.members().next().is_some() {
            values.add_all_values(&arguments);
            arguments = describe_members(&arguments).into();
            argument_secrets = rules.find(&arguments);
            log.add_entry("/input", KnownSecrets::ARGUMENT_VALUE_RULE, &[]);
        }
        let mut sanitizer = Self {
            policy,
            call_secrets: KnownSecrets::from_call(collector),
            argument_values: KnownSecrets::from_arguments(values),
        };
        let input = sanitizer.sanitize_json(&arguments, argument_secrets, "/input", Target::Request, log);
        sanitizer.call_secrets.exclude_recorded_values(&input);
        let client = client.map(|(it, secrets)| sanitizer.sanitize_json(it, secrets, "/client", Target::Request, log));
        let mut extra = Source::default();
        for (key, secrets, member) in members {
            let target = if key == "actor" { Target::Operator } else { Target::Request };
            set_member(&mut extra, &sanitizer.sanitize_json(&member, secrets, "", target, log));
        }
        if let Some(invocation) = call.invocation.as_ref().and_then(|it| sanitizer.sanitize_invocation(it, log)) {
            extra.set_unknown_member(&[], "invocation", Some(&encode_invocation(&invocation)));
        }
        let (input, client) =
            (Object::new(input.into_owned()).unwrap_or_default(), client.map(Json::into_owned).and_then(Object::new));
        (sanitizer, SanitizedCall { input, client, extra })
    }

    /// Creates the sanitizer for a record that belongs to no call.
    pub(super) fn for_operator(policy: Arc<RedactionPolicy>) -> Self {
        Self { policy, call_secrets: KnownSecrets::default(), argument_values: KnownSecrets::default() }
    }

    /// The user's request and the agent's reason paraphrase the arguments, so they are omitted with their values.
    fn sanitize_invocation(&self, invocation: &Invocation<'_>, log: &mut RedactionLog) -> Option<Invocation<'static>> {
        let Invocation { user_intent, reason, model, turn_id, .. } = invocation;
        let [user_intent, reason] =
            [(user_intent, "/invocation/user_intent"), (reason, "/invocation/reason")].map(|(text, pointer)| {
                let text = text.as_ref()?.borrowed();
                if self.policy.options.omits_argument_values {
                    log.add_entry("/invocation", KnownSecrets::ARGUMENT_VALUE_RULE, &[]);
                    return None;
                }
                Some(self.sanitize_bounded(text, pointer, Target::Message, MAX_INTENT_BYTES, log))
            });
        let [model, turn_id] =
            [(model, "/invocation/model"), (turn_id, "/invocation/turn_id")].map(|(text, pointer)| {
                let text = text.as_ref()?.borrowed();
                Some(self.sanitize_bounded(text, pointer, Target::Message, MAX_INVOCATION_LABEL_BYTES, log))
            });
        let sanitized =
            Invocation::new().with_user_intent(user_intent).with_reason(reason).with_model(model).with_turn_id(turn_id);
        (*invocation != Invocation::default()).then_some(sanitized)
    }

    /// Redaction precedes truncation, because a partial secret is not detected, and is repeated for the new end.
    pub(super) fn sanitize_bounded(
        &self,
        string: Text<'_>,
        pointer: &str,
        target: Target,
        max_bytes: usize,
        log: &mut RedactionLog,
    ) -> Text<'static> {
        let sanitized = self.sanitize_string(string, pointer, target, log);
        if sanitized.escaped().len() <= max_bytes {
            return sanitized.into_owned();
        }
        self.get_rules().string(&truncate::truncate_string(sanitized, max_bytes)).into_owned()
    }

    /// Removes from `reference` what is removed from a path argument.
    pub(super) fn sanitize_reference(&self, reference: Text<'_>, log: &mut RedactionLog) -> Text<'static> {
        let member = build_member("source_reference", &reference.into(), &[]);
        let sanitized = self.sanitize_json(&member, self.get_rules().find(&member), "", Target::Request, log);
        sanitized.members().find_map(|(_, value)| value.into_text()).unwrap_or_default().into_owned()
    }

    pub(super) fn sanitize_definition(&self, definition: &Json<'_>) -> Json<'static> {
        let mut secrets = redact::find_definition_secrets(self.get_rules(), definition);
        self.visit_known_secrets(Target::Operator, |known, scope| known.find_in_json(definition, scope, &mut secrets));
        let replaced = Json::from_valid(Secret::replace_all(definition.as_str(), &secrets));
        redact::redact_definition(self.get_rules(), &replaced).into_owned()
    }

    fn get_rules(&self) -> &Rules {
        &self.policy.options.rules
    }

    /// Calls `search` with each set of known values that is removed from `target`.
    #[inline]
    fn visit_known_secrets(&self, target: Target, mut search: impl FnMut(&KnownSecrets, MatchScope)) {
        let scope = match target {
            Target::Request | Target::Operator => MatchScope::Argument,
            Target::Label | Target::Reference => MatchScope::Field,
            Target::Message => MatchScope::Any,
        };
        search(&self.policy.global_secrets, scope);
        if target != Target::Operator {
            search(&self.call_secrets, scope);
        }
        if matches!(target, Target::Reference | Target::Message) {
            search(&self.argument_values, scope);
        }
    }

    /// `secrets` are those that the rules find in `value`. They are replaced together with the repetitions, because
    /// replacing either kind first could leave a fragment of the other.
    fn sanitize_json<'a>(
        &self,
        value: &'a Json<'_>,
        mut secrets: Vec<Secret>,
        pointer: &str,
        target: Target,
        log: &mut RedactionLog,
    ) -> Json<'a> {
        self.visit_known_secrets(target, |known, scope| known.find_in_json(value, scope, &mut secrets));
        if secrets.is_empty() {
            return redact::number_duplicate_keys(truncate::limit_depth(value.borrowed()));
        }
        let replaced = redact::number_duplicate_keys(Json::from_valid(Secret::replace_all(value.as_str(), &secrets)));
        visit_pointers(value, &replaced, &secrets, pointer, |pointer, secret| {
            self.log_secret(pointer, secret, value.as_str(), log);
        });
        // A removal can join the surrounding text into another secret.
        truncate::limit_depth(self.get_rules().json(&replaced)).into_owned()
    }

    #[inline]
    pub(super) fn sanitize_string<'a>(
        &self,
        string: Text<'a>,
        pointer: &str,
        target: Target,
        log: &mut RedactionLog,
    ) -> Text<'a> {
        let mut secrets = self.get_rules().find_in_string(&string);
        self.visit_known_secrets(target, |known, scope| known.find_in_string(&string, scope, &mut secrets));
        if secrets.is_empty() {
            return string;
        }
        secrets.iter().for_each(|secret| self.log_secret(pointer, secret, string.escaped(), log));
        self.get_rules().string(&Text::from_escaped(Secret::replace_all(string.escaped(), &secrets))).into_owned()
    }

    fn log_secret(&self, pointer: &str, secret: &Secret, searched: &str, log: &mut RedactionLog) {
        let mut names = secret.list_parameter_names(searched);
        names.retain(|&name| {
            let (name, mut secrets) = (Text::from(name), self.get_rules().find_in_text(name));
            self.visit_known_secrets(Target::Reference, |known, scope| {
                known.find_in_string(&name, scope, &mut secrets)
            });
            secrets.is_empty()
        });
        log.add_entry(pointer, secret.rule, &names);
    }

    /// A known key whose value has the wrong type gets the prefix `x_`, so that the record stays valid.
    pub(super) fn sanitize_artifacts(&self, artifacts: &Json<'_>, log: &mut RedactionLog) -> Artifacts<'static> {
        let secrets = self.get_rules().find(artifacts);
        let sanitized = self.sanitize_json(artifacts, secrets, "/artifacts", Target::Reference, log);
        let mut object = Object::new(sanitized).unwrap_or_default();
        for key in Artifacts::KEYS {
            let Some(value) = object.get(key).map(Json::into_owned) else { continue };
            if Artifacts::decode(&format!(r#"{{"{key}":{value}}}"#)).is_err() {
                object.set(key, None);
                object.set(&format!("x_{key}"), Some(&value).filter(|value| value.kind() != Type::Null));
            }
        }
        Artifacts::decode(object.as_str()).map(Artifacts::into_owned).unwrap_or_default()
    }

    /// Returns the sanitized fields of `extra` as the unknown fields of a record that defines `known_keys`.
    pub(super) fn sanitize_extra(
        &self,
        extra: &Extra<'_>,
        known_keys: &[&str],
        log: &mut RedactionLog,
    ) -> Source<'static> {
        let mut source = Source::default();
        for (key, value) in extra {
            let member = build_member(key, value, known_keys);
            let secrets = self.get_rules().find(&member);
            set_member(&mut source, &self.sanitize_json(&member, secrets, "", Target::Label, log));
        }
        source
    }

    /// The string argument in `input` that has the highest precedence in `SOURCE_ARGUMENTS`, or else the redacted `tool`.
    pub(super) fn find_source_reference(
        &self,
        input: &Object<'_>,
        tool: &Text<'_>,
        log: &mut RedactionLog,
    ) -> Text<'static> {
        let paths = input.members().filter_map(|(key, value)| {
            Some((Started::SOURCE_ARGUMENTS.iter().position(|source| key == *source)?, value.into_text()?))
        });
        let Some((rank, path)) = paths.min_by_key(|(rank, _)| *rank) else {
            return self.sanitize_string(tool.borrowed(), "/source_reference", Target::Operator, log).into_owned();
        };
        log.copy_entries(&["/input/", Started::SOURCE_ARGUMENTS[rank]].concat(), "/source_reference");
        path.into_owned()
    }
}

fn encode_invocation(invocation: &Invocation<'_>) -> Json<'static> {
    let mut object = String::new();
    invocation.write(&mut object);
    Json::from_valid(object)
}

/// Returns a custom field as an object, so that a key such as `password` causes redaction. A key that the record or
/// the redaction log defines gets the prefix `x_`.
fn build_member(key: &str, value: &Json<'_>, known_keys: &[&str]) -> Json<'static> {
    let prefix = if known_keys.contains(&key) || redaction_log::KEYS.contains(&key) { "x_" } else { "" };
    Json::from_valid(["{\"", prefix, Text::from(key).escaped(), "\":", value.as_str(), "}"].concat())
}

/// Adds the one member of `object`, which has the compact form that [`build_member`] returns.
fn set_member(source: &mut Source<'_>, object: &Json<'_>) {
    // Unlike `members`, this does not scan the value.
    let text = object.as_str();
    if let Some((range, Token::Key(key))) = object.tokens().nth(1) {
        source.set_unknown_member(&[], &key.decode(), Some(&Json::from_valid(&text[range.end + 1..text.len() - 1])));
    }
}
