//! The ports that an agent listens on.

use std::net::SocketAddr;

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
