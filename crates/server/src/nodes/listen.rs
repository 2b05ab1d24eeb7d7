//! Accepts connections, and hands each of their channels to whatever serves it.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::net::TcpListener;
use yurta_rpc::{Admitted, Channel, Connection, Dial, Error, Incoming, ServerCall};
use yurta_tls::{HandshakeError, Tls};

use super::{Caller, session};
use crate::peers::{self, ClusterCall, Onward};
use crate::workloads::{serve_watch, sign_identity};
use crate::{Server, TunnelKind};

const PIPE_BYTES: usize = 64 << 10;
/// How long a new channel may take to say what it is for.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// A node opens its session at once, and dials again when that ends.
const WITHOUT_SESSION: Duration = Duration::from_secs(60);
const LAST_REPLIES: Duration = Duration::from_millis(250);
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(5);
/// The usual cause of a failed accept is a lack of file descriptors, which trying again at once does not cure.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

impl Server {
    /// Serves RPC on `listener`, in the background, until shutdown. With `tls`, only agents are let in.
    pub fn listen(&self, listener: TcpListener, tls: Option<Tls>) {
        self.spawn(|server| accept(server, listener, tls));
    }

    /// Connects a node in this process to this server, over a pipe.
    pub fn dialer(&self) -> impl Dial + use<> {
        Pipe(self.clone())
    }
}

struct Pipe(Server);

impl Dial for Pipe {
    fn dial(&self) -> BoxFuture<'_, Result<(Connection, Incoming), Error>> {
        let (near, far) = tokio::io::duplex(PIPE_BYTES);
        self.0.spawn(|server| serve(server, "this process".into(), Admitted::greet(far)));
        Box::pin(Connection::dialed(near))
    }
}

/// Counts each address's open connections, by the references to its token.
#[derive(Default)]
struct Census {
    tokens: HashMap<IpAddr, Arc<()>>,
    sweep_at: usize,
}

impl Census {
    /// A token to hold while the connection lasts, unless the address has `most` already.
    fn admit(&mut self, address: IpAddr, most: Option<usize>) -> Option<Arc<()>> {
        if self.tokens.len() >= self.sweep_at {
            self.tokens.retain(|_, token| Arc::strong_count(token) > 1);
            self.sweep_at = 2 * self.tokens.len() + 64;
        }
        let token = self.tokens.entry(address).or_default();
        most.is_none_or(|most| Arc::strong_count(token) <= most).then(|| token.clone())
    }
}

async fn accept(server: Server, listener: TcpListener, tls: Option<Tls>) {
    let mut census = Census::default();
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept an RPC connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        let Some(token) = census.admit(peer.ip(), server.0.config.limits.rpc_max_conns_per_client) else {
            tracing::warn!(%peer, "refused a connection: its address has reached limits.rpc_max_conns_per_client");
            continue;
        };
        let opening = yurta_rpc::admit(stream, tls.clone());
        server.spawn(|server| async move {
            serve(server, peer.to_string(), opening).await;
            drop(token);
        });
    }
}

async fn serve(server: Server, peer: String, opening: impl Future<Output = Result<Admitted, Error>>) {
    let limit = server.0.config.limits.rpc_handshake_timeout.unwrap_or(Duration::MAX);
    let admitted = match tokio::time::timeout(limit, opening).await {
        Ok(Ok(accepted)) => accepted,
        Ok(Err(Error::Io(error) | Error::Tls(HandshakeError::Io(error)))) => {
            return tracing::debug!(%peer, %error, "an RPC connection ended before it began");
        }
        Ok(Err(error)) => return tracing::warn!(%peer, "refused an RPC connection: {error}"),
        Err(_) => return tracing::debug!(%peer, "an RPC connection did not begin in time"),
    };
    if let Some(regions) = admitted.server.clone() {
        return peers::serve(server, regions, admitted.connect().1).await;
    }
    match server.reach_leader(|| ClusterCall::Relay).await {
        Ok(Onward::Here) => serve_here(server, admitted).await,
        Ok(Onward::There(reign, channel)) => tokio::select! {
            () = admitted.relay(channel.into_tunnel()) => {}
            () = outlast(&server, reign) => {}
        },
        Err(fault) => drop(tokio::time::timeout(REFUSAL_TIMEOUT, refuse(admitted, fault)).await),
    }
}

