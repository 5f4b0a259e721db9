//! How each auditing proxy is started, and which calls its trail has.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use serde_json::Value;

use crate::bench::get_current_exe;
use crate::measure::measure_once;

/// The evidence root of `record`, in the directory of a [`Proxy`].
pub const TRAIL_DIRECTORY: &str = "evidence";

#[derive(Clone, Copy, serde::Deserialize, serde::Serialize)]
pub enum ProxyKind {
    Auditline { syncs: bool },
    Signet,
    Obsigno,
}

#[derive(serde::Deserialize, serde::Serialize)]
pub struct Proxy {
    pub kind: ProxyKind,
    pub program: PathBuf,
}

impl Proxy {
    pub fn get_name(&self) -> &'static str {
        match self.kind {
            ProxyKind::Auditline { .. } => "`record`",
            ProxyKind::Signet => "signet-cli",
            ProxyKind::Obsigno => "obsigno",
        }
    }

    /// Returns the command that proxies the no-op server with default options. Its keys and trail are in `directory`.
    pub fn prepare(&self, directory: &Path) -> Result<Command> {
        let (mut command, server) = (Command::new(&self.program), get_current_exe());
        match self.kind {
            ProxyKind::Auditline { syncs } => {
                command.args(["record", "--dir"]).arg(directory.join(TRAIL_DIRECTORY));
                command.args((!syncs).then_some("--no-sync")).arg("--").arg(server).args(["--peer", "server"])
            }
            ProxyKind::Signet => {
                let mut keygen = Command::new(&self.program);
                keygen.args(["identity", "generate", "--name", "bench", "--unencrypted"]).env("SIGNET_HOME", directory);
                measure_once(keygen.stdout(Stdio::null()).stderr(Stdio::null()), 0)?;
                command.args(["proxy", "--key", "bench", "--target"]).env("SIGNET_HOME", directory);
                command.arg(format!("'{}' --peer server", server.display()))
            }
            ProxyKind::Obsigno => {
                for (option, path) in
                    [("--ledger", "audit/ledger.jsonl"), ("--private-key", "key"), ("--public-key", "key.pub")]
                {
                    command.arg(option).arg(directory.join(path));
                }
                command.arg("--").arg(server).args(["--peer", "server"])
            }
        };
        command.stderr(Stdio::null());
        Ok(command)
    }

    /// Returns the label of each call that has a complete record in the trail. Its outcome need not be recorded.
    pub fn read_call_labels(&self, directory: &Path) -> Result<HashSet<String>> {
        let (root, pointer) = match self.kind {
            ProxyKind::Auditline { .. } => (&*directory.join(TRAIL_DIRECTORY), "/input/label"),
            ProxyKind::Signet => (directory, "/receipt/action/params/label"),
            ProxyKind::Obsigno => (directory, "/trace_id"),
        };
        let mut labels = HashSet::new();
        for entry in fs::read_dir(root.join("audit"))? {
            let bytes = fs::read(entry?.path())?;
            let records = bytes.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Value>);
            labels.extend(records.filter_map(|record| Some(record.pointer(pointer)?.as_str()?.to_owned())));
        }
        Ok(labels)
    }
}
