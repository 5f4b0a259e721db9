//! Passes results from the core's worker thread to an event loop, without the GIL.

use std::io::{self, Read, Write};
#[cfg(windows)]
use std::net::TcpStream as Socket;
#[cfg(unix)]
use std::os::unix::net::UnixStream as Socket;
use std::sync::{Arc, Mutex};

use auditline_util::lock;
use pyo3::prelude::*;

use crate::output::Output;

/// Completed operations, and a socket that is readable while there are any.
#[pyclass(frozen, module = "auditline._native")]
pub(crate) struct CompletionQueue(Arc<QueueState>);

struct QueueState {
    outputs: Mutex<Vec<(u64, Output)>>,
    reader: Socket,
    writer: Socket,
}

impl CompletionQueue {
    /// Returns a function that queues the output of the operation `token`.
    pub fn create_callback(&self, token: u64) -> impl FnOnce(Output) + Send + 'static {
        let state = Arc::clone(&self.0);
        move |output| {
            let mut outputs = lock(&state.outputs);
            let was_empty = outputs.is_empty();
            outputs.push((token, output));
            drop(outputs);
            if was_empty {
                // The reader is open as long as `state` is, and a full buffer is already readable.
                (&state.writer).write_all(&[0]).ok();
            }
        }
    }
}

#[pymethods]
impl CompletionQueue {
    #[new]
    fn new() -> io::Result<Self> {
        let (reader, writer) = create_socket_pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Self(Arc::new(QueueState { outputs: Mutex::default(), reader, writer })))
    }

    #[cfg(unix)]
    fn fileno(&self) -> std::os::fd::RawFd {
        std::os::fd::AsRawFd::as_raw_fd(&self.0.reader)
    }

    #[cfg(windows)]
    fn fileno(&self) -> std::os::windows::io::RawSocket {
        std::os::windows::io::AsRawSocket::as_raw_socket(&self.0.reader)
    }

    /// Removes and returns each token with its value or its exception.
    fn drain(&self, py: Python<'_>) -> Vec<(u64, Py<PyAny>)> {
        // The socket is read first, so that no later output loses its wake-up.
        (&self.0.reader).read_exact(&mut [0]).ok();
        let outputs = std::mem::take(&mut *lock(&self.0.outputs));
        let convert = |output: Output| output(py).unwrap_or_else(|error| error.into_value(py).into_any());
        outputs.into_iter().map(|(token, output)| (token, convert(output))).collect()
    }
}

#[cfg(unix)]
fn create_socket_pair() -> io::Result<(Socket, Socket)> {
    Socket::pair()
}

/// Windows has no `socketpair`, so this connects two sockets over the loopback interface, as Python does.
#[cfg(windows)]
fn create_socket_pair() -> io::Result<(Socket, Socket)> {
    let listener = std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0))?;
    let writer = Socket::connect(listener.local_addr()?)?;
    writer.set_nodelay(true)?;
    loop {
        let (reader, peer_address) = listener.accept()?;
        if peer_address == writer.local_addr()? {
            return Ok((reader, writer));
        }
    }
}
