//! Tests the writer target: it must detect each faulty writer, and pass each correct one. The writers are variants of
//! one reference writer. `writers serve NAME` runs this program as one of them, so a failure can be reproduced with
//! `conformance --writer`.

mod correct;
mod edit;
mod faulty;
mod handles;
mod reference;
mod replays;
mod trials;
mod wrappers;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [mode, name] if mode == trials::SERVE => serve(name),
        _ => libtest_mimic::run(&Arguments::from_args(), list_trials()).exit_code(),
    }
}

fn list_trials() -> Vec<Trial> {
    let faulty = faulty::list_mutants().map(|mutant| {
        Trial::test(format!("faulty::{}::{}", mutant.requirement.id, mutant.name), || trials::assert_detected(mutant))
    });
    let correct = correct::VALID_VARIANTS
        .iter()
        .map(|variant| Trial::test(format!("correct::{}", variant.name), || trials::assert_passes(variant)));
    let suite_tests = [
        Trial::test("names_are_unique", trials::names_are_unique),
        Trial::test("each_requirement_has_a_faulty_writer", trials::each_requirement_has_a_faulty_writer),
        Trial::test("docs_state_the_strength", trials::docs_state_the_strength),
    ];
    correct.chain(faulty).chain(replays::list_trials()).chain(wrappers::list_trials()).chain(suite_tests).collect()
}

fn serve(name: &str) -> ExitCode {
    let (_, hooks) = trials::list_writers().find(|&(known, _)| known == name).expect("a writer has that name");
    reference::Writer::serve(hooks).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
