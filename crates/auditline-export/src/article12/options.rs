use auditline::Timestamp;

use super::gaps::Gap;
use super::packaging::Packaging;
use crate::personal::Policy;

pub struct Article12Options {
    /// The `system_identifier`: the name and version of the AI system.
    pub system: String,
    pub exported_at: Timestamp,
    pub policy: Policy,
    pub supplied: OperatorDefaults,
    pub packaging: Packaging,
    /// What a verification of the seals established, as sentences with no final period. `None` if none was made.
    pub integrity: Option<Vec<String>>,
}

impl Article12Options {
    /// Creates options for uncompressed, unencrypted JSON at the `submission` level, with the current time.
    pub fn new(system: impl Into<String>) -> Self {
        let (policy, supplied, packaging, integrity) = Default::default();
        Self { system: system.into(), exported_at: Timestamp::now(), policy, supplied, packaging, integrity }
    }
}

/// Fallback values from the operator. A recorded value takes precedence.
#[derive(Default, clap::Args)]
#[command(next_help_heading = "For runs that did not record it")]
pub struct OperatorDefaults {
    /// The actor type, such as user or agent
    #[arg(long, value_name = "TYPE")]
    pub actor_type: Option<String>,
    /// The actor id
    #[arg(long, value_name = "ID")]
    pub actor_id: Option<String>,
    /// The actor's role
    #[arg(long, value_name = "ROLE")]
    pub actor_role: Option<String>,
    /// The name of the server
    #[arg(long, value_name = "NAME")]
    pub server_name: Option<String>,
    /// The version of the server
    #[arg(long, value_name = "VERSION")]
    pub server_version: Option<String>,
    /// The endpoint of the server
    #[arg(long, value_name = "ENDPOINT")]
    pub server_endpoint: Option<String>,
}

impl OperatorDefaults {
    pub(super) fn list_fields(&self) -> [(Gap, &Option<String>); 6] {
        [
            (Gap::ActorType, &self.actor_type),
            (Gap::ActorId, &self.actor_id),
            (Gap::ActorRole, &self.actor_role),
            (Gap::ServerName, &self.server_name),
            (Gap::ServerVersion, &self.server_version),
            (Gap::ServerEndpoint, &self.server_endpoint),
        ]
    }

    pub(super) fn redact_secrets(&self) -> Self {
        let [actor_type, actor_id, actor_role, server_name, server_version, server_endpoint] = self
            .list_fields()
            .map(|(_, value)| value.as_deref().map(|value| auditline::redact::text(value).into_owned()));
        Self { actor_type, actor_id, actor_role, server_name, server_version, server_endpoint }
    }
}
