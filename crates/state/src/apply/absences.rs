//! Nodes that stop answering, and the allocations that wait for them.

use std::collections::BTreeSet;

use yurta_model::{AllocId, Allocation, ClientStatus, DesiredStatus, Node, NodeId, NodeStatus, trigger};

use super::Write;
use crate::Refusal;

impl Write<'_> {
    /// Allocations with a `disconnect` block become unknown. The scheduler finds the others lost.
    pub(super) fn miss_heartbeat(&mut self, id: NodeId) -> Result<(), Refusal> {
        if matches!(self.node(id)?.status, NodeStatus::Down | NodeStatus::Disconnected) {
            return Ok(());
        }
        let tolerant = self.live_on(id, |alloc| {
            alloc.client_status != ClientStatus::Unknown && self.state.tolerance(alloc).is_some()
        });
        let now = self.now;
        for alloc in tolerant {
            self.edit_alloc(alloc, |alloc| {
                alloc.note_status(ClientStatus::Unknown, now);
                alloc.client_description = "alloc is unknown since its node is disconnected".into();
            });
        }
        let status = if self.state.down_at(id) > now { NodeStatus::Disconnected } else { NodeStatus::Down };
        let mut node = Node::clone(&*self.node(id)?);
        self.change_status(&mut node, status, "Node heartbeat missed");
        self.put_node(node);
        self.evaluate_node(id);
        self.expire_absence(id)
    }

    /// Gives up whatever has waited long enough for a node.
    pub(super) fn expire_absence(&mut self, id: NodeId) -> Result<(), Refusal> {
        let (mut node, now) = (Node::clone(&*self.node(id)?), self.now);
        if node.status == NodeStatus::Ready {
            return Ok(());
        }
        let mut jobs = BTreeSet::new();
        for alloc in self.live_on(id, |alloc| self.state.lost_at(alloc).is_some_and(|time| time <= now)) {
            self.instruct_alloc(alloc, |alloc| {
                jobs.insert(alloc.job_key());
                alloc.note_status(ClientStatus::Lost, now);
                alloc.client_description.clear();
                alloc.desired_status = DesiredStatus::Stop;
                alloc.desired_description = "alloc is lost since its node is down".into();
            });
        }
        for job in jobs {
            self.evaluate(&job, trigger::DISCONNECT_TIMEOUT, |eval| eval.node_id = Some(id));
        }
        if self.state.down_at(id) > now {
            return Ok(());
        }
        // What may not be replaced stays unknown, but nobody should be sent to it any more.
        let waiting = self.state.allocs_on_node(id).filter(|alloc| self.state.is_away(alloc));
        for alloc in waiting.cloned().collect::<Vec<_>>() {
            self.set_services(&alloc, Vec::new());
        }
        if node.status == NodeStatus::Disconnected {
            self.change_status(&mut node, NodeStatus::Down, "Node did not reconnect");
            self.put_node(node);
        }
        Ok(())
    }

    fn live_on(&self, node: NodeId, wanted: impl Fn(&Allocation) -> bool) -> Vec<AllocId> {
        let live = self.state.allocs_on_node(node).filter(|alloc| !alloc.is_terminal() && wanted(alloc));
        live.map(|alloc| alloc.id).collect()
    }
}
