//! Finds the program that a user names.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The extensions that `Command` can start, in the order of the default `PATHEXT`.
const EXECUTABLE_EXTENSIONS: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];

/// Like `Command::new`, but on Windows it tries each extension of `PATHEXT`, so that `npx` starts `npx.cmd`.
///
/// `Command` runs a batch file through `cmd.exe`. It escapes each argument, and rejects one that has a line break.
pub fn create_command(program: impl AsRef<OsStr>) -> Command {
    let program = Path::new(&program);
    if cfg!(windows) {
        let [search_path, extensions] = ["PATH", "PATHEXT"].map(|name| std::env::var_os(name).unwrap_or_default());
        // `cmd.exe` reads a forward slash as the start of an option, and `absolute` replaces it.
        let found = find_program(program, &search_path, &extensions.to_string_lossy());
        if let Some(path) = found.and_then(|path| std::path::absolute(path).ok()) {
            return Command::new(path);
        }
    }
    Command::new(program)
}

/// Searches as `cmd.exe` does, except that a bare name is not looked up in the working directory, which may be untrusted.
fn find_program(program: &Path, search_path: &OsStr, path_extensions: &str) -> Option<PathBuf> {
    let name = program.file_name()?;
    let (lowercase_name, path_extensions) = (name.to_string_lossy().to_lowercase(), path_extensions.to_lowercase());
    let mut extensions: Vec<_> = path_extensions.split(';').filter(|it| EXECUTABLE_EXTENSIONS.contains(it)).collect();
    if EXECUTABLE_EXTENSIONS.iter().any(|extension| lowercase_name.ends_with(extension)) {
        extensions = vec![""];
    } else if extensions.is_empty() {
        // MCP clients pass only a few variables to a server.
        extensions = EXECUTABLE_EXTENSIONS.to_vec();
    }
    let find_with_extension = |stem: PathBuf| {
        let mut candidates =
            extensions.iter().map(|it| PathBuf::from([stem.as_os_str(), it.as_ref()].join(OsStr::new(""))));
        candidates.find(|candidate| candidate.is_file())
    };
    if name != program {
        return find_with_extension(program.to_owned());
    }
    let directories = std::env::split_paths(search_path).filter(|directory| !directory.as_os_str().is_empty());
    directories.map(|directory| directory.join(name)).find_map(find_with_extension)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn program_is_found_by_directory_and_then_by_extension() {
        let root = tempfile::tempdir().unwrap();
        for name in ["a/npx", "a/npx.ps1", "a/npx.cmd", "b/npx.exe", "b/uvx.cmd", "b/uvx.exe", "b/python3.12.exe"] {
            crate::write_atomically(&root.path().join(name), b"").unwrap();
        }
        let search_path = std::env::join_paths(["a", "b"].map(|name| root.path().join(name))).unwrap();
        let path_with_directory = root.path().join("b/npx");
        for (program, path_extensions, expected) in [
            ("npx", ".PS1;.COM;.EXE;.BAT;.CMD", Some("a/npx.cmd")),
            ("npx", "", Some("a/npx.cmd")),
            ("npx", ".EXE", Some("b/npx.exe")),
            ("npx.exe", ".CMD", Some("b/npx.exe")),
            ("uvx", "", Some("b/uvx.exe")),
            ("uvx", ".CMD;.EXE", Some("b/uvx.cmd")),
            ("python3.12", "", Some("b/python3.12.exe")),
            (path_with_directory.to_str().unwrap(), "", Some("b/npx.exe")),
            ("./npx", "", None),
            ("node", "", None),
        ] {
            let found = find_program(Path::new(program), &search_path, path_extensions);
            assert_eq!(found, expected.map(|name| root.path().join(name)), "{program} with {path_extensions:?}");
        }
    }
}
