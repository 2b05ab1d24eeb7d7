//! Chooses the allocations to evict so that a more important one fits.

use std::collections::{BTreeSet, HashMap};

use yurta_job::Job;
use yurta_model::{Allocation, JobKey, Node};
use yurta_state::{NodeUsage, State};

use super::ledger::Ledger;

/// How far below a job's priority that of its victims must be, so that near equals do not evict each other.
const PRIORITY_GAP: i32 = 10;

/// The highest priority among the victims, then their number, then the sum of their priorities.
type Cost = (i32, usize, i64);

/// The cheapest way to make room on one node.
pub(super) struct Eviction<'a> {
    pub victims: Vec<&'a Allocation>,
    cost: Cost,
    /// It also counts on allocations that are stopping. Their end brings the evaluation back, which is better
    /// than evicting more.
    pub must_wait: bool,
}

/// The cost of making room on each candidate, so that a placement looks again only at those that have changed.
pub(super) struct Evictions<'a> {
    stale: BTreeSet<usize>,
    known: HashMap<usize, Eviction<'a>>,
    by_cost: BTreeSet<(Cost, bool, usize)>,
}

impl<'a> Evictions<'a> {
    pub(super) fn new(candidates: usize) -> Self {
        Self { stale: (0..candidates).collect(), known: HashMap::new(), by_cost: BTreeSet::new() }
    }

    pub(super) fn forget(&mut self, candidate: usize) {
        if let Some(old) = self.known.remove(&candidate) {
            self.by_cost.remove(&(old.cost, old.must_wait, candidate));
        }
        self.stale.insert(candidate);
    }

    pub(super) fn cheapest(
        &mut self,
        mut plan: impl FnMut(usize) -> Option<Eviction<'a>>,
    ) -> Option<(usize, Eviction<'a>)> {
        for candidate in std::mem::take(&mut self.stale) {
            if let Some(eviction) = plan(candidate) {
                self.by_cost.insert((eviction.cost, eviction.must_wait, candidate));
                self.known.insert(candidate, eviction);
            }
        }
        // A placement on one node can use up a `distinct_property` that others share, so the best is checked.
        loop {
            let (.., candidate) = self.by_cost.pop_first()?;
            self.known.remove(&candidate);
            self.stale.insert(candidate);
            if let Some(eviction) = plan(candidate) {
                return Some((candidate, eviction));
            }
        }
    }
}

struct Victim<'a> {
    alloc: &'a Allocation,
    priority: i32,
}

/// What to evict from `node` so that `fits` accepts its usage, if anything will do.
pub(super) fn plan<'a>(
    ledger: &Ledger<'a>,
    job: &Job,
    node: &Node,
    mut fits: impl FnMut(&NodeUsage) -> bool,
) -> Option<Eviction<'a>> {
    let present = ledger.usage(node.id);
    // As for victims. If an earlier version kept its own, two jobs could evict each other without end.
    let own = ledger.state.jobs().get(&JobKey::of(job)).map_or(job.priority, |it| it.current.spec.priority);
    let (mut usage, mut pool) = (present.clone(), Vec::new());
    let holders = ledger.state.allocs_on_node(node.id).filter(|alloc| !alloc.client_status.is_terminal());
    for alloc in holders.filter(|alloc| !ledger.is_evicted(alloc.id)) {
        if alloc.is_stopping() {
            usage.remove(&alloc.allocated_resources);
        } else if (&alloc.namespace, &alloc.job_id) != (&job.namespace, &job.id) {
            let priority = priority(ledger.state, alloc).filter(|it| it.saturating_add(PRIORITY_GAP) <= own);
            pool.extend(priority.map(|priority| Victim { alloc, priority }));
        }
    }
    if !fits(&without(&usage, &pool)) {
        return None;
    }
    let capacity = NodeUsage::capacity(node);
    pool.sort_by_cached_key(|victim| (victim.priority, size(victim.alloc, &capacity), victim.alloc.id));
    let victims = fewest(pool, usage, &mut fits);
    let priorities = || victims.iter().map(|victim| victim.priority);
    Some(Eviction {
        cost: (priorities().max().unwrap_or(0), victims.len(), priorities().map(i64::from).sum()),
        must_wait: !fits(&without(&present, &victims)),
        victims: victims.iter().map(|victim| victim.alloc).collect(),
    })
}

/// From the lowest priority up, takes the smallest victim that is enough by itself or else the largest. Then it
/// spares those that later ones made needless, the most important first.
fn fewest<'a>(
    mut pool: Vec<Victim<'a>>,
    mut usage: NodeUsage,
    fits: &mut impl FnMut(&NodeUsage) -> bool,
) -> Vec<Victim<'a>> {
    let mut chosen = Vec::new();
    while let Some(lowest) = pool.first().map(|victim| victim.priority).filter(|_| !fits(&usage)) {
        let peers = &pool[..pool.partition_point(|victim| victim.priority == lowest)];
        let enough = peers.iter().position(|victim| fits(&without(&usage, std::slice::from_ref(victim))));
        let victim = pool.remove(enough.unwrap_or(peers.len() - 1));
        usage.remove(&victim.alloc.allocated_resources);
        chosen.push(victim);
    }
    chosen.reverse();
    chosen.retain(|victim| {
        usage.add(&victim.alloc.allocated_resources);
        let is_needed = !fits(&usage);
        if is_needed {
            usage.remove(&victim.alloc.allocated_resources);
        }
        is_needed
    });
    chosen
}

fn without(usage: &NodeUsage, victims: &[Victim<'_>]) -> NodeUsage {
    let mut usage = usage.clone();
    victims.iter().for_each(|victim| usage.remove(&victim.alloc.allocated_resources));
    usage
}

/// That of its job's newest version, so that raising a priority protects at once.
fn priority(state: &State, alloc: &Allocation) -> Option<i32> {
    let current = state.jobs().get(&alloc.job_key()).filter(|job| job.owns(alloc)).map(|job| &job.current);
    current.or_else(|| state.version_of(alloc)).map(|version| version.spec.priority)
}

/// Its shares of the node's processor, memory and disk, added up in millionths.
fn size(alloc: &Allocation, capacity: &NodeUsage) -> u64 {
    let held = &alloc.allocated_resources;
    let parts = [
        (held.cpu(), capacity.cpu),
        (held.memory_mb(), capacity.memory_mb),
        (held.shared.disk_mb, capacity.disk_mb),
    ];
    parts
        .into_iter()
        .fold(0, |sum, (held, most)| sum.saturating_add(held.saturating_mul(1_000_000) / most.max(1)))
}
