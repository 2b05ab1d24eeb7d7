//! Nodes coming, going and changing.

use std::collections::BTreeSet;
use std::sync::Arc;

use yurta_model::{Eligibility, Node, NodeEvent, NodeId, NodePool, NodeStatus, trigger};

use super::Write;
use crate::{Change, Refusal};

const MAX_EVENTS: usize = 10;

impl Write<'_> {
    pub(super) fn node(&self, id: NodeId) -> Result<Arc<Node>, Refusal> {
        self.state.nodes().get(&id).cloned().ok_or_else(|| Refusal::NotFound(format!("node {id}")))
    }

    pub(super) fn register_node(&mut self, reported: Node, secret_hash: String) -> Result<(), Refusal> {
        let id = reported.id;
        if self.state.tables.node_secret_hashes.get(&id).is_some_and(|known| **known != secret_hash) {
            return Err(Refusal::Invalid(format!(
                "node {id} is registered with another secret: if this machine replaces it, purge that node first"
            )));
        }
        if self.state.node_pools().get(&reported.node_pool).is_none() {
            self.put_node_pool(NodePool { name: reported.node_pool.clone(), ..NodePool::default() })?;
        }
        let known = self.state.nodes().get(&id).cloned();
        let blank = Node { create_index: self.index, ..Node::default() };
        let mut node = keeping_status_of(known.as_deref().unwrap_or(&blank), reported);
        if node.status != NodeStatus::Ready {
            let event = if known.is_some() { "Node reregistered by heartbeat" } else { "Node registered" };
            self.change_status(&mut node, NodeStatus::Ready, event);
        }
        if known.as_deref() != Some(&node) {
            self.state.tables.node_secret_hashes.put(id, secret_hash.into(), self.index);
            self.put_node(node);
        }
        Ok(())
    }

    pub(super) fn set_eligibility(&mut self, id: NodeId, eligibility: Eligibility) -> Result<(), Refusal> {
        let mut node = Node::clone(&*self.node(id)?);
        if node.drain && eligibility == Eligibility::Eligible {
            return Err(Refusal::Invalid(format!(
                "node {id} is draining, so it cannot be made eligible: cancel the drain with `node drain -disable`"
            )));
        }
        if node.scheduling_eligibility != eligibility {
            node.scheduling_eligibility = eligibility;
            self.add_event(&mut node, format!("Node marked as {eligibility} for scheduling"));
            self.put_node(node);
        }
        Ok(())
    }

    pub(super) fn evaluate_node(&mut self, id: NodeId) {
        let live = self.state.allocs_on_node(id).filter(|alloc| !alloc.client_status.is_terminal());
        let versions = live.filter_map(|alloc| self.state.version_of(alloc)).cloned().collect::<Vec<_>>();
        let mut seen = BTreeSet::new();
        for version in
            versions.iter().filter(|version| seen.insert((&version.spec.namespace, &version.spec.id)))
        {
            let mut eval = self.new_eval(&version.spec, trigger::NODE_UPDATE);
            eval.node_id = Some(id);
            self.put_eval(eval);
        }
    }

    pub(super) fn purge_node(&mut self, id: NodeId) {
        self.state.tables.nodes.remove(&id, self.index);
        self.state.tables.node_secret_hashes.remove(&id, self.index);
        self.applied.changes.push(Change::Node(id));
        self.evaluate_node(id);
    }

    pub(super) fn put_node(&mut self, mut node: Node) {
        node.modify_index = self.index;
        if node.takes_work() {
            self.capacity_changed();
        }
        self.applied.changes.push(Change::Node(node.id));
        self.evaluate_system_jobs(&node);
        self.state.tables.nodes.put(node.id, node.into(), self.index);
    }

    pub(super) fn change_status(&self, node: &mut Node, status: NodeStatus, event: &str) {
        (node.status, node.status_updated_at) = (status, self.now.0 / 1_000_000_000);
        self.add_event(node, event.to_owned());
    }

    pub(super) fn add_event(&self, node: &mut Node, message: String) {
        node.events.drain(..node.events.len().saturating_sub(MAX_EVENTS - 1));
        node.events.push(NodeEvent {
            message,
            subsystem: "Cluster".to_owned(),
            timestamp: Some(self.now),
            create_index: self.index,
            ..NodeEvent::default()
        });
    }
}

/// A node's own report, with the fields that the servers own taken from `known`.
fn keeping_status_of(known: &Node, reported: Node) -> Node {
    Node {
        status: known.status,
        status_description: known.status_description.clone(),
        status_updated_at: known.status_updated_at,
        scheduling_eligibility: known.scheduling_eligibility,
        drain: known.drain,
        drain_strategy: known.drain_strategy,
        last_drain: known.last_drain.clone(),
        events: known.events.clone(),
        create_index: known.create_index,
        modify_index: known.modify_index,
        ..reported
    }
}
