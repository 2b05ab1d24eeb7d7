//! Serves nodes that work is leaving: by a drain that they ask for, or with its disk.

use yurta_model::api::DrainRequest;
use yurta_model::{AllocId, Allocation, ClientStatus, DrainSpec};
use yurta_rpc::{AllocCall, Channel, DiskFrame, Fault, FaultKind, NodeCall, Reply};
use yurta_state::{Op, State};

use super::Caller;
use crate::peers::unavailable;
use crate::workloads::node_of;
use crate::{Server, Topic};

/// Answers with the outcome of `work`, unless the caller hangs up first.
async fn answer(mut channel: Channel, work: impl Future<Output = Reply<()>>) {
    tokio::select! {
        outcome = work => drop(channel.send(&outcome).await),
        _ = channel.receive::<()>() => {}
    }
}

/// Drains the caller's node, and answers once its work has ended.
pub(super) async fn drain_self(server: &Server, caller: &Caller, channel: Channel, spec: DrainSpec) {
    answer(channel, drain(server, caller, spec)).await;
}

async fn drain(server: &Server, caller: &Caller, spec: DrainSpec) -> Reply<()> {
    let node = node_of(caller)?;
    let mut watch = server.watch([Topic::Node(node), Topic::NodeAllocs(node)]);
    let is_draining = |state: &State| state.nodes().get(&node).is_some_and(|node| node.drain);
    // A node asks again after losing its connection, which must not move the deadline.
    let under_way = server.snapshot().nodes().get(&node).and_then(|node| node.drain_strategy);
    if under_way.is_none_or(|drain| drain.deadline != spec.deadline) {
        let meta = [("message".to_owned(), "shutting down".to_owned())].into();
        let request = DrainRequest { drain_spec: Some(spec), meta, ..DrainRequest::default() };
        let written = server.write(Op::SetDrain { node, request, accessor: String::new() }).await;
        written.map_err(unavailable)?;
    }
    loop {
        let state = server.snapshot();
        let is_ending = |alloc: &Allocation| alloc.is_stopping() && !alloc.client_status.is_terminal();
        if !is_draining(&state) && !state.allocs_on_node(node).any(|alloc| is_ending(alloc)) {
            return Ok(());
        }
        drop(state);
        watch.changed().await;
    }
}

/// Waits for the end of the allocation that `heir` replaces, and passes its disk on if the group asks for that.
pub(super) async fn hand_over(server: &Server, caller: &Caller, mut channel: Channel, heir: AllocId) {
    let source = tokio::select! {
        source = source(server, caller, heir) => source,
        _ = channel.receive::<()>() => return,
    };
    let mut source = match source {
        Ok(Some(source)) => source,
        Ok(None) => return drop(channel.send(&Reply::Ok(DiskFrame::End)).await),
        Err(fault) => return drop(channel.send(&Reply::<()>::Err(fault)).await),
    };
    loop {
        let frame = source.reply::<DiskFrame>().await;
        if channel.send(&frame).await.is_err() || matches!(frame, Ok(DiskFrame::End) | Err(_)) {
            return;
        }
    }
}

/// A node gets only the disk of what one of its own live allocations replaces.
async fn source(server: &Server, caller: &Caller, heir: AllocId) -> Reply<Option<Channel>> {
    let (node, state) = (node_of(caller)?, server.snapshot());
    let alloc =
        state.allocs().get(&heir).filter(|alloc| alloc.node_id == node && !alloc.client_status.is_terminal());
    let found = alloc.and_then(|alloc| {
        let group = state.version_of(alloc)?.spec.group(&alloc.task_group)?;
        Some((alloc.previous_allocation?, group.ephemeral_disk.migrate))
    });
    drop(state);
    let (previous, migrates) = found.ok_or_else(|| {
        Fault::new(
            FaultKind::Forbidden,
            format!("this node has no live allocation {heir} that replaces another"),
        )
    })?;
    let mut watch = server.watch([Topic::Alloc(previous)]);
    let gone = |why| Err(Fault::new(FaultKind::NotFound, format!("allocation {previous} {why}")));
    loop {
        let found =
            server.snapshot().allocs().get(&previous).map(|alloc| (alloc.client_status, alloc.node_id));
        match found {
            Some((ClientStatus::Pending | ClientStatus::Running, _)) => watch.changed().await,
            _ if !migrates => return Ok(None),
            Some((ClientStatus::Complete | ClientStatus::Failed, holder)) => {
                return server.call_node(holder, &NodeCall::Alloc(previous, AllocCall::Disk)).await.map(Some);
            }
            Some(_) => return gone("is on a node that has stopped answering"),
            None => return gone("has been collected"),
        }
    }
}
