//! Generates `docs/comparison.md`, which shows the built-in writer beside the real stata-mcp.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{ci, tools};

const PAGE: &str = "docs/comparison.md";
const INTRODUCTION: &str = "# Comparing writers

Repeat `--writer` to get one table by [requirement](requirements.md). `built-in` is the writer of the
[`auditline` library](library.md). The exit status is the worst of the writers', and `--format json` gives the counts
and each writer's whole report. Run one writer alone to see why a case fails.

```sh
auditline conformance --strict --writer built-in --writer \"python conformance/adapters/stata-mcp/adapter.py\"
```

`FAIL (3)` counts the cases in which the requirement was violated. A case is untested if it was skipped, or failed only
for another requirement. [The adapter's page](../conformance/adapters/stata-mcp/README.md) traces stata-mcp's failures to
their causes. `cargo xtask comparison` generates this page.

";

pub fn update(sh: &Shell, check_only: bool) -> Result<()> {
    let (auditline, stata_writer) = (tools::build_auditline(sh)?, ci::install_stata_writer(sh)?);
    let command = cmd!(sh, "{auditline} conformance --strict --timeout 120 --writer built-in --writer {stata_writer}");
    let table = command.ignore_status().read()?;
    ensure!(!table.is_empty(), "`conformance` printed no table");
    let page = format!("{INTRODUCTION}{table}\n");
    if check_only {
        ensure!(sh.read_file(PAGE)? == page, "{PAGE} is out of date; `cargo xtask comparison` gives\n{table}");
        return Ok(());
    }
    Ok(sh.write_file(PAGE, page)?)
}
