//! Answers other servers.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use yurta_rpc::{Admitted, Channel, Error, Fault, FaultKind, Incoming, Regions, Reply};

use super::{ClusterCall, PeerCall, internal, unavailable};
use crate::consensus::ServerId;
use crate::members::{self, ClusterId};
use crate::{Server, TunnelKind};

/// A server pings far more often than this, so one that is silent for so long is gone.
const SILENCE: Duration = Duration::from_secs(60);

/// Serves a connection that a server has dialled, until it ends.
pub(crate) async fn serve(server: Server, from: Regions, mut incoming: Incoming) {
    let from = Arc::new(from);
    while let Ok(Some(channel)) = timeout(SILENCE, incoming.accept()).await {
        let from = from.clone();
        server.spawn(|server| async move {
            if let Err(error) = answer(server, &from, channel).await {
                tracing::debug!(%error, "a call from another server broke off");
            }
        });
    }
}

async fn answer(server: Server, from: &Regions, mut channel: Channel) -> Result<(), Error> {
    let Some(call) = timeout(SILENCE, channel.receive()).await.map_err(|_| Error::Closed)?? else {
        return Ok(());
    };
    match call {
        PeerCall::Ping => channel.send(&Reply::Ok(())).await,
        PeerCall::Meet { to, gossip } => {
            channel.send(&members::answer(&server, from, to, *gossip).await).await
        }
        PeerCall::Http => hand_to_api(&server, channel, TunnelKind::Agent).await,
        PeerCall::Region => crate::regions::relay(&server, channel).await,
        PeerCall::Within { cluster, to, call } => match check(&server, from, cluster, to).await {
            Ok(()) => answer_within(server, *call, channel).await,
            Err(fault) => channel.send(&Reply::<()>::Err(fault)).await,
        },
    }
}

/// A server that is in no cluster becomes part of the first that calls it by its ID.
async fn check(server: &Server, from: &Regions, cluster: ClusterId, to: ServerId) -> Reply<()> {
    let members = &server.0.peers.members;
    if !from.include(&server.0.config.region) {
        return Err(Fault::new(FaultKind::Forbidden, "the caller's certificate is for another region"));
    }
    if to != server.0.consensus.id {
        return Err(unavailable("another server has this address now"));
    }
    if members.cluster() != Some(cluster) && members.settle_in(cluster).await.map_err(internal)? != cluster {
        return Err(Fault::new(FaultKind::Forbidden, "this server belongs to another cluster"));
    }
    Ok(())
}

async fn answer_within(server: Server, call: ClusterCall, mut channel: Channel) -> Result<(), Error> {
    match call {
        ClusterCall::Raft(call) => server.0.consensus.answer(*call, channel).await,
        _ if !server.leads() => channel.send(&Reply::<()>::Err(unavailable("it is not the leader"))).await,
        ClusterCall::Http(kind) => hand_to_api(&server, channel, kind).await,
        ClusterCall::Region => crate::regions::serve(&server, channel).await,
        ClusterCall::Remove(id) => channel.send(&server.unseat(id).await).await,
        ClusterCall::Relay => {
            channel.send(&Reply::Ok(())).await?;
            crate::nodes::serve_here(server, Admitted::relayed(channel.into_tunnel())).await;
            Ok(())
        }
    }
}

async fn hand_to_api(server: &Server, mut channel: Channel, kind: TunnelKind) -> Result<(), Error> {
    channel.send(&Reply::Ok(())).await?;
    server.0.tunnels.send((channel.into_tunnel(), kind)).await.map_err(|_| Error::Closed)
}
