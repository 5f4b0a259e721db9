//! The commands whose input is built in or small, as whole processes.

use anyhow::Result;

use super::outputs::create_tree_command;
use crate::bench::Bench;
use crate::evidence::Shape;
use crate::table::{Table, format_duration, format_megabytes};

pub fn measure_commands(bench: &Bench) -> Result<()> {
    let table = Table::new(&["Command", "Time", "Memory"]);
    let reader = format!("'{}' conformance --be-reader", bench.create_auditline_command().get_program().display());
    for (name, arguments) in [
        ("`conformance`", &["conformance"][..]),
        ("`conformance --generate 1000`", &["conformance", "--generate", "1000", "--seed", "1"]),
        ("`conformance --reader`", &["conformance", "--reader", &reader]),
        ("`schema tool-event`", &["schema", "tool-event"]),
        ("`schema diff`, all of `schema/v1`", &["schema", "diff", "xtask/released-schemas/v1", "schema/v1"]),
    ] {
        let command = || {
            let mut command = bench.create_auditline_command();
            command.args(arguments);
            command
        };
        let [run] = bench.compare_commands(0, [&command])?;
        table.print_row(&[name.to_owned(), format_duration(run.seconds), format_megabytes(run.peak_bytes)]);
    }
    let tree = bench.get_or_generate_tree(Shape::Debug, 20)?;
    for arguments in ["list", "stats", "report", "export ecs", "export article12 --system bench"] {
        let [run] = bench.compare_commands(0, [&|| create_tree_command(bench, arguments, &tree)])?;
        table.print_row(&[
            format!("`{arguments}`, 20 runs"),
            format_duration(run.seconds),
            format_megabytes(run.peak_bytes),
        ]);
    }
    Ok(())
}
