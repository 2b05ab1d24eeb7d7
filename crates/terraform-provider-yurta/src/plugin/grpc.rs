//! gRPC calls of one request and one reply, which is all that the protocol needs.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::{HeaderMap, HeaderValue, Request, Response};
use tokio::io::{AsyncRead, AsyncWrite};

use super::service::Service;

/// The size of the largest request.
const MAX_MESSAGE: usize = 256 << 20;

/// A byte that says whether a message is compressed, and four for its length.
const PREFIX: usize = 5;

/// The gRPC status of a call that has no reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    InvalidArgument = 3,
    ResourceExhausted = 8,
    Unimplemented = 12,
}

/// Answers the calls on one connection, each in a task of its own.
pub(super) async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    service: Arc<Service>,
) -> io::Result<()> {
    let mut connection = h2::server::handshake(stream).await.map_err(io::Error::other)?;
    while let Some(call) = connection.accept().await {
        let (request, responder) = call.map_err(io::Error::other)?;
        let service = service.clone();
        tokio::spawn(async move { respond(responder, answer(request, &service).await) });
    }
    Ok(())
}

async fn answer(request: Request<RecvStream>, service: &Service) -> Result<Vec<u8>, Status> {
    let (head, body) = request.into_parts();
    match head.uri.path().strip_prefix("/tfplugin6.Provider/") {
        Some(method) => service.call(method, &receive(body).await?).await,
        None if head.uri.path() == "/plugin.GRPCController/Shutdown" => {
            service.begin_shutdown();
            Ok(Vec::new())
        }
        // Terraform does without the streams for output and for further connections.
        None => Err(Status::Unimplemented),
    }
}

async fn receive(mut body: RecvStream) -> Result<Vec<u8>, Status> {
    let mut framed = Vec::new();
    while let Some(chunk) = body.data().await {
        let chunk = chunk.map_err(|_| Status::InvalidArgument)?;
        body.flow_control().release_capacity(chunk.len()).map_err(|_| Status::InvalidArgument)?;
        framed.extend_from_slice(&chunk);
        if framed.len() > MAX_MESSAGE {
            return Err(Status::ResourceExhausted);
        }
    }
    unframe(&framed).map(<[u8]>::to_vec)
}

fn unframe(framed: &[u8]) -> Result<&[u8], Status> {
    match framed.split_first_chunk::<PREFIX>() {
        Some(([0, length @ ..], message))
            if u32::try_from(message.len()) == Ok(u32::from_be_bytes(*length)) =>
        {
            Ok(message)
        }
        _ => Err(Status::InvalidArgument),
    }
}

fn frame(message: Vec<u8>) -> Result<Bytes, Status> {
    let length = u32::try_from(message.len()).map_err(|_| Status::ResourceExhausted)?;
    Ok([&[0][..], &length.to_be_bytes(), &message].concat().into())
}

fn respond(mut responder: SendResponse<Bytes>, reply: Result<Vec<u8>, Status>) -> Result<(), h2::Error> {
    let mut head = Response::new(());
    head.headers_mut().insert("content-type", HeaderValue::from_static("application/grpc"));
    let mut body = responder.send_response(head, false)?;
    let code = match reply.and_then(frame) {
        Ok(message) => body.send_data(message, false).map(|()| 0)?,
        Err(status) => status as u16,
    };
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", code.into());
    body.send_trailers(trailers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_uncompressed_frame_is_read() {
        assert_eq!(unframe(&frame(b"abc".to_vec()).unwrap()), Ok(&b"abc"[..]));
        for bad in [&b""[..], b"\0\0\0\0\x04abc", b"\x01\0\0\0\x03abc"] {
            assert_eq!(unframe(bad), Err(Status::InvalidArgument));
        }
    }
}
