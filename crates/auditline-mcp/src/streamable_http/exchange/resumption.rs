//! Links a GET with `Last-Event-ID` to the exchange whose stream it resumes.

use super::Exchange;
use crate::bounded_map::Fingerprint;
use crate::streamable_http::router::EventRoute;

/// A client may have missed the last events of a broken stream, so it may resume from any of this many.
const MAX_STREAM_EVENT_IDS: usize = 32;

impl Exchange {
    /// Continues the exchange that had the request's `Last-Event-ID`, if its requests were unanswered then.
    pub(super) fn resume_stream(&mut self) {
        let Some(key) = self.last_event.map(|id| self.get_event_key(id)) else { return };
        let Some(route) = self.router.lock_routes().events.refresh(key).cloned() else { return };
        route.connection.into_iter().for_each(|connection| self.connection = connection);
        (self.id, self.is_forwarded, self.is_pending) = (route.exchange, true, true);
        self.event_keys.push_back(key);
        self.connection.resume_exchange(self.id).submit(drop);
    }

    /// An event id is unique within its session, or else for its client.
    fn get_event_key(&self, event_id: Fingerprint) -> Fingerprint {
        Fingerprint::new((self.session.ok_or(self.caller), event_id))
    }

    pub(super) fn insert_event_id(&mut self, id: &[u8]) {
        if !self.is_pending || self.is_stateless_version {
            return;
        }
        let key = self.get_event_key(Fingerprint::new(id));
        let connection = self.session.is_none().then(|| self.connection.clone());
        self.router.lock_routes().events.insert(key, EventRoute { exchange: self.id, connection });
        self.event_keys.push_back(key);
        self.remove_event_ids(MAX_STREAM_EVENT_IDS);
    }

    pub(super) fn remove_event_ids(&mut self, kept_count: usize) {
        for key in self.event_keys.drain(..self.event_keys.len().saturating_sub(kept_count)) {
            let events = &mut self.router.lock_routes().events;
            if events.get_mut(key).is_some_and(|route| route.exchange == self.id) {
                events.remove(key);
            }
        }
    }
}
