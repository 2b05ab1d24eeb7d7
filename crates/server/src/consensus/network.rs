//! How Raft reaches other servers.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, ConflictHint, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use yurta_rpc::{Channel, Fault, Reply};

use super::{LogId, Peer, ServerId, Snapshot, SnapshotMeta, Types, Vote};
use crate::keyring::{Edition, KeyBundle, Keyring};
use crate::peers::{ClusterCall, Lane, Peers, internal, unavailable};
use crate::view::View;

/// For a server whose connection works and whose disk does not.
const APPEND_TIMEOUT: Duration = Duration::from_secs(60);
const CHUNK_BYTES: usize = 1 << 20;

type Answer<T> = Result<T, RPCError<Types>>;

/// Raft's messages. Keys go ahead of the entries that may need them, so a server that has an entry has its key.
#[derive(Serialize, Deserialize)]
pub(crate) enum RaftCall {
    /// The request has no entries. They follow, one to a frame, so that no frame is too large.
    Append {
        request: AppendEntriesRequest<Types>,
        entries: usize,
        keys: Option<KeyBundle>,
    },
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    TakeOver(TransferLeaderRequest<Types>),
    /// The file follows in chunks, of which the last is empty.
    Snapshot {
        vote: Vote,
        meta: SnapshotMeta,
        keys: Option<KeyBundle>,
    },
}

/// The answer to [`RaftCall::Append`].
#[derive(Serialize, Deserialize)]
pub(super) enum Appended {
    UpTo(Option<LogId>),
    /// The log lacks the entry that the new ones follow. `has` is a sample of what it holds.
    Conflict {
        lacks: LogId,
        has: Option<Vec<LogId>>,
    },
    HigherVote(Vote),
}

impl Appended {
    pub(super) fn of(result: AppendResult<Types>) -> Self {
        match result {
            Ok(last) => Self::UpTo(last),
            Err(AppendError::Conflict { log_id, hint }) => {
                Self::Conflict { lacks: log_id, has: hint.map(|hint| hint.log_ids) }
            }
            Err(AppendError::HigherVote(vote)) => Self::HigherVote(vote),
        }
    }

    fn into_result(self) -> AppendResult<Types> {
        match self {
            Self::UpTo(last) => Ok(last),
            Self::Conflict { lacks, has } => {
                Err(AppendError::Conflict { log_id: lacks, hint: has.map(ConflictHint::new) })
            }
            Self::HigherVote(vote) => Err(AppendError::HigherVote(vote)),
        }
    }
}

#[derive(Clone)]
pub(super) struct Network {
    pub peers: Arc<Peers>,
    pub keyring: Arc<Keyring>,
    pub view: Arc<View>,
}

/// The way to one server.
pub(super) struct Remote {
    network: Network,
    id: ServerId,
    address: String,
    /// The keyring that it is known to have stored.
    has_keys: Option<Edition>,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Remote;

    async fn new_client(&mut self, id: ServerId, peer: &Peer) -> Remote {
        Remote { network: self.clone(), id, address: peer.address.clone(), has_keys: None }
    }
}

fn unreachable(fault: Fault) -> Unreachable<Types> {
    Unreachable::from_string(fault.message)
}

impl Remote {
    async fn open(&self, lane: Lane, call: RaftCall) -> Reply<Channel> {
        self.network.peers.call((self.id, &self.address), lane, ClusterCall::Raft(call.into())).await
    }

    async fn ask<T: DeserializeOwned>(&self, call: RaftCall) -> Answer<T> {
        let asked = async { self.open(Lane::Control, call).await?.reply().await };
        Ok(asked.await.map_err(unreachable)?)
    }

    /// The edition is read first, so the bundle is never older than it.
    fn keys_to_send(&self) -> (Edition, Option<KeyBundle>) {
        let Network { keyring, view, .. } = &self.network;
        let edition = keyring.edition();
        (edition, (self.has_keys != Some(edition)).then(|| keyring.bundle(&view.state())))
    }

    async fn append(&mut self, mut request: AppendEntriesRequest<Types>) -> Reply<Appended> {
        let (entries, (edition, keys)) = (std::mem::take(&mut request.entries), self.keys_to_send());
        let mut channel =
            self.open(Lane::Log, RaftCall::Append { request, entries: entries.len(), keys }).await?;
        for entry in &entries {
            channel.send(entry).await?;
        }
        let response = channel.reply().await?;
        self.has_keys = Some(edition);
        Ok(response)
    }

    async fn send_snapshot(&self, vote: Vote, snapshot: Snapshot) -> Reply<SnapshotResponse<Types>> {
        let call = RaftCall::Snapshot { vote, meta: snapshot.meta, keys: self.keys_to_send().1 };
        let mut channel = self.open(Lane::Log, call).await?;
        let mut file = tokio::fs::File::from_std(snapshot.snapshot);
        loop {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            let length = file.read_buf(&mut chunk).await.map_err(internal)?;
            channel.send(&Bytes::from(chunk)).await?;
            if length == 0 {
                return channel.reply().await;
            }
        }
    }
}

impl RaftNetworkV2<Types> for Remote {
    type SnapshotData = File;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Answer<AppendResult<Types>> {
        let late = |_| unreachable(unavailable("it did not take the entries in time"));
        let appended = if request.entries.is_empty() {
            let heartbeat = self.ask(RaftCall::Append { request, entries: 0, keys: None });
            tokio::time::timeout(APPEND_TIMEOUT, heartbeat).await.map_err(late)??
        } else {
            let appending = tokio::time::timeout(APPEND_TIMEOUT, self.append(request));
            appending.await.map_err(late)?.map_err(unreachable)?
        };
        Ok(appended.into_result())
    }

    async fn vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Answer<VoteResponse<Types>> {
        self.ask(RaftCall::Vote(request)).await
    }

    async fn pre_vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Answer<VoteResponse<Types>> {
        self.ask(RaftCall::PreVote(request)).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Answer<TransferLeaderResponse<Types>> {
        self.ask(RaftCall::TakeOver(request)).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            sent = self.send_snapshot(vote, snapshot) => Ok(sent.map_err(unreachable)?),
            closed = cancel => Err(closed.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::consensus::Entry;

    #[test]
    fn what_releases_send_is_read_whole() {
        yurta_testkit::samples::read_as_message_pack::<Entry>("raft-entry");
        yurta_testkit::samples::read_as_message_pack::<Reply<Appended>>("reply-append");
        yurta_testkit::samples::read_as_message_pack::<Reply<VoteResponse<Types>>>("reply-vote");
        yurta_testkit::samples::read_as_message_pack::<Reply<SnapshotResponse<Types>>>("reply-snapshot");
        yurta_testkit::samples::read_as_message_pack::<Reply<TransferLeaderResponse<Types>>>(
            "reply-take-over",
        );
    }
}
