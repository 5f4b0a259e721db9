//! The arguments for personal data and long content.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use auditline_export::personal::{HashKey, Level, Policy, WithheldCounts};

use crate::commands::arguments::parse_size;

use crate::commands::key_files::read_key_file;
use crate::render::print_diagnostic;

#[derive(clap::Args)]
#[command(next_help_heading = "Personal data")]
pub struct Privacy {
    /// The redaction level; secrets are removed at both levels
    #[arg(long, value_enum, default_value_t)]
    level: Level,
    /// Also remove the values under these keys, at any depth; separated by commas
    #[arg(long = "personal-key", value_name = "KEY", value_delimiter = ',', value_parser = parse_key)]
    personal_keys: Vec<String>,
    /// Keep the values under these keys, at any depth; they are still searched for personal forms
    #[arg(long = "keep-key", value_name = "KEY", value_delimiter = ',', value_parser = parse_key)]
    kept_keys: Vec<String>,
    /// Add an HMAC keyed with this file's content to each marker, so that equal values can be correlated
    #[arg(long, value_name = "FILE")]
    hash_key_file: Option<PathBuf>,
    /// Replace longer strings, and arrays and objects over 8 times this size, with their metadata; or `none`
    /// [default: 4096, or none with --level full]
    #[arg(long, value_name = "SIZE")]
    max_content: Option<String>,
}

// A feed goes to the operator's own systems, so its default level is `full`.
#[derive(clap::Args)]
#[command(mut_arg("level", |level| level.default_value("full")))]
pub struct FeedPrivacy {
    #[command(flatten)]
    pub privacy: Privacy,
}

impl Privacy {
    pub fn to_policy(&self) -> Result<Policy> {
        let has_redaction_options = !self.personal_keys.is_empty() || self.hash_key_file.is_some();
        ensure!(
            self.level == Level::Submission || !has_redaction_options,
            "--level full keeps personal data, so --personal-key and --hash-key-file would have no effect; give --level submission"
        );
        let max_content = match self.max_content.as_deref() {
            None => (self.level == Level::Submission).then_some(Policy::DEFAULT_MAX_CONTENT),
            Some("none") => None,
            Some(size) => Some(parse_size(size).context("invalid --max-content")?.try_into().unwrap_or(usize::MAX)),
        };
        let hash_key = self.hash_key_file.as_deref().map(|path| {
            HashKey::new(read_key_file(path)?.trim_ascii()).with_context(|| format!("cannot use {}", path.display()))
        });
        Ok(Policy {
            level: self.level,
            personal_keys: self.personal_keys.clone(),
            kept_keys: self.kept_keys.clone(),
            hash_key: hash_key.transpose()?,
            max_content,
        })
    }
}

/// Tells on standard error what was withheld, and how to keep more.
pub fn print_withheld_note(withheld: WithheldCounts) {
    if withheld != WithheldCounts::default() {
        print_diagnostic(
            "note",
            format_args!("withheld {withheld}; to keep more, give --keep-key KEY or --level full"),
        );
    }
}

fn parse_key(text: &str) -> Result<String> {
    ensure!(text.chars().any(char::is_alphanumeric), "a key needs a letter or a digit");
    Ok(text.trim().to_owned())
}
