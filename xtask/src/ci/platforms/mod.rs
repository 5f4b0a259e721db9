//! Checks the code for Windows and macOS on Linux. `docs/platforms.md` says what that covers.

mod toolchain;
mod wine;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use self::toolchain::{BUILD_STD, WINDOWS_TARGET};
pub use self::wine::test_under_wine;
use crate::tools;

const MACOS_TARGET: &str = "aarch64-apple-darwin";

/// Type-checks every crate that is released, for the Windows and macOS targets of the release workflow.
pub fn check_types(sh: &Shell) -> Result<()> {
    toolchain::select_cross_toolchain(sh)?;
    sh.set_var("RUSTFLAGS", "--deny warnings");
    let mut packages = tools::list_packages(sh, true)?;
    packages.extend(["auditline-node", "auditline-python"].map(String::from));
    let packages = &Vec::from_iter(packages.iter().map(|name| format!("--package={name}")));
    let libraries = list_native_libraries(sh)?;
    for (target, build_std) in [(WINDOWS_TARGET, None), (MACOS_TARGET, Some(BUILD_STD))] {
        // An override replaces a build script, which would need the target's C compiler.
        let overrides = libraries.iter().map(|library| format!("--config=target.{target}.{library}.rustc-link-lib=[]"));
        cmd!(sh, "cargo check --quiet --locked --target {target} {build_std...} {packages...}")
            .args(overrides)
            .run()?;
    }
    Ok(())
}

/// Lists the `links` names of the dependencies whose build scripts compile C.
fn list_native_libraries(sh: &Shell) -> Result<Vec<String>> {
    let listing = cmd!(sh, "cargo metadata --locked --format-version 1 --filter-platform {MACOS_TARGET}").read()?;
    let metadata: Value = serde_json::from_str(&listing)?;
    let packages = metadata["packages"].as_array().context("`cargo metadata` printed no `packages`")?;
    let compiles_c =
        |package: &&Value| package["dependencies"].as_array().into_iter().flatten().any(|it| it["name"] == "cc");
    Ok(packages.iter().filter(compiles_c).filter_map(|package| Some(package["links"].as_str()?.to_owned())).collect())
}
