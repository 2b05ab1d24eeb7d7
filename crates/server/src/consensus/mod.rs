//! Raft, behind the few operations that the rest of the server needs.

mod compaction;
mod inbound;
mod log;
mod machine;
mod membership;
mod network;
mod recovery;
mod reign;
mod start;
#[cfg(test)]
mod tests;
mod types;
mod writer;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures::StreamExt;
use openraft::ServerState;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::{ClientWriteError, ForwardReason};
use openraft::metrics::RaftServerMetrics;
use openraft::raft::WriteOption;
use tokio::sync::watch;
use tokio::time::Instant;
use yurta_state::{Applied, Refusal};

pub(crate) use membership::Progress;
pub(crate) use network::RaftCall;
pub(crate) use recovery::Recovery;
pub(crate) use reign::Reign;
pub(crate) use start::Stores;
pub(crate) use types::*;

use crate::keyring::Keyring;
use crate::peers::Peers;
use crate::storage::Snapshots;
use crate::view::View;
use crate::{Fatal, WriteError};

/// Between attempts to write, while a majority is late with its answers.
const LEASE_PAUSE: Duration = Duration::from_millis(25);

type Raft = openraft::Raft<Types, machine::Machine>;

/// This server's part in the consensus group.
pub(crate) struct Consensus {
    pub id: ServerId,
    raft: Raft,
    writer: writer::Writer,
    growth: Arc<compaction::Growth>,
    snapshots: Snapshots,
    view: Arc<View>,
    keyring: Arc<Keyring>,
    peers: Arc<Peers>,
    pub timing: start::Timing,
    reign: watch::Sender<Option<Reign>>,
    /// When `reign` last changed.
    reign_began: Mutex<Instant>,
    started: Instant,
    /// When a leader last spoke to this server.
    contact: Mutex<Option<Instant>>,
    /// The entry that made this server the only voter, if it was that when it started.
    began_alone: OnceLock<Option<LogId>>,
}

impl Consensus {
    /// Commits and applies proposals in order, sharing syncs among them. Each has its own result.
    /// It waits for as long as this server leads.
    pub(crate) async fn propose(&self, proposals: Vec<Proposal>) -> Vec<Result<Applied, WriteError>> {
        let encoded: Vec<_> = proposals.into_iter().map(Proposal::with_encoding).collect();
        let fitting: Vec<bool> = encoded.iter().map(Option::is_some).collect();
        let sent = encoded.into_iter().flatten().collect();
        let mut results = self.propose_while_leading(sent).await.into_iter();
        let result_of = |fits: bool| {
            if fits { results.next().unwrap_or_else(|| Err(interrupted())) } else { Err(too_large()) }
        };
        fitting.into_iter().map(result_of).collect()
    }

    async fn propose_while_leading(&self, proposals: Vec<Proposal>) -> Vec<Result<Applied, WriteError>> {
        loop {
            let results = self.propose_once(&proposals).await;
            let is_held_up = |result: &Result<_, _>| result.as_ref().err() == Some(&held_up());
            if results.is_empty() || !results.iter().all(is_held_up) || self.reign().is_none() {
                return results;
            }
            tokio::time::sleep(LEASE_PAUSE).await;
        }
    }

    async fn propose_once(&self, proposals: &[Proposal]) -> Vec<Result<Applied, WriteError>> {
        let count = proposals.len();
        if count == 0 {
            return Vec::new();
        }
        let answers = match self.raft.client_write_many(proposals.to_vec(), WriteOption::default()).await {
            Ok(answers) => answers,
            Err(fatal) => {
                return vec![Err(WriteError::Unavailable(explain(&fatal).to_string())); count];
            }
        };
        let results = answers.map(|answer| match answer {
            Ok(Ok(written)) => match written.response {
                Some(outcome) => Ok(outcome?),
                None => Err(WriteError::Unknown("another entry took its place in the log".into())),
            },
            Ok(Err(ClientWriteError::ForwardToLeader(to))) if to.reason == ForwardReason::LeaseExpired => {
                Err(held_up())
            }
            Ok(Err(ClientWriteError::ForwardToLeader(_))) => {
                Err(WriteError::Unavailable("this server is not the leader".into()))
            }
            Ok(Err(ClientWriteError::LogEntryDiscarded(_))) => {
                Err(WriteError::Unknown("the leader changed before it was committed".into()))
            }
            Ok(Err(error)) => Err(WriteError::Unknown(error.to_string())),
            Err(_) => Err(interrupted()),
        });
        let mut results: Vec<_> = results.collect().await;
        results.resize_with(count, || Err(interrupted()));
        results
    }

    /// Returns once everything that any earlier leader committed has been applied here.
    pub(crate) async fn catch_up(&self) -> Result<(), WriteError> {
        self.raft.write_blank().await.map(drop).map_err(|error| WriteError::Unavailable(error.to_string()))
    }

