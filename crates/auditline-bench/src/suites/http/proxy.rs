//! Starts and stops the proxies that are measured.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use crate::bench::Bench;

/// Dropping it sends SIGTERM, and waits for the exit.
pub struct ProxyProcess {
    pub address: SocketAddr,
    child: Child,
}

impl ProxyProcess {
    pub fn start_recorder(bench: &Bench, upstream: SocketAddr, root: &Path, options: &[&str]) -> Result<Self> {
        let mut command = bench.create_auditline_command();
        command.args(["record", "--listen", "127.0.0.1:0", "--upstream", &format!("http://{upstream}/mcp"), "--dir"]);
        let mut child = command.arg(root).args(options).stderr(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(child.stderr.take().context("stderr is piped")?).lines().map_while(Result::ok);
        let first_line = lines.next().unwrap_or_default();
        std::thread::spawn(|| lines.for_each(|line| eprintln!("{line}")));
        let address = first_line.split_once("http://").and_then(|(_, rest)| rest.split('/').next()?.parse().ok());
        Ok(Self { address: address.with_context(|| format!("the recorder printed no URL: {first_line}"))?, child })
    }

    /// Starts nginx with one worker, with keep-alive connections on both sides, no buffering and no access log.
    pub fn start_nginx(bench: &Bench, upstream: SocketAddr) -> Result<Self> {
        let (listener, directory) = (TcpListener::bind("127.0.0.1:0")?, bench.create_empty_directory("nginx")?);
        let (address, directory) = (listener.local_addr()?, directory.canonicalize()?);
        let temp_paths =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;"));
        let configuration = format!(
            "daemon off; worker_processes 1; pid nginx.pid; events {{ worker_connections 4096; }}
             http {{
               access_log off; keepalive_requests 100000000; client_body_buffer_size 1m; {}
               upstream mcp {{ server {upstream}; keepalive 128; keepalive_requests 100000000; }}
               server {{
                 listen {address};
                 location / {{
                   proxy_pass http://mcp; proxy_http_version 1.1; proxy_set_header Connection ''; proxy_buffering off;
                 }}
               }}
             }}",
            temp_paths.concat()
        );
        fs::write(directory.join("nginx.conf"), configuration)?;
        let mut command = Command::new("nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(directory);
        // nginx cannot report a port that it chose, but it adopts the sockets that this variable lists.
        listener.set_nonblocking(true)?;
        #[cfg(unix)]
        command.env("NGINX", "0;").stdin(std::os::fd::OwnedFd::from(listener));
        Ok(Self { address, child: command.spawn().context("this suite needs `nginx` on PATH")? })
    }

    /// Returns the highest resident memory so far. Linux only.
    pub fn read_peak_bytes(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kilobytes = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
        Ok(kilobytes.context("the process's status has no VmHWM")?.parse::<u64>()? * 1024)
    }

    /// Sends SIGKILL.
    pub fn kill(mut self) {
        self.child.kill().ok();
    }
}

impl Drop for ProxyProcess {
    fn drop(&mut self) {
        Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().ok();
        self.child.wait().ok();
    }
}
