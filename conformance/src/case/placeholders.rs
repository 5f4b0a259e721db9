//! Expands `${…}` in a line of a case. It works on text, so that the JSON around a placeholder stays byte for byte.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, bail, ensure};
use auditline::Digest;

/// In a golden record: matches any value.
pub const ANY_VALUE: &str = "${any}";

const MAX_LINE_BYTES: usize = 32 << 20;

/// What a canary, a unique string in a request, represents. No canary may appear in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CanaryKind {
    Secret,
    /// A secret that only its context reveals, so that its redaction is a `should`.
    SuspectedSecret,
    SourceText,
}

#[derive(Default)]
pub struct Placeholders {
    /// `dir`, and the counters of the enclosing blocks, escaped for a JSON string.
    pub variables: HashMap<&'static str, String>,
    /// The digest of what the case last wrote to each path.
    pub digests: HashMap<String, Digest>,
    pub canaries: BTreeMap<String, CanaryKind>,
}

impl Placeholders {
    pub fn expand(&mut self, line: &str) -> anyhow::Result<String> {
        let (mut expanded, mut rest) = (String::new(), line);
        while let Some((before, after)) = rest.split_once("${") {
            let (name, mut after) = after.split_once('}').context("a `${` is not closed")?;
            expanded += before;
            expanded += &match name.strip_prefix("repeat:") {
                Some(count) => {
                    let body;
                    (body, after) = after.split_once("${end}").context("a `${repeat:COUNT}` lacks its `${end}`")?;
                    self.expand_repetition(count, body)?
                }
                None => self.expand_placeholder(name)?,
            };
            ensure!(expanded.len() <= MAX_LINE_BYTES, "the line exceeds {} MiB", MAX_LINE_BYTES >> 20);
            rest = after;
        }
        Ok(expanded + rest)
    }

    /// Expands `body` `count` times, with `${n}` as the counter, from 1.
    fn expand_repetition(&mut self, count: &str, body: &str) -> anyhow::Result<String> {
        const MAX_COUNT: usize = 1_000_000;
        let count = count.parse::<usize>().ok().filter(|&count| count <= MAX_COUNT);
        let count =
            count.with_context(|| format!("expected `${{repeat:COUNT}}` with a count of at most {MAX_COUNT}"))?;
        let mut expanded = String::new();
        for counter in 1..=count {
            self.variables.insert("n", counter.to_string());
            expanded += &self.expand(body)?;
            ensure!(expanded.len() <= MAX_LINE_BYTES, "the text exceeds {} MiB", MAX_LINE_BYTES >> 20);
        }
        self.variables.remove("n");
        Ok(expanded)
    }

    fn expand_placeholder(&mut self, name: &str) -> anyhow::Result<String> {
        if let Some(value) = self.variables.get(name) {
            return Ok(value.clone());
        }
        let is_numbered = |prefix| name.strip_prefix(prefix).is_some_and(|number: &str| number.parse::<u32>().is_ok());
        Ok(match name.split_once(':') {
            None if name == "any" || name == "ids" => format!("${{{name}}}"),
            None if is_numbered("secret") => self.create_canary(name, CanaryKind::Secret),
            None if is_numbered("suspected") => self.create_canary(name, CanaryKind::SuspectedSecret),
            None if is_numbered("source") => self.create_canary(name, CanaryKind::SourceText),
            Some(("sha", path)) => self.get_digest(path)?.to_string(),
            Some(("sha8", path)) => self.get_digest(path)?.prefix().to_string(),
            Some(("times", rest)) => repeat(rest)?,
            _ => bail!("unknown placeholder `${{{name}}}`"),
        })
    }

    /// The canary is short and alphanumeric, so that a writer can recognize it only by its key or position.
    fn create_canary(&mut self, name: &str, kind: CanaryKind) -> String {
        let text = format!("planted{}", Digest::from_bytes(name.as_bytes()).prefix());
        self.canaries.insert(text.clone(), kind);
        text
    }

    fn get_digest(&self, path: &str) -> anyhow::Result<&Digest> {
        self.digests.get(path).with_context(|| format!("the case has not written {path:?}"))
    }
}

fn repeat(count_and_text: &str) -> anyhow::Result<String> {
    let parts = count_and_text.split_once(':').and_then(|(count, text)| Some((count.parse::<usize>().ok()?, text)));
    let (count, text) = parts.context("expected `${times:COUNT:TEXT}`")?;
    ensure!(count.saturating_mul(text.len()) <= MAX_LINE_BYTES, "the text exceeds {} MiB", MAX_LINE_BYTES >> 20);
    Ok(text.repeat(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repetition_expands_its_body_with_a_counter() {
        let expand = |line| Placeholders::default().expand(line).map_err(|error| error.to_string());
        assert_eq!(expand("[${repeat:2}{k${n}:${times:2:x}},${end}]").unwrap(), "[{k1:xx},{k2:xx},]");
        assert_eq!(expand("${repeat:2}x").unwrap_err(), "a `${repeat:COUNT}` lacks its `${end}`");
        assert_eq!(expand("${repeat:2}x${end}${n}").unwrap_err(), "unknown placeholder `${n}`");
    }
}
