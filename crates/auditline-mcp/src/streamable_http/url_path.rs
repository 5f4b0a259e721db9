//! Credentials in a URL's path, where hosted servers often put them.

use auditline::redact::{MARKER, looks_like_credential};

/// A shorter segment is more likely a name or a version.
const MIN_CREDENTIAL_BYTES: usize = 16;

fn is_credential(segment: &str) -> bool {
    segment.len() >= MIN_CREDENTIAL_BYTES && looks_like_credential(segment.as_bytes())
}

/// Yields the segments of `path` that look like credentials.
pub fn list_path_credentials(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| is_credential(segment))
}

/// Replaces the segments of `path` that look like credentials.
///
/// ```
/// use auditline_mcp::streamable_http::redact_path;
///
/// assert_eq!(redact_path("/s/Xk29fLq0ZtB7mW4nRc81/mcp"), "/s/[REDACTED]/mcp");
/// assert_eq!(redact_path("/3f2b8c1e-7a54-4d09-b6e3-91c0d5a2f847/"), "/[REDACTED]/");
/// assert_eq!(redact_path("/v2/weather-tools-prod-01/mcp"), "/v2/weather-tools-prod-01/mcp");
/// ```
pub fn redact_path(path: &str) -> String {
    path.split('/').map(|segment| if is_credential(segment) { MARKER } else { segment }).collect::<Vec<_>>().join("/")
}
