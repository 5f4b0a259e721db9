//! Publishes the crates within the rate limit of crates.io: five new crates at once, and then one every ten minutes.

use std::time::Duration;

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::tools;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const RETRY_INTERVAL: Duration = Duration::from_secs(10 * 60 + 10);

/// It skips the crates that are published already, so it can be run again after any failure.
pub fn run() -> Result<()> {
    let sh = &tools::create_shell()?;
    let is_published = |name: &str| {
        cmd!(sh, "cargo info --registry crates-io {name}@{VERSION}")
            .quiet()
            .ignore_stdout()
            .ignore_stderr()
            .run()
            .is_ok()
    };
    let publish = |names: &[String]| {
        let packages = names.iter().flat_map(|name| ["--package", name]);
        let output = cmd!(sh, "cargo publish --locked --no-verify {packages...}").ignore_status().output()?;
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        eprint!("{stderr}");
        Ok((!output.status.success()).then_some(stderr))
    };
    let wait = || {
        eprintln!("waiting {RETRY_INTERVAL:?} for the rate limit");
        std::thread::sleep(RETRY_INTERVAL);
    };
    publish_remaining(tools::list_packages(sh, true)?, is_published, publish, wait)
}

/// `publish` uploads crates in dependency order, and returns Cargo's message if it stopped early.
fn publish_remaining(
    mut names: Vec<String>,
    is_published: impl Fn(&str) -> bool,
    publish: impl Fn(&[String]) -> Result<Option<String>>,
    wait: impl Fn(),
) -> Result<()> {
    loop {
        names.retain(|name| !is_published(name));
        if names.is_empty() {
            return Ok(());
        }
        let Some(message) = publish(&names)? else { return Ok(()) };
        ensure!(message.contains("429 Too Many Requests"), "`cargo publish` failed; run this task again to continue");
        wait();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use super::*;

    #[test]
    fn each_crate_is_uploaded_once_within_the_rate_limit() {
        let names = Vec::from_iter((0..9).map(|number| format!("crate-{number}")));
        let (registry, allowance, wait_count) = (RefCell::new(names[..1].to_vec()), Cell::new(5), Cell::new(0));
        let publish = |names: &[String]| {
            let count = names.len().min(allowance.take());
            registry.borrow_mut().extend_from_slice(&names[..count]);
            Ok((count < names.len()).then(|| "an error (status 429 Too Many Requests): try again later".to_owned()))
        };
        let wait = || {
            allowance.set(1);
            wait_count.update(|count| count + 1);
        };
        publish_remaining(names.clone(), |name| registry.borrow().iter().any(|it| it == name), publish, wait).unwrap();
        assert_eq!((registry.take(), wait_count.get()), (names, 3));
    }

    #[test]
    fn other_failure_is_not_retried() {
        let publish = |_: &[String]| Ok(Some("status 403 Forbidden".to_owned()));
        assert!(publish_remaining(vec!["a".to_owned()], |_| false, publish, || unreachable!()).is_err());
    }
}