/// Serves a node's connection for as long as this server's reign lasts. The node then dials again.
pub(crate) async fn serve_here(server: Server, admitted: Admitted) {
    let Some(reign) = server.own_reign() else { return };
    let (connection, mut incoming) = admitted.connect();
    let caller = Arc::new(Caller::new(connection));
    let calls = async {
        while let Some(channel) = incoming.accept().await {
            server.spawn(|server| answer(server, caller.clone(), channel));
        }
    };
    tokio::select! {
        () = calls => {}
        () = caller.lacks_session_for(WITHOUT_SESSION) => {}
        () = outlast(&server, reign) => {}
    }
}

/// Waits until just after `reign`. The request that ended it may have come through a node, and its reply must get back.
async fn outlast(server: &Server, reign: crate::consensus::Reign) {
    server.0.consensus.end_of(reign).await;
    tokio::time::sleep(LAST_REPLIES).await;
}

/// Tells a node why it gets no session, so that the reason shows in its own log.
async fn refuse(admitted: Admitted, fault: yurta_rpc::Fault) {
    let (_connection, mut incoming) = admitted.connect();
    while let Some(mut channel) = incoming.accept().await {
        if let Ok(Some(ServerCall::Session(_))) = channel.receive().await {
            drop(channel.send(&yurta_rpc::ToNode::Refused(fault.clone())).await);
        }
    }
}

/// Keeps a node's list of servers current, until it closes the channel.
async fn tell_servers(server: &Server, channel: Channel) {
    let ((mut reader, mut writer), consensus) = (channel.split(), &server.0.consensus);
    let push = async {
        loop {
            let members = consensus.members();
            let addresses: Vec<_> = members.nodes().map(|(_, peer)| peer.address.clone()).collect();
            if writer.send(&addresses).await.is_err() || consensus.members_change(&members).await.is_err() {
                return;
            }
        }
    };
    tokio::select! {
        () = push => {}
        _ = reader.receive::<()>() => {}
    }
}

async fn answer(server: Server, caller: Arc<Caller>, mut channel: Channel) {
    let call = match tokio::time::timeout(CALL_TIMEOUT, channel.receive()).await {
        Ok(Ok(Some(call))) => call,
        Ok(Err(error)) => return tracing::debug!(%error, "cannot read a call from another agent"),
        Ok(Ok(None)) | Err(_) => return,
    };
    let tunnels = &server.0.tunnels;
    match call {
        ServerCall::Session(hello) => session::serve(&server, caller, channel, *hello).await,
        ServerCall::Http => drop(tunnels.send((channel.into_tunnel(), TunnelKind::Agent)).await),
        ServerCall::TaskHttp => drop(tunnels.send((channel.into_tunnel(), TunnelKind::Task)).await),
        ServerCall::DrainSelf(spec) => super::leaving::drain_self(&server, &caller, channel, spec).await,
        ServerCall::Inherit(heir) => super::leaving::hand_over(&server, &caller, channel, heir).await,
        ServerCall::Servers => tell_servers(&server, channel).await,
        ServerCall::SignIdentity { workload, name } => {
            drop(channel.send(&sign_identity(&server, &caller, &workload, &name).await).await);
        }
        ServerCall::Credential(call) => crate::ledger::answer(&server, &caller, channel, call).await,
        ServerCall::Watch { workload, query } => {
            serve_watch(&server, &caller, channel, &workload, &query).await
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_admitted_again_once_a_connection_ends() {
        let (mut census, [one, other]) =
            (Census::default(), [1, 2].map(|last| IpAddr::from([127, 0, 0, last])));
        let held = [census.admit(one, Some(2)), census.admit(one, Some(2))];
        assert!(held.iter().all(Option::is_some) && census.admit(one, Some(2)).is_none());
        assert!(census.admit(other, Some(2)).is_some() && census.admit(one, None).is_some());
        drop(held);
        assert!(census.admit(one, Some(2)).is_some());
    }
}
