//! Raft, behind the few operations that the rest of the server needs.

mod compaction;
mod log;
mod machine;
mod network;
mod start;
#[cfg(test)]
mod tests;
mod types;
mod writer;

use std::sync::Arc;

use futures::StreamExt;
use openraft::ServerState;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::ClientWriteError;
use openraft::metrics::RaftServerMetrics;
use yurta_state::Applied;

pub(crate) use start::Stores;
pub(crate) use types::*;

use crate::{Fatal, WriteError};

type Raft = openraft::Raft<Types, machine::Machine>;

/// This server's part in the consensus group.
pub(crate) struct Consensus {
    pub id: ServerId,
    raft: Raft,
    writer: writer::Writer,
    growth: Arc<compaction::Growth>,
}

impl Consensus {
    /// Commits and applies proposals in order, sharing syncs among them. Each has its own result.
    /// It waits for as long as this server leads.
    pub(crate) async fn propose(&self, proposals: Vec<Proposal>) -> Vec<Result<Applied, WriteError>> {
        let count = proposals.len();
        if count == 0 {
            return Vec::new();
        }
        let answers = match self.raft.client_write_many(proposals).await {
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
            Ok(Err(ClientWriteError::ForwardToLeader(_))) => {
                Err(WriteError::Unavailable("this server is not the leader".into()))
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

    /// The server that leads, as far as this one knows.
    pub(crate) fn leader(&self) -> Option<ServerId> {
        let running = self.raft.metrics().borrow_watched().running_state.is_ok();
        self.raft.server_metrics().borrow_watched().current_leader.filter(|_| running)
    }

    /// Waits until this server leads, and returns the vote that it won.
    pub(crate) async fn term_as_leader(&self) -> Result<Vote, Fatal> {
        self.wait_for(|now| (now.state == ServerState::Leader).then_some(now.vote)).await
    }

    /// Waits until the leadership won with `vote` is over.
    pub(crate) async fn end_of_term(&self, vote: Vote) {
        drop(self.wait_for(|now| (now.state != ServerState::Leader || now.vote != vote).then_some(())).await);
    }

    /// Waits until Raft has stopped. `None` means that it was asked to.
    pub(crate) async fn stopped(&self) -> Option<Fatal> {
        let mut changes = self.raft.server_metrics();
        while changes.changed().await.is_ok() {}
        self.failure()
    }

    /// Replaces the log with a snapshot whenever it has grown too large. Ends when Raft does.
    pub(crate) async fn bound_log(&self) {
        loop {
            self.growth.excessive().await;
            let Some(last) = self.take_snapshot().await else { return };
            if self.raft.trigger().purge_log(last).await.is_err() {
                return;
            }
        }
    }

    /// Stops Raft and closes the folder.
    pub(crate) async fn close(&self) {
        if let Err(error) = self.raft.shutdown().await {
            tracing::warn!(%error, "consensus did not stop cleanly");
        }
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

fn interrupted() -> WriteError {
    WriteError::Unknown("the server stopped before it could tell; its log says why".into())
}
