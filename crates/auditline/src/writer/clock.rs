//! The time source for timestamps and durations.

use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use crate::{Timestamp, platform};

#[derive(Clone)]
pub(super) enum Clock {
    /// Timestamps come from the wall clock, and durations from a monotonic clock.
    System,
    /// Timestamps and durations both come from the caller's function.
    Custom(Arc<dyn Fn() -> Timestamp + Send + Sync + RefUnwindSafe>),
}

#[derive(Clone, Copy)]
pub(super) struct ClockReading {
    pub timestamp: Timestamp,
    /// Microseconds since an arbitrary origin, for durations.
    counter_micros: i64,
}

impl Clock {
    pub(super) fn read(&self) -> ClockReading {
        match self {
            Self::System => ClockReading {
                timestamp: Timestamp::now(),
                counter_micros: convert_to_micros(platform::read_monotonic_clock()),
            },
            Self::Custom(get_time) => {
                let timestamp = get_time();
                ClockReading { timestamp, counter_micros: timestamp.unix_micros() }
            }
        }
    }
}

impl ClockReading {
    pub(super) fn duration_since(self, earlier: Self) -> Duration {
        Duration::from_micros((self.counter_micros - earlier.counter_micros).try_into().unwrap_or(0))
    }

    /// Returns the end time and the duration in microseconds of a run that began at `start` and ended
    /// `elapsed_since_end` before this reading. `elapsed_since_end` is limited to the time since `start`.
    pub(super) fn compute_end(self, start: Self, elapsed_since_end: Duration) -> (Timestamp, i64) {
        let total_micros = (self.counter_micros - start.counter_micros).max(0);
        let offset_micros = convert_to_micros(elapsed_since_end).min(total_micros);
        let mut end = Timestamp::from_unix_micros(self.timestamp.unix_micros() - offset_micros);
        // The two clocks are not read at one instant, and their difference must not look like a backward step.
        if self.timestamp >= start.timestamp {
            end = end.max(Some(start.timestamp));
        }
        (end.unwrap_or(Timestamp::MIN), total_micros - offset_micros)
    }
}

fn convert_to_micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_reading(wall_micros: i64, counter_micros: i64) -> ClockReading {
        ClockReading { timestamp: Timestamp::from_unix_micros(wall_micros).unwrap(), counter_micros }
    }

    #[test]
    fn duration_ignores_a_wall_clock_step() {
        for wall_micros in [-3_600_000_000, 3_600_000_000] {
            let (end, duration) = build_reading(wall_micros, 750).compute_end(build_reading(0, 50), Duration::ZERO);
            assert_eq!((end.unix_micros(), duration), (wall_micros, 700));
        }
    }

    #[test]
    fn elapsed_since_end_never_moves_the_end_before_the_start() {
        let (end, duration) = build_reading(1699, 750).compute_end(build_reading(1000, 50), Duration::MAX);
        assert_eq!((end.unix_micros(), duration), (1000, 0));
    }

    #[test]
    fn system_clock_counts_durations_on_the_monotonic_clock() {
        let before = convert_to_micros(platform::read_monotonic_clock());
        let reading = Clock::System.read();
        assert!((before..=convert_to_micros(platform::read_monotonic_clock())).contains(&reading.counter_micros));
    }
}
