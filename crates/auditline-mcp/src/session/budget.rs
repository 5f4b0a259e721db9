//! The limit on the recorded sessions that have made no call, since a client opens one with a single request.

use std::time::{Duration, Instant};

const MAX_SESSIONS_PER_WINDOW: usize = 100;
const WINDOW: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct IdleSessionBudget {
    window_start: Option<Instant>,
    session_count: usize,
}

impl IdleSessionBudget {
    /// Returns whether one more session may be recorded at `now`, and counts it.
    pub fn try_take(&mut self, now: Instant) -> bool {
        if self.window_start.is_none_or(|start| now.saturating_duration_since(start) >= WINDOW) {
            *self = Self { window_start: Some(now), session_count: 0 };
        }
        self.session_count += 1;
        self.session_count <= MAX_SESSIONS_PER_WINDOW
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budget_is_renewed_after_an_hour() {
        let (mut budget, start) = (IdleSessionBudget::default(), Instant::now());
        let mut count_allowed =
            |seconds| (0..150).filter(|_| budget.try_take(start + Duration::from_secs(seconds))).count();
        assert_eq!([0, 3599, 3600].map(&mut count_allowed), [100, 0, 100]);
    }
}
