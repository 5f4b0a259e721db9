//! Shared code of the fuzz targets. Each file in `fuzz_targets/` asserts one property.

mod input;
pub mod tree;

pub use input::Input;

/// Defines the entry point for a property function, which takes an [`Input`] and panics on a violation.
///
/// With `cfg(fuzzing)` the binary is a libFuzzer target. Otherwise it replays the files given as arguments.
#[macro_export]
macro_rules! target {
    ($property:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: $crate::Input<'_>| $property(input));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            for path in std::env::args_os().skip(1) {
                $property($crate::Input::new(&std::fs::read(path)?));
            }
            Ok(())
        }
    };
}
