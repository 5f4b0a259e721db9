//! The id and the text of a JSON-RPC request.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use auditline::json::Json;

/// All connections share it, because `request_id` pairs a record with its call. It exceeds the small ids of the cases.
static NEXT_ID: AtomicU64 = AtomicU64::new(1001);

pub fn generate_id() -> Json<'static> {
    Json::from_serialize(&NEXT_ID.fetch_add(1, Ordering::Relaxed)).expect("a number is JSON")
}

/// Continues from a random id that other clients are unlikely to use, and returns it. Every id fits in 31 bits.
pub fn randomize_ids() -> u64 {
    let id = fastrand::u64(100_000_000..2_000_000_000);
    NEXT_ID.fetch_max(id, Ordering::Relaxed).max(id)
}

/// Returns the ids that have been generated from `first_id` on.
pub fn get_generated_ids(first_id: u64) -> Range<u64> {
    first_id..NEXT_ID.load(Ordering::Relaxed)
}

/// `params` need not be valid JSON.
pub fn format_request(id: Option<&Json<'_>>, method: &str, params: Option<&str>) -> String {
    let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
    let params = params.map(|params| format!(r#","params":{params}"#)).unwrap_or_default();
    format!(r#"{{"jsonrpc":"2.0",{id}"method":"{method}"{params}}}"#)
}
