//! Identifies an interaction across documents.

use auditline::json::{Json, Type};
use auditline::{RunId, Timestamp};
use sha2::{Digest, Sha256};

/// A digest that the copies of one interaction share.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Identity {
    /// The id is a run id or a UUID.
    Global([u8; 16]),
    /// An unrelated document may reuse the id, as with `"1"`.
    Local([u8; 16]),
}

impl Identity {
    pub(super) fn new(interaction: &Json<'_>, id: &str, time: Option<Timestamp>) -> Self {
        let mut hasher = Sha256::new();
        hash_text(&mut hasher, id);
        if id.parse::<RunId>().is_ok() {
            return Self::Global(truncate_digest(hasher));
        }
        match time.filter(|_| !id.is_empty()) {
            None => hash_json(&mut hasher, interaction),
            Some(time) => {
                hasher.update(time.unix_micros().to_le_bytes());
                if is_uuid(id) {
                    return Self::Global(truncate_digest(hasher));
                }
                for key in ["actor", "target_server", "request"] {
                    hash_json(&mut hasher, &interaction.get(key).unwrap_or(Json::NULL));
                }
            }
        }
        Self::Local(truncate_digest(hasher))
    }

    /// Restricts a local identity to `system`. `occurrence` keeps equal interactions of one document distinct.
    pub(super) fn qualify(self, system: &str, occurrence: usize) -> Self {
        let Self::Local(digest) = self else { return self };
        let hasher = Sha256::new().chain_update(digest).chain_update(occurrence.to_le_bytes()).chain_update(system);
        Self::Local(truncate_digest(hasher))
    }
}

fn is_uuid(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && id.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

fn truncate_digest(hasher: Sha256) -> [u8; 16] {
    *hasher.finalize().first_chunk().expect("SHA-256 has 32 bytes")
}

fn hash_text(hasher: &mut Sha256, text: &str) {
    hasher.update(text.len().to_le_bytes());
    hasher.update(text);
}

/// Ignores whitespace, escapes and the order of members.
fn hash_json(hasher: &mut Sha256, value: &Json<'_>) {
    hasher.update([value.kind() as u8]);
    match value.kind() {
        Type::Object => {
            let mut members: Vec<_> = value.members().map(|(key, value)| (key.into_decoded(), value)).collect();
            members.sort_by(|a, b| a.0.cmp(&b.0));
            for (key, value) in members {
                hash_text(hasher, &key);
                hash_json(hasher, &value);
            }
        }
        Type::Array => value.items().for_each(|item| hash_json(hasher, &item)),
        _ => hash_text(hasher, &value.as_text().map_or(value.as_str().into(), |text| text.into_decoded())),
    }
    hasher.update([u8::MAX]);
}
