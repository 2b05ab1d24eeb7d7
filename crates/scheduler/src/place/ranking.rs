//! Keeps a group's candidate nodes in order of score while allocations come and go.
//!
//! A node's score has two parts: its own, and one that it shares with every node that has the same values on
//! all axes. Such nodes form a cohort. Nodes are ordered within their cohort and cohorts by their best node,
//! so a placement moves one node and the cohorts that share a value with it, and leaves the rest alone.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use yurta_model::Node;

use super::axis::Axis;
use super::ledger::Move;

/// A score in billionths, since floats have no order, and then a position. The least is the best.
type Rank = (Reverse<i64>, usize);

fn points(score: f64) -> i64 {
    (score * 1e9) as i64
}

/// Candidates are known by their position in the order in which they were added.
pub(super) struct Ranking<'a> {
    axes: Vec<Axis<'a>>,
    entries: Vec<Entry>,
    cohorts: Vec<Cohort>,
    by_values: HashMap<Vec<usize>, usize>,
    /// For an axis and a value on it, the cohorts that have that value.
    sharing: HashMap<(usize, usize), Vec<usize>>,
    /// The best candidate of each cohort that has one and is not full.
    leaders: BTreeSet<Rank>,
}

struct Entry {
    cohort: usize,
    /// `None` while it can take nothing.
    rank: Option<Rank>,
}

struct Cohort {
    /// One for each axis.
    values: Vec<usize>,
    members: BTreeSet<Rank>,
    leader: Option<Rank>,
}

impl<'a> Ranking<'a> {
    pub(super) fn new(axes: Vec<Axis<'a>>) -> Self {
        let (by_values, sharing) = (HashMap::new(), HashMap::new());
        Self { axes, entries: Vec::new(), cohorts: Vec::new(), by_values, sharing, leaders: BTreeSet::new() }
    }

    /// Adds the candidates, each with its score as [`Ranking::set`] takes it. Call it once.
    pub(super) fn fill<'n>(&mut self, candidates: impl Iterator<Item = (&'n Node, Option<f64>)>) {
        let mut members = Vec::<Vec<Rank>>::new();
        for (candidate, (node, score)) in candidates.enumerate() {
            let (cohort, rank) =
                (self.cohort_of(node), score.map(|score| (Reverse(points(score)), candidate)));
            members.resize_with(self.cohorts.len(), Vec::new);
            members[cohort].extend(rank);
            self.entries.push(Entry { cohort, rank });
        }
        for (cohort, members) in members.into_iter().enumerate() {
            self.cohorts[cohort].members = BTreeSet::from_iter(members);
            self.elect(cohort);
        }
    }

    fn cohort_of(&mut self, node: &Node) -> usize {
        if self.axes.is_empty() && !self.cohorts.is_empty() {
            return 0;
        }
        let values: Vec<_> = self.axes.iter_mut().map(|axis| axis.locate(node)).collect();
        *self.by_values.entry(values).or_insert_with_key(|values| {
            let cohort = self.cohorts.len();
            for value in values.iter().copied().enumerate() {
                self.sharing.entry(value).or_default().push(cohort);
            }
            self.cohorts.push(Cohort { values: values.clone(), members: BTreeSet::new(), leader: None });
            cohort
        })
    }

    /// Gives a candidate its own part of the score, or with `None` takes it out of the running.
    pub(super) fn set(&mut self, candidate: usize, score: Option<f64>) {
        let entry = &mut self.entries[candidate];
        let (cohort, rank) = (entry.cohort, score.map(|score| (Reverse(points(score)), candidate)));
        exchange(&mut self.cohorts[cohort].members, &mut entry.rank, rank);
        self.elect(cohort);
    }

    /// Counts an allocation on the axes. `node` need not be a candidate.
    pub(super) fn record(&mut self, node: &Node, way: Move) {
        let mut touched = Vec::new();
        for (position, axis) in self.axes.iter_mut().enumerate() {
            let value = axis.locate(node);
            axis.record(value, way);
            touched.extend(self.sharing.get(&(position, value)).into_iter().flatten());
        }
        touched.into_iter().for_each(|cohort| self.elect(cohort));
    }

    pub(super) fn best(&self) -> Option<usize> {
        self.leaders.first().map(|(_, candidate)| *candidate)
    }

    /// Up to `most` of the best candidates, best first.
    pub(super) fn top(&self, most: usize) -> Vec<usize> {
        let cohorts = self.leaders.iter().take(most).map(|(_, leader)| self.entries[*leader].cohort);
        let ranks = cohorts.flat_map(|cohort| {
            self.cohorts[cohort].members.iter().take(most).map(move |rank| self.overall(cohort, *rank))
        });
        ranks.collect::<BTreeSet<_>>().into_iter().take(most).map(|(_, candidate)| candidate).collect()
    }

    /// Whether the candidate can take an allocation.
    pub(super) fn is_open(&self, candidate: usize) -> bool {
        let entry = &self.entries[candidate];
        entry.rank.is_some() && self.cohorts[entry.cohort].leader.is_some()
    }

    /// The `distinct_property` limit that keeps allocations off the candidate, if one does.
    pub(super) fn refusal(&self, candidate: usize) -> Option<String> {
        self.values(self.entries[candidate].cohort).find_map(|(axis, value)| axis.refusal(value))
    }

    /// The shared part of the candidate's score, if the group has a spread.
    pub(super) fn spread(&self, candidate: usize) -> Option<f64> {
        self.axes.iter().any(Axis::is_spread).then(|| self.shared_score(self.entries[candidate].cohort))
    }

    fn values(&self, cohort: usize) -> impl Iterator<Item = (&Axis<'a>, usize)> {
        self.axes.iter().zip(self.cohorts[cohort].values.iter().copied())
    }

    fn shared_score(&self, cohort: usize) -> f64 {
        self.values(cohort).map(|(axis, value)| axis.score(value)).sum()
    }

    fn overall(&self, cohort: usize, (Reverse(own), candidate): Rank) -> Rank {
        (Reverse(own.saturating_add(points(self.shared_score(cohort)))), candidate)
    }

    fn elect(&mut self, cohort: usize) {
        let full = self.values(cohort).any(|(axis, value)| axis.is_full(value));
        let leader =
            self.cohorts[cohort].members.first().filter(|_| !full).map(|rank| self.overall(cohort, *rank));
        exchange(&mut self.leaders, &mut self.cohorts[cohort].leader, leader);
    }
}

/// Puts `new` in `slot` and in `set`, in place of what `slot` held.
fn exchange(set: &mut BTreeSet<Rank>, slot: &mut Option<Rank>, new: Option<Rank>) {
    if *slot != new {
        if let Some(old) = std::mem::replace(slot, new) {
            set.remove(&old);
        }
        set.extend(new);
    }
}
