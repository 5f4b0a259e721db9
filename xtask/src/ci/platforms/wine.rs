//! Builds the command and the portable tests for Windows, and runs them under Wine.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::toolchain::{BUILD_STD, select_cross_toolchain};
use crate::tools;

const TARGET: &str = "x86_64-pc-windows-gnu";
const C_COMPILER: &str = "x86_64-w64-mingw32-gcc";
/// The script that the workflow's Windows and macOS jobs run.
const TEST_SCRIPT: &str = ".ci/test-platform";

pub fn test_under_wine(sh: &Shell) -> Result<()> {
    for program in ["wine", C_COMPILER] {
        cmd!(sh, "{program} --version").quiet().ignore_stdout().ignore_stderr().run().with_context(|| {
            format!("this step needs `{program}`: install Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32")
        })?;
    }
    select_cross_toolchain(sh)?;
    let prefix = tools::get_workspace_root().join("target/platforms/wine");
    sh.set_var("WINEPREFIX", &prefix);
    // Wine would otherwise offer to download Mono and Gecko.
    sh.set_var("WINEDLLOVERRIDES", "mscoree,mshtml=");
    sh.set_var("WINEDEBUG", "-all");
    sh.set_var("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", "wine");
    let result = create_prefix(sh, &prefix)
        .and_then(|()| Ok(cmd!(sh, "bash {TEST_SCRIPT} {BUILD_STD} --target {TARGET}").run()?));
    // Ends the processes of this prefix only.
    cmd!(sh, "wineserver --kill").ignore_status().run()?;
    result
}

fn create_prefix(sh: &Shell, prefix: &Path) -> Result<()> {
    tools::install_once(sh, prefix, &cmd!(sh, "wine --version").ignore_stderr().read()?, || {
        cmd!(sh, "wineboot --init").run()?;
        let library = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
        if !library.exists() {
            cmd!(sh, "{C_COMPILER} -shared -o {library} xtask/wine/bcryptprimitives.c -ladvapi32").run()?;
        }
        Ok(())
    })
}
