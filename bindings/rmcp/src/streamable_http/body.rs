//! Reads and creates HTTP bodies.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use bytes::{BufMut, Bytes, BytesMut};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;
use tokio::sync::mpsc;

pub(super) type ResponseBody = BoxBody<Bytes, Infallible>;

/// Reads `body` to its end, or until the result exceeds `max_bytes`.
pub(super) async fn read_body<B: Body>(body: B, max_bytes: usize) -> Result<Bytes, B::Error> {
    let (mut body, mut bytes) = (pin!(body), BytesMut::new());
    while bytes.len() <= max_bytes {
        let Some(frame) = body.frame().await else { break };
        frame?.into_data().into_iter().for_each(|data| bytes.put(data));
    }
    Ok(bytes.freeze())
}

/// Returns a body that streams what is sent to the channel. The channel closes when the client disconnects.
pub(super) fn create_channel_body() -> (mpsc::Sender<Bytes>, ResponseBody) {
    let (sender, receiver) = mpsc::channel(1);
    (sender, ChannelBody(receiver).boxed())
}

struct ChannelBody(mpsc::Receiver<Bytes>);

impl Body for ChannelBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(context).map(|data| data.map(|data| Ok(Frame::data(data))))
    }
}
