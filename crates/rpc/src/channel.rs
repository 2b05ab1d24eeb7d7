//! Typed frames over one stream of a connection.

use bytes::{Bytes, BytesMut};
use futures::{SinkExt, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, Chain, Join, ReadHalf, WriteHalf};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt};

use crate::connection::Life;
use crate::frames::{Frames, MAX_FRAME_BYTES};
use crate::{Error, Reply};

/// Above the nesting that a job may have, and far below what would overflow the stack.
const MAX_DEPTH: usize = 160;

type Stream = Compat<yamux::Stream>;

/// A channel's bytes without framing.
pub type Tunnel = Join<Chain<std::io::Cursor<Bytes>, ReadHalf<Stream>>, WriteHalf<Stream>>;

/// A two-way stream of messages. What was sent still arrives after the channel is dropped.
pub struct Channel {
    reader: ChannelReader,
    writer: ChannelWriter,
}

/// The receiving half of a [`Channel`].
pub struct ChannelReader(FramedRead<ReadHalf<Stream>, Frames>, Life);

/// The sending half of a [`Channel`].
pub struct ChannelWriter(FramedWrite<WriteHalf<Stream>, LengthDelimitedCodec>);

impl Channel {
    pub(crate) fn new(stream: yamux::Stream, life: Life) -> Self {
        let codec = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_codec();
        let (read, write) = tokio::io::split(stream.compat());
        Self {
            reader: ChannelReader(FramedRead::new(read, Frames), life),
            writer: ChannelWriter(FramedWrite::new(write, codec)),
        }
    }

    /// See [`ChannelWriter::send`].
    pub async fn send<T: Serialize>(&mut self, message: &T) -> Result<(), Error> {
        self.writer.send(message).await
    }

    /// See [`ChannelReader::receive`].
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Error> {
        self.reader.receive().await
    }

    /// The next [`Reply`]. A lost connection is a fault of the kind `Unavailable`.
    pub async fn reply<T: DeserializeOwned>(&mut self) -> Reply<T> {
        self.receive::<Reply<T>>().await?.ok_or(Error::Closed)?
    }

    /// Halves that can be used at the same time.
    pub fn split(self) -> (ChannelReader, ChannelWriter) {
        (self.reader, self.writer)
    }

    /// Gives up framing. Bytes that have arrived and were not read yet are kept.
    pub fn into_tunnel(mut self) -> Tunnel {
        let unread = std::io::Cursor::new(self.reader.0.read_buffer_mut().split().freeze());
        tokio::io::join(unread.chain(self.reader.0.into_inner()), self.writer.0.into_inner())
    }
}

impl ChannelReader {
    /// The next message, or `None` once the other end has finished. A lost connection is an error, so that
    /// a stream that was cut short never passes for a whole one. Cancelling loses nothing.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Error> {
        let Some(frame) = self.0.next().await.transpose()? else {
            return if self.1.has_ended() { Err(Error::Closed) } else { Ok(None) };
        };
        if self.0.read_buffer().is_empty() {
            // A server has thousands of quiet channels, and each would keep room for its largest message.
            *self.0.read_buffer_mut() = BytesMut::new();
        }
        let mut decoder = rmp_serde::Deserializer::from_read_ref(&frame);
        decoder.set_max_depth(MAX_DEPTH);
        Ok(Some(T::deserialize(&mut decoder)?))
    }
}

impl ChannelWriter {
    /// Sends a message, waiting while the other end is behind with reading.
    pub async fn send<T: Serialize>(&mut self, message: &T) -> Result<(), Error> {
        self.0.send(Bytes::from(rmp_serde::to_vec_named(message)?)).await?;
        // All of it has been flushed.
        *self.0.write_buffer_mut() = BytesMut::new();
        Ok(())
    }
}
