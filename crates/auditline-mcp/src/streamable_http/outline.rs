//! What routing needs from a request's body.

use auditline::json::{Json, Text};
use foldhash::HashMap;

use crate::bounded_map::Fingerprint;
use crate::id::RequestId;
use crate::message::Message;
use crate::protocol::{CallKind, method};
use crate::tracker::visit_messages;

/// The limit on the requests of a batch that get an error response when the server fails.
const MAX_REQUEST_IDS: usize = 1000;

const TASK_METHODS: [&str; 4] = [method::GET_TASK, method::TASK_RESULT, method::UPDATE_TASK, method::CANCEL_TASK];

#[derive(Default)]
pub(super) struct RequestOutline {
    /// The id of each request, with its source text.
    pub request_ids: HashMap<RequestId, Json<'static>>,
    pub has_initialize: bool,
    /// The task that a request refers to.
    pub task_key: Option<Fingerprint>,
    /// The kind of the last call, and its tool, URI or prompt.
    pub call: Option<(CallKind, Option<Text<'static>>)>,
}

impl RequestOutline {
    pub fn from_body(body: &[u8]) -> Self {
        let mut outline = Self::default();
        visit_messages(body, |message| {
            let Message::Request { id, method, params } = message else { return };
            if outline.request_ids.len() < MAX_REQUEST_IDS {
                outline.request_ids.insert(RequestId::from_json(&id), id.into_owned());
            }
            match &*method.decode() {
                method::INITIALIZE => outline.has_initialize = true,
                name if TASK_METHODS.contains(&name) => outline.task_key = get_task_key(&params),
                name => {
                    if let Some(kind) = CallKind::from_method(name) {
                        let name = params.get(kind.get_name_key()).and_then(Json::into_text);
                        outline.call = Some((kind, name.map(Text::into_owned)));
                    }
                }
            }
        });
        outline
    }
}

pub(super) fn get_task_key(object: &Json<'_>) -> Option<Fingerprint> {
    Some(Fingerprint::new(object.get("taskId")?.as_text()?))
}
