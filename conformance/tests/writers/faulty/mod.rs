//! Mutants: writers with one fault each, listed under the requirement whose cases must detect it.

#[macro_use]
mod mutant;

mod files;
mod input;
mod limits;
mod lines;
mod optional;
mod outcomes;
mod races;
mod redaction;
mod redaction_damage;
mod redaction_limits;
mod rotation;
mod runs;
mod security;
mod snapshots;
mod time;
mod write_failures;

pub use mutant::Mutant;

pub fn list_mutants() -> impl Iterator<Item = &'static Mutant> {
    [
        lines::MUTANTS,
        files::MUTANTS,
        write_failures::MUTANTS,
        rotation::MUTANTS,
        limits::MUTANTS,
        races::MUTANTS,
        runs::MUTANTS,
        time::MUTANTS,
        input::MUTANTS,
        outcomes::MUTANTS,
        security::MUTANTS,
        snapshots::MUTANTS,
        redaction::MUTANTS,
        redaction_damage::MUTANTS,
        redaction_limits::MUTANTS,
        optional::MUTANTS,
    ]
    .into_iter()
    .flatten()
}
