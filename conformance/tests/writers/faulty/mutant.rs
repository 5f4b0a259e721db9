//! The description of a mutant, and the macro that declares a table of them.

use auditline_check::requirement::Requirement;

use crate::reference::Hooks;

pub struct Mutant {
    pub name: &'static str,
    pub description: &'static str,
    pub requirement: &'static Requirement,
    /// Another requirement that the report may name, if the fault is indistinguishable on disk.
    pub reported_as: Option<&'static Requirement>,
    pub hooks: Hooks,
}

/// Each row is a name, a description of the fault, and the hooks that differ from the reference writer.
macro_rules! mutants {
    ($($requirement:ident { $($name:literal $description:literal $(reported_as $other:ident)? { $($hooks:tt)* })* })*) => {
        pub const MUTANTS: &[super::mutant::Mutant] = &[$($(
            super::mutant::Mutant {
                name: $name,
                description: $description,
                requirement: auditline_check::requirement::$requirement,
                reported_as: [$(auditline_check::requirement::$other)?].first().copied(),
                hooks: crate::reference::Hooks { $($hooks)*, ..crate::reference::REFERENCE },
            },
        )*)*];
    };
}
