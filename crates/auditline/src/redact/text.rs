//! Finds secrets in free text by dispatching each prefilter match to the rules for its [`PatternKind`].

use std::ops::Range;

use memchr::memchr2_iter;

use super::catalog as rule;
use super::custom::CustomRules;
use super::forms::{assignments, calls, commands, headers, kubernetes, markup, pem, sql, tables, tokens, urls};
use super::literals::find_value;
use super::names::{NameClass, classify_name, is_name_byte};
use super::prefilter::{self, PatternKind, PatternMatch};
use super::scan::{is_in_list, skip_backward, skip_forward};
use super::secret::Secret;
use super::syntax::{is_blank, is_quote};
use super::values::Requirement;

/// Appends the secrets in `text`, unsorted and possibly overlapping.
pub(super) fn find_secrets(text: &[u8], custom: &CustomRules, secrets: &mut Vec<Secret>) {
    urls::find_secrets(text, secrets);
    let mut scanner = TextScanner { text, secrets, ends: ScannedEnds::default() };
    prefilter::any_match(text, |matched| {
        scanner.examine_match(matched);
        false
    });
    if custom.has_keys() {
        find_custom_assignments(text, custom, secrets);
    }
    #[cfg(feature = "patterns")]
    for pattern in &custom.patterns {
        pattern.find_matches(text, |range| secrets.push(Secret::new_in_text(range, "custom-pattern")));
    }
}

fn find_custom_assignments(text: &[u8], custom: &CustomRules, secrets: &mut Vec<Secret>) {
    let mut secret_end = 0;
    for operator in memchr2_iter(b'=', b':', text) {
        let end = skip_backward(text, operator, |byte| is_blank(byte) || is_quote(byte) || byte == b'\\');
        if operator >= secret_end
            && custom.contains_key(&text[skip_backward(text, end, is_name_byte)..end])
            && let Some(separator) = assignments::parse_separator(text, end)
            && let Some(range) = find_value(text, separator.value_start, Requirement::Literal)
        {
            secret_end = range.end;
            secrets.push(Secret::new_in_text(range, rule::CUSTOM_KEY));
        }
    }
}

/// The offsets up to which rules without a lookahead limit have read. Not reading twice keeps the search linear.
#[derive(Default)]
struct ScannedEnds {
    secret: usize,
    word: usize,
    cookies: usize,
    table: usize,
    insert: usize,
    manifest: usize,
    url_path: usize,
}

struct TextScanner<'a> {
    text: &'a [u8],
    secrets: &'a mut Vec<Secret>,
    ends: ScannedEnds,
}

/// Returns a function that appends a secret of `rule` to `secrets`.
fn create_reporter(secrets: &mut Vec<Secret>, rule: &'static str) -> impl FnMut(Range<usize>) {
    move |range| secrets.push(Secret::new_in_text(range, rule))
}

