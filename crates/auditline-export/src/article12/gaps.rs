//! The fields of the format for which the evidence may have no value.

use schemars::JsonSchema;
use serde::Serialize;

use super::encode::Encode;
use crate::personal::Scrubber;

macro_rules! gaps {
    ($($variant:ident = $field:literal, $reason:expr;)+) => {
        /// A field that is left empty when the evidence lacks it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
        pub enum Gap {
            $(#[serde(rename = $field)] $variant,)+
        }

        impl Gap {
            /// Every gap, in the order of the document.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn reason(self) -> &'static str {
                match self {
                    $(Self::$variant => $reason,)+
                }
            }
        }

        impl Encode for Gap {
            fn encode(&self, _: &mut Scrubber<'_>, out: &mut String) {
                out.push_str(match self {
                    $(Self::$variant => concat!("\"", $field, "\""),)+
                });
            }
        }
    };
}

const NO_ACTOR: &str = "Audit v1 holds no verified actor, and neither a recorder nor the operator gave this.";
const NO_SERVER: &str = "Audit v1 does not identify the server, and neither a recorder nor the operator gave this.";

gaps! {
    ActorType = "actor.type", NO_ACTOR;
    ActorId = "actor.id", NO_ACTOR;
    ActorRole = "actor.role", NO_ACTOR;
    ServerName = "target_server.name", NO_SERVER;
    ServerVersion = "target_server.version", NO_SERVER;
    ServerEndpoint = "target_server.endpoint", NO_SERVER;
    Arguments = "request.arguments", "The evidence holds no readable `started` event, so `timestamp` comes from the run id.";
    Context = "request.context", "Audit v1 holds no context, and no recorder saw any.";
    ResponseTime = "response.timestamp", "The evidence holds no readable terminal event for the run.";
    Content = "response.content", "Audit v1 holds no response content, and no recorder saw any.";
    StatusCode = "response.status_code", "The evidence does not show how the run ended: it is `unfinished` or `unknown`.";
    Latency = "metrics.latency_ms", "The evidence holds no usable duration for the run.";
    Tokens = "metrics.tokens_used", "Audit v1 holds no token counts, and no recorder saw any.";
}
