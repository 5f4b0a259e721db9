//! The open auditors of one JavaScript thread, which are flushed when it exits.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use auditline_mcp::embedded::Auditor;
use napi::{Env, Result};
use napi_derive::napi;

thread_local! {
    static AUDITORS: RefCell<BTreeMap<u64, Auditor>> = const { RefCell::new(BTreeMap::new()) };
    static NEXT_KEY: Cell<u64> = const { Cell::new(0) };
}

/// Keeps `auditor` open, whatever the garbage collector frees, and returns a key that is never reused.
pub fn insert_auditor(auditor: Auditor) -> u64 {
    let key = NEXT_KEY.replace(NEXT_KEY.get() + 1);
    AUDITORS.with_borrow_mut(|auditors| auditors.insert(key, auditor));
    key
}

pub fn get_auditor(key: u64) -> Option<Auditor> {
    AUDITORS.with_borrow(|auditors| auditors.get(&key).cloned())
}

pub fn remove_auditor(key: u64) -> Option<Auditor> {
    AUDITORS.with_borrow_mut(|auditors| auditors.remove(&key))
}

/// Ends every open run of this thread, and blocks until the records are synced.
#[napi(catch_unwind)]
pub fn flush_all() {
    AUDITORS.with_borrow(|auditors| {
        for auditor in auditors.values() {
            // The core has reported any error on stderr.
            auditor.flush().wait().ok();
        }
    });
}

/// Registers the flush for a terminated worker thread, which emits no `exit` event.
#[napi(catch_unwind)]
pub fn flush_all_at_teardown(env: &Env) -> Result<()> {
    env.add_env_cleanup_hook((), |()| flush_all()).map(|_| ())
}
