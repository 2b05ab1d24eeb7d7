//! From an open folder to a running Raft.

use std::collections::BTreeMap;
use std::sync::Arc;

use openraft::{ChangeMembers, Config, SnapshotPolicy};
use yurta_config::ServerConfig;

use super::compaction::Growth;
use super::log::{Log, Tail};
use super::machine::Machine;
use super::network::Alone;
use super::writer::Writer;
use super::{Consensus, Peer, Raft, ServerId, Vote};
use crate::StartError;
use crate::events::Broker;
use crate::storage::{Journal, Snapshots};
use crate::view::View;

/// The log and the state of the last snapshot, ready for Raft.
pub(crate) struct Stores {
    pub(super) log: Log,
    pub(super) machine: Machine,
}

impl Stores {
    /// Blocks while it reads the snapshot.
    pub(crate) fn load(
        mut journal: Journal,
        snapshots: Snapshots,
        events: Arc<Broker>,
    ) -> Result<Self, StartError> {
        let (position, state) = snapshots.load(journal.purged()?.map(|id| id.index))?;
        // An operator may have accepted the loss of the log's end, and of the last vote with it.
        if let Some(applied) = position.last_log_id
            && journal.vote()?.is_none_or(|vote| vote.leader_id < applied.leader_id)
        {
            journal.set_vote(Vote { leader_id: applied.leader_id, committed: false })?;
        }
        let (growth, tail) = (Arc::<Growth>::default(), Tail::default());
        growth.allow(snapshots.size());
        let writer = Writer::spawn(journal, growth.clone()).map_err(StartError::consensus)?;
        let machine = Machine {
            position,
            view: Arc::new(View::new(state)),
            snapshots,
            tail: tail.clone(),
            growth,
            events,
        };
        Ok(Self { log: Log { writer, tail }, machine })
    }

    /// Where the state is published.
    pub(crate) fn view(&self) -> Arc<View> {
        self.machine.view.clone()
    }
}

fn settings(config: &ServerConfig) -> Config {
    Config {
        cluster_name: "yurta".into(),
        heartbeat_interval: 150,
        election_timeout_min: 600,
        election_timeout_max: 1200,
        enable_pre_vote: Some(true),
        // A new term at each start commits whatever the last run left synced and unacknowledged.
        enable_leader_restore: Some(false),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(config.raft_snapshot_threshold.max(1)),
        max_in_snapshot_log_to_keep: config.raft_trailing_logs,
        api_channel_size: Some(8192),
        ..Config::default()
    }
}

impl Consensus {
    /// Replays the log up to the stored commit index, and starts Raft.
    pub(crate) async fn start(
        id: ServerId,
        stores: Stores,
        config: &ServerConfig,
    ) -> Result<Self, StartError> {
        let Stores { log, machine } = stores;
        let (writer, growth) = (log.writer.clone(), machine.growth.clone());
        let settings = settings(config).validate().map_err(StartError::consensus)?;
        match Raft::new(id, Arc::new(settings), Alone, log, machine).await {
            Ok(raft) => Ok(Self { id, raft, writer, growth }),
            Err(error) => {
                writer.close().await;
                Err(StartError::consensus(error))
            }
        }
    }

    /// Takes the lead of a cluster of one without waiting out an election, founding it if need be. On return the
    /// whole log has been applied.
    pub(crate) async fn lead_alone(&self, this: Peer) -> Result<(), StartError> {
        let members = BTreeMap::from([(self.id, this.clone())]);
        if self.raft.is_initialized().await.map_err(StartError::consensus)? {
            self.raft.trigger().elect(false).await.map_err(StartError::consensus)?;
        } else {
            self.raft.initialize(members.clone()).await.map_err(StartError::consensus)?;
        }
        self.term_as_leader().await.map_err(StartError::consensus)?;
        self.catch_up().await.map_err(StartError::consensus)?;
        if self.members().membership().get_node(&self.id) != Some(&this) {
            let moved = self.raft.change_membership(ChangeMembers::SetNodes(members), true);
            moved.await.map_err(StartError::consensus)?;
        }
        Ok(())
    }
}
