//! Collects the definitions to which runs refer.

use auditline::read::Entry;
use auditline::{Digest, Record, RunId};
use memchr::memmem;

use crate::analysis::Analysis;
use crate::run::RunModel;
use crate::scan::{Line, Scan};

const KEY: &str = "definition_sha256";

/// The `definition_sha256` of each `started` event. As an [`Analysis`], it fills itself.
#[derive(Debug, Default)]
pub struct DefinitionReferences(Vec<(Option<RunId>, Digest)>);

impl DefinitionReferences {
    pub fn find_digest(&self, run_id: RunId) -> Option<Digest> {
        let index = self.0.binary_search_by_key(&Some(run_id), |&(run_id, _)| run_id).ok()?;
        Some(self.0[index].1)
    }

    /// Each distinct reference. One in a line that is damaged or of another version has no run.
    pub fn list_all(&self) -> &[(Option<RunId>, Digest)] {
        &self.0
    }
}

impl Analysis for DefinitionReferences {
    type State = Vec<(Option<RunId>, Digest)>;
    type Output = Self;

    fn create_state(&self) -> Self::State {
        Vec::new()
    }

    fn visit_line(&self, references: &mut Self::State, line: &Line<'_>) {
        let digest = match line.entry {
            Entry::Record(Record::Started(started)) => {
                started.unknown_field(KEY).and_then(|value| value.as_text()?.decode().parse().ok())
            }
            Entry::Record(_) => None,
            _ => memmem::find(line.raw.bytes, KEY.as_bytes()).and_then(|offset| {
                let value = line.raw.bytes[offset..].split(|&byte| byte == b'"').nth(2)?;
                str::from_utf8(value).ok()?.parse().ok()
            }),
        };
        references.extend(digest.map(|digest| (line.run_id, digest)));
    }

    fn finish_lines(&mut self, states: Vec<Self::State>, _: &Scan<'_>) {
        self.0 = states.concat();
        self.0.sort_unstable();
        self.0.dedup();
    }

    fn visit_run(&self, _: &mut Self::State, _: &RunModel<'_>) {}

    fn finish(self, _: Vec<Self::State>, _: &Scan<'_>) -> Self {
        self
    }
}
