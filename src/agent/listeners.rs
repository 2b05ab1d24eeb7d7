//! The ports that an agent listens on.

use std::net::SocketAddr;
use std::time::Duration;

use rustix::net::sockopt;
use tokio::net::{TcpListener, TcpSocket};
use yurta_config::AgentConfig;

use crate::error::Error;

/// Room for all nodes of a large cluster to reconnect at once.
const BACKLOG: u32 = 4096;

/// All ports are taken before anything else starts, so that an agent which cannot have them changes nothing.
pub(super) struct Listeners {
    pub http: Vec<TcpListener>,
    pub rpc: Vec<TcpListener>,
}

impl Listeners {
    /// Where the configuration says port 0, it is given the port that the system chose.
    pub(super) fn bind(config: &mut AgentConfig) -> Result<Self, Error> {
        let endpoints = &mut config.endpoints;
        let http =
            endpoints.http.iter_mut().map(|address| bind("http", address, &mut endpoints.advertise_http));
        let mut listeners = Self { http: http.collect::<Result<_, _>>()?, rpc: Vec::new() };
        if config.server.enabled {
            listeners.rpc.push(bind("rpc", &mut endpoints.rpc, &mut endpoints.advertise_rpc)?);
            listeners.rpc.push(bind("serf", &mut endpoints.serf, &mut endpoints.advertise_serf)?);
        }
        Ok(listeners)
    }
}

fn bind(
    service: &'static str,
    address: &mut SocketAddr,
    advertised: &mut SocketAddr,
) -> Result<TcpListener, Error> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        notice_vanished_peers(&socket)?;
        socket.bind(*address)?;
        Ok((socket.local_addr()?, socket.listen(BACKLOG)?))
    };
    let (bound, listener) =
        listen().map_err(|source| Error::Listen { service, address: *address, source })?;
    *address = bound;
    if advertised.port() == 0 {
        advertised.set_port(bound.port());
    }
    Ok(listener)
}

/// Ends a quiet connection, such as a shell's, two minutes after its peer has vanished. Accepted sockets inherit this.
fn notice_vanished_peers(socket: &TcpSocket) -> std::io::Result<()> {
    sockopt::set_tcp_keepidle(socket, Duration::from_secs(60))?;
    sockopt::set_tcp_keepintvl(socket, Duration::from_secs(15))?;
    sockopt::set_tcp_keepcnt(socket, 4)?;
    socket.set_keepalive(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn accepted_connections_are_probed() {
        let [mut address, mut advertised] = [SocketAddr::from(([127, 0, 0, 1], 0)); 2];
        let listener = bind("http", &mut address, &mut advertised).unwrap();
        let _near = tokio::net::TcpStream::connect(address).await.unwrap();
        let (far, _) = listener.accept().await.unwrap();
        assert!(sockopt::socket_keepalive(&far).unwrap());
        assert_eq!(sockopt::tcp_keepidle(&far).unwrap().as_secs(), 60);
    }
}
