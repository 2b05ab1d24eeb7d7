//! What operators do with the servers in Raft, and what a server does before it stops.

use yurta_model::Timestamp;
use yurta_model::api::{ClusterHealth, RaftServer};
use yurta_rpc::{Fault, FaultKind, Reply};

use super::plan::can_spare;
use super::survey;
use crate::Server;
use crate::consensus::{ServerId, id_text};
use crate::members::{Departure, tell_all};
use crate::peers::{ClusterCall, Onward, internal, unavailable};

impl Server {
    /// The health of the region's servers. Only the leader knows it.
    pub fn cluster_health(&self) -> ClusterHealth {
        let (_, servers) = survey(self);
        let voters: Vec<_> =
            servers.iter().filter(|server| server.voter).map(|server| server.id.clone()).collect();
        let sound = servers.iter().filter(|server| server.voter && server.healthy).count();
        ClusterHealth {
            healthy: servers.iter().all(|server| server.healthy),
            failure_tolerance: sound.saturating_sub(voters.len() / 2 + 1),
            leader: self.id(),
            voters,
            servers,
        }
    }

    /// On the leader, takes the server with this ID or address out of Raft. Autopilot adds one that is alive again.
    pub async fn remove_peer(&self, which: &str) -> Reply<()> {
        self.unseat(self.find_peer(which)?.0).await
    }

    /// A removal that no majority could commit would stay in the log, and keep the cluster down even after the
    /// server had come back.
    pub(crate) async fn unseat(&self, id: ServerId) -> Reply<()> {
        if id != self.0.consensus.id && !can_spare(&survey(self).0, id) {
            let reason = "without that server no majority would answer: first remove those that are down";
            return Err(Fault::new(FaultKind::Invalid, reason));
        }
        self.0.consensus.remove(id).await
    }

    /// On the leader, makes the server with this ID or address lead, and returns it once it does.
    pub async fn transfer_leadership(&self, which: &str) -> Reply<RaftServer> {
        let (id, target) = self.find_peer(which)?;
        if id == self.0.consensus.id {
            return Ok(target);
        }
        if !survey(self).0.iter().any(|seat| seat.id == id && seat.voter && seat.answers) {
            let reason = format!("{} cannot lead: it has no vote, or does not answer", target.node);
            return Err(Fault::new(FaultKind::Invalid, reason));
        }
        self.0.consensus.hand_over(id).await.map(|()| target)
    }

    /// Prepares for a shutdown: hands the lead to another server, and with `leave` gives up this one's seat.
    pub async fn step_down(&self, leave: bool) {
        let consensus = &self.0.consensus;
        let others = consensus.progress().into_iter().filter(|other| other.voter && other.id != consensus.id);
        let fresh = others
            .filter(|other| other.silence.is_some_and(|silence| silence < 4 * consensus.timing.heartbeat));
        if let Some(heir) = fresh.min_by_key(|other| (other.behind, other.silence)).filter(|_| self.leads()) {
            match consensus.hand_over(heir.id).await {
                Ok(()) => tracing::info!(to = heir.peer.name, "handed over the lead"),
                Err(error) => tracing::warn!(%error, "could not hand over the lead"),
            }
        }
        if leave && consensus.members().nodes().count() > 1 {
            match self.leave().await {
                Ok(()) => tracing::info!("left the cluster"),
                Err(error) => tracing::warn!(%error, "could not leave the cluster"),
            }
        }
    }

    /// The others hear of it first, or the leader would add this server again.
    async fn leave(&self) -> Reply<()> {
        let id = self.0.consensus.id;
        if self.leads() {
            return Err(unavailable("no other server can lead"));
        }
        let departure = Departure { pruned: false, at: Timestamp::now() };
        self.0.peers.members.edit(|roster| roster.depart(id, departure)).await.map_err(internal)?;
        tell_all(self).await;
        match self.reach_leader(|| ClusterCall::Remove(id)).await? {
            Onward::There(..) => Ok(()),
            Onward::Here => Err(unavailable("this server has been elected again")),
        }
    }

    fn find_peer(&self, which: &str) -> Reply<(ServerId, RaftServer)> {
        let mut servers = self.raft_configuration().servers.into_iter();
        let found = servers.find(|server| server.id == which || server.address == which).and_then(|server| {
            let members = self.0.consensus.members();
            let id = members.nodes().map(|(id, _)| *id).find(|id| id_text(*id) == server.id)?;
            Some((id, server))
        });
        found.ok_or_else(|| {
            let reason = format!(
                "{which:.128} was not found in the Raft configuration: see `operator raft list-peers`"
            );
            Fault::new(FaultKind::Invalid, reason)
        })
    }
}
