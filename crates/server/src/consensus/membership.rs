//! Changing which servers take part in Raft, and which of them leads.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::{ChangeMembers, Instant};
use yurta_rpc::{Fault, FaultKind, Reply};

use super::{Consensus, LogId, Peer, ServerId};
use crate::peers::{LEADER_WAIT, unavailable};

const CHANGE_DEADLINE: Duration = Duration::from_secs(10);

/// A server of the group, as the leader's Raft sees it.
pub(crate) struct Progress {
    pub id: ServerId,
    pub peer: Peer,
    pub voter: bool,
    /// Since the last message that it answered was sent, if there has been one.
    pub silence: Option<Duration>,
    /// The last entry that it is known to have.
    pub matched: Option<LogId>,
    /// How many entries it lacks.
    pub behind: u64,
}

impl Consensus {
    pub(crate) fn address_of(&self, id: ServerId) -> Option<String> {
        Some(self.members().membership().get_node(&id)?.address.clone())
    }

    /// Whether the entry that added this server is known here to be committed, and so all that came before it.
    pub(crate) fn has_reached_own_seat(&self) -> bool {
        let metrics = self.raft.server_metrics();
        metrics.borrow_watched().committed_membership_config.membership().get_node(&self.id).is_some()
    }

    /// Whether the change that gives a server its vote has yet to be committed in full. Until then the cluster needs
    /// a majority of the earlier voters, so operators must not be told that they can count on this one.
    pub(crate) fn awaits_vote(&self, id: ServerId) -> bool {
        let metrics = self.raft.server_metrics();
        let metrics = metrics.borrow_watched();
        let committed = metrics.committed_membership_config.membership();
        committed.get_node(&id).is_some()
            && !committed.get_joint_config().iter().all(|voters| voters.contains(&id))
    }

    /// The last entry of the log, be it committed or not.
    pub(crate) async fn last_entry(&self) -> Option<LogId> {
        self.writer.call(|journal| journal.last()).await.ok()?
    }

    /// Means something only on the leader.
    pub(crate) fn progress(&self) -> Vec<Progress> {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        let (members, last) = (&metrics.membership_config, metrics.last_log_index.unwrap_or(0));
        let progress = members.nodes().map(|(&id, peer)| {
            let matched = metrics.replication.as_ref().and_then(|all| *all.get(&id)?);
            let answered = metrics.heartbeat.as_ref().and_then(|all| *all.get(&id)?);
            Progress {
                id,
                peer: peer.clone(),
                voter: members.voter_ids().any(|voter| voter == id),
                silence: if id == self.id {
                    Some(Duration::ZERO)
                } else {
                    answered.map(|at| at.into_inner().elapsed())
                },
                matched,
                behind: last.saturating_sub(matched.map_or(0, |id| id.index)),
            }
        });
        progress.collect()
    }

    /// Adds a server that gets the log and has no vote, or gives a known one its new name and address.
    pub(crate) async fn put_peer(&self, id: ServerId, peer: Peer) -> Reply<()> {
        self.change(ChangeMembers::SetNodes(BTreeMap::from([(id, peer)]))).await
    }

    pub(crate) async fn promote(&self, id: ServerId) -> Reply<()> {
        self.change(ChangeMembers::AddVoterIds(BTreeSet::from([id]))).await
    }

    pub(crate) async fn remove(&self, id: ServerId) -> Reply<()> {
        if id == self.id {
            let reason = "the leader cannot be removed: run `operator raft transfer-leadership` first";
            return Err(Fault::new(FaultKind::Invalid, reason));
        }
        let (members, ids) = (self.members(), BTreeSet::from([id]));
        match members.membership().get_node(&id) {
            Some(_) if members.voter_ids().any(|voter| voter == id) => {
                self.change(ChangeMembers::RemoveVoters(ids)).await
            }
            Some(_) => self.change(ChangeMembers::RemoveNodes(ids)).await,
            None => Ok(()),
        }
    }

    /// A change of voters takes two entries. This writes the second, if an earlier leader did not get to it.
    pub(crate) async fn finish_change(&self) -> Reply<()> {
        if self.members().membership().get_joint_config().len() < 2 {
            return Ok(());
        }
        self.change(ChangeMembers::AddVoterIds(BTreeSet::new())).await
    }

    /// Returns once `to` leads.
    pub(crate) async fn hand_over(&self, to: ServerId) -> Reply<()> {
        self.raft.trigger().transfer_leader(to).await.map_err(unavailable)?;
        let next = tokio::time::timeout(LEADER_WAIT, self.next_reign(|reign| reign.leader != self.id)).await;
        match next {
            Ok(reign) if reign.leader == to => Ok(()),
            Ok(_) => Err(unavailable("another server won the election")),
            Err(_) => Err(unavailable("the server did not take the lead in time")),
        }
    }

    async fn change(&self, change: ChangeMembers<ServerId, Peer>) -> Reply<()> {
        match tokio::time::timeout(CHANGE_DEADLINE, self.raft.change_membership(change, false)).await {
            Ok(changed) => changed.map(drop).map_err(unavailable),
            Err(_) => Err(unavailable("the change of servers was not committed in time, and may yet be")),
        }
    }
}
