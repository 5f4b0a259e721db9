//! The server's tool list, which decides whether a probe could run a real tool.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;

use super::call::{Case, ToolCall};
use super::http::metadata::HeaderParameter;

/// A probe with this word in its name has no meaning that a suffix would change.
const PROBE_WORD: &str = "auditline";
const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Debug, Default)]
pub struct ToolListing {
    pub names: BTreeSet<String>,
    /// Whether the last page was reached. Otherwise the server may have a tool of any name.
    pub is_complete: bool,
    /// The arguments that each tool expects in headers too.
    pub header_parameters: BTreeMap<String, Vec<HeaderParameter>>,
}

impl ToolListing {
    /// A misspelled tool name would be tested as an unknown tool, and leave the real tool untested.
    pub fn check_listed_tools(&self, cases: &[Case]) -> anyhow::Result<()> {
        let offered = &self.names;
        for ToolCall { tool, .. } in cases.iter().flat_map(|case| case.body.calls()).filter(|call| call.is_listed) {
            let may_exist = !self.is_complete || offered.contains(tool);
            ensure!(may_exist, "the server does not offer the listed tool {tool:?}; it has {offered:?}");
        }
        Ok(())
    }

    /// Returns `cases` as they are to be run. If the listing is incomplete, probe names get a random suffix.
    pub fn adapt_cases(&self, cases: &[Case]) -> Vec<Case> {
        let mut cases = cases.to_vec();
        let suffix = format!("_{:012x}", fastrand::u64(..1 << 48));
        let calls = cases.iter_mut().flat_map(|case| case.body.calls_mut());
        for ToolCall { tool, .. } in calls.filter(|call| !self.is_complete && has_probe_word(call)) {
            // A legal name stays legal.
            if tool.len() <= MAX_NAME_BYTES {
                tool.truncate(tool.floor_char_boundary(MAX_NAME_BYTES - suffix.len()));
            }
            tool.push_str(&suffix);
        }
        cases
    }

    /// Returns a skip reason if `case`, from [`Self::adapt_cases`], might run a real tool that is not listed.
    pub fn find_collision(&self, case: &Case) -> Option<String> {
        case.body.calls().filter(|call| !call.is_listed).find_map(|call| {
            let name = normalize_name(&call.tool);
            match self.names.iter().find(|offered| normalize_name(offered) == name) {
                Some(offered) => Some(format!("it might run the server's real tool `{offered}`")),
                None if self.is_complete || has_probe_word(call) => None,
                None => Some(format!("the tool list is incomplete, and may have a real tool named `{}`", call.tool)),
            }
        })
    }
}

fn has_probe_word(call: &ToolCall) -> bool {
    !call.is_listed && call.tool.to_ascii_lowercase().contains(PROBE_WORD)
}

/// A server may look a tool up without regard to case, spaces or punctuation.
fn normalize_name(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
