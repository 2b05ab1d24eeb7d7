//! Chooses nodes for the allocations of one group of one version.

use std::sync::Arc;

use rand::Rng;
use yurta_job::{Job, TaskGroup};
use yurta_model::{
    AllocId, AllocMetric, AllocatedResources, ByName, Node, NodeId, NodeScore, SchedulerAlgorithm,
};
use yurta_state::NodeUsage;

use super::account;
use super::axis::Axis;
use super::grant::{self, Lack};
use super::ledger::{Ledger, Move};
use super::preempt::{self, Evictions};
use super::ranking::Ranking;
use super::screening::{Machine, Screening, Screenings};
use crate::rules::{Rules, Scope};

/// How many placements get an account of their own. The rest share one, which has no scores.
const EXPLAINED: usize = 32;
/// How many nodes such an account scores.
const SCORED: usize = 5;

/// Where an allocation would rather go, and rather not.
#[derive(Default)]
pub(super) struct Preference {
    /// No other node will do.
    pub only: Option<NodeId>,
    pub stay_on: Option<NodeId>,
    /// Taken only if no other node fits.
    pub avoid: Vec<NodeId>,
}

/// A node that was chosen, and what it gives.
pub(super) struct Choice<'a> {
    pub node: &'a Node,
    pub resources: Arc<AllocatedResources>,
    pub metrics: Arc<AllocMetric>,
    /// The allocations that are evicted for it.
    pub victims: Vec<AllocId>,
}

/// Looks at every node once, when it is made. After that a placement costs a few steps in ordered sets.
pub(super) struct Placer<'a, 'l> {
    ledger: &'l mut Ledger<'a>,
    job: &'a Job,
    group: &'a TaskGroup,
    rules: Rules<'a>,
    ask: Arc<AllocatedResources>,
    /// What `ask` adds up to, unless that depends on the speed of a node's cores.
    amounts: Option<NodeUsage>,
    /// The nodes that the rules allow, in the order of their IDs.
    candidates: Vec<Candidate<'a>>,
    ranking: Ranking<'a>,
    screening: Arc<Screening>,
    placed: usize,
    /// What room could be made on each candidate. It is worked out when a placement first finds none.
    evictions: Option<Evictions<'a>>,
}

struct Candidate<'a> {
    node: &'a Node,
    /// Its place in the screening.
    machine: usize,
    /// What it held before this plan.
    held: Option<&'a NodeUsage>,
    affinity: f64,
    /// Its own part of the score, or what keeps it from taking an allocation.
    fit: Result<Fit, Obstacle<'a>>,
}

impl Candidate<'_> {
    fn score(&self) -> Option<f64> {
        self.fit.ok().map(|fit| fit.binpack + fit.anti_affinity + self.affinity)
    }
}

#[derive(Clone, Copy, Default)]
struct Fit {
    /// From 0 for an empty node to 1 for a full one, or the other way round under the `spread` algorithm.
    binpack: f64,
    /// From 0 down to -1 as the node gets more of the group.
    anti_affinity: f64,
}

#[derive(Clone, Copy)]
enum Obstacle<'a> {
    DistinctHosts,
    Lack(Lack<'a>),
}

impl<'a, 'l> Placer<'a, 'l> {
    /// A group with a `per_alloc` volume needs a placer for each `index`. To others it makes no difference.
    pub(super) fn new(
        ledger: &'l mut Ledger<'a>,
        screenings: &mut Screenings,
        job: &'a Job,
        group: &'a TaskGroup,
        index: u32,
    ) -> Self {
        let (state, rules, ask) = (ledger.state, Rules::new(job, group), grant::ask(group));
        let wants_cores = group.tasks.iter().any(|task| task.resources.cores > 0);
        let mut placer = Self {
            ranking: Ranking::new(Axis::all(job, group, &rules, ledger)),
            screening: screenings.of(state, &rules, index),
            amounts: (!wants_cores).then(|| NodeUsage::amounts(&ask)),
            ask: Arc::new(ask),
            ledger,
            job,
            group,
            rules,
            candidates: Vec::new(),
            placed: 0,
            evictions: None,
        };
        let mut candidates = Vec::with_capacity(state.nodes().len());
        let nodes = state.nodes_with_usage().zip(&placer.screening.affinities).enumerate();
        candidates.extend(nodes.filter_map(|(machine, ((node, held), affinity))| {
            Some(Candidate {
                node,
                machine,
                held,
                affinity: (*affinity)?,
                fit: placer.fit(node, machine, held),
            })
        }));
        placer.ranking.fill(candidates.iter().map(|candidate| (candidate.node, candidate.score())));
        Self { candidates, ..placer }
    }

