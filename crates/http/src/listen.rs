//! Accepts connections, and speaks HTTP/1.1 on them, with or without TLS.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncWriteExt, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use yurta_rpc::Transport;
use yurta_server::{Server, TunnelKind};
use yurta_tls::{HandshakeError, Tls};

use crate::clients::Clients;
use crate::identity::FromTask;
use crate::patience::Patience;

const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
/// How long requests under way have to finish at shutdown, and a refused client to read why.
const GRACE: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
const TOO_MANY: &str =
    "HTTP/1.1 429 Too Many Requests\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n";
const NOT_HTTPS: &[u8] = b"HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n\
    this agent speaks HTTPS: begin its address with https://\n";

/// What all listeners share.
#[derive(Clone)]
pub(crate) struct Acceptor {
    pub router: Router,
    pub clients: Arc<Clients>,
    pub tls: Option<Tls>,
    pub handshake_timeout: Option<Duration>,
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
}

impl Acceptor {
    /// Serves a listener until it is dropped.
    pub(crate) async fn listen(&self, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => self.admit(stream, peer),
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
                TunnelKind::Agent => self.converse(&self.router, tunnel, None),
                TunnelKind::Task => self.converse(&for_tasks, tunnel, None),
            }
        }
    }

    /// Nothing here waits, so that a slow handshake holds up no other.
    fn admit(&self, stream: TcpStream, peer: SocketAddr) {
        let (seat, refusal) = match self.clients.seat(peer.ip()) {
            Ok(seat) => (seat, None),
            Err(full) => {
                tracing::warn!(%peer, "refused a connection: {full}");
                let Ok(seat) = self.clients.seat_for_refusal() else { return };
                (seat, Some(full))
            }
        };
        let this = self.clone();
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(async move {
            let limit =
                if refusal.is_none() { this.handshake_timeout.unwrap_or(Duration::MAX) } else { GRACE };
            match tokio::time::timeout(limit, secure(stream, this.tls.as_ref())).await {
                Ok(Ok(stream)) if let Some(full) = refusal => {
                    refuse(stream, format!("{TOO_MANY}{full}\n").as_bytes()).await;
                }
                Ok(Ok(stream)) => {
                    // The stream owns the seat, since as a WebSocket it outlives the HTTP conversation.
                    let seated = InspectReader::new(stream, move |_: &[u8]| {
                        let _held = &seat;
                    });
                    this.converse(&this.router, seated, Some(peer));
                }
                Ok(Err(error @ (HandshakeError::Io(_) | HandshakeError::Plain))) => {
                    tracing::debug!(%peer, %error, "an HTTPS connection ended before it began");
                }
                Ok(Err(error)) => tracing::warn!(%peer, "refused an HTTPS connection: {error}"),
                Err(_) => tracing::debug!(%peer, "an HTTPS connection did not begin in time"),
            }
        }));
    }

    pub(crate) fn converse(&self, router: &Router, transport: impl Transport, peer: Option<SocketAddr>) {
        let routes = TowerToHyperService::new(router.clone());
        let service = service_fn(move |mut request: hyper::Request<_>| {
            if let Some(peer) = peer {
                request.extensions_mut().insert(ConnectInfo(peer));
            }
            routes.call(request)
        });
        let (patience, transport) = Patience::with(transport);
        let connection = http1::Builder::new()
            .timer(patience)
            .header_read_timeout(HEADER_TIMEOUT)
            .title_case_headers(true)
            .serve_connection(TokioIo::new(yurta_rpc::unless_stalled(transport)), service)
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

async fn secure(stream: TcpStream, tls: Option<&Tls>) -> Result<Box<dyn Transport>, HandshakeError> {
    if let Err(error) = stream.set_nodelay(true) {
        tracing::debug!(%error, "cannot set TCP_NODELAY");
    }
    let Some(tls) = tls else { return Ok(Box::new(stream)) };
    if !yurta_tls::opens_with_tls(&stream).await? {
        refuse(stream, NOT_HTTPS).await;
        return Err(HandshakeError::Plain);
    }
    Ok(Box::new(tls.accept_https(stream).await?))
}

async fn refuse(mut stream: impl Transport, reply: &[u8]) {
    let told = tokio::time::timeout(GRACE, async {
        stream.write_all(reply).await?;
        stream.shutdown().await?;
        // Closing with the request unread would reset the connection, and the reply with it.
        tokio::io::copy(&mut stream, &mut sink()).await
    });
    // A client that does not listen is refused all the same.
    drop(told.await);
}
