//! The system clock, time formatting and random numbers.

pub fn format_utc(us: i64, format: &str) -> String {
    jiff::Timestamp::from_microsecond(us).expect("a time in range").strftime(format).to_string()
}

pub fn read_system_clock() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

pub fn generate_random() -> u64 {
    getrandom::u64().expect("the system has randomness")
}
