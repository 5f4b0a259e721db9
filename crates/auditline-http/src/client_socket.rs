//! A client's socket, which a peer cannot hold open by not reading or by vanishing.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep, timeout};

/// How long a connection is silent before TCP probes its peer.
pub(crate) const KEEPALIVE_TIME: Duration = Duration::from_secs(60);
/// The limit on each buffer of a connection, and so on the head of a response.
pub(crate) const MAX_BUFFER_BYTES: usize = 128 << 10;
const LINGER_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct ClientSocket {
    stream: TcpStream,
    write_timeout: Duration,
    /// Set while a write is blocked.
    write_deadline: Option<Pin<Box<Sleep>>>,
}

impl ClientSocket {
    pub fn new(stream: TcpStream, write_timeout: Duration) -> Self {
        // These fail only if the peer has already reset the connection.
        stream.set_nodelay(true).ok();
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE_TIME)).ok();
        Self { stream, write_timeout, write_deadline: None }
    }

    /// Discards the client's remaining input first. Closing with unread input sends a reset, which can destroy a
    /// refusal before the client reads it.
    pub async fn close(mut self) {
        if self.stream.shutdown().await.is_ok() {
            timeout(LINGER_TIMEOUT, tokio::io::copy(&mut self.stream, &mut tokio::io::sink())).await.ok();
        }
    }

    fn apply_timeout(&mut self, write: Poll<io::Result<usize>>, context: &mut Context<'_>) -> Poll<io::Result<usize>> {
        if write.is_ready() {
            self.write_deadline = None;
            return write;
        }
        ready!(self.write_deadline.get_or_insert_with(|| Box::pin(sleep(self.write_timeout))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for ClientSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for ClientSocket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.apply_timeout(write, context)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.apply_timeout(write, context)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
