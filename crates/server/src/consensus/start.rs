//! From an open folder to a running Raft.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use openraft::{Config, LogIdOptionExt, SnapshotPolicy};
use tokio::sync::watch;
use tokio::time::Instant;
use yurta_config::ServerConfig;

use super::compaction::Growth;
use super::log::{Log, Tail};
use super::machine::Machine;
use super::network::Network;
use super::writer::Writer;
use super::{Consensus, Peer, Raft, ServerId, Vote};
use crate::StartError;
use crate::events::Broker;
use crate::keyring::Keyring;
use crate::peers::Peers;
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
        config: &ServerConfig,
    ) -> Result<Self, StartError> {
        let (position, state) = snapshots.load(journal.purged()?.map(|id| id.index))?;
        // An operator may have accepted the loss of the log's end, and of the last vote with it.
        if let Some(applied) = position.last_log_id
            && journal.vote()?.is_none_or(|vote| vote.leader_id < applied.leader_id)
        {
            journal.set_vote(Vote { leader_id: applied.leader_id, committed: false })?;
        }
        let (growth, tail) = (Arc::new(Growth::new(config.raft_snapshot_threshold)), Tail::default());
        growth.allow(snapshots.size());
        growth.add(journal.last()?.next_index().saturating_sub(position.last_log_id.next_index()), 0);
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

/// Raft's pace, which `raft_multiplier` stretches.
pub(crate) struct Timing {
    pub heartbeat: Duration,
    /// A leader that has been out of touch for this long counts as none.
    pub lost_after: Duration,
}

const HEARTBEAT_MILLIS: u64 = 150;
const LOST_AFTER_MILLIS: u64 = 3000;

fn settings(config: &ServerConfig) -> Config {
    Config {
        cluster_name: "yurta".into(),
        heartbeat_interval: HEARTBEAT_MILLIS * config.raft_multiplier,
        // A follower first waits out the leader's lease, which is the larger of these, and then its timeout: about
        // a second in all, or six heartbeats.
        election_timeout_min: 350 * config.raft_multiplier,
        election_timeout_max: 550 * config.raft_multiplier,
        // A server whose folder comes back from a backup is sent what it lacks, and does not stop the leader.
        allow_log_reversion: Some(true),
        enable_pre_vote: Some(true),
        // A new term at each start commits whatever the last run left synced and unacknowledged.
        enable_leader_restore: Some(false),
        // `Growth` decides, since counting entries alone would write a large state again and again.
        snapshot_policy: SnapshotPolicy::Never,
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
        peers: Arc<Peers>,
        keyring: Arc<Keyring>,
    ) -> Result<Self, StartError> {
        let Stores { log, machine } = stores;
        let (writer, growth) = (log.writer.clone(), machine.growth.clone());
        let (snapshots, view) = (machine.snapshots.clone(), machine.view.clone());
        let network = Network { peers: peers.clone(), keyring: keyring.clone(), view: view.clone() };
        let settings = settings(config).validate().map_err(StartError::consensus)?;
        let raft = match Raft::new(id, Arc::new(settings), network, log, machine).await {
            Ok(raft) => raft,
            Err(error) => {
                writer.close().await;
                return Err(StartError::consensus(error));
            }
        };
        let [heartbeat, lost_after] = [HEARTBEAT_MILLIS, LOST_AFTER_MILLIS]
            .map(|millis| Duration::from_millis(millis * config.raft_multiplier));
        Ok(Self {
            id,
            raft,
            writer,
            growth,
            snapshots,
            view,
            keyring,
            peers,
            timing: Timing { heartbeat, lost_after },
            reign: watch::Sender::new(None),
            reign_began: Mutex::new(Instant::now()),
            started: Instant::now(),
            contact: Default::default(),
            began_alone: Default::default(),
        })
    }

    /// Takes up this server's part. If it is the only voter, or is to found a cluster of one, it leads on return,
    /// without having waited out an election, and the whole log has been applied.
    pub(crate) async fn take_part(&self, founds_alone: bool) -> Result<(), StartError> {
        let members = &self.peers.members;
        let own = members.roster().own().peer();
        if self.raft.is_initialized().await.map_err(StartError::consensus)? {
            members.roster().note_log();
            let known = self.raft.with_raft_state(|state| state.membership_state.effective().clone());
            let known = known.await.map_err(StartError::consensus)?;
            let is_alone = known.voter_ids().eq([self.id]);
            // A folder from before clusters had IDs has none, and neither has one whose founding was cut short.
            if is_alone || known.log_id().is_some_and(|id| id.index == 0) {
                members.settle_in(rand::random()).await.map_err(StartError::consensus)?;
            }
            if !is_alone {
                return Ok(());
            }
            self.raft.trigger().elect(false).await.map_err(StartError::consensus)?;
        } else if founds_alone && members.cluster().is_none() {
            self.found(BTreeMap::from([(self.id, own.clone())])).await?;
        } else {
            tracing::info!(
                "this server is in no cluster yet, and waits for others. To run it alone, set `bootstrap_expect = 1`"
            );
            return Ok(());
        }
        self.term_as_leader().await.map_err(StartError::consensus)?;
        self.catch_up().await.map_err(StartError::consensus)?;
        if self.members().membership().get_node(&self.id) != Some(&own) {
            self.put_peer(self.id, own).await.map_err(StartError::consensus)?;
        }
        self.began_alone.get_or_init(|| *self.members().log_id());
        self.review_reign();
        Ok(())
    }

    /// Begins a new cluster with these voters.
    pub(crate) async fn found(&self, voters: BTreeMap<ServerId, Peer>) -> Result<(), StartError> {
        self.raft.initialize(voters).await.map_err(StartError::consensus)?;
        // Second, so that a crash never leaves a server that claims a cluster and has no log. No message goes out
        // until now.
        self.peers.members.settle_in(rand::random()).await.map(drop).map_err(StartError::consensus)
    }
}
