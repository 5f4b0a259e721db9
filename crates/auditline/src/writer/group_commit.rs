//! Group commit: threads that need a sync at about the same time share one write and one sync.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use auditline_util::lock;

/// A group waits for further members for half the duration of the previous commit, and at most this long.
const MAX_COMMIT_DELAY: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct GroupCommit {
    state: Mutex<CommitState>,
    /// Only the first member of a group waits for it.
    commit_ended: Condvar,
}

#[derive(Default)]
struct CommitState {
    open_group: Option<Group>,
    is_committing: bool,
    waiter_count: usize,
    /// The threads that were in a group when the previous commit ended. A single caller therefore never waits.
    expected_member_count: usize,
    /// When the open group stops waiting for `expected_member_count`.
    deadline: Option<Instant>,
}

#[derive(Default)]
struct Group {
    lines: Vec<u8>,
    line_count: usize,
    member_count: usize,
    /// The result of `commit`.
    line_numbers: Arc<OnceLock<Range<u64>>>,
}

/// Ends a commit when it is dropped, so that a panic blocks no other thread.
struct CommitGuard<'a> {
    owner: &'a GroupCommit,
    group: Group,
    start_time: Instant,
    line_numbers: Range<u64>,
}

impl GroupCommit {
    /// Adds `line` to the open group, and blocks until one of the group's members has called its `commit`.
    ///
    /// `commit` gets all lines of the group, and returns the line numbers of the first ones, which it has appended.
    /// The result is the number of `line`, if it is among them.
    pub(super) fn join_group(&self, line: Option<&[u8]>, commit: impl FnOnce(&[u8]) -> Range<u64>) -> Option<u64> {
        let mut state = lock(&self.state);
        let group = state.open_group.get_or_insert_default();
        let (index, is_first, line_numbers) =
            (group.line_count, group.member_count == 0, Arc::clone(&group.line_numbers));
        group.lines.extend_from_slice(line.unwrap_or_default());
        group.line_count += usize::from(line.is_some());
        group.member_count += 1;
        if let Some(group) = self.take_group(state, &line_numbers, is_first) {
            let mut guard = CommitGuard { owner: self, group, start_time: Instant::now(), line_numbers: 0..0 };
            guard.line_numbers = commit(&guard.group.lines);
        }
        line_numbers.wait().clone().nth(index).filter(|_| line.is_some())
    }

    /// Returns the group of `line_numbers` if this thread must commit it. The member that completes a group does
    /// that, or else the first member, which waits for the previous commit and the deadline.
    fn take_group(
        &self,
        mut state: MutexGuard<'_, CommitState>,
        line_numbers: &Arc<OnceLock<Range<u64>>>,
        is_first: bool,
    ) -> Option<Group> {
        loop {
            let group = state.open_group.as_ref().filter(|group| Arc::ptr_eq(&group.line_numbers, line_numbers))?;
            let timeout = match state.deadline.filter(|_| group.member_count < state.expected_member_count) {
                _ if state.is_committing => None,
                Some(deadline) => Some(deadline.saturating_duration_since(Instant::now())),
                None => Some(Duration::ZERO),
            };
            if timeout == Some(Duration::ZERO) {
                state.is_committing = true;
                return state.open_group.take();
            } else if !is_first {
                return None;
            }
            state.waiter_count += 1;
            state = match timeout {
                Some(timeout) => {
                    self.commit_ended.wait_timeout(state, timeout).unwrap_or_else(PoisonError::into_inner).0
                }
                None => self.commit_ended.wait(state).unwrap_or_else(PoisonError::into_inner),
            };
            state.waiter_count -= 1;
        }
    }
}

impl Drop for CommitGuard<'_> {
    fn drop(&mut self) {
        let now = Instant::now();
        let mut state = lock(&self.owner.state);
        state.is_committing = false;
        state.expected_member_count =
            self.group.member_count + state.open_group.as_ref().map_or(0, |group| group.member_count);
        state.deadline = Some(now + MAX_COMMIT_DELAY.min((now - self.start_time) / 2));
        let has_waiter = state.waiter_count > 0;
        drop(state);
        self.group.line_numbers.get_or_init(|| self.line_numbers.clone());
        if has_waiter {
            self.owner.commit_ended.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn each_member_gets_the_number_of_its_own_line() {
        let (group_commit, appended) = (GroupCommit::default(), Mutex::new(Vec::<u8>::new()));
        // Each line is one byte. Only the first three lines of a group are appended.
        let commit = |lines: &[u8]| {
            thread::sleep(Duration::from_micros(200));
            let mut appended = lock(&appended);
            let start = appended.len() as u64;
            appended.extend(lines.iter().take(3));
            start..appended.len() as u64
        };
        let run_member = |byte: u8| {
            let line = (byte != 0).then_some([byte]);
            let numbers = (0..50).filter_map(|_| group_commit.join_group(line.as_ref().map(|it| &it[..]), commit));
            let numbers: Vec<_> = numbers.collect();
            let appended = lock(&appended);
            let expected: Vec<_> = (0..appended.len() as u64).filter(|&it| appended[it as usize] == byte).collect();
            assert_eq!(numbers, expected);
        };
        thread::scope(|scope| (0..8).for_each(|byte| drop(scope.spawn(move || run_member(byte)))));
        assert!(lock(&appended).len() >= 50);
    }

    #[test]
    fn members_that_join_during_a_commit_share_the_next_one() {
        let (group_commit, groups) = (&GroupCommit::default(), &Mutex::new(Vec::new()));
        let commit = |lines: &[u8]| {
            lock(groups).push(lines.to_vec());
            0..0
        };
        thread::scope(|scope| {
            group_commit.join_group(Some(b"a"), |lines| {
                (0..3).for_each(|_| drop(scope.spawn(move || group_commit.join_group(Some(b"b"), commit))));
                while lock(&group_commit.state).open_group.as_ref().is_none_or(|group| group.member_count < 3) {
                    thread::yield_now();
                }
                commit(lines)
            });
        });
        assert_eq!(*lock(groups), [&b"a"[..], b"bbb"]);
    }

    #[test]
    fn panic_in_a_commit_does_not_block_the_next_one() {
        let group_commit = GroupCommit::default();
        std::panic::catch_unwind(|| group_commit.join_group(None, |_| panic!("injected"))).unwrap_err();
        assert_eq!(group_commit.join_group(Some(b"a"), |_| 7..8), Some(7));
    }
}
