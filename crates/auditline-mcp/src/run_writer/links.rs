//! Finds the earlier run that a retry or a follow-up refers to.

use auditline::json::Json;
use auditline::record::extra::StartedExtra;
use auditline::{Call, RunId};

use crate::bounded_map::{BoundedMap, Fingerprint};
use crate::tracker::CallId;

/// Each request for input has two keys.
const MAX_INPUT_REQUEST_KEYS: usize = 2 * 10_000;
/// The tracker remembers 10,000 unanswered calls and as many tasks.
const MAX_ENDED_RUNS: usize = 2 * 10_000;

/// What a retry has in common with the call that it repeats.
#[derive(Clone, Copy)]
pub(super) struct CallSignature {
    tool: Fingerprint,
    arguments: Fingerprint,
}

impl CallSignature {
    pub fn new(call: &Call<'_>) -> Self {
        let arguments = call.arguments.as_ref().map_or("{}", Json::as_str);
        Self { tool: Fingerprint::new(&call.tool), arguments: Fingerprint::new(arguments) }
    }

    /// Returns the key with the arguments and, if there is a `state`, one without: a client may re-encode them.
    fn list_keys(self, state: Option<&Json<'_>>) -> impl Iterator<Item = Fingerprint> + use<> {
        let state = state.and_then(Json::as_text).map(Fingerprint::new);
        let with_arguments = Fingerprint::new((self.tool, state, self.arguments));
        std::iter::once(with_arguments).chain(state.map(|state| Fingerprint::new((self.tool, state))))
    }
}

/// The latest run that asked for input, among those with one key.
struct InputRequest {
    run_id: RunId,
    first_run_id: RunId,
    /// The number of runs with this key, less the number of retries.
    open_count: usize,
    /// Whether several of them were open at once.
    is_ambiguous: bool,
}

#[derive(Default)]
pub(super) struct RunLinks {
    input_requests: BoundedMap<Fingerprint, InputRequest, MAX_INPUT_REQUEST_KEYS>,
    /// The runs that a follow-up may refer to.
    pub ended_runs: BoundedMap<CallId, RunId, MAX_ENDED_RUNS>,
}

impl RunLinks {
    pub fn insert_input_request(
        &mut self,
        signature: CallSignature,
        state: Option<&Json<'_>>,
        run_id: RunId,
        first_run_id: RunId,
    ) {
        for key in signature.list_keys(state) {
            let open_count = self.input_requests.get_mut(key).map_or(0, |earlier| earlier.open_count) + 1;
            let request = InputRequest { run_id, first_run_id, open_count, is_ambiguous: open_count > 1 };
            self.input_requests.insert(key, request);
        }
    }

    /// Sets the fields of `extra` that link a retry to the run that asked for input, if that run is known.
    pub fn link_retry(&mut self, signature: CallSignature, state: Option<&Json<'_>>, extra: &mut StartedExtra<'_>) {
        for key in signature.list_keys(state) {
            let Some(request) = self.input_requests.get_mut(key) else { continue };
            request.open_count = request.open_count.saturating_sub(1);
            if extra.retry_of.is_none() {
                (extra.retry_of, extra.first_run_id) = (Some(request.run_id), Some(request.first_run_id));
                let doubt = "several runs asked for input with this `requestState`; `retry_of` is the latest";
                extra.doubt = extra.doubt.take().or(request.is_ambiguous.then(|| doubt.into()));
            }
        }
    }
}
