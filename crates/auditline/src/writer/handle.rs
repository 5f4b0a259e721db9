//! The public handle to an evidence root.

use std::path::Path;
use std::sync::Arc;

use super::batch::StartBatch;
use super::clock::Clock;
use super::definition::PreparedDefinition;
use super::error::WriteError;
use super::input::{self, Call};
use super::ledger;
use super::policy::{RedactionOptions, RedactionPolicy};
use super::run::{Context, Run};
use super::session::Session;
use super::session_id::SessionId;
use super::tree::{PendingSync, Syncing, Tree};
use crate::Timestamp;
use crate::json::{Json, Text};
use crate::layout::AUDIT_DIR;
use crate::record::extra::Server;
use crate::record::session::DefinitionKind;
use crate::redact::Rules;

/// Writes the audit trail of a server's tool calls.
///
/// Clones share their open files, and any number of threads and processes may write to one root.
///
/// ```
/// use auditline::{Call, Ending, Writer};
/// # let directory = tempfile::tempdir()?;
/// # let root = directory.path().join(".statamcp");
/// # let arguments = serde_json::json!({"city": "Oslo", "api_key": "k-123456"});
/// # let forecast = |_| Ok::<_, std::io::Error>("rain");
///
/// let audit = Writer::open(&root)?;
///
/// // For each tools/call. If `start` fails, reject the call.
/// let run = audit.start(Call::new("forecast").arguments(&arguments).request_id(7))?;
/// let result = forecast(&arguments);
/// run.finish(match &result {
///     Ok(_) => Ending::returned(false),
///     Err(error) => Ending::raised("IoError", error.to_string()),
/// })?;
/// #
/// # let ledger = std::fs::read_to_string(root.join("audit/forecast.jsonl"))?;
/// # assert!(ledger.contains(r#""api_key":"[REDACTED]""#) && ledger.contains(r#""event":"completed""#));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Writer {
    context: Context,
}

impl Writer {
    /// Creates a writer that syncs each record. Directories and files are created on first use.
    pub fn open(root: impl AsRef<Path>) -> Result<Self, WriteError> {
        Self::open_with(root, Syncing::default())
    }

    /// Like [`open`](Self::open), with a choice of when to sync.
    pub fn open_with(root: impl AsRef<Path>, syncing: Syncing) -> Result<Self, WriteError> {
        let root = std::path::absolute(&root).map_err(WriteError::wrap("open", root.as_ref()))?;
        let tree = Arc::new(Tree::new(root, syncing));
        Ok(Self { context: Context { tree, clock: Clock::System, policy: Arc::default() } })
    }