impl TextScanner<'_> {
    fn examine_match(&mut self, matched: PatternMatch) {
        let (text, range) = (self.text, matched.start..matched.end);
        let (secret, rule) = match matched.kind {
            _ if matched.start < self.ends.secret => return,
            PatternKind::Name | PatternKind::Session | PatternKind::Program => {
                // A pattern may start with the quote before a name.
                return self.examine_word(matched.start + usize::from(text[matched.start] == b'"'));
            }
            PatternKind::Token(min_run) => (tokens::find_vendor_token(text, range, min_run), rule::VENDOR_TOKEN),
            PatternKind::Suffix => (tokens::find_hex_key(text, matched.start), rule::VENDOR_TOKEN),
            PatternKind::AwsKey => (tokens::find_aws_key(text, range), rule::VENDOR_TOKEN),
            PatternKind::BotToken => (tokens::find_bot_token(text, range), rule::VENDOR_TOKEN),
            PatternKind::EntraSecret => (tokens::find_entra_secret(text, range), rule::VENDOR_TOKEN),
            PatternKind::ResendKey => (tokens::find_resend_key(text, range), rule::VENDOR_TOKEN),
            PatternKind::Jwt => (tokens::find_jwt(text, range), rule::JSON_WEB_TOKEN),
            PatternKind::Pem => (pem::find_private_key(text, range), rule::PRIVATE_KEY),
            PatternKind::Identified => (sql::find_identified_by(text, matched.end), rule::SQL_PASSWORD),
            PatternKind::Connection => (urls::find_connection_password(text, range), rule::CONNECTION_STRING),
            PatternKind::Webhook => return self.examine_url_path(matched.start),
            PatternKind::Escape => return,
        };
        self.report(secret, rule);
    }

    /// Returns whether there is a `secret`.
    fn report(&mut self, secret: Option<Range<usize>>, rule: &'static str) -> bool {
        let Some(range) = secret else { return false };
        self.ends.secret = self.ends.secret.max(range.end);
        self.secrets.push(Secret::new_in_text(range, rule));
        true
    }

    /// Like [`report`](Self::report), for a secret after text that other rules have yet to examine.
    fn report_distant(&mut self, secret: Option<Range<usize>>, rule: &'static str) -> bool {
        let Some(range) = secret else { return false };
        self.secrets.push(Secret::new_in_text(range, rule));
        true
    }

    fn examine_url_path(&mut self, offset: usize) {
        if offset >= self.ends.url_path {
            self.ends.url_path =
                urls::find_path_tokens(self.text, offset, create_reporter(self.secrets, rule::WEBHOOK_URL));
        }
    }

    /// Examines the word that contains `offset`, as a program and as a name.
    fn examine_word(&mut self, offset: usize) {
        let text = self.text;
        if offset < self.ends.word {
            return;
        }
        let mut word = skip_backward(text, offset, is_name_byte)..skip_forward(text, offset, is_name_byte);
        self.ends.word = word.end;
        // The letter of a literal `\n` is not part of the word.
        if word.start < offset && matches!(text[word.start.saturating_sub(1)..], [b'\\', b'n' | b't', ..]) {
            word.start += 1;
        }
        commands::find_in_command_line(text, word.clone(), create_reporter(self.secrets, rule::COMMAND_OPTION));
        self.report_distant(commands::find_piped_password(text, word.clone()), rule::COMMAND_OPTION);
        if text[word.clone()].ends_with(b".login") && text.get(word.end) == Some(&b'(') {
            self.report_distant(calls::find_second_argument(text, word.end + 1), rule::CALL_ARGUMENT);
        }
        if word.start >= self.ends.manifest && kubernetes::is_secret_kind(text, word.clone()) {
            let report = create_reporter(self.secrets, rule::KUBERNETES_SECRET);
            self.ends.manifest = kubernetes::find_data_values(text, self.ends.manifest, word.start, report);
        }
        if let Some(class) = classify_name(extend_two_word_name(text, word.clone())) {
            self.examine_name(word, class);
        }
    }

    fn examine_name(&mut self, name: Range<usize>, class: NameClass) {
        let (text, word) = (self.text, &self.text[name.clone()]);
        if let Some(separator) = assignments::parse_separator(text, name.end) {
            let is_cookie = word.len() >= 6 && is_in_list("cookie ookies", &word[word.len() - 6..]);
            if is_cookie && name.start < self.ends.cookies {
                return;
            } else if is_cookie
                && let Some(end) =
                    headers::find_cookies(text, separator.value_start, create_reporter(self.secrets, rule::COOKIE))
            {
                self.ends.cookies = end;
                return;
            }
            let _ = (class.is_credential()
                && self.report(headers::find_authorization(text, separator.value_start), rule::AUTHORIZATION))
                || self
                    .report(assignments::find_assigned_value(text, name.clone(), class, &separator), rule::ASSIGNMENT)
                || self.report_distant(calls::find_argument(text, name, class), rule::CALL_ARGUMENT);
            return;
        }
        if matches!((text[..name.start].last(), text.get(name.end)), (Some(b'/'), Some(b'/')))
            && is_in_list("key token", word)
        {
            self.examine_url_path(name.start);
        }
        let is_reported = (is_in_list("bearer", word)
            && self.report(headers::find_bearer_token(text, name.end), rule::AUTHORIZATION))
            || self.report(sql::find_password_clause(text, name.clone()), rule::SQL_PASSWORD)
            || self.report_distant(markup::find_element_content(text, name.clone(), class), rule::XML_ELEMENT)
            || self.report_distant(markup::find_paired_value(text, name.clone(), class), rule::NAME_VALUE_PAIR)
            || self.report_distant(calls::find_argument(text, name.clone(), class), rule::CALL_ARGUMENT)
            || self.report(assignments::find_directive_value(text, name.clone(), class), rule::DIRECTIVE);
        if !is_reported {
            self.examine_column(name);
        }
    }

    fn examine_column(&mut self, name: Range<usize>) {
        let mut report = create_reporter(self.secrets, rule::TABLE_COLUMN);
        if name.start >= self.ends.insert
            && let Some(end) = tables::find_inserted_values(self.text, name.clone(), &mut report)
        {
            self.ends.insert = end;
        } else if name.start >= self.ends.table
            && let Some(end) = tables::find_delimited_cells(self.text, name, report)
        {
            self.ends.table = end;
        }
    }
}

/// Returns the name, with the preceding word if the name is the `key` of `API key`.
fn extend_two_word_name(text: &[u8], name: Range<usize>) -> &[u8] {
    match text[..name.start].ends_with(b" ") && text[name.clone()].eq_ignore_ascii_case(b"key") {
        true => &text[skip_backward(text, name.start - 1, is_name_byte)..name.end],
        false => &text[name],
    }
}
