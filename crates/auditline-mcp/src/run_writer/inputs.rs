//! The bounded record of a call's requests for input, or of the responses to them.

use auditline::Run;
use auditline::json::{Json, Object, Type};
use auditline::writer::describe_members;

use super::content::truncate_message;

/// The limit on the JSON of all entries. An entry over half of it is summarized, to leave room for the others.
const MAX_BYTES: usize = 32 << 10;
const MAX_ENTRIES: usize = 100;
/// The limit on `method` and `action` in a summary.
const MAX_LABEL_BYTES: usize = 64;

/// Entries by their key in `inputRequests` or `inputResponses`. The writer redacts them.
pub(super) struct InputLog {
    /// Whether every entry is summarized, since a question may repeat an argument and an answer is one.
    omits_values: bool,
    entries: Option<Object<'static>>,
    /// Whether an entry was dropped.
    pub is_truncated: bool,
}

impl InputLog {
    pub fn new(omits_values: bool) -> Self {
        Self { omits_values, entries: None, is_truncated: false }
    }

    /// Adds the members of `inputs`. The first value of a key is kept: a server ignores later ones.
    pub fn add_entries(&mut self, inputs: &Json<'_>, mut run: Option<&mut Run>) {
        let entries = self.entries.get_or_insert_default();
        for (index, (key, value)) in inputs.members().enumerate() {
            if index == MAX_ENTRIES {
                self.is_truncated = true;
                break;
            }
            let key = key.decode();
            if entries.get(&key).is_some() {
                continue;
            }
            let free_bytes = MAX_BYTES.saturating_sub(entries.as_str().len() + key.len());
            let value = match self.omits_values || value.as_str().len() > free_bytes / 2 {
                true => summarize_entry(&value, run.as_deref_mut(), self.omits_values),
                false => value,
            };
            match value.as_str().len() <= free_bytes && entries.members().count() < MAX_ENTRIES {
                true => entries.set(&key, Some(&value)),
                false => self.is_truncated = true,
            }
        }
    }

    pub fn into_object(self) -> Option<Object<'static>> {
        self.entries.filter(|entries| entries.members().next().is_some())
    }
}

/// Keeps what was asked and whether it was accepted. `message` is truncated, so it needs `run` to redact it first.
fn summarize_entry(entry: &Json<'_>, run: Option<&mut Run>, describes_content: bool) -> Json<'static> {
    let mut summary = Object::default();
    for key in ["method", "action"] {
        summary.set(key, entry.get(key).filter(|label| label.as_str().len() <= MAX_LABEL_BYTES).as_ref());
    }
    let params = entry.get("params");
    let message = params.as_ref().and_then(|params| params.get("message")?.into_text());
    let message = run.zip(message).map(|(run, message)| truncate_message(run, "/input_requests", &message));
    summary.set("message", message.map(Json::from).as_ref());
    let content = entry.get("content").filter(|content| describes_content && content.kind() == Type::Object);
    let content = content.map(|content| Json::from(describe_members(&content)));
    summary.set("content", content.filter(|content| content.as_str().len() <= MAX_BYTES / 2).as_ref());
    summary.set("omitted_bytes", Json::from_serialize(&entry.as_str().len()).ok().as_ref());
    summary.into()
}
