//! Secrets that a writer left in clear. Conformance ignores these heuristics: a case declares its own secrets.

use auditline::Record;
use auditline::redact::{self, Secret, SecretKind};

use crate::engine::{LineContext, Violation};
use crate::rule::rules;

rules! {
    CREDENTIAL: Error "credential-in-clear", REDACT_KEYS.operators_only(),
        "The format requires this argument to be redacted. Revoke the credential, and restrict who can read the ledger.",
        Replace("audit/help.jsonl", r#""api_key":"[REDACTED]""#, r#""api_key":"made-up""#);
    SUSPECTED: Warning "suspected-secret", REDACT_EMBEDDED.operators_only(),
        "This looks like a password, token or key: by its name, by its form, or by its position in a \
         URL. If it is one, revoke it, and restrict who can read the file.",
        Replace("audit/help.jsonl", r#""lines":20"#, r#""db":"postgresql://ann:made-up@db.example/x""#);
}

pub(crate) fn check_line(context: &mut LineContext<'_>, record: &Record<'_>) {
    if !context.parser.may_contain_secret(record) {
        return;
    }
    let json = record.source().as_json();
    let secrets = redact::find(&json);
    if !secrets.is_empty() {
        report_most_severe(context, record, context.get_range(json.as_str()).start, &secrets);
    }
}

/// Reports one finding for the line. The ranges of `secrets` are relative to `offset`.
#[cold]
fn report_most_severe(context: &mut LineContext<'_>, record: &Record<'_>, offset: usize, secrets: &[Secret]) {
    let input = if let Record::Started(started) = record { context.get_range(started.input.as_str()) } else { 0..0 };
    let is_required =
        |secret: &&Secret| secret.kind == SecretKind::DocumentedKey && input.contains(&(offset + secret.range.start));
    let (rule, secret) =
        secrets.iter().find(is_required).map_or((&SUSPECTED, &secrets[0]), |secret| (&CREDENTIAL, secret));
    let describe = || describe_secrets(secret, secrets.len());
    context.report_with(rule, offset + secret.range.start..offset + secret.range.end, describe);
}

/// `secret` is one of `count` in its line.
pub(super) fn describe_secrets(secret: &Secret, count: usize) -> Violation {
    let message = match secret.kind {
        SecretKind::DocumentedKey => "the value of a credential key is not redacted",
        SecretKind::Url => "a URL keeps its credentials, query or fragment",
        SecretKind::Suspected => "a likely secret is in clear",
    };
    let more = if count > 1 { format!(", and the line has {} more", count - 1) } else { String::new() };
    Violation::new(format_args!("{message}{more}")).with_extent(count)
}
