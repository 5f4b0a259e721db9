//! Decides whether the first version of each definition is a change.

use auditline::Timestamp;
use foldhash::HashMap;

use super::definitions::{DefinitionHistory, DefinitionOrigin, DefinitionVersion};
use super::sessions::Session;

/// The ledger does not delimit listings, so a longer interval between two records ends one.
const MAX_LISTING_GAP_MICROS: i64 = 1_000_000;

struct FirstListing<'a> {
    first: &'a DefinitionVersion,
    last_time: Timestamp,
    /// Another server of the same program, which had listed one of these definitions with the same digest.
    previous_server: Option<&'a Option<String>>,
}

/// Sets `origin` and `server_first_seen_at` in each of `histories`.
pub(super) fn assign_origins(histories: &mut [DefinitionHistory], sessions: &[Session]) {
    let start_times: HashMap<_, _> = sessions.iter().filter_map(|it| Some((it.id.as_str(), it.started_at?))).collect();
    let mut records = Vec::new();
    for (index, history) in histories.iter().enumerate() {
        records.extend(history.versions.iter().map(|version| (index, history, version)));
    }
    records.sort_by_key(|(.., version)| version.timestamp);

    let mut listings = HashMap::default();
    let mut latest_by_program = HashMap::default();
    let mut origins = vec![DefinitionOrigin::FirstListing; histories.len()];
    for (index, history, version) in records {
        let predecessor = match version.has_alias {
            true => None,
            false => latest_by_program.insert((&version.program, history.kind, &history.name), (history, version)),
        };
        if !std::ptr::eq(version, &history.versions[0]) {
            continue;
        }
        let create_listing = || FirstListing { first: version, last_time: version.timestamp, previous_server: None };
        let listing = listings.entry(&history.server).or_insert_with(create_listing);
        // Sessions that start together each record a part of the same listing.
        let is_concurrent = version.session_id == listing.first.session_id
            || start_times.get(&*version.session_id).is_some_and(|&start| start <= listing.first.timestamp);
        if !is_concurrent || version.timestamp.unix_micros() - listing.last_time.unix_micros() > MAX_LISTING_GAP_MICROS
        {
            origins[index] = DefinitionOrigin::Addition;
            continue;
        }
        listing.last_time = version.timestamp;
        origins[index] = match predecessor {
            Some((other, previous)) if previous.sha256 != version.sha256 => {
                DefinitionOrigin::Rename { server: other.server.clone(), previous: Some(Box::new(previous.clone())) }
            }
            Some((other, _)) => {
                listing.previous_server = Some(&other.server);
                DefinitionOrigin::Repetition
            }
            None => DefinitionOrigin::FirstListing,
        };
    }

    let resolve_origin = |(history, origin): (&DefinitionHistory, _)| {
        let listing = &listings[&history.server];
        let origin = match (origin, listing.previous_server) {
            (DefinitionOrigin::FirstListing, Some(server)) if !history.versions[0].has_alias => {
                DefinitionOrigin::Rename { server: server.clone(), previous: None }
            }
            (origin, _) => origin,
        };
        (origin, listing.first.timestamp)
    };
    let resolved: Vec<_> = histories.iter().zip(origins).map(resolve_origin).collect();
    for (history, values) in histories.iter_mut().zip(resolved) {
        (history.origin, history.server_first_seen_at) = values;
    }
}
