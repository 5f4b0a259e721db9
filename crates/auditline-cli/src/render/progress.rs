//! Shows a progress bar on a terminal during a long read.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::thread;
use std::time::Duration;

use auditline_evidence::Evidence;
use indicatif::{ProgressBar, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);
const INITIAL_DELAY: Duration = Duration::from_millis(500);

/// Runs `read`. If standard error is a terminal, passes it a counter to add the bytes read to.
pub fn run_with_progress<T>(evidence: &Evidence, read: impl FnOnce(Option<&AtomicU64>) -> T) -> T {
    if !io::stderr().is_terminal() {
        return read(None);
    }
    let bytes = &AtomicU64::new(0);
    let total = evidence.size();
    let (done, is_done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut bar = None;
            while is_done.recv_timeout(if bar.is_none() { INITIAL_DELAY } else { TICK }) == Err(Timeout) {
                let (bar, position) = (bar.get_or_insert_with(|| ProgressBar::new(total)), bytes.load(Relaxed));
                // Streams and gzip files yield more bytes than their size on disk.
                let template =
                    if position > total { "Reading {bytes}" } else { "Reading {bytes}/{total_bytes} {wide_bar}" };
                bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
                bar.set_position(position);
            }
            bar.inspect(ProgressBar::finish_and_clear);
        });
        let _done = done;
        read(Some(bytes))
    })
}
