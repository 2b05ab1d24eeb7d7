//! The files and logs of an allocation.

use bytes::{Buf, Bytes, BytesMut};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use reqwest::Response;
use yurta_model::{AllocId, FileInfo, LogKind, Origin, StreamFrame};

use crate::{Call, Client, Error, Result};

/// Agents send frames of tens of kilobytes.
const MAX_FRAME: usize = 16 << 20;

/// The contents of a file, in pieces.
pub type ByteStream = BoxStream<'static, Result<Bytes>>;

/// Where in a file or log to start reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub origin: Origin,
    /// In bytes from `origin`, towards the other end.
    pub offset: u64,
}

impl Client {
    /// Describes a file or folder of an allocation.
    pub fn stat_file(&self, alloc: AllocId, path: &str) -> Call<FileInfo> {
        self.file_call("stat", alloc).param("path", path)
    }

    /// Lists a folder of an allocation.
    pub fn list_files(&self, alloc: AllocId, path: &str) -> Call<Vec<FileInfo>> {
        self.file_call("ls", alloc).param("path", path)
    }

    /// Reads a file of an allocation. With `follow`, the stream goes on as the file grows.
    pub async fn read_file(
        &self,
        alloc: AllocId,
        path: &str,
        from: Position,
        follow: bool,
    ) -> Result<ByteStream> {
        // Nomad's `cat` route reports a failure as if it were the file's contents. This one does not.
        self.frames(self.file_call("stream", alloc).param("path", path), from, follow).await
    }

    /// Reads a task's log across its rotated files. With `follow`, the stream goes on until the task ends.
    pub async fn read_log(
        &self,
        alloc: AllocId,
        task: &str,
        kind: LogKind,
        from: Position,
        follow: bool,
    ) -> Result<ByteStream> {
        self.frames(self.file_call("logs", alloc).param("task", task).param("type", kind), from, follow).await
    }

    fn file_call<T>(&self, action: &str, alloc: AllocId) -> Call<T> {
        self.get(&["client", "fs", action, &alloc.to_string()])
    }

    async fn frames(&self, call: Call<()>, from: Position, follow: bool) -> Result<ByteStream> {
        let call = call.param("origin", from.origin).param("offset", from.offset).param("follow", follow);
        Ok(unframe(body(call.response().await?, self.address().to_owned())))
    }
}

pub(crate) fn body(response: Response, address: String) -> ByteStream {
    response
        .bytes_stream()
        .map_err(move |source| Error::Interrupted { address: address.clone(), source })
        .boxed()
}

/// The data in a sequence of JSON frames, which may be cut anywhere.
pub(crate) fn unframe(body: ByteStream) -> ByteStream {
    let next = |(mut body, mut buffer): (ByteStream, BytesMut)| async move {
        loop {
            match take_frame(&mut buffer)? {
                Some(frame) if frame.data.is_empty() => {}
                Some(frame) => return Ok(Some((frame.data, (body, buffer)))),
                None => match body.try_next().await? {
                    Some(chunk) => buffer.extend_from_slice(&chunk),
                    None if buffer.trim_ascii().is_empty() => return Ok(None),
                    None => return Err(Error::Stream("the stream ended in the middle of a frame".into())),
                },
            }
        }
    };
    stream::try_unfold((body, BytesMut::new()), next).boxed()
}

fn take_frame(buffer: &mut BytesMut) -> Result<Option<StreamFrame>> {
    let mut frames = serde_json::Deserializer::from_slice(buffer).into_iter();
    let frame = match frames.next().transpose() {
        Ok(frame) => frame,
        Err(error) if error.is_eof() && buffer.len() < MAX_FRAME => return Ok(None),
        Err(error) if error.is_eof() => return Err(Error::Stream("a frame is over 16 MiB".into())),
        // Once the status is sent, an agent can report a failure only as text in place of a frame.
        Err(_) => return Err(Error::Stream(String::from_utf8_lossy(buffer).trim().to_owned())),
    };
    let used = frames.byte_offset();
    buffer.advance(used);
    Ok(frame)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read(text: &'static str, piece: usize) -> Result<Vec<u8>> {
        let body = stream::iter(text.as_bytes().chunks(piece).map(|chunk| Ok(Bytes::from_static(chunk))));
        unframe(body.boxed()).map_ok(Vec::from).try_concat().await
    }

    #[tokio::test]
    async fn frames_may_be_cut_anywhere() {
        let text = "{}{\"Data\":\"YWI=\",\"File\":\"é\",\"Offset\":2}\n{}{\"Data\":\"Yw==\"}\n";
        for piece in 1..=text.len() {
            assert_eq!(read(text, piece).await.unwrap(), b"abc", "in pieces of {piece}");
        }
    }

    #[tokio::test]
    async fn a_stream_that_breaks_off_is_an_error() {
        assert_eq!(
            read("{}secret files are refused", 99).await.unwrap_err().to_string(),
            "secret files are refused"
        );
        assert!(matches!(read("{\"Data\":\"YW", 99).await, Err(Error::Stream(_))));
    }
}
