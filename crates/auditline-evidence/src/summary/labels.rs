//! Interns the strings that recur in records, so that a summary holds one integer in their place.

use std::sync::Mutex;

use auditline::json::Text;
use auditline::redact;
use auditline_util::{into_inner, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId(pub(crate) u32);

/// Identifies a tool name, however it is escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ToolId(u32);

#[derive(Debug)]
pub struct Label {
    pub tool_id: ToolId,
    /// The tool name, redacted.
    pub tool: String,
    /// The tool name as recorded. It may hold a secret, so it is for comparison only.
    pub unredacted_tool: String,
    /// The other strings, redacted.
    pub detail: LabelDetail<String>,
}

/// The recurring strings of a record besides its tool.
#[derive(Clone, Copy, Debug)]
pub enum LabelDetail<T> {
    None,
    ErrorType(T),
    Decision { stage: T, risk_type: T },
}

#[derive(Default)]
pub(crate) struct LabelTable(Mutex<Table>);

#[derive(Default)]
struct Table {
    labels: Vec<Label>,
    label_ids: foldhash::HashMap<Box<str>, LabelId>,
    tool_ids: foldhash::HashMap<Text<'static>, ToolId>,
}

impl LabelTable {
    pub fn into_labels(self) -> Vec<Label> {
        into_inner(self.0).labels
    }
}

pub(crate) struct Interner<'a> {
    table: &'a LabelTable,
    cache: foldhash::HashMap<Box<str>, LabelId>,
    /// The most recent label without detail. Consecutive lines nearly always name the same tool.
    last_tool: Option<(String, LabelId)>,
    key: String,
}

impl<'a> Interner<'a> {
    const MAX_CACHE_SIZE: usize = 8192;

    pub fn new(table: &'a LabelTable) -> Self {
        Self { table, cache: Default::default(), last_tool: None, key: String::new() }
    }

    pub fn intern_tool(&mut self, tool: &Text<'_>) -> LabelId {
        match &self.last_tool {
            Some((spelling, id)) if spelling == tool.escaped() => *id,
            _ => {
                let id = self.intern(tool, LabelDetail::None);
                let (spelling, last_id) = self.last_tool.get_or_insert((String::new(), id));
                tool.escaped().clone_into(spelling);
                *last_id = id;
                id
            }
        }
    }

    pub fn intern(&mut self, tool: &Text<'_>, detail: LabelDetail<&Text<'_>>) -> LabelId {
        // An escaped JSON string holds no line feed, so the key is unambiguous.
        tool.escaped().clone_into(&mut self.key);
        match detail {
            LabelDetail::None => {}
            LabelDetail::ErrorType(error_type) => self.key.extend(["\n", error_type.escaped()]),
            LabelDetail::Decision { stage, risk_type } => {
                self.key.extend(["\n", stage.escaped(), "\n", risk_type.escaped()]);
            }
        }
        self.cache.get(&*self.key).copied().unwrap_or_else(|| self.insert(tool, detail))
    }

    #[cold]
    fn insert(&mut self, tool: &Text<'_>, detail: LabelDetail<&Text<'_>>) -> LabelId {
        let redact = |text: &Text<'_>| redact::string(text).into_decoded().into_owned();
        let Table { labels, label_ids, tool_ids } = &mut *lock(&self.table.0);
        let id = *label_ids.entry(self.key.as_str().into()).or_insert_with(|| {
            let next_tool_id = ToolId(tool_ids.len() as u32);
            labels.push(Label {
                tool_id: *tool_ids.entry(tool.clone().into_owned()).or_insert(next_tool_id),
                tool: redact(tool),
                unredacted_tool: tool.decode().into_owned(),
                detail: match detail {
                    LabelDetail::None => LabelDetail::None,
                    LabelDetail::ErrorType(error_type) => LabelDetail::ErrorType(redact(error_type)),
                    LabelDetail::Decision { stage, risk_type } => {
                        LabelDetail::Decision { stage: redact(stage), risk_type: redact(risk_type) }
                    }
                },
            });
            LabelId(labels.len() as u32 - 1)
        });
        if self.cache.len() == Self::MAX_CACHE_SIZE {
            self.cache.clear();
        }
        self.cache.insert(self.key.as_str().into(), id);
        id
    }
}
