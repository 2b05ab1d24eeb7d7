//! Many channels over one byte stream.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use futures::future::BoxFuture;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};
use tokio_util::sync::CancellationToken;

use crate::{Channel, Error, greeting};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CHANNELS: usize = 4096;
/// Channels that the other end has opened and this end has not looked at yet. More are reset.
const MAX_UNACCEPTED: usize = 512;

/// Any byte stream that can carry a connection.
pub trait Transport: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Transport for T {}

/// Finds a server and connects to it.
pub trait Dial: Send + Sync + 'static {
    /// Makes one attempt. The caller decides when to try again.
    fn dial(&self) -> BoxFuture<'_, Result<(Connection, Incoming), Error>>;
}

pub(crate) async fn in_time<T>(step: impl Future<Output = T>) -> std::io::Result<T> {
    Ok(tokio::time::timeout(HANDSHAKE_TIMEOUT, step).await?)
}

type Opener = oneshot::Sender<Result<yamux::Stream, Error>>;

/// Whether a connection has ended.
#[derive(Clone, Default)]
pub(crate) struct Life {
    closed: CancellationToken,
    /// Held while bytes are moved: a failing multiplexer ends its streams a moment before it reports why.
    moving: Arc<Mutex<()>>,
}

impl Life {
    pub(crate) fn has_ended(&self) -> bool {
        let _still = self.moving.lock();
        self.closed.is_cancelled()
    }

    /// Runs `work` until it ends or the connection is closed.
    async fn sustain(self, work: impl Future<Output = ()>) {
        let mut work = std::pin::pin!(work);
        let watched = poll_fn(|cx| {
            let _moving = self.moving.lock();
            work.as_mut().poll(cx).map(|()| self.closed.cancel())
        });
        self.closed.run_until_cancelled(watched).await;
    }
}

/// Opens channels to another agent. The connection lasts until it fails, is closed, or its [`Incoming`] is
/// dropped.
#[derive(Clone)]
pub struct Connection {
    openers: mpsc::Sender<Opener>,
    life: Life,
}

/// The channels that the other agent opens.
pub struct Incoming {
    streams: mpsc::Receiver<yamux::Stream>,
    life: Life,
    _closes_connection: tokio_util::sync::DropGuard,
}

impl Incoming {
    /// The next channel, or `None` once the connection has ended.
    pub async fn accept(&mut self) -> Option<Channel> {
        self.streams.recv().await.map(|stream| Channel::new(stream, self.life.clone()))
    }
}

impl Connection {
    /// Starts the protocol at the end that dialled.
    pub async fn dialed(transport: impl Transport) -> Result<(Self, Incoming), Error> {
        Self::start(Box::new(transport), yamux::Mode::Client).await
    }

    /// Starts the protocol at the end that was dialled.
    pub async fn accepted(transport: impl Transport) -> Result<(Self, Incoming), Error> {
        Self::start(Box::new(transport), yamux::Mode::Server).await
    }

    async fn start(mut transport: Box<dyn Transport>, mode: yamux::Mode) -> Result<(Self, Incoming), Error> {
        in_time(greeting::exchange(&mut transport, greeting::Speaker::Agent)).await??;
        Ok(Self::greeted(transport, mode))
    }

    /// Goes on from an exchange of greetings.
    pub(crate) fn greeted(transport: Box<dyn Transport>, mode: yamux::Mode) -> (Self, Incoming) {
        let mut config = yamux::Config::default();
        config.set_max_num_streams(MAX_CHANNELS);
        let muxer = yamux::Connection::new(transport.compat(), config, mode);
        let (openers, to_open) = mpsc::channel(64);
        let (opened, streams) = mpsc::channel(MAX_UNACCEPTED);
        let life = Life::default();
        tokio::spawn(life.clone().sustain(drive(muxer, to_open, opened)));
        let incoming =
            Incoming { streams, life: life.clone(), _closes_connection: life.closed.clone().drop_guard() };
        (Self { openers, life }, incoming)
    }

    /// Opens a channel and sends its first frame.
    pub async fn open<T: Serialize>(&self, call: &T) -> Result<Channel, Error> {
        let (opener, stream) = oneshot::channel();
        self.openers.send(opener).await.map_err(|_| Error::Closed)?;
        let mut channel = Channel::new(stream.await.map_err(|_| Error::Closed)??, self.life.clone());
        channel.send(call).await?;
        Ok(channel)
    }

    /// Ends the connection and all of its channels at once.
    pub fn close(&self) {
        self.life.closed.cancel();
    }

    /// Ends the connection once the TLS settings no longer let the other end in.
    pub(crate) fn close_when(&self, shut_out: impl Future<Output = ()> + Send + 'static) {
        let closed = self.life.closed.clone();
        tokio::spawn(async move {
            if closed.run_until_cancelled(shut_out).await.is_some() {
                tracing::warn!("closed a connection with an agent that the new TLS settings do not let in");
                closed.cancel();
            }
        });
    }

