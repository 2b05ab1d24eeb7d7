//! Accepts connections, and speaks HTTP/1.1 on them.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncWriteExt, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use yurta_rpc::Transport;
use yurta_server::{Server, TunnelKind};

use crate::identity::FromTask;

/// This also ends idle connections. It is above the 90 seconds after which Go clients drop theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
/// How long requests under way have to finish at shutdown, and a refused client to read why.
const GRACE: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
const TOO_MANY: &[u8] =
    b"HTTP/1.1 429 Too Many Requests\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n\
    your address has too many connections open: close some, or raise limits.http_max_conns_per_client\n";

/// What all listeners share.
pub(crate) struct Acceptor {
    pub router: Router,
    pub clients: Arc<Clients>,
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
}

impl Acceptor {
    /// Serves a listener until it is dropped.
    pub(crate) async fn listen(&self, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => self.admit(stream, peer.ip()),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept an HTTP connection");
                    tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            }
        }
    }

    /// Serves the requests that nodes pass on, from their agent's API and from their tasks' sockets.
    pub(crate) async fn serve_tunnels(&self, server: &Server) {
        let for_tasks = self.router.clone().layer(Extension(FromTask));
        while let Some((tunnel, kind)) = server.next_tunnel().await {
            match kind {
                TunnelKind::Agent => self.converse(&self.router, tunnel),
                TunnelKind::Task => self.converse(&for_tasks, tunnel),
            }
        }
    }

    fn admit(&self, stream: TcpStream, client: IpAddr) {
        let Some(seat) = self.clients.seat(client) else {
            tracing::warn!(%client, "refused a connection: limits.http_max_conns_per_client is reached");
            return self.refuse(stream);
        };
        if let Err(error) = stream.set_nodelay(true) {
            tracing::debug!(%error, "cannot set TCP_NODELAY");
        }
        // The stream owns the seat, since as a WebSocket it outlives the HTTP conversation.
        self.converse(
            &self.router,
            InspectReader::new(stream, move |_: &[u8]| {
                let _held = &seat;
            }),
        );
    }

    fn refuse(&self, mut stream: TcpStream) {
        let Some(seat) = self.clients.seat_for_refusal() else { return };
        tokio::spawn(tokio::time::timeout(GRACE, async move {
            let _held = seat;
            stream.write_all(TOO_MANY).await?;
            stream.shutdown().await?;
            // Closing with the request unread would reset the connection, and the reply with it.
            tokio::io::copy(&mut stream, &mut sink()).await
        }));
    }

    fn converse(&self, router: &Router, transport: impl Transport) {
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .title_case_headers(true)
            .serve_connection(TokioIo::new(transport), TowerToHyperService::new(router.clone()))
            .with_upgrades();
        let shutdown = self.shutdown.clone();
        self.tasks.spawn(async move {
            let mut connection = std::pin::pin!(connection);
            let mut ended = shutdown.run_until_cancelled(connection.as_mut()).await;
            if ended.is_none() {
                connection.as_mut().graceful_shutdown();
                ended = tokio::time::timeout(GRACE, connection).await.ok();
            }
            if let Some(Err(error)) = ended {
                tracing::debug!(%error, "an HTTP connection ended abruptly");
            }
        });
    }
}

/// How many connections each address has open. Those that are being refused count under `None`.
pub(crate) struct Clients {
    limit: usize,
    open: Mutex<HashMap<Option<IpAddr>, usize>>,
}

/// One counted connection.
struct Seat(Arc<Clients>, Option<IpAddr>);

impl Clients {
    const MAX_BEING_REFUSED: usize = 128;

    pub(crate) fn new(limit: Option<usize>) -> Arc<Self> {
        Arc::new(Self { limit: limit.unwrap_or(usize::MAX), open: Mutex::default() })
    }

    fn seat(self: &Arc<Self>, client: IpAddr) -> Option<Seat> {
        self.take(Some(client), self.limit)
    }

    fn seat_for_refusal(self: &Arc<Self>) -> Option<Seat> {
        self.take(None, Self::MAX_BEING_REFUSED)
    }

    fn take(self: &Arc<Self>, client: Option<IpAddr>, limit: usize) -> Option<Seat> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let count = Some(open.entry(client).or_default()).filter(|count| **count < limit)?;
        *count += 1;
        Some(Seat(Arc::clone(self), client))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut open = self.0.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(count) = open.remove(&self.1).filter(|count| *count > 1) {
            open.insert(self.1, count - 1);
        }
    }
}
