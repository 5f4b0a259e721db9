//! Accepts and serves client connections, up to their limit.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

use crate::client_socket::{ClientSocket, MAX_BUFFER_BYTES};
use crate::handler::Handler;
use crate::refusal::Refusal;

/// The limit on a request's head, and on its trailers.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How many connections past the limit are answered at once, and for how long. Further ones are only closed.
const MAX_REFUSED_CONNECTIONS: usize = 32;
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(2);
const ACCEPT_RETRY_INTERVAL: Duration = Duration::from_millis(50);

/// Each connection has a clone of `stop` until it ends. After a change of `stop`, it takes no further request.
pub(crate) async fn accept_connections(
    listener: TcpListener,
    handler: Arc<Handler>,
    max_connections: usize,
    stop: watch::Receiver<()>,
) -> Infallible {
    let [served, refused] = [max_connections, MAX_REFUSED_CONNECTIONS].map(|count| Arc::new(Semaphore::new(count)));
    loop {
        let (socket, peer_address) = match listener.accept().await {
            Ok((stream, peer)) => {
                (ClientSocket::new(stream, handler.options.limits.client_timeout), peer.ip().to_canonical())
            }
            // A shortage of descriptors or memory ends when other connections close.
            Err(error) => {
                handler.emit_warning(&format!("cannot accept a connection: {error}"));
                tokio::time::sleep(ACCEPT_RETRY_INTERVAL).await;
                continue;
            }
        };
        if let Ok(permit) = Arc::clone(&served).try_acquire_owned() {
            let (handler, stop) = (Arc::clone(&handler), stop.clone());
            tokio::spawn(async move {
                serve_connection(socket, peer_address, &handler, stop).await;
                drop(permit);
            });
        } else if let Ok(permit) = Arc::clone(&refused).try_acquire_owned() {
            let message = format!("the limit of {max_connections} connections is reached");
            handler.emit_warning(&message);
            tokio::spawn(async move {
                tokio::time::timeout(REFUSAL_TIMEOUT, refuse_connection(socket, &message)).await.ok();
                drop(permit);
            });
        }
    }
}

fn create_builder() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).max_header_size(MAX_HEAD_BYTES).max_buf_size(MAX_BUFFER_BYTES);
    builder
}

async fn serve_connection(
    mut socket: ClientSocket,
    peer_address: IpAddr,
    handler: &Handler,
    mut stop: watch::Receiver<()>,
) {
    let service = service_fn(|request| async move {
        Ok::<_, Infallible>(handler.handle_request(request, peer_address).await.unwrap_or_else(Refusal::into_response))
    });
    {
        let timeout = handler.options.limits.client_timeout;
        let connection =
            create_builder().header_read_timeout(timeout).serve_connection(TokioIo::new(&mut socket), service);
        let mut connection = pin!(connection);
        tokio::select! {
            biased;
            _ = &mut connection => {}
            _ = stop.changed() => {
                connection.as_mut().graceful_shutdown();
                connection.await.ok();
            }
        }
    }
    drop(stop);
    socket.close().await;
}

async fn refuse_connection(mut socket: ClientSocket, message: &str) {
    let service = service_fn(|_| async {
        Ok::<_, Infallible>(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message).into_response())
    });
    create_builder().keep_alive(false).serve_connection(TokioIo::new(&mut socket), service).await.ok();
    socket.close().await;
}
