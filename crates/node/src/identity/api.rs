//! The task API: a socket in the task's folder whose connections reach a server's HTTP API.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::sync::Semaphore;
use tokio_util::sync::DropGuard;
use yurta_rpc::{ServerCall, Tunnel};

use crate::context::Context;

/// For all tasks, as each takes one of the 4096 channels to the server.
static ROOM: Semaphore = Semaphore::const_new(1024);
/// How long a connection waits for the node to have a server and a channel to spare.
const PATIENCE: Duration = Duration::from_secs(5);
const UNAVAILABLE: &str = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\
    Content-Type: text/plain\r\n\r\nthis node cannot reach a server now; try again later\n";

/// Serves until the guard is dropped.
pub(super) fn serve(
    context: &Arc<Context>,
    listener: std::os::unix::net::UnixListener,
) -> io::Result<DropGuard> {
    let own = context.clone();
    crate::listener::serve(context, listener, move |stream| relay(own.clone(), stream))
}

/// An error ends only this connection, and the task sees that for itself.
async fn relay(context: Arc<Context>, mut stream: UnixStream) -> io::Result<()> {
    let opening = async { Some((ROOM.acquire().await.ok()?, tunnel(&context).await?)) };
    match tokio::time::timeout(PATIENCE, opening).await {
        Ok(Some((_room, tunnel))) => yurta_rpc::splice(stream, tunnel).await,
        _ => {
            stream.write_all(UNAVAILABLE.as_bytes()).await?;
            stream.shutdown().await?;
            // Closing with the request unread would reset the connection before the reply is seen.
            tokio::time::timeout(PATIENCE, tokio::io::copy(&mut stream, &mut tokio::io::sink()))
                .await?
                .map(drop)
        }
    }
}

async fn tunnel(context: &Context) -> Option<Tunnel> {
    Some(super::connection(context).await?.open(&ServerCall::TaskHttp).await.ok()?.into_tunnel())
}
