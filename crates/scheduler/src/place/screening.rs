//! Finds the nodes that a group's rules allow, and remembers them for the next group with the same rules.
//!
//! Reading the attributes of ten thousand nodes takes far longer than placing on them, and most groups of a
//! cluster ask for the same few things.

use std::collections::VecDeque;
use std::sync::Arc;

use yurta_model::{AllocMetric, Node, NodeId};
use yurta_state::{NodeUsage, State, Table};

use super::account;
use crate::rules::{Criteria, Rules};

/// How many sets of rules are remembered.
const REMEMBERED: usize = 32;

/// Saves work between evaluations, and never changes a plan. Any change to a node empties it.
#[derive(Default)]
pub struct Screenings {
    nodes: Table<NodeId, Node>,
    machines: Arc<[Machine]>,
    /// The most recently used first.
    recent: VecDeque<(Criteria, Arc<Screening>)>,
}

/// What ranking needs of each node, kept side by side so that the node itself need not be fetched.
pub(super) struct Machine {
    pub id: NodeId,
    pub capacity: NodeUsage,
}

/// What some rules make of every node. The lists are in the order of the state's nodes.
pub(super) struct Screening {
    pub machines: Arc<[Machine]>,
    /// `None` for a node that is ruled out.
    pub affinities: Vec<Option<f64>>,
    /// Why those were ruled out.
    pub account: Arc<AllocMetric>,
}

impl Screenings {
    /// The screening for the allocation with this `index`.
    pub(super) fn of(&mut self, state: &State, rules: &Rules<'_>, index: u32) -> Arc<Screening> {
        if !self.nodes.is_copy_of(state.nodes()) {
            let machine = |node: &Arc<Node>| Machine { id: node.id, capacity: NodeUsage::capacity(node) };
            let machines = state.nodes().values().map(machine).collect();
            *self = Self { nodes: state.nodes().clone(), machines, recent: VecDeque::new() };
        }
        let criteria = rules.criteria(index);
        let position = self.recent.iter().position(|(known, _)| *known == criteria);
        let screening = match position.and_then(|position| self.recent.remove(position)) {
            Some((_, screening)) => screening,
            None => Arc::new(self.screen(rules, index)),
        };
        self.recent.push_front((criteria, Arc::clone(&screening)));
        self.recent.truncate(REMEMBERED);
        screening
    }

    fn screen(&self, rules: &Rules<'_>, index: u32) -> Screening {
        let mut metric = AllocMetric { node_pool: rules.pool().to_owned(), ..AllocMetric::default() };
        let judge = |node: &Arc<Node>| {
            if !node.takes_work() || !rules.reaches(node) {
                return None;
            }
            account::considered(&mut metric, node);
            if !rules.unsupported.is_empty() {
                return None;
            }
            if let Some(objection) = rules.objection(node, index) {
                account::filtered(&mut metric, node, &objection.to_string());
                return None;
            }
            Some(rules.affinity(node))
        };
        let affinities = self.nodes.values().map(judge).collect();
        for feature in &rules.unsupported {
            metric.nodes_filtered = metric.nodes_evaluated;
            metric
                .constraint_filtered
                .insert(format!("unsupported feature: {feature}"), metric.nodes_evaluated);
        }
        Screening { machines: Arc::clone(&self.machines), affinities, account: Arc::new(metric) }
    }
}
