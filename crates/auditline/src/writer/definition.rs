//! Prepares the definition of a tool or a prompt, and records it if it has changed.

use std::fmt;

use super::canonical::canonicalize;
use super::error::WriteError;
use super::redaction_log::RedactionLog;
use super::run::Context;
use super::sanitize::{Sanitizer, Target};
use super::session_id::SessionId;
use super::tree::PendingSync;
use super::truncate;
use crate::Digest;
use crate::json::{Json, Object, Text};
use crate::layout::DEFINITION_LEDGER;
use crate::record::V1;
use crate::record::extra::Server;
use crate::record::session::{Definition, DefinitionKind};

/// A longer definition is recorded with its digest only.
const MAX_DEFINITION_BYTES: usize = 1 << 20;
/// The limit on each string of `server`.
const MAX_SERVER_STRING_BYTES: usize = 1024;

/// A redacted definition. Create it with [`Writer::prepare_definition`](crate::Writer::prepare_definition).
#[derive(Clone)]
pub struct PreparedDefinition {
    record: Definition<'static>,
    /// The digest of the text before redaction, if that changed it. It can confirm a guess, so it is never written.
    original_sha256: Option<Digest>,
}

impl PreparedDefinition {
    pub(super) fn new(
        context: &Context,
        session_id: SessionId,
        server: Option<&Server<'_>>,
        kind: DefinitionKind,
        item: &Json<'_>,
    ) -> Option<Self> {
        // Like most parsers, this uses the last of duplicate keys.
        let (_, name) = item.members().filter(|(key, _)| *key == "name").last()?;
        let (sanitizer, log) = (Sanitizer::for_operator(context.policy.clone()), &mut RedactionLog::default());
        let name =
            truncate::truncate_tool_name(sanitizer.sanitize_string(name.into_text()?, "", Target::Operator, log));
        // The digest is that of the redacted text, so it cannot confirm a guess at a secret.
        let original = canonicalize(item);
        let text = sanitizer.sanitize_definition(&original);
        let compute_digest = |json: &Json<'_>| Digest::from_bytes(json.as_str().as_bytes());
        let (sha256, is_redacted) = (compute_digest(&text), has_redacted_content(&original, &text));
        let text = Some(text).filter(|text| text.as_str().len() <= MAX_DEFINITION_BYTES).map(truncate::limit_depth);
        let record =
            Definition::new(V1, session_id.to_string().into(), context.clock.read().timestamp, kind, name, sha256)
                .with_server(server.map(|server| sanitize_server(&sanitizer, server)))
                .with_definition(text.and_then(Object::new))
                .with_is_redacted(Some(is_redacted));
        Some(Self { record, original_sha256: is_redacted.then(|| compute_digest(&original)) })
    }

    pub(super) fn list_removals(
        context: &Context,
        session_id: SessionId,
        server: &Server<'_>,
        kind: DefinitionKind,
        mut is_removed: impl FnMut(&Text<'_>) -> bool,
    ) -> Vec<Self> {
        let (tree, timestamp) = (&context.tree, context.clock.read().timestamp);
        let server = sanitize_server(&Sanitizer::for_operator(context.policy.clone()), server);
        let mut index = auditline_util::lock(&tree.definitions);
        index.refresh(&tree.root.join(DEFINITION_LEDGER), tree.is_durable());
        let mut removed: Vec<_> = index.list_current(&server, kind).filter(|(name, _)| is_removed(name)).collect();
        removed.sort_unstable_by_key(|(name, _)| name.escaped());
        let create_removal = |(name, sha256): (&Text<'static>, Digest)| {
            let record = Definition::new(V1, session_id.to_string().into(), timestamp, kind, name.clone(), sha256);
            Self { record: record.with_server(Some(server.clone())).with_is_removed(Some(true)), original_sha256: None }
        };
        removed.into_iter().map(create_removal).collect()
    }

    /// The digest for [`Call::definition_sha256`](crate::Call::definition_sha256).
    pub fn sha256(&self) -> Digest {
        self.record.sha256
    }

    /// The redacted name of the tool or prompt.
    pub fn name(&self) -> &Text<'static> {
        &self.record.name
    }

    /// Makes a change inside a redacted part detectable. If there is such a part, `compute_hmac` gets the digest of
    /// the original text, and returns the id of a key and the HMAC of that digest. The key must not be in the root.
    #[must_use]
    pub fn with_hmac(mut self, compute_hmac: impl FnOnce(Digest) -> Option<(String, Digest)>) -> Self {
        if let Some((key_id, hmac)) = self.original_sha256.take().and_then(compute_hmac) {
            self.record = self.record.with_hmac_key_id(Some(key_id.into())).with_hmac_sha256(Some(hmac));
        }
        self
    }

    /// The approximate size of the record.
    pub fn size_bytes(&self) -> usize {
        let Definition { name, definition, .. } = &self.record;
        size_of::<Self>() + name.escaped().len() + definition.as_ref().map_or(0, |it| it.as_str().len())
    }

    pub(super) fn record_if_changed(&self, context: &Context) -> Result<Option<PendingSync>, WriteError> {
        let (tree, record) = (&context.tree, &self.record);
        let path = tree.root.join(DEFINITION_LEDGER);
        let mut index = auditline_util::lock(&tree.definitions);
        index.refresh(&path, tree.is_durable());
        if index.is_latest(record) {
            return Ok(None);
        }
        let line = truncate::build_line(|output| record.write(output));
        let appended_line = tree.append(DEFINITION_LEDGER, &line)?;
        index.insert_appended(record, &path, line.len());
        drop(index);
        tree.sync_if_required(&appended_line)?;
        Ok(Some(PendingSync(vec![appended_line])))
    }
}

impl fmt::Debug for PreparedDefinition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("PreparedDefinition").field(&self.record).finish()
    }
}

/// An empty URL fragment does not count. Most `$schema` values end in one, which redaction removes.
fn has_redacted_content(original: &Json<'_>, redacted: &Json<'_>) -> bool {
    let [original, redacted] = [original.as_str(), redacted.as_str()].map(|text| text.replace("#\"", "\""));
    original != redacted
}

fn sanitize_server(sanitizer: &Sanitizer, server: &Server<'_>) -> Server<'static> {
    let log = &mut RedactionLog::default();
    let [alias, name, version, program] =
        [&server.alias, &server.name, &server.version, &server.program].map(|label| {
            Some(sanitizer.sanitize_bounded(label.clone()?, "", Target::Operator, MAX_SERVER_STRING_BYTES, log))
        });
    Server::new().with_alias(alias).with_name(name).with_version(version).with_program(program)
}