    /// Whether the connection has ended.
    pub fn is_closed(&self) -> bool {
        self.life.closed.is_cancelled()
    }
}

/// Moves the bytes of all channels, until the connection ends.
async fn drive(
    mut muxer: yamux::Connection<Compat<Box<dyn Transport>>>,
    mut to_open: mpsc::Receiver<Opener>,
    opened: mpsc::Sender<yamux::Stream>,
) {
    let mut waiting: Option<Opener> = None;
    poll_fn(|cx| {
        loop {
            while let Poll::Ready(inbound) = muxer.poll_next_inbound(cx) {
                match inbound {
                    Some(Ok(stream)) => drop(opened.try_send(stream)),
                    Some(Err(error)) => {
                        tracing::debug!(%error, "a connection between agents ended");
                        return Poll::Ready(());
                    }
                    None => return Poll::Ready(()),
                }
            }
            if waiting.is_none()
                && let Poll::Ready(opener) = to_open.poll_recv(cx)
            {
                waiting = opener;
            }
            let Some(opener) = waiting.take() else { return Poll::Pending };
            let Poll::Ready(stream) = muxer.poll_new_outbound(cx) else {
                waiting = Some(opener);
                return Poll::Pending;
            };
            drop(opener.send(stream.map_err(|error| match error {
                yamux::ConnectionError::TooManyStreams => Error::Busy,
                _ => Error::Closed,
            })));
        }
    })
    .await;
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::{Fault, FaultKind, NodeCall, Reply, ServerCall};

    async fn pair() -> ((Connection, Incoming), (Connection, Incoming)) {
        let (near, far) = tokio::io::duplex(4096);
        tokio::try_join!(Connection::dialed(near), Connection::accepted(far)).unwrap()
    }

    #[tokio::test]
    async fn the_end_that_was_dialled_can_call_back() {
        let ((_node, mut calls), (server, _incoming)) = pair().await;
        let mut asking = server.open(&NodeCall::Collect).await.unwrap();
        let mut asked = calls.accept().await.unwrap();
        assert_eq!(asked.receive().await.unwrap(), Some(NodeCall::Collect));
        let fault = Fault::new(FaultKind::NotFound, "no such thing");
        asked.send(&Reply::<()>::Err(fault.clone())).await.unwrap();
        drop(asked);
        assert_eq!(asking.reply::<()>().await, Err(fault));
        assert_eq!(asking.receive::<()>().await.unwrap(), None);
    }

    #[tokio::test]
    async fn all_that_was_sent_arrives_after_the_sender_has_gone() {
        let ((node, _calls), (_server, mut incoming)) = pair().await;
        tokio::spawn(async move {
            let mut channel = node.open(&0).await.unwrap();
            for n in 1..200_000 {
                channel.send(&n).await.unwrap();
            }
        });
        let mut channel = incoming.accept().await.unwrap();
        let mut expected = 0;
        while let Some(n) = channel.receive::<u32>().await.unwrap() {
            assert_eq!(n, expected);
            expected += 1;
        }
        assert_eq!(expected, 200_000);
    }

    #[tokio::test]
    async fn a_tunnel_keeps_bytes_that_came_with_the_call() {
        let ((node, _calls), (_server, mut incoming)) = pair().await;
        let mut near = node.open(&ServerCall::Http).await.unwrap().into_tunnel();
        near.write_all(b"GET /").await.unwrap();
        near.shutdown().await.unwrap();
        let mut channel = incoming.accept().await.unwrap();
        assert_eq!(channel.receive().await.unwrap(), Some(ServerCall::Http));
        let mut rest = String::new();
        channel.into_tunnel().read_to_string(&mut rest).await.unwrap();
        assert_eq!(rest, "GET /");
    }

    #[tokio::test]
    async fn a_stream_that_is_cut_short_does_not_pass_for_finished() {
        let ((node, _calls), (_server, mut incoming)) = pair().await;
        let _sending = node.open(&1).await.unwrap();
        let mut channel = incoming.accept().await.unwrap();
        assert_eq!(channel.receive().await.unwrap(), Some(1));
        node.close();
        assert!(matches!(channel.receive::<u8>().await, Err(Error::Closed)));
    }

    #[tokio::test]
    async fn closing_ends_both_sides() {
        let ((node, _calls), (_server, mut incoming)) = pair().await;
        node.close();
        assert!(incoming.accept().await.is_none());
        assert!(matches!(node.open(&ServerCall::Http).await, Err(Error::Closed)));
    }

    #[tokio::test]
    async fn strangers_and_other_versions_are_named() {
        for (greeting, expected) in [(b"HTTP/1", "not a Yurta agent"), (b"yurta\x09", "speaks protocol 9")] {
            let (near, mut far) = tokio::io::duplex(64);
            far.write_all(greeting).await.unwrap();
            let error = Connection::dialed(near).await.err().unwrap().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
