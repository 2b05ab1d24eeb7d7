//! What `disconnect` blocks say about the allocations of a node that has stopped answering.

use yurta_job::{Disconnect, Duration};
use yurta_model::{Allocation, ClientStatus, NodeId, NodeStatus, Timestamp};

use crate::State;

impl State {
    /// The `disconnect` block of the version that `alloc` runs, if that block keeps it from being lost at once.
    pub(crate) fn tolerance(&self, alloc: &Allocation) -> Option<&Disconnect> {
        let policy = self.version_of(alloc)?.spec.group(&alloc.task_group)?.disconnect.as_ref()?;
        (!policy.replace || !patience(policy).is_zero()).then_some(policy)
    }

    /// Whether `alloc` is unknown, and wants a stand-in for as long as its node is away.
    pub fn wants_stand_in(&self, alloc: &Allocation) -> bool {
        self.is_away(alloc) && self.tolerance(alloc).is_some_and(|it| it.replace && !it.lost_after.is_zero())
    }

    /// The next time at which an allocation of `node` is lost, or the node itself goes from disconnected to down.
    pub fn next_expiry(&self, node: NodeId) -> Option<Timestamp> {
        let status = self.nodes().get(&node).filter(|node| node.status != NodeStatus::Ready)?.status;
        let down_at = (status == NodeStatus::Disconnected).then(|| self.down_at(node));
        self.allocs_on_node(node).filter_map(|alloc| self.lost_at(alloc)).chain(down_at).min()
    }

    /// When an unknown allocation is given up. One that may not be replaced never is.
    pub(crate) fn lost_at(&self, alloc: &Allocation) -> Option<Timestamp> {
        let since = alloc.unknown_since()?;
        self.tolerance(alloc).map_or(Some(since), |policy| policy.replace.then(|| since + patience(policy)))
    }

    /// The end of the last `lost_after` on a node.
    pub(crate) fn down_at(&self, node: NodeId) -> Timestamp {
        let end = |alloc: &Allocation| Some(alloc.unknown_since()? + self.tolerance(alloc)?.lost_after);
        self.allocs_on_node(node).filter_map(|alloc| end(alloc)).max().unwrap_or_default()
    }

    /// An allocation stays unknown for a moment after its node has returned, until the node reports it.
    pub(crate) fn is_away(&self, alloc: &Allocation) -> bool {
        alloc.client_status == ClientStatus::Unknown
            && self.nodes().get(&alloc.node_id).is_none_or(|node| node.status != NodeStatus::Ready)
    }
}

/// A job may set only one of the two.
fn patience(policy: &Disconnect) -> Duration {
    policy.lost_after.max(policy.stop_on_client_after.unwrap_or_default())
}
