//! Serves a socket that tasks connect to.

use std::io;

use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::backoff::Backoff;
use crate::context::Context;

/// For one socket. Further connections wait to be accepted.
const MAX_CONNECTIONS: usize = 64;

/// Hands each connection to `relay`, until the guard is dropped.
pub(crate) fn serve<F>(
    context: &Context,
    listener: std::os::unix::net::UnixListener,
    relay: impl Fn(UnixStream) -> F + Send + 'static,
) -> io::Result<DropGuard>
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let (listener, ended) = (UnixListener::from_std(listener)?, CancellationToken::new());
    let serving = async move {
        let (mut connections, mut backoff) = (JoinSet::new(), Backoff::new());
        loop {
            tokio::select! {
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(relay(stream))),
                    Err(error) => {
                        tracing::warn!("cannot accept a task's connection: {error}");
                        backoff.wait().await;
                    }
                },
                Some(_) = connections.join_next() => {}
            }
        }
    };
    let until_ended = ended.clone().run_until_cancelled_owned(Box::pin(serving));
    context.workers.spawn(async { until_ended.await.unwrap_or_default() });
    Ok(ended.drop_guard())
}
