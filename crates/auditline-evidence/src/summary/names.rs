//! Interns the names of actors, servers, clients and sessions.

use std::num::NonZeroU32;
use std::sync::Mutex;

use auditline::json::Json;
use auditline::{Record, redact};
use auditline_util::{into_inner, lock};

use crate::attribution::Attribute;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NameId(NonZeroU32);

impl NameId {
    pub(crate) fn to_index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// The id of a name for each [`Attribute`], packed to fit a summary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NameIds([u8; 15]);

impl NameIds {
    const BITS_PER_ID: usize = 30;

    pub(crate) fn new(ids: [Option<NameId>; Attribute::ALL.len()]) -> Self {
        let bits =
            ids.iter().rfold(0, |bits, id| bits << Self::BITS_PER_ID | id.map_or(0, |id| u128::from(id.0.get())));
        Self(*bits.to_le_bytes().first_chunk().expect("a `u128` has 16 bytes"))
    }

    pub fn get(self, attribute: Attribute) -> Option<NameId> {
        let mut bytes = [0; 16];
        bytes[..15].copy_from_slice(&self.0);
        let bits = u128::from_le_bytes(bytes) >> (attribute as usize * Self::BITS_PER_ID);
        NonZeroU32::new(bits as u32 & ((1 << Self::BITS_PER_ID) - 1)).map(NameId)
    }
}

#[derive(Debug)]
pub struct Name {
    pub attribute: Attribute,
    /// The name as recorded. It may hold a secret, so it is for comparison only.
    pub unredacted: Box<str>,
    /// `None` if redaction changes nothing.
    redacted: Option<Box<str>>,
}

impl Name {
    pub fn redacted(&self) -> &str {
        self.redacted.as_deref().unwrap_or(&self.unredacted)
    }
}

#[derive(Default)]
pub(crate) struct NameTable(Mutex<Table>);

#[derive(Default)]
struct Table {
    names: Vec<Name>,
    /// By attribute.
    ids: [foldhash::HashMap<Box<str>, NameId>; Attribute::ALL.len()],
}

impl NameTable {
    pub fn into_names(self) -> Vec<Name> {
        into_inner(self.0).names
    }

    /// `redacted` is the name as its record shows it after redaction.
    fn insert(&self, attribute: Attribute, name: &str, redacted: &str) -> NameId {
        let Table { names, ids } = &mut *lock(&self.0);
        let id = *ids[attribute as usize].entry(name.into()).or_insert_with(|| {
            names.push(Name { attribute, unredacted: name.into(), redacted: None });
            assert!(names.len() < 1 << NameIds::BITS_PER_ID, "the evidence has over a billion distinct names");
            NameId(NonZeroU32::new(names.len() as u32).expect("the table is not empty"))
        });
        if redacted != name {
            names[id.to_index()].redacted = Some(redacted.into());
        }
        id
    }
}

/// Returns the name in the redacted `event`, in which a secret of the arguments is also removed where it is repeated.
fn find_redacted_name(attribute: Attribute, event: &Record<'_>) -> Option<String> {
    let mut records = [event.clone()];
    redact::records(&mut records, |record| record);
    let line = records[0].source().as_json();
    Some(attribute.find_name(line.get(attribute.key())?)?.decode().into_owned())
}

pub(crate) struct NameInterner<'a> {
    table: &'a NameTable,
    /// By attribute, and then by the source text of its member.
    caches: [foldhash::HashMap<Box<str>, Option<NameId>>; Attribute::ALL.len()],
}

impl<'a> NameInterner<'a> {
    const MAX_CACHE_SIZE: usize = 8192;
    const MAX_CACHED_BYTES: usize = 4096;

    pub fn new(table: &'a NameTable) -> Self {
        Self { table, caches: Default::default() }
    }

    /// Interns the name in `member`, the value of the key of `attribute` in `event`.
    pub fn intern(&mut self, attribute: Attribute, member: &Json<'_>, event: &Record<'_>) -> Option<NameId> {
        let cache = &mut self.caches[attribute as usize];
        if let Some(&id) = cache.get(member.as_str()) {
            return id;
        }
        let id = attribute.find_name(member.borrowed()).map(|name| {
            let redacted = find_redacted_name(attribute, event);
            self.table.insert(attribute, &name.decode(), redacted.as_deref().unwrap_or(redact::MARKER))
        });
        if cache.len() == Self::MAX_CACHE_SIZE {
            cache.clear();
        }
        if member.as_str().len() <= Self::MAX_CACHED_BYTES {
            cache.insert(member.as_str().into(), id);
        }
        id
    }
}