    /// Uses `clock` for timestamps and durations. Each step calls it once, on the caller's thread.
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + std::panic::RefUnwindSafe + 'static) -> Self {
        Self { context: Context { clock: Clock::Custom(Arc::new(clock)), ..self.context } }
    }

    /// Detects the secrets in `settings`, such as a command line or an environment, and redacts them in every record.
    /// `settings` itself is not recorded. Each call adds to the earlier ones.
    pub fn with_secrets_from(self, settings: &(impl serde::Serialize + ?Sized)) -> Self {
        self.update_policy(|options| options.settings.push(input::serialize_or_placeholder(settings)))
    }

    /// Detects secrets with `rules`, which add a user's keys and patterns to the built-in rules.
    pub fn with_rules(self, rules: Rules) -> Self {
        self.update_policy(|options| options.rules = rules)
    }

    /// Records only the name, type and size of each argument. The values and their words are also removed from
    /// error messages, artifacts and source paths, but not from custom fields.
    pub fn without_argument_values(self) -> Self {
        self.update_policy(|options| options.omits_argument_values = true)
    }

    fn update_policy(mut self, update: impl FnOnce(&mut RedactionOptions)) -> Self {
        let mut options = self.context.policy.options.clone();
        update(&mut options);
        self.context.policy = Arc::new(RedactionPolicy::new(options));
        self
    }

    /// The rules that detect secrets.
    pub fn rules(&self) -> &Rules {
        &self.context.policy.options.rules
    }

    /// Whether [`without_argument_values`](Self::without_argument_values) applies.
    pub fn omits_argument_values(&self) -> bool {
        self.context.policy.options.omits_argument_values
    }

    /// The evidence root, as an absolute path.
    pub fn root(&self) -> &Path {
        &self.context.tree.root
    }

    /// Creates the root and `audit/` immediately, so that an invalid path fails before the first call.
    pub fn create_directories(&self) -> Result<(), WriteError> {
        let directory = self.root().join(AUDIT_DIR);
        ledger::create_directories(&directory, self.context.tree.is_durable())
            .map_err(WriteError::wrap("create", &directory))
    }

    /// Writes `started`. If this fails, the tool must not run.
    pub fn start(&self, call: Call<'_>) -> Result<Run, WriteError> {
        Run::start(&self.context, call)
    }

    /// Creates an empty batch, for a caller that starts many runs at once.
    pub fn create_start_batch(&self) -> StartBatch {
        StartBatch::new(&self.context)
    }

    /// Creates a session that begins now. Nothing is written until [`Session::start`].
    pub fn create_session(&self, transport: &'static str) -> Session {
        Session::new(&self.context, transport)
    }

    /// Normalizes and redacts `item`, an item of `tools/list` or `prompts/list`. Returns `None` if it has no `name`.
    pub fn prepare_definition(
        &self,
        session_id: SessionId,
        server: Option<&Server<'_>>,
        kind: DefinitionKind,
        item: &Json<'_>,
    ) -> Option<PreparedDefinition> {
        PreparedDefinition::new(&self.context, session_id, server, kind, item)
    }

    /// Returns a record of its removal for each tool or prompt that the ledger has as listed by `server`, and for whose
    /// [name](PreparedDefinition::name) `is_removed` returns true. Call it after a complete list.
    pub fn prepare_removals(
        &self,
        session_id: SessionId,
        server: &Server<'_>,
        kind: DefinitionKind,
        is_removed: impl FnMut(&Text<'_>) -> bool,
    ) -> Vec<PreparedDefinition> {
        PreparedDefinition::list_removals(&self.context, session_id, server, kind, is_removed)
    }

    /// Writes `definition`, unless the root's latest record for its server, kind and name says the same.
    /// Returns `None` in that case.
    pub fn record_definition(&self, definition: &PreparedDefinition) -> Result<Option<PendingSync>, WriteError> {
        definition.record_if_changed(&self.context)
    }

    /// Writes the held events, and blocks until every record written so far is synced. Use it with
    /// [`Syncing::OnRequest`].
    pub fn sync(&self) -> Result<(), WriteError> {
        self.context.tree.sync()
    }

    /// The number of terminal events that could not be written and are held in memory for a later attempt.
    pub fn held_event_count(&self) -> usize {
        self.context.tree.held_events.count()
    }

    /// Writes the held events, and syncs them unless the mode is [`Syncing::Never`]. Fails if an event is still
    /// held or the sync fails. It makes no system call if no event is held.
    ///
    /// Each write, [`sync`](Self::sync) and the drop of the last clone or run also retry. Call this on a timer, so
    /// that an idle server retries too, and before exit, because a drop cannot report an error.
    pub fn retry_held_events(&self) -> Result<(), WriteError> {
        self.context.tree.retry_held_events()
    }
}

#[cfg(all(test, unix))]
impl Writer {
    pub(super) fn inject_sync_failure(&self, ledger_name: &str) {
        self.context.tree.cache.get(ledger_name).unwrap().inject_sync_failure();
    }
}

impl std::fmt::Debug for Writer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Tree { root, syncing, .. } = &*self.context.tree;
        formatter.debug_struct("Writer").field("root", root).field("syncing", syncing).finish()
    }
}