    /// The servers of the cluster.
    pub(crate) fn members(&self) -> Arc<StoredMembership> {
        self.raft.server_metrics().borrow_watched().membership_config.clone()
    }

    /// Waits until the servers of the cluster are other than `known`.
    pub(crate) async fn members_change(&self, known: &StoredMembership) -> Result<(), Fatal> {
        self.wait_for(|now| (*now.membership_config != *known).then_some(())).await
    }

    /// Waits until this server leads, and returns the vote that it won.
    async fn term_as_leader(&self) -> Result<Vote, Fatal> {
        self.wait_for(|now| (now.state == ServerState::Leader).then_some(now.vote)).await
    }

    /// Waits until Raft has stopped. `None` means that it was asked to.
    pub(crate) async fn stopped(&self) -> Option<Fatal> {
        let mut changes = self.raft.server_metrics();
        while changes.changed().await.is_ok() {}
        self.failure()
    }

    /// Takes a snapshot whenever the log has grown too large.
    pub(crate) async fn bound_log(&self) {
        loop {
            let excess = self.growth.excessive().await;
            let Some(last) = self.take_snapshot().await else {
                // Nothing has been applied yet, or Raft has stopped.
                self.growth.restart();
                continue;
            };
            // Otherwise Raft keeps the trailing entries, for followers that lag.
            if excess == compaction::Excess::Bytes && self.raft.trigger().purge_log(last).await.is_err() {
                return;
            }
        }
    }

    /// Stops Raft and closes the folder.
    pub(crate) async fn close(&self) {
        if let Err(error) = self.raft.shutdown().await {
            tracing::warn!(%error, "consensus did not stop cleanly");
        }
        self.peers.links.close();
        self.reign.send_replace(None);
        self.writer.close().await;
    }

    /// Waits until a snapshot covers all that is applied now, and returns the index of its last entry.
    pub(crate) async fn take_snapshot(&self) -> Option<u64> {
        let mut metrics = self.raft.metrics();
        let wanted = self
            .raft
            .with_state_machine(|machine| Box::pin(std::future::ready(machine.position.last_log_id)));
        let wanted = wanted.await.ok()?;
        let mut asked_at = None;
        loop {
            let have = metrics.borrow_watched().snapshot;
            if have >= wanted {
                self.growth.restart();
                return have.map(|id| id.index);
            }
            // Raft ignores the request while it writes an older snapshot, so ask again after each.
            if asked_at.replace(have) != Some(have) {
                self.raft.trigger().snapshot().await.ok()?;
            }
            metrics.changed().await.ok()?;
        }
    }

    async fn wait_for<T>(&self, found: impl Fn(&RaftServerMetrics<Types>) -> Option<T>) -> Result<T, Fatal> {
        let mut changes = self.raft.server_metrics();
        loop {
            self.raft.metrics().borrow_watched().running_state.clone().map_err(|fatal| explain(&fatal))?;
            if let Some(found) = found(&changes.borrow_watched()) {
                return Ok(found);
            }
            if changes.changed().await.is_err() {
                return Err(self.failure().unwrap_or_else(|| Fatal("it was shut down".into())));
            }
        }
    }

    fn failure(&self) -> Option<Fatal> {
        match &self.raft.metrics().borrow_watched().running_state {
            Err(openraft::errors::Fatal::Stopped) => None,
            Err(fatal) => Some(explain(fatal)),
            Ok(()) => Some(Fatal("consensus ended without giving a reason".into())),
        }
    }
}

/// Raft puts its own account of what it was doing before a storage error, whose cause it gives only as text.
fn explain(fatal: &openraft::errors::Fatal<Types>) -> Fatal {
    let text = fatal.to_string();
    // The account ends at the first colon outside its parentheses.
    let outside = |head: &str| head.matches('(').count() == head.matches(')').count();
    let mut cuts =
        text.match_indices(": ").filter_map(|(at, _)| Some((text.get(..at)?, text.get(at + 2..)?)));
    let cause = cuts.find(|(head, _)| outside(head)).map_or(text.as_str(), |(_, cause)| cause);
    let type_name = format!("{}: ", std::any::type_name::<std::io::Error>());
    Fatal(cause.trim_start_matches(&type_name).to_owned())
}

fn too_large() -> WriteError {
    WriteError::Refused(Refusal::Invalid(format!(
        "the write is larger than the limit of {} MiB once it is encoded with its defaults: split it up",
        types::MAX_PROPOSAL_BYTES >> 20
    )))
}

fn held_up() -> WriteError {
    WriteError::Unavailable("the leader does not hear from a majority of the servers".into())
}

fn interrupted() -> WriteError {
    WriteError::Unknown("the server stopped before it could tell; its log says why".into())
}
