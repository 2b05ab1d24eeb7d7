//! How Raft reaches other servers. A cluster has one server, so any other counts as unreachable.

use std::fs::File;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};

use super::{Peer, ServerId, Snapshot, Types, Vote};

type Answer<T> = Result<T, RPCError<Types>>;

pub(super) struct Alone;

fn unreachable() -> Unreachable<Types> {
    Unreachable::from_string("this version of Yurta does not replicate to other servers")
}

impl RaftNetworkFactory<Types> for Alone {
    type Network = Self;

    async fn new_client(&mut self, _: ServerId, _: &Peer) -> Self {
        Self
    }
}

impl RaftNetworkV2<Types> for Alone {
    type SnapshotData = File;

    async fn append_entries(
        &mut self,
        _: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Answer<AppendEntriesResponse<Types>> {
        Err(unreachable().into())
    }

    async fn vote(&mut self, _: VoteRequest<Types>, _: RPCOption) -> Answer<VoteResponse<Types>> {
        Err(unreachable().into())
    }

    /// The library's default grants the vote without asking.
    async fn pre_vote(&mut self, _: VoteRequest<Types>, _: RPCOption) -> Answer<VoteResponse<Types>> {
        Err(unreachable().into())
    }

    async fn full_snapshot(
        &mut self,
        _: Vote,
        _: Snapshot,
        _: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        Err(unreachable().into())
    }
}
