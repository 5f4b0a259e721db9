//! Adds other targets to the installed Rust compiler, in a sysroot under `target/`. It needs no rustup.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::tools;

/// The standard library of this target is installed compiled.
pub const WINDOWS_TARGET: &str = "x86_64-pc-windows-msvc";
/// For any other target, this option makes Cargo compile the standard library from its source.
pub const BUILD_STD: &str = "-Zbuild-std=std,panic_unwind";

/// Installs the sysroot, and makes Cargo in `sh` use it and build into `target/platforms`.
pub fn select_cross_toolchain(sh: &Shell) -> Result<()> {
    let target_directory = tools::get_workspace_root().join("target");
    let sysroot = target_directory.join("conda/rust-sysroot");
    let wrapper = sysroot.join("rustc");
    let (host_sysroot, banner) = (cmd!(sh, "rustc --print sysroot").read()?, cmd!(sh, "rustc --version").read()?);
    let version = banner.split(' ').nth(1).with_context(|| format!("`rustc --version` printed {banner:?}"))?;
    tools::install_once(sh, &sysroot, &format!("{banner}\n{host_sysroot}"), || {
        cmd!(sh, "micromamba create --yes --quiet --no-deps --prefix {sysroot} --channel conda-forge")
            .args([format!("rust-src={version}"), format!("rust-std-{WINDOWS_TARGET}={version}")])
            .run()
            .context("this step needs `micromamba` on PATH, and the conda-forge channel")?;
        let host = cmd!(sh, "rustc --print host-tuple").read()?;
        cmd!(sh, "ln -s {host_sysroot}/lib/rustlib/{host} {sysroot}/lib/rustlib").run()?;
        // Cargo looks for the library's source in the sysroot that `rustc` prints, and passes it no flags for that.
        let command =
            shell_words::join([&format!("{host_sysroot}/bin/rustc"), "--sysroot", &sysroot.to_string_lossy()]);
        sh.write_file(&wrapper, format!("#!/bin/sh\nexec {command} \"$@\"\n"))?;
        Ok(cmd!(sh, "chmod +x {wrapper}").run()?)
    })?;
    sh.set_var("RUSTC", wrapper);
    // `-Zbuild-std` is unstable.
    sh.set_var("RUSTC_BOOTSTRAP", "1");
    sh.set_var("CARGO_TARGET_DIR", target_directory.join("platforms"));
    Ok(())
}
