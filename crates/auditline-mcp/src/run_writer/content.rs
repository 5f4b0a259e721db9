//! Redacts and truncates the text of results and errors, and describes a result's parts.

use auditline::Run;
use auditline::json::{Integer, Json, Text};
use auditline::record::extra::{Part, Response};

use crate::message::get_members;
use crate::protocol::ToolResult;

const MAX_PARTS: usize = 100;
const MAX_MESSAGE_BYTES: usize = 4096;

/// What a list of a result contains: content blocks, a resource's contents, or a prompt's messages.
#[derive(Clone, Copy, PartialEq)]
enum ItemKind {
    Block,
    Resource,
    Message,
}

/// Describes the parts of `result`, which consume the `max_content_bytes` budget in order.
pub(super) fn describe_response(
    run: &mut Run,
    result: &ToolResult<'_>,
    mut max_content_bytes: Option<usize>,
) -> Response<'static> {
    let mut create_part = |index: usize, kind: Text<'_>, mime_type: Option<Json<'_>>, body: PartBody<'_>| {
        let content = max_content_bytes.as_mut().and_then(|budget| {
            Some(redact_and_truncate(run, &format!("/response/parts/{index}/content"), &body.as_text()?, budget))
        });
        Part::new(kind.into_owned(), body.size_bytes().into())
            .with_mime_type(mime_type.and_then(Json::into_text).map(Text::into_owned))
            .with_truncated(content.as_ref().and_then(|&(_, is_truncated)| is_truncated.then_some(true)))
            .with_content(content.map(|(content, _)| content.into()))
    };
    let mut blocks = [&result.content, &result.resource_contents, &result.prompt_messages]
        .into_iter()
        .zip([ItemKind::Block, ItemKind::Resource, ItemKind::Message])
        .flat_map(|(list, item_kind)| list.iter().flat_map(Json::items).map(move |item| (item, item_kind)));
    let mut parts = Vec::new();
    for (item, item_kind) in blocks.by_ref().take(MAX_PARTS) {
        let block = (item_kind == ItemKind::Message).then(|| item.get("content")).flatten().unwrap_or(item.borrowed());
        let [kind, resource, text, data, mime_type] =
            get_members(&block, ["type", "resource", "text", "data", "mimeType"]);
        let (kind, resource) = match item_kind {
            ItemKind::Resource => (Some(Text::from("resource").into()), Some(block.borrowed())),
            ItemKind::Block | ItemKind::Message => (kind, resource),
        };
        let [text, data, mime_type] = resource
            .as_ref()
            .map_or([text, data, mime_type], |resource| get_members(resource, ["text", "blob", "mimeType"]));
        let body =
            text.and_then(Json::into_text).map(PartBody::Text).or(data.and_then(Json::into_text).map(PartBody::Base64));
        let kind = kind.and_then(Json::into_text).unwrap_or("unknown".into());
        parts.push(create_part(parts.len(), kind, mime_type, body.unwrap_or(PartBody::Json(block.borrowed()))));
    }
    if let Some(value) = &result.structured_content {
        parts.push(create_part(parts.len(), "structured".into(), None, PartBody::Json(value.borrowed())));
    }
    let omitted_parts = Some(blocks.count()).filter(|&count| count > 0).map(Integer::from);
    Response::new(parts).with_omitted_parts(omitted_parts)
}

/// Returns the reason in a result with `isError`: its text parts, or else its structured content.
pub(super) fn extract_error_text(result: &ToolResult<'_>) -> Text<'static> {
    let blocks = result.content.iter().flat_map(Json::items).take(MAX_PARTS);
    let texts: Vec<_> =
        blocks.filter_map(|block| Some(block.get("text")?.into_text()?.decode().into_owned())).collect();
    match &result.structured_content {
        _ if texts.iter().any(|text| !text.is_empty()) => texts.join("\n").into(),
        Some(structured) => structured.as_str().to_owned().into(),
        None => "the tool returned an error result with no text".into(),
    }
}

/// `pointer` locates the message in the terminal event.
pub(super) fn truncate_message(run: &mut Run, pointer: &str, message: &Text<'_>) -> Text<'static> {
    match redact_and_truncate(run, pointer, message, &mut { MAX_MESSAGE_BYTES }) {
        (prefix, true) => format!("{prefix}…").into(),
        (redacted, false) => redacted.into(),
    }
}

enum PartBody<'a> {
    Text(Text<'a>),
    Base64(Text<'a>),
    Json(Json<'a>),
}

impl PartBody<'_> {
    fn size_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.to_wtf8().len(),
            Self::Base64(data) => data.to_wtf8().iter().filter(|byte| !b"=\r\n ".contains(byte)).count() * 3 / 4,
            Self::Json(value) => value.as_str().len(),
        }
    }

    fn as_text(&self) -> Option<Text<'_>> {
        match self {
            Self::Text(text) => Some(text.borrowed()),
            Self::Base64(_) => None,
            Self::Json(value) => Some(value.as_str().into()),
        }
    }
}

/// Returns the redacted `text`, truncated to `budget` bytes, and whether it was truncated. Reduces `budget`.
///
/// Redaction precedes truncation, because a partial secret is not detected. The writer redacts the
/// prefix again, which may lengthen it, so the prefix is shortened until that result fits too.
fn redact_and_truncate(run: &mut Run, pointer: &str, text: &Text<'_>, budget: &mut usize) -> (String, bool) {
    if *budget == 0 {
        return (String::new(), !text.is_empty());
    }
    let redacted = run.redact_field(pointer, text).into_decoded();
    let mut end = *budget;
    loop {
        end = redacted.floor_char_boundary(end);
        let prefix = run.redact(&redacted[..end].into()).into_decoded();
        if prefix.len() <= *budget {
            let is_truncated = end < redacted.len();
            *budget = if is_truncated { 0 } else { *budget - prefix.len() };
            return (prefix.into_owned(), is_truncated);
        }
        end = end.saturating_sub(prefix.len() - *budget);
    }
}