    /// Chooses a node and counts the allocation on it.
    pub(super) fn place(&mut self, preference: &Preference, rng: &mut impl Rng) -> Option<Choice<'a>> {
        let mut victims = Vec::new();
        let (chosen, mut resources) = self.choose(preference, rng).or_else(|| {
            let chosen = self.make_room(preference.only, &mut victims, rng)?;
            Some((chosen, self.offer(chosen, rng)?))
        })?;
        let is_explained = self.placed < EXPLAINED && preference.only.is_none();
        let metrics =
            if is_explained { Arc::new(self.explain(chosen)) } else { self.screening.account.clone() };
        let node = self.candidates[chosen].node;
        if self.ledger.state.scheduler_settings().memory_oversubscription_enabled {
            grant::oversubscribe(self.group, node, Arc::make_mut(&mut resources));
        }
        self.record(node.id, &resources, Move::In);
        self.placed += 1;
        Some(Choice { node, resources, metrics, victims })
    }

    fn choose(
        &mut self,
        preference: &Preference,
        rng: &mut impl Rng,
    ) -> Option<(usize, Arc<AllocatedResources>)> {
        let home = preference.only.or(preference.stay_on).and_then(|node| self.position(node));
        let at_home =
            home.filter(|it| self.ranking.is_open(*it)).and_then(|it| Some((it, self.offer(it, rng)?)));
        if preference.only.is_some() {
            return at_home;
        }
        at_home.or_else(|| self.best_but(&preference.avoid, rng)).or_else(|| self.best_but(&[], rng))
    }

    /// Evicts allocations from the candidate where that costs least, if the job may, and returns that candidate.
    fn make_room(
        &mut self,
        only: Option<NodeId>,
        evicted: &mut Vec<AllocId>,
        rng: &mut impl Rng,
    ) -> Option<usize> {
        if !self.ledger.state.scheduler_settings().preemption_config.allows(self.job.kind) {
            return None;
        }
        let (chosen, eviction) = match only {
            Some(node) => self.position(node).and_then(|it| Some((it, self.eviction(it, rng)?)))?,
            None => {
                let mut all = self.evictions.take().unwrap_or_else(|| Evictions::new(self.candidates.len()));
                let cheapest = all.cheapest(|candidate| self.eviction(candidate, rng));
                self.evictions = Some(all);
                cheapest?
            }
        };
        if eviction.must_wait {
            return None;
        }
        for victim in eviction.victims {
            self.ledger.evict(victim);
            evicted.push(victim.id);
        }
        self.rescore(chosen);
        Some(chosen)
    }

    fn eviction(&self, candidate: usize, rng: &mut impl Rng) -> Option<preempt::Eviction<'a>> {
        let Candidate { node, fit, .. } = self.candidates[candidate];
        if !matches!(fit, Err(Obstacle::Lack(_))) || self.ranking.refusal(candidate).is_some() {
            return None;
        }
        let fits = |usage: &NodeUsage| {
            grant::grant(self.group, node, usage, rng)
                .is_ok_and(|given| usage.shortage(node, &given).is_none())
        };
        preempt::plan(self.ledger, self.job, node, fits)
    }

    /// Counts an allocation of the group that comes to a node or leaves it.
    pub(super) fn record(&mut self, node: NodeId, resources: &AllocatedResources, way: Move) {
        self.ledger.record(&self.group.name, node, resources, way);
        if let Some(node) = self.ledger.state.nodes().get(&node) {
            self.ranking.record(node, way);
        }
        if let Some(candidate) = self.position(node) {
            self.rescore(candidate);
        }
    }

    /// Why each node cannot take an allocation, as things stand.
    pub(super) fn account(&self) -> AllocMetric {
        let mut metric = self.screening();
        (0..self.candidates.len()).for_each(|position| self.blame_at(position, &mut metric));
        metric
    }

    /// The account of the nodes that the rules exclude.
    pub(super) fn screening(&self) -> AllocMetric {
        AllocMetric::clone(&self.screening.account)
    }

    /// Notes why one candidate cannot take an allocation, if it cannot.
    pub(super) fn blame(&self, node: NodeId, metric: &mut AllocMetric) {
        if let Some(position) = self.position(node) {
            self.blame_at(position, metric);
        }
    }

    fn blame_at(&self, position: usize, metric: &mut AllocMetric) {
        let Candidate { node, fit, .. } = self.candidates[position];
        match (fit, self.ranking.refusal(position)) {
            (Err(Obstacle::DistinctHosts), _) => account::filtered(metric, node, "distinct_hosts"),
            (_, Some(refusal)) => account::filtered(metric, node, &refusal),
            (Err(Obstacle::Lack(lack)), None) => account::exhausted(metric, node, &lack.words()),
            (Ok(_), None) => {}
        }
    }

    fn position(&self, node: NodeId) -> Option<usize> {
        self.candidates.binary_search_by_key(&node, |it| self.screening.machines[it.machine].id).ok()
    }

    fn best_but(&mut self, avoid: &[NodeId], rng: &mut impl Rng) -> Option<(usize, Arc<AllocatedResources>)> {
        let avoided: Vec<_> = avoid.iter().filter_map(|node| self.position(*node)).collect();
        avoided.iter().for_each(|candidate| self.ranking.set(*candidate, None));
        let mut found = None;
        // An offer that fails takes its candidate out of the ranking.
        while let (None, Some(best)) = (&found, self.ranking.best()) {
            found = self.offer(best, rng).map(|resources| (best, resources));
        }
        avoided.into_iter().for_each(|candidate| self.rank(candidate));
        found
    }

    /// Ports are looked for only on a node that would otherwise be chosen.
    fn offer(&mut self, candidate: usize, rng: &mut impl Rng) -> Option<Arc<AllocatedResources>> {
        if grant::is_uniform(self.group) {
            return Some(Arc::clone(&self.ask));
        }
        let node = self.candidates[candidate].node;
        let granted = grant::grant(self.group, node, &self.ledger.usage(node.id), rng);
        if let Err(lack) = granted {
            self.candidates[candidate].fit = Err(Obstacle::Lack(lack));
            self.rank(candidate);
        }
        granted.ok().map(Arc::new)
    }

    fn rescore(&mut self, candidate: usize) {
        self.evictions.iter_mut().for_each(|evictions| evictions.forget(candidate));
        let Candidate { node, machine, held, .. } = self.candidates[candidate];
        self.candidates[candidate].fit = self.fit(node, machine, held);
        self.rank(candidate);
    }

    fn rank(&mut self, candidate: usize) {
        self.ranking.set(candidate, self.candidates[candidate].score());
    }

    fn fit(&self, node: &Node, machine: usize, held: Option<&NodeUsage>) -> Result<Fit, Obstacle<'a>> {
        let Machine { id, capacity } = &self.screening.machines[machine];
        let residents = |scope| self.ledger.residents_on(scope, &self.group.name, *id);
        if self.rules.distinct.iter().any(|distinct| distinct.hosts && residents(distinct.scope) > 0) {
            return Err(Obstacle::DistinctHosts);
        }
        let idle = NodeUsage::default();
        let usage = self.ledger.changed_usage(*id).or(held).unwrap_or(&idle);
        let ask = match &self.amounts {
            Some(amounts) => amounts,
            None => {
                let ask = grant::with_cores(&self.ask, self.group, node, usage).map_err(Obstacle::Lack)?;
                &NodeUsage::amounts(&ask)
            }
        };
        if let Some(shortage) = usage.overflow(ask, capacity) {
            return Err(Obstacle::Lack(Lack::Capacity(shortage)));
        }
        let anti_affinity = match residents(Scope::Group) {
            0 => 0.0,
            siblings => -((f64::from(siblings) + 1.0) / f64::from(self.group.count.max(1))).min(1.0),
        };
        let fullness = binpack(capacity, usage, ask);
        let spreads =
            self.ledger.state.scheduler_settings().scheduler_algorithm == SchedulerAlgorithm::Spread;
        Ok(Fit { binpack: if spreads { 1.0 - fullness } else { fullness }, anti_affinity })
    }

    fn explain(&self, chosen: usize) -> AllocMetric {
        let others = self.ranking.top(SCORED).into_iter().filter(|candidate| *candidate != chosen);
        let scores =
            std::iter::once(chosen).chain(others).take(SCORED).map(|candidate| self.scores(candidate));
        // Going through the candidates again is worth it once, for the job that is placed one at a time.
        let account = if self.placed == 0 { self.account() } else { self.screening() };
        AllocMetric { score_meta_data: scores.collect(), ..account }
    }

    fn scores(&self, candidate: usize) -> NodeScore {
        let Candidate { node, affinity, fit, .. } = self.candidates[candidate];
        let fit = fit.unwrap_or_default();
        let parts = [
            ("binpack", Some(fit.binpack)),
            ("job-anti-affinity", Some(fit.anti_affinity)),
            ("node-affinity", self.rules.has_affinities().then_some(affinity)),
            ("allocation-spread", self.ranking.spread(candidate)),
        ];
        let scores: ByName<f64> =
            parts.into_iter().filter_map(|(name, score)| Some((name.to_owned(), score?))).collect();
        NodeScore { node_id: node.id, norm_score: scores.values().sum::<f64>() / scores.len() as f64, scores }
    }
}

/// How full the node would be. What stays free counts exponentially, so that a node which runs out of both
/// processor and memory beats one that strands much of either.
fn binpack(capacity: &NodeUsage, usage: &NodeUsage, ask: &NodeUsage) -> f64 {
    let waste = |used: u64, asked: u64, most: u64| {
        10_f64.powf(1.0 - (used as f64 + asked as f64) / most.max(1) as f64)
    };
    let waste =
        waste(usage.cpu, ask.cpu, capacity.cpu) + waste(usage.memory_mb, ask.memory_mb, capacity.memory_mb);
    ((20.0 - waste) / 18.0).clamp(0.0, 1.0)
}
