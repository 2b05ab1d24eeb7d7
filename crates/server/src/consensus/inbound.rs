//! Hands the messages of other servers to Raft.

use bytes::Bytes;
use openraft::async_runtime::WatchReceiver;
use openraft::raft::{AppendEntriesRequest, SnapshotResponse};
use tokio::io::AsyncWriteExt;
use tokio::time::Instant;
use yurta_rpc::{Channel, Error, Reply};

use super::network::Appended;
use super::{Consensus, RaftCall, Snapshot, SnapshotMeta, Types, Vote};
use crate::keyring::KeyBundle;
use crate::peers::{internal, unavailable};
use crate::{lock, off_thread};

impl Consensus {
    pub(crate) async fn answer(&self, call: RaftCall, mut channel: Channel) -> Result<(), Error> {
        match call {
            RaftCall::Vote(request) => {
                channel.send(&self.raft.vote(request).await.map_err(unavailable)).await
            }
            RaftCall::PreVote(request) => {
                channel.send(&self.raft.pre_vote(request).await.map_err(unavailable)).await
            }
            RaftCall::TakeOver(request) => {
                channel.send(&self.raft.handle_transfer_leader(request).await.map_err(unavailable)).await
            }
            RaftCall::Append { mut request, entries, keys } => {
                for _ in 0..entries {
                    request.entries.push(channel.receive().await?.ok_or(Error::Closed)?);
                }
                channel.send(&self.append(request, keys).await).await
            }
            RaftCall::Snapshot { vote, meta, keys } => {
                let installed = self.install(vote, meta, keys, &mut channel).await;
                channel.send(&installed).await
            }
        }
    }

    async fn append(&self, request: AppendEntriesRequest<Types>, keys: Option<KeyBundle>) -> Reply<Appended> {
        self.hear_leader(request.vote, keys).await?;
        self.raft.append_entries(request).await.map(Appended::of).map_err(unavailable)
    }

    async fn install(
        &self,
        vote: Vote,
        meta: SnapshotMeta,
        keys: Option<KeyBundle>,
        channel: &mut Channel,
    ) -> Reply<SnapshotResponse<Types>> {
        let snapshots = self.snapshots.clone();
        let scratch = off_thread(move || snapshots.scratch()).await.map_err(internal)?.map_err(internal)?;
        let mut file = tokio::fs::File::from_std(scratch);
        while let Some(chunk) = channel.receive::<Bytes>().await?.filter(|chunk| !chunk.is_empty()) {
            file.write_all(&chunk).await.map_err(internal)?;
        }
        file.flush().await.map_err(internal)?;
        let (snapshots, file) = (self.snapshots.clone(), file.into_std().await);
        // Raft stops for good if a snapshot cannot be installed, which a damaged copy must not bring about.
        let checked = off_thread(move || snapshots.check(&file).map(|()| file)).await.map_err(internal)?;
        let file = checked.map_err(internal)?;
        self.hear_leader(vote, keys).await?;
        self.raft.install_full_snapshot(vote, Snapshot { meta, snapshot: file }).await.map_err(unavailable)
    }

    /// Notes the contact and stores the keys, unless the sender has been deposed. Raft then turns it away.
    async fn hear_leader(&self, vote: Vote, keys: Option<KeyBundle>) -> Reply<()> {
        let (own, is_blank) = {
            let metrics = self.raft.metrics();
            let metrics = metrics.borrow_watched();
            (metrics.vote, metrics.last_log_index.is_none())
        };
        if vote.leader_id < own.leader_id {
            return Ok(());
        }
        *lock(&self.contact) = Some(Instant::now());
        let Some(keys) = keys else { return Ok(()) };
        let keyring = self.keyring.clone();
        let stored = off_thread(move || keyring.absorb(keys, is_blank)).await.map_err(internal)?;
        stored
            .inspect_err(|error| tracing::error!(%error, "cannot store the cluster's keys"))
            .map_err(internal)
    }
}
