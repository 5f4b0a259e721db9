//! The options that the recorder and the packages share.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use auditline::record::extra::Actor;
use auditline::redact::Rules;
use auditline_util::escape_control_characters;

use crate::tracker::TrackerOptions;

/// What to record, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordOptions {
    /// The evidence root.
    pub root: PathBuf,
    /// Whether records are synced to the disk.
    pub sync_enabled: bool,
    /// The operator's name for the server, recorded as `server.alias`.
    pub server_name: Option<String>,
    /// On whose behalf the calls are made.
    pub actor: Option<Actor<'static>>,
    /// How many bytes of each response's content to record. `None` records no content.
    pub max_content_bytes: Option<usize>,
    /// The rules that detect secrets.
    pub rules: Rules,
    /// Whether to record only the names, types and sizes of arguments.
    pub omits_argument_values: bool,
    /// The file of the key that makes a change in a redacted part of a definition detectable. It is created when first
    /// needed. The default is `auditline/definition.key` in the user's state directory.
    pub definition_key_path: Option<PathBuf>,
    /// The tracker's options. `program` defaults to the file name in the server's command line, and `server_name` to that above.
    pub tracker: TrackerOptions,
    /// Receives a message for the operator when evidence cannot be written. By default it goes to standard error.
    pub warn: fn(&str),
}

impl RecordOptions {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            sync_enabled: true,
            server_name: None,
            actor: None,
            max_content_bytes: None,
            rules: Rules::default(),
            omits_argument_values: false,
            definition_key_path: None,
            tracker: TrackerOptions::default(),
            warn: print_warning,
        }
    }
}

/// A single write prevents interleaving with the server, which shares standard error.
fn print_warning(message: &str) {
    io::stderr().write_all(format!("auditline: {}\n", escape_control_characters(message)).as_bytes()).ok();
}

/// Expands a leading `~`, and rejects other shell syntax, because MCP clients start a server with no shell.
/// An error calls `root` by `parameter_name`.
pub fn expand_root(root: &Path, parameter_name: &str) -> io::Result<PathBuf> {
    let text = root.to_string_lossy();
    let create_error = |message| io::Error::new(ErrorKind::InvalidInput, message);
    let expanded = match root.strip_prefix("~") {
        Ok(relative_path) => {
            let home = std::env::home_dir().filter(|home| home.is_absolute()).ok_or_else(|| {
                create_error(format!(
                    "cannot expand `~` in {parameter_name} `{text}`: the home directory is not an absolute path"
                ))
            })?;
            home.join(relative_path)
        }
        Err(_) if text.starts_with('~') => {
            let message = format!("{parameter_name} `{text}`: `~NAME` is not expanded; use `~/` or an absolute path");
            return Err(create_error(message));
        }
        Err(_) => root.to_owned(),
    };
    if has_variable_reference(&text) && !(expanded.is_absolute() && expanded.is_dir()) {
        return Err(create_error(format!(
            "{parameter_name} `{text}` contains an unexpanded variable; use `~/` or an absolute path \
             (if the name is literal, create the directory first)"
        )));
    }
    Ok(expanded)
}

/// Detects `$NAME`, `${NAME}`, `$(COMMAND)` and `%NAME%`, but not a share such as `c$` or percent-encoding.
fn has_variable_reference(text: &str) -> bool {
    let is_name_start = |character: char| character.is_ascii_alphabetic() || character == '_';
    let is_name = |name: &str| {
        let is_name_character = |character: char| character.is_ascii_alphanumeric() || "_()".contains(character);
        name.len() > 2 && name.starts_with(is_name_start) && name.chars().all(is_name_character)
    };
    let before_last_percent = text.rsplit_once('%').map_or("", |(before, _)| before);
    text.split('$').skip(1).any(|rest| rest.starts_with(is_name_start) || rest.starts_with(['{', '(']))
        || before_last_percent.split('%').skip(1).any(is_name)
}
