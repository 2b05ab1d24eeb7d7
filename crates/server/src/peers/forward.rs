//! The way from any server to its leader, and to other regions.
//!
//! The leader serves every node and every request that may not be stale, so that what is kept only in memory,
//! such as sessions, heartbeats and the clocks of locks, is in one place.

use std::time::Duration;

use rand::seq::SliceRandom;
use tokio::time::{sleep, timeout};
use yurta_model::Timestamp;
use yurta_rpc::{Channel, Fault, FaultKind, Reply, Tunnel};

use super::{ClusterCall, Lane, PeerCall, unavailable};
use crate::consensus::Reign;
use crate::members::Status;
use crate::{Server, TunnelKind};

/// Long enough for several elections, and short enough for a person to wait for.
pub(crate) const LEADER_WAIT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const SERVER_WAIT: Duration = Duration::from_secs(5);

/// Where a call for the leader goes.
pub(crate) enum Onward {
    /// This server leads, and a majority has just confirmed it.
    Here,
    /// The leader of this reign has accepted the call.
    There(Reign, Box<Channel>),
}

impl Server {
    /// Whether this server leads, and has lately heard from a majority.
    pub(crate) fn leads(&self) -> bool {
        self.own_reign().is_some()
    }

    /// The present reign, if this server is its leader.
    pub(crate) fn own_reign(&self) -> Option<Reign> {
        self.0.consensus.reign().filter(|reign| reign.leader == self.0.consensus.id)
    }

    /// Waits until this server's present time as leader is over, and for ever if it does not lead.
    pub async fn end_of_lead(&self) {
        match self.own_reign() {
            Some(reign) => self.0.consensus.end_of(reign).await,
            None => std::future::pending().await,
        }
    }

    /// Whether this server has been sent the cluster's state. Until then its own is not old, but blank.
    pub fn has_copy(&self) -> bool {
        self.0.consensus.has_reached_own_seat()
    }

    /// The term and the index of the last entry in this server's log, be it committed or not.
    pub async fn last_entry(&self) -> (u64, u64) {
        self.0.consensus.last_entry().await.map_or((0, 0), |last| (last.leader_id.term, last.index))
    }

    /// How long ago this server last heard from a leader. For the leader itself it is zero.
    pub fn last_contact(&self) -> Duration {
        if self.leads() { Duration::ZERO } else { self.0.consensus.since_contact() }
    }

    /// An HTTP connection to the leader's API. `None` means that this server leads, and that
    /// [`Server::snapshot`] now shows every write that was acknowledged before the call.
    pub async fn tunnel_to_leader(&self, kind: TunnelKind) -> Reply<Option<Tunnel>> {
        if self.leads() && self.0.consensus.is_alone() {
            return Ok(None);
        }
        Ok(match Box::pin(self.reach_leader(|| ClusterCall::Http(kind))).await? {
            Onward::Here => None,
            Onward::There(_, channel) => Some(channel.into_tunnel()),
        })
    }

    /// An HTTP connection to the API of some server of `region`, which passes requests on to its own leader.
    pub async fn tunnel_to_region(&self, region: &str) -> Reply<Tunnel> {
        self.reach_region(region, &PeerCall::Http).await.map(Channel::into_tunnel)
    }

    /// Tries the servers of `region` until one accepts the call.
    pub(crate) async fn reach_region(&self, region: &str, call: &PeerCall) -> Reply<Channel> {
        let mut candidates: Vec<_> = {
            let roster = self.0.peers.members.roster();
            let there = roster.all(Timestamp::now()).filter(|(card, _)| card.region == region);
            let there = there.filter(|(_, status)| *status != Status::Left);
            there.map(|(card, status)| (status != Status::Alive, card.rpc.to_string())).collect()
        };
        candidates.shuffle(&mut rand::rng());
        candidates.sort_by_key(|(has_failed, _)| *has_failed);
        let no_path = |kind, why: &str| Fault::new(kind, format!("No path to region {region:?}: {why}"));
        let mut failure = no_path(FaultKind::Invalid, "no server of it has joined. Use `server join`");
        for (_, address) in candidates {
            match self.reach(&address, region, call).await {
                Ok(channel) => return Ok(channel),
                Err(error) => failure = no_path(FaultKind::Unavailable, &error.message),
            }
        }
        Err(failure)
    }

    /// An HTTP connection to the API of another server of this region, by its name or ID.
    pub async fn tunnel_to_server(&self, which: &str) -> Reply<Tunnel> {
        let region = &self.0.config.region;
        let address = {
            let roster = self.0.peers.members.roster();
            roster
                .present()
                .find(|card| card.region == *region && card.is_called(which, region))
                .map(|card| card.rpc)
        };
        let missing = || {
            Fault::new(
                FaultKind::NotFound,
                format!("server not found: this region has no server {which:.128}"),
            )
        };
        self.reach(&address.ok_or_else(missing)?.to_string(), region, &PeerCall::Http)
            .await
            .map(Channel::into_tunnel)
    }

    async fn reach(&self, address: &str, region: &str, call: &PeerCall) -> Reply<Channel> {
        let open = accepted(self.0.peers.links.open(address, region, Lane::Requests, call));
        let opened =
            timeout(SERVER_WAIT, open).await.unwrap_or_else(|_| Err(unavailable("it does not answer")));
        opened.map_err(|error| unavailable(format_args!("{address}: {error}")))
    }

    /// Tries until a leader accepts the call, which must do no harm if it is made twice.
    pub(crate) async fn reach_leader(&self, call: impl Fn() -> ClusterCall) -> Reply<Onward> {
        let consensus = &self.0.consensus;
        let mut trouble = None;
        let attempts = async {
            loop {
                let reign = consensus.next_reign(|_| true).await;
                tokio::select! {
                    biased;
                    reached = self.try_leader(reign, call()) => match reached {
                        Ok(onward) => return Ok(onward),
                        Err(fault) if fault.kind == FaultKind::Invalid => return Err(fault),
                        Err(fault) => trouble = Some(fault),
                    },
                    () = consensus.end_of(reign) => continue,
                }
                sleep(RETRY_PAUSE).await;
            }
        };
        let reached = timeout(LEADER_WAIT, attempts).await;
        reached.map_err(|_| {
            let detail = trouble.map(|fault| format!(" (of the last leader: {fault})")).unwrap_or_default();
            unavailable(format_args!(
                "No cluster leader: a majority of the voting servers must run and reach each other{detail}"
            ))
        })?
    }

    async fn try_leader(&self, reign: Reign, call: ClusterCall) -> Reply<Onward> {
        let consensus = &self.0.consensus;
        if reign.leader == consensus.id {
            return consensus.confirm_lead().await.map(|()| Onward::Here);
        }
        let address = consensus.address_of(reign.leader).unwrap_or_default();
        let channel = accepted(self.0.peers.call((reign.leader, &address), Lane::Requests, call)).await?;
        Ok(Onward::There(reign, channel.into()))
    }
}

async fn accepted(opening: impl Future<Output = Reply<Channel>>) -> Reply<Channel> {
    let mut channel = opening.await?;
    channel.reply::<()>().await?;
    Ok(channel)
}
