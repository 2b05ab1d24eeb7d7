//! Calls between servers.

mod forward;
mod links;
mod serve;

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use yurta_rpc::{Fault, FaultKind};

pub(crate) use self::forward::{LEADER_WAIT, Onward};
pub(crate) use self::links::{Lane, Links};
pub(crate) use self::serve::serve;
use crate::TunnelKind;
use crate::consensus::{RaftCall, ServerId};
use crate::members::{ClusterId, Gossip, Members};

/// The other servers, and the ways to them.
pub(crate) struct Peers {
    pub members: Members,
    pub links: Links,
}

/// What a server asks of another: the first frame of a channel. Each is answered by a `Reply`.
#[derive(Serialize, Deserialize)]
pub(crate) enum PeerCall {
    /// Shows that the connection works.
    Ping,
    /// Answered with the other's own gossip. `to` is absent when only the address is known.
    Meet { to: Option<ServerId>, gossip: Box<Gossip> },
    /// From a server of any region. After the reply, the channel is an HTTP/1.1 connection to the API.
    Http,
    /// From a server of any region. After the reply, the channel leads to the leader, and takes a `RegionCall`.
    Region,
    /// Only a server of the same cluster may make it, and only of the server that it names.
    Within { cluster: ClusterId, to: ServerId, call: Box<ClusterCall> },
}

/// What a server asks of another in its own cluster.
#[derive(Serialize, Deserialize)]
pub(crate) enum ClusterCall {
    Raft(Box<RaftCall>),
    /// To the leader. After the reply, the channel is an HTTP/1.1 connection to its API.
    Http(TunnelKind),
    /// To the leader. After the reply, the channel is the connection of a node that has dialled the caller.
    Relay,
    /// To the leader. After the reply, the channel is that of a [`PeerCall::Region`].
    Region,
    /// To the leader, from a server that is leaving.
    Remove(ServerId),
}

pub(crate) fn unavailable(reason: impl Display) -> Fault {
    Fault::new(FaultKind::Unavailable, reason.to_string())
}

pub(crate) fn internal(reason: impl Display) -> Fault {
    Fault::new(FaultKind::Internal, reason.to_string())
}

impl Peers {
    /// Calls a server of this cluster. The list of members hears of a new address before Raft's log can, so
    /// `address` counts only for a server that is not on it.
    pub(crate) async fn call(
        &self,
        (to, address): (ServerId, &str),
        lane: Lane,
        call: ClusterCall,
    ) -> yurta_rpc::Reply<yurta_rpc::Channel> {
        let (cluster, region, address) = {
            let roster = self.members.roster();
            let address = roster.card(to).map_or_else(|| address.to_owned(), |card| card.rpc.to_string());
            (roster.own().cluster, roster.own().region.clone(), address)
        };
        let cluster = cluster.ok_or_else(|| unavailable("this server is in no cluster yet"))?;
        self.links.open(&address, &region, lane, &PeerCall::Within { cluster, to, call: call.into() }).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_send_is_read_whole() {
        yurta_testkit::samples::read_as_message_pack::<PeerCall>("peer-call");
        yurta_testkit::samples::read_as_message_pack::<yurta_rpc::Reply<Gossip>>("reply-gossip");
    }
}
