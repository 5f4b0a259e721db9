//! Joins the pages of a list, and decides whether an item that a complete list lacks was removed.

use std::time::{Duration, Instant};

use auditline::json::Text;
use auditline::record::session::DefinitionKind;
use foldhash::HashSet;

use crate::bounded_map::{BoundedMap, Fingerprint};
use crate::tracker::DefinitionList;

/// The limit on the items of one list, and on the items that a table remembers.
pub(super) const MAX_DEFINITIONS: usize = 10_000;
/// The limit on the lists whose next page is not requested yet.
const MAX_PARTIAL_LISTS: usize = 64;
/// A server may list an item only to some clients. One that another connection got this recently is not removed.
const OTHER_CONNECTION_PERIOD: Duration = Duration::from_secs(24 * 60 * 60);

/// Results of [`identify_item`].
pub(super) type ItemSet = HashSet<Fingerprint>;

pub(super) fn identify_item(kind: DefinitionKind, name: &Text<'_>) -> Fingerprint {
    Fingerprint::new((kind, name))
}

/// The lists of all connections of a process. Without a session, each page has a connection of its own.
#[derive(Default)]
pub(super) struct ListingTracker {
    /// By kind and next cursor, the items of the earlier pages.
    partial_lists: BoundedMap<Fingerprint, ItemSet, MAX_PARTIAL_LISTS>,
    last_listed_times: BoundedMap<Fingerprint, Instant, MAX_DEFINITIONS>,
}

impl ListingTracker {
    /// Adds `page`, which has `items`. Returns the items of all pages, if it is the last and every other was added.
    pub fn add_page(&mut self, page: &DefinitionList<'_>, mut items: ItemSet, now: Instant) -> Option<ItemSet> {
        items.iter().for_each(|&item| self.last_listed_times.insert(item, now));
        let build_key = |cursor| Fingerprint::new((page.kind, cursor));
        if let Some(cursor) = page.cursor {
            let earlier_items = self.partial_lists.remove(build_key(cursor))?;
            let page_items = std::mem::replace(&mut items, earlier_items);
            items.extend(page_items);
        }
        if items.len() > MAX_DEFINITIONS {
            return None;
        }
        let Some(next_cursor) = page.next_cursor else { return Some(items) };
        self.partial_lists.insert(build_key(next_cursor), items);
        None
    }

    /// Whether `item` is absent from a connection's `current` list for another reason than the client's identity.
    /// `previous` is that connection's list before.
    pub fn is_removed(&mut self, item: Fingerprint, current: &ItemSet, previous: &ItemSet, now: Instant) -> bool {
        let is_recent = |time: &mut Instant| now.duration_since(*time) < OTHER_CONNECTION_PERIOD;
        !current.contains(&item)
            && (previous.contains(&item) || !self.last_listed_times.get_mut(item).is_some_and(is_recent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn item_of_another_connection_is_removed_after_a_day() {
        let (mut tracker, start, empty) = (ListingTracker::default(), Instant::now(), ItemSet::default());
        let (kind, item) = (DefinitionKind::Tool, identify_item(DefinitionKind::Tool, &"t".into()));
        let page = DefinitionList { kind, server: None, items: None, cursor: None, next_cursor: None };
        tracker.add_page(&page, ItemSet::from_iter([item]), start);
        let times = [23, 24].map(|hours| start + Duration::from_secs(hours * 3600));
        assert_eq!(times.map(|now| tracker.is_removed(item, &empty, &empty, now)), [false, true]);
    }
}
