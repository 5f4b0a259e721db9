//! The kinds of tree that can be generated.

/// The characteristics of a generated tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shape {
    /// As MCP-for-Stata writes it: compact lines, sorted keys, small arguments.
    Typical,
    /// Arguments of 1 to 20 KB, with nesting, escapes and Chinese text.
    Wide,
    /// Another writer's style: spaces, shuffled keys, `\u` escapes, `Z` times, unknown fields, 200 tools.
    Foreign,
    /// As `auditline record` writes it: seven servers, 50 actors, a session for about 40 runs, and source code in a tenth.
    Recorded,
    /// Eight spans and fourteen checkpoints for each run.
    Debug,
    /// 5,000 ledgers.
    Ledgers,
    /// A distinct snapshot object for each run.
    Objects,
    /// No run ends.
    Unfinished,
    /// Every line is truncated. This is the only shape for which `check` reports errors.
    Torn,
}
