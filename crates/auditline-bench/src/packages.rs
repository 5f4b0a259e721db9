//! Release builds of the Python, Node and rmcp packages, and commands that use them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::bench::{get_current_exe, run_setup_task};

pub struct InstalledPackages {
    /// It holds `python` and `node_modules`.
    directory: PathBuf,
}

impl InstalledPackages {
    pub fn install() -> Result<Self> {
        Ok(Self { directory: run_setup_task("bench-packages")? })
    }

    pub fn create_python_command(&self, peer_name: &str, mode: &str) -> Command {
        let mut command = Command::new(self.directory.join("python/bin/python"));
        command.arg(get_peer_path(peer_name)).arg(mode);
        command
    }

    pub fn create_node_command(&self, peer_name: &str) -> Command {
        let mut command = Command::new("node");
        command.arg(get_peer_path(peer_name)).env("NODE_PATH", self.directory.join("node_modules"));
        command
    }

    pub fn create_rmcp_command(&self) -> Command {
        Command::new(get_current_exe().with_file_name("examples").join("echo"))
    }
}

pub fn get_peer_path(file_name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(file_name)
}
