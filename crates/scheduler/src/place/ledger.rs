//! The cluster as it will be once the plan so far is applied.

use std::collections::{HashMap, HashSet};

use yurta_model::{AllocId, AllocatedResources, Allocation, JobKey, NodeId};
use yurta_state::{NodeUsage, State};

use crate::rules::Scope;

/// Whether an allocation comes to a node or leaves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    In,
    Out,
}

impl Move {
    pub(super) fn apply(self, count: &mut u32) {
        *count = if self == Self::In { count.saturating_add(1) } else { count.saturating_sub(1) };
    }
}

/// What nodes hold, and where the job's live allocations are.
pub(super) struct Ledger<'a> {
    pub state: &'a State,
    /// Only of the nodes that the plan touches.
    usage: HashMap<NodeId, NodeUsage>,
    of_job: HashMap<NodeId, u32>,
    of_group: HashMap<&'a str, HashMap<NodeId, u32>>,
    evicted: HashSet<AllocId>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(state: &'a State, job: &JobKey) -> Self {
        let mut ledger = Self {
            state,
            usage: HashMap::new(),
            of_job: HashMap::new(),
            of_group: HashMap::new(),
            evicted: HashSet::new(),
        };
        for alloc in state.allocs_of_job(job).filter(|alloc| !alloc.is_terminal()) {
            ledger.count(&alloc.task_group, alloc.node_id, Move::In);
        }
        ledger
    }

    pub(super) fn record(&mut self, group: &'a str, node: NodeId, resources: &AllocatedResources, way: Move) {
        let usage = self.usage.entry(node).or_insert_with(|| self.state.usage(node));
        match way {
            Move::In => usage.add(resources),
            Move::Out => usage.remove(resources),
        }
        self.count(group, node, way);
    }

    /// Frees what an allocation of another job holds.
    pub(super) fn evict(&mut self, victim: &Allocation) {
        let usage = self.usage.entry(victim.node_id).or_insert_with(|| self.state.usage(victim.node_id));
        usage.remove(&victim.allocated_resources);
        self.evicted.insert(victim.id);
    }

    pub(super) fn is_evicted(&self, alloc: AllocId) -> bool {
        self.evicted.contains(&alloc)
    }

    pub(super) fn usage(&self, node: NodeId) -> NodeUsage {
        self.usage.get(&node).cloned().unwrap_or_else(|| self.state.usage(node))
    }

    /// The usage of a node, if it is no longer what the state has.
    pub(super) fn changed_usage(&self, node: NodeId) -> Option<&NodeUsage> {
        self.usage.get(&node)
    }

    /// How many live allocations of the job, or only of `group`, are on `node`.
    pub(super) fn residents_on(&self, scope: Scope, group: &str, node: NodeId) -> u32 {
        self.counts(scope, group).and_then(|counts| counts.get(&node)).copied().unwrap_or(0)
    }

    /// The same for every node that has any, in no particular order.
    pub(super) fn residents(&self, scope: Scope, group: &str) -> impl Iterator<Item = (NodeId, u32)> {
        self.counts(scope, group).into_iter().flatten().map(|(node, count)| (*node, *count))
    }

    fn counts(&self, scope: Scope, group: &str) -> Option<&HashMap<NodeId, u32>> {
        match scope {
            Scope::Job => Some(&self.of_job),
            Scope::Group => self.of_group.get(group),
        }
    }

    fn count(&mut self, group: &'a str, node: NodeId, way: Move) {
        way.apply(self.of_job.entry(node).or_default());
        way.apply(self.of_group.entry(group).or_default().entry(node).or_default());
    }
}
