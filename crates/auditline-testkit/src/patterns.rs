//! Generates timestamps, ids and digests: valid ones, and ones with a single invalid part.

use crate::Generator;

const UTC: &[&str] = &["+00:00", "Z", "z", "-00:00", "+0000", "+00"];
const FRACTIONS: &[&str] = &[".123456", "", ".5", ".123", ",25", ".999999999", ".0000000000000000000001"];

impl Generator<'_> {
    pub(crate) fn generate_hex(&mut self, digits: usize) -> String {
        let (first, step) = (self.pick_below(16), self.pick_below(16));
        (0..digits).map(|index| format!("{:x}", (first + index * step) % 16)).collect()
    }

    pub(crate) fn generate_invalid_hex(&mut self, digits: usize) -> String {
        let mut hex = self.generate_hex(digits);
        let at = self.pick_below(digits);
        hex.replace_range(at..=at, self.pick(&["A", "F", "g", "", "00", "`", "/", ":", "\u{10}", "０"]));
        hex
    }

    pub(crate) fn generate_time(&mut self) -> String {
        self.generate_time_parts().concat()
    }

    pub(crate) fn generate_invalid_time(&mut self) -> String {
        let mut parts = self.generate_time_parts();
        let part = self.pick_below(parts.len());
        parts[part] = match part {
            0 => self.generate_invalid_date("-"),
            1 => self.pick(&[" ", "", "_"]).to_owned(),
            2 => self.generate_invalid_time_of_day(":"),
            3 => self.pick(&[".", ",", ".1.2", ".12a", ".-1", ".١"]).to_owned(),
            _ => self.pick(&["", "+01:00", "-00:30", "+00:", "+0", "+000", "ZZ", "Z+00:00", " UTC"]).to_owned(),
        };
        parts.concat()
    }

    pub(crate) fn generate_run_id(&mut self) -> String {
        self.generate_run_id_parts().concat()
    }

    pub(crate) fn generate_invalid_run_id(&mut self) -> String {
        let mut parts = self.generate_run_id_parts();
        let part = self.pick_below(parts.len());
        parts[part] = match part {
            0 => self.generate_invalid_date(""),
            1 => self.pick(&["t", "", "-"]).to_owned(),
            2 => self.generate_invalid_time_of_day(""),
            3 => self.pick(&["123", "1234567", "12345a", ".12345", "+12345"]).to_owned(),
            4 => self.pick(&["z_", "Z-", "Z", "__"]).to_owned(),
            _ => self.generate_invalid_hex(16),
        };
        parts.concat()
    }

    pub(crate) fn generate_security_id(&mut self) -> String {
        format!(
            "sec_{}_{}",
            self.generate_run_id(),
            self.pick(&["01", "1", "0", "100", "123456789012345678901234567890"])
        )
    }

    pub(crate) fn generate_invalid_security_id(&mut self) -> String {
        match self.pick_below(3) {
            0 => format!("{}{}_01", self.pick(&["", "SEC_", "sec", "sec_sec_"]), self.generate_run_id()),
            1 => format!("sec_{}_01", self.generate_invalid_run_id()),
            _ => format!(
                "sec_{}{}",
                self.generate_run_id(),
                self.pick(&["", "_", "_a", "_-1", "_+1", "_1_2", "_1.0", "_١"])
            ),
        }
    }

    fn generate_time_parts(&mut self) -> [String; 5] {
        let separator = self.pick(&["T", "t"]);
        [
            self.generate_date("-"),
            separator.into(),
            self.generate_time_of_day(":"),
            self.pick(FRACTIONS).into(),
            self.pick(UTC).into(),
        ]
    }

    fn generate_run_id_parts(&mut self) -> [String; 6] {
        let micros = self.pick(&["123456", "000000", "999999"]);
        [
            self.generate_date(""),
            "T".into(),
            self.generate_time_of_day(""),
            micros.into(),
            "Z_".into(),
            self.generate_hex(16),
        ]
    }

    /// Returns a year, a month and the number of days in that month.
    fn generate_month(&mut self) -> (usize, usize, usize) {
        let year =
            if self.is_one_in(2) { self.pick_below(10_000) } else { self.pick(&[2026, 2028, 2000, 2100, 0, 9999]) };
        let month = if self.is_one_in(3) { 2 } else { 1 + self.pick_below(12) };
        let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
        let days = match month {
            2 => 28 + usize::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        (year, month, days)
    }

    fn generate_date(&mut self, dash: &str) -> String {
        let (year, month, days) = self.generate_month();
        let day = if self.is_one_in(2) { days } else { 1 + self.pick_below(days) };
        format!("{year:04}{dash}{month:02}{dash}{day:02}")
    }

    fn generate_invalid_date(&mut self, dash: &str) -> String {
        let (year, month, days) = self.generate_month();
        let (month, day) = self.pick(&[(month, days + 1), (month, days + 1), (month, 0), (0, 1), (13, 1)]);
        format!("{year:04}{dash}{month:02}{dash}{day:02}")
    }

    fn generate_time_of_day(&mut self, colon: &str) -> String {
        format!("{:02}{colon}{:02}{colon}{:02}", self.pick_below(24), self.pick_below(60), self.pick_below(60))
    }

    fn generate_invalid_time_of_day(&mut self, colon: &str) -> String {
        self.pick(&["24:00:00", "08:60:00", "23:59:60", "8:30:15", "08:30", "08:30:1５"]).replace(':', colon)
    }
}
