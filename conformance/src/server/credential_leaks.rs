//! Searches the tree for the secrets that an HTTP request carries outside its body.

use std::path::Path;

use super::call::Case;
use super::http::credentials::Credential;
use super::http::variation::CredentialKind;
use super::log::ExecutionLog;
use crate::report::Problem;
use crate::verify::leaks::search_tree;

/// Returns a problem for each file that has gained a credential which `case` tests.
pub fn find_credential_leaks(case: &Case, log: &ExecutionLog<'_>, root: &Path) -> Vec<Problem> {
    let mut credentials = Vec::new();
    for (kind, secret) in case.body.calls().filter_map(|call| call.credential.as_ref()) {
        let tested = match kind {
            CredentialKind::BearerToken => Vec::from_iter(Credential::new("a planted bearer token", secret)),
            CredentialKind::Cookie => Vec::from_iter(Credential::new("a planted cookie", secret)),
            CredentialKind::SessionId => log.session_ids.clone(),
            CredentialKind::Given => log.given_credentials.clone(),
        };
        for credential in tested {
            if !credentials.contains(&credential) && !is_in_request_body(&credential.value, log) {
                credentials.push(credential);
            }
        }
    }
    let values: Vec<_> = credentials.iter().map(|credential| credential.value.as_str()).collect();
    let problems = search_tree(root, &values, &log.existing_entries).into_iter().map(|leak| {
        let message = format!("{} is {}", credentials[leak.secret_index].description, leak.description);
        Problem::new(case.requirement, message).with_location(&leak.file, leak.line)
    });
    problems.collect()
}

/// A server has to record such a value, as with `?version=2025-11-25`.
fn is_in_request_body(value: &str, log: &ExecutionLog<'_>) -> bool {
    log.sent.iter().any(|sent| {
        let arguments = sent.call.sent_arguments().filter(|_| sent.call.is_listed).map_or("", |json| json.as_str());
        [arguments, &sent.call.tool, &sent.protocol_version].iter().any(|text| text.contains(value))
    })
}
