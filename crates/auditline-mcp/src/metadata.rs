//! Extracts the caller's context, its stated intent and token counts from `_meta`.

use auditline::json::{Integer, Json, Object, Text};
use auditline::record::extra::{Invocation, TokensUsed};

use crate::message::get_members;
use crate::protocol::meta;

// MCP has no key for token counts, so these are the usual ones, in lower case and without `_` or `-`.
const USAGE_KEYS: [&str; 4] = ["usage", "tokensused", "tokenusage", "tokens"];
const PROMPT_KEYS: [&str; 2] = ["prompt", "input"];
const COMPLETION_KEYS: [&str; 2] = ["completion", "output"];

/// Codex sends `model` and `turn_id` under this key.
const CODEX_METADATA: &str = "x-codex-turn-metadata";

/// Returns what a request's `_meta` says of the call's cause. SEP-2817 wraps each text in an object, which is optional here.
pub(crate) fn extract_invocation(meta: &Json<'_>) -> Option<Invocation<'static>> {
    let [standard, codex] = get_members(meta, [meta::AI_INVOCATION, CODEX_METADATA]);
    standard.as_ref().or(codex.as_ref())?;
    let [standard, codex] = [standard, codex].map(|object| object.unwrap_or(Json::NULL));
    let read_text = |value: Option<Json<'_>>, key| {
        let value = value?;
        let text = value.get(key).unwrap_or(value.borrowed()).into_text()?;
        (!text.is_empty()).then(|| text.into_owned())
    };
    let [intent, reason, model, turn_id] =
        get_members(&standard, ["userIntent", "invocationReason", "model", "turnId"]);
    let [codex_model, codex_turn_id] = get_members(&codex, ["model", "turn_id"]);
    let invocation = Invocation::new()
        .with_user_intent(read_text(intent, "text"))
        .with_reason(read_text(reason, "text"))
        .with_model(read_text(model, "name").or_else(|| read_text(codex_model, "name")))
        .with_turn_id(read_text(turn_id, "id").or_else(|| read_text(codex_turn_id, "id")));
    (invocation != Invocation::default()).then_some(invocation)
}

/// Returns a request's `_meta` without reserved keys, or `None` if no other key remains.
pub(crate) fn extract_context(meta: &Json<'_>) -> Option<Object<'static>> {
    filter_members(meta, |key| !meta::is_reserved(key))
}

/// Returns the reserved members of a request's `_meta` that may hold a credential, and that no field records.
pub(crate) fn extract_unrecorded(meta: &Json<'_>) -> Option<Object<'static>> {
    const PUBLIC_KEYS: [&str; 3] = ["progressToken", meta::PROTOCOL_VERSION, meta::CLIENT_INFO];
    filter_members(meta, |key| !PUBLIC_KEYS.contains(&key) && meta::is_reserved(key))
}

/// Returns `None` if no member of `object` is included.
pub(crate) fn filter_members(object: &Json<'_>, is_included: impl Fn(&str) -> bool) -> Option<Object<'static>> {
    let members = object.members().filter(|(key, _)| is_included(&key.decode()));
    let members: Vec<_> = members.map(|(key, value)| format!(r#""{}":{value}"#, key.escaped())).collect();
    let object = (!members.is_empty()).then(|| format!("{{{}}}", members.join(",")))?;
    Object::new(Json::parse_allowing_repeated_keys(object).ok()?)
}

/// Returns the token counts in `meta`, or in a member object such as `usage` or `com.example/tokensUsed`.
pub(crate) fn extract_tokens(meta: &Json<'_>) -> Option<TokensUsed<'static>> {
    let mut usages = meta.members().filter(|(key, _)| USAGE_KEYS.contains(&&*normalize_key(key)));
    usages.find_map(|(_, usage)| extract_counts(&usage, true)).or_else(|| extract_counts(meta, false))
}

/// With `is_usage_object`, the key's `tokens` suffix is optional: `prompt` matches as well as `prompt_tokens`.
fn extract_counts(object: &Json<'_>, is_usage_object: bool) -> Option<TokensUsed<'static>> {
    let count = |names: [&str; 2]| {
        object.members().find_map(|(key, value)| {
            let count = Integer::new(value.as_number()?.into_owned())?;
            let key = normalize_key(&key);
            names.contains(&key.strip_suffix("tokens").or(is_usage_object.then_some(&*key))?).then_some(count)
        })
    };
    let (prompt, completion) = (count(PROMPT_KEYS), count(COMPLETION_KEYS));
    (prompt.is_some() || completion.is_some())
        .then(|| TokensUsed::new().with_prompt(prompt).with_completion(completion))
}

fn normalize_key(key: &Text<'_>) -> String {
    let key = key.decode();
    key.rsplit(['/', '.']).next().unwrap_or_default().replace(['_', '-'], "").to_ascii_lowercase()
}
