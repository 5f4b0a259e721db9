//! [`Proxy`]: start-up and shutdown.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use auditline::record::extra::HttpRequest;
use auditline_mcp::embedded::Auditor;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{self, Runtime};
use tokio::sync::{oneshot, watch};

use crate::handler::Handler;
use crate::listener::accept_connections;
use crate::options::ProxyOptions;
use crate::platform;

const LISTEN_BACKLOG: u32 = 4096;
/// These threads resolve names and decode requests.
const MAX_BLOCKING_THREADS: usize = 8;
/// The descriptors that connections leave for the ledgers, at most.
const RESERVED_DESCRIPTORS: usize = 256;
/// The time after `stop_timeout` for the last records to be written and synced.
const FINAL_WRITE_TIMEOUT: Duration = Duration::from_secs(5);

/// A proxy that is listening. It has its own runtime, so it must not be used from async code.
pub struct Proxy {
    listener: TcpListener,
    local_address: SocketAddr,
    handler: Arc<Handler>,
    auditor: Auditor,
    runtime: Runtime,
    /// Awaits the stop signal, since a write may block the thread of `runtime`.
    control_runtime: Runtime,
}

impl Proxy {
    /// Validates `options` and binds the listening socket. No file is created before the proxy runs.
    pub fn bind(options: ProxyOptions) -> io::Result<Self> {
        let runtime =
            runtime::Builder::new_current_thread().max_blocking_threads(MAX_BLOCKING_THREADS).enable_all().build()?;
        let address = options.listen_address;
        let auditor =
            Auditor::open_for_proxy(options.record.clone(), options.upstream.get_source()).map_err(io::Error::other)?;
        let handler = Arc::new(Handler::new(options, auditor.clone())?);
        let listener = runtime
            .block_on(async { create_listener(address) })
            .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))?;
        let local_address = listener.local_addr()?;
        if handler.options.upstream.is_address(local_address) {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("the upstream is the proxy itself, at {local_address}"),
            ));
        }
        let control_runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { listener, local_address, handler, auditor, runtime, control_runtime })
    }

    pub fn get_local_address(&self) -> SocketAddr {
        self.local_address
    }

    /// Returns the URL that replaces the upstream's in a client's configuration on this machine.
    pub fn format_endpoint(&self) -> String {
        let mut address = self.local_address;
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        format!("http://{address}{}", self.handler.options.upstream.get_path())
    }

    /// Takes over the process's termination signals permanently. The future yields the name of the first one.
    pub fn register_signals(&self) -> io::Result<impl Future<Output = &'static str> + use<>> {
        let _context = self.control_runtime.enter();
        platform::register_signals()
    }

    /// Serves until `stop_signal` yields a signal's name. Replies then have `stop_timeout` to arrive, and every run
    /// that is still open ends as `interrupted`.
    ///
    /// This raises the process's limit on open files. It fails if a terminal event was never written.
    pub fn run_until(self, stop_signal: impl Future<Output = &'static str>) -> io::Result<()> {
        let Self { listener, handler, auditor, runtime, control_runtime, .. } = self;
        let upstream = &handler.options.upstream;
        auditor.start_session(
            HttpRequest::new().with_endpoint(Some(upstream.format_with_path(upstream.get_path()).into())),
        );
        let exit_timeout = handler.options.limits.stop_timeout.saturating_add(FINAL_WRITE_TIMEOUT);
        let ((signal_sender, signal), (result_sender, mut result)) = (oneshot::channel(), oneshot::channel());
        thread::Builder::new().name("auditline-http".to_owned()).spawn(move || {
            // `handler` owns the sessions, which would end as closed if it were dropped before `interrupt`.
            let signal = runtime.block_on(serve_until(listener, Arc::clone(&handler), signal));
            // No task runs from here on, so no run starts and no reply passes after the open runs have ended.
            let result = auditor.interrupt(signal).wait();
            runtime.shutdown_background();
            result_sender.send(result).ok();
        })?;
        let result = control_runtime.block_on(async {
            let signal = tokio::select! {
                signal = stop_signal => signal,
                result = &mut result => return Ok(result),
            };
            signal_sender.send(signal).ok();
            tokio::time::timeout(exit_timeout, result).await.map_err(|_| {
                io::Error::other(format!(
                    "a write is still blocked {exit_timeout:?} after {signal}; runs may be left unfinished"
                ))
            })
        })?;
        let result = result.map_err(|_| io::Error::other("the thread that serves connections panicked"))?;
        result.map_err(|error| io::Error::other(format!("cannot write the last records: {error}")))
    }
}

/// Returns the signal's name once every connection has ended or `stop_timeout` has passed.
async fn serve_until(
    listener: TcpListener,
    handler: Arc<Handler>,
    signal: oneshot::Receiver<&'static str>,
) -> &'static str {
    let limits = handler.options.limits.clone();
    let descriptor_count = platform::raise_descriptor_limit(limits.max_connections.saturating_mul(4).max(1024));
    // Each client connection may have one to the upstream.
    let max_connections = (descriptor_count - RESERVED_DESCRIPTORS.min(descriptor_count / 2)) / 2;
    let (stop_sender, stop) = watch::channel(());
    let accepting =
        tokio::spawn(accept_connections(listener, handler, max_connections.min(limits.max_connections), stop));
    let signal = signal.await.unwrap_or("a request to stop");
    accepting.abort();
    stop_sender.send_replace(());
    tokio::time::timeout(limits.stop_timeout, stop_sender.closed()).await.ok();
    signal
}

impl std::fmt::Debug for Proxy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Proxy").field(&self.local_address).finish()
    }
}

fn create_listener(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let another process take over the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}
