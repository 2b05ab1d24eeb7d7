//! What it takes to bring an allocation of an earlier version to the current one.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use yurta_job::{Comparison, Effect, GroupChange, OnChange, TaskGroup, compare};
use yurta_model::{Allocation, DesiredUpdates, Index, JobVersion};
use yurta_state::State;

use crate::rules::{Distinct, Rules, Shared};

/// What has to happen to an outdated allocation.
#[derive(Clone)]
pub(crate) struct Upgrade<'a> {
    pub alloc: &'a Allocation,
    /// What the edits since its version call for.
    pub change: Rc<GroupChange>,
    /// It is replaced whatever they call for, since it may not stay on its node.
    pub misplaced: bool,
}

impl Upgrade<'_> {
    pub(crate) fn effect(&self) -> Effect {
        if self.misplaced { Effect::Replace } else { self.change.effect }
    }

    /// In Nomad's terms, whatever ends a process is destructive.
    pub(crate) fn count_in(&self, updates: &mut DesiredUpdates) {
        match self.effect() {
            Effect::Restart | Effect::Replace => updates.destructive_update += 1,
            Effect::None | Effect::InPlace | Effect::Reload => updates.in_place_update += 1,
        }
    }
}

/// Judges a job's outdated allocations one after another.
pub(super) struct Upgrades<'a> {
    state: &'a State,
    version: &'a JobVersion,
    /// Each earlier version against the current one. `None` if it is no longer stored.
    comparisons: HashMap<Index, Option<Comparison<'a>>>,
    changes: HashMap<(Index, &'a str), Rc<GroupChange>>,
    on_change: OnChange,
    rules: HashMap<&'a str, Rules<'a>>,
    /// How many allocations of the current version have each value that a `distinct_*` constraint limits.
    sharers: HashMap<Shared<'a>, u32>,
}

impl<'a> Upgrades<'a> {
    pub(super) fn new(
        state: &'a State,
        version: &'a JobVersion,
        on_change: OnChange,
        allocs: impl Iterator<Item = &'a Allocation>,
    ) -> Self {
        let mut upgrades = Self {
            state,
            version,
            comparisons: HashMap::new(),
            changes: HashMap::new(),
            on_change,
            rules: HashMap::new(),
            sharers: HashMap::new(),
        };
        let live = allocs.filter(|alloc| !alloc.is_terminal());
        let (current, outdated): (Vec<_>, Vec<_>) = live.partition(|alloc| !upgrades.is_outdated(alloc));
        if !outdated.is_empty() {
            let rules = |group: &'a TaskGroup| (group.name.as_str(), Rules::new(&version.spec, group));
            upgrades.rules = version.spec.task_groups.iter().map(rules).collect();
            for alloc in current {
                let shares = upgrades.shares(alloc).unwrap_or_default();
                upgrades.count(shares);
            }
        }
        upgrades
    }

    pub(super) fn is_outdated(&self, alloc: &Allocation) -> bool {
        alloc.spec.job_modify_index != self.version.index
    }

    /// If `alloc` is to stay, it counts against those that are asked about later.
    pub(super) fn judge(&mut self, alloc: &'a Allocation) -> Upgrade<'a> {
        let change = self.change(alloc);
        let misplaced = change.effect < Effect::Replace && !self.keeps_node(alloc);
        Upgrade { alloc, change, misplaced }
    }

    fn keeps_node(&mut self, alloc: &'a Allocation) -> bool {
        let node = self.state.nodes().get(&alloc.node_id);
        let rules = self.rules.get(alloc.task_group.as_str());
        let welcome = rules.zip(node).is_some_and(|(rules, node)| rules.lets_stay(node));
        if !welcome {
            return false;
        }
        let has_room =
            |(shared, limit): &(Shared<'a>, u32)| self.sharers.get(shared).is_none_or(|n| n < limit);
        let Some(shares) = self.shares(alloc).filter(|shares| shares.iter().all(has_room)) else {
            return false;
        };
        self.count(shares);
        true
    }

    fn change(&mut self, alloc: &'a Allocation) -> Rc<GroupChange> {
        let (index, group) = (alloc.spec.job_modify_index, alloc.task_group.as_str());
        let (state, version) = (self.state, self.version);
        let against_current = || state.version_of(alloc).map(|earlier| compare(&earlier.spec, &version.spec));
        let change = || match self.comparisons.entry(index).or_insert_with(against_current) {
            Some(comparison) => comparison.group(group, self.on_change).into(),
            None => GroupChange { effect: Effect::Replace, ..GroupChange::default() }.into(),
        };
        Rc::clone(self.changes.entry((index, group)).or_insert_with(change))
    }

    /// The limited values that `alloc` has, with their limits. `None` if its node lacks one of the attributes.
    fn shares(&self, alloc: &'a Allocation) -> Option<Vec<(Shared<'a>, u32)>> {
        let node = self.state.nodes().get(&alloc.node_id)?;
        let group = alloc.task_group.as_str();
        let share = |distinct: &Distinct<'a>| Some((distinct.shared(group, node)?, distinct.limit));
        self.rules.get(group)?.distinct.iter().map(share).collect()
    }

    fn count(&mut self, shares: Vec<(Shared<'a>, u32)>) {
        // Two constraints may limit the same value, and the allocation still has it only once.
        let shared: HashSet<_> = shares.into_iter().map(|(shared, _)| shared).collect();
        shared.into_iter().for_each(|shared| *self.sharers.entry(shared).or_default() += 1);
    }
}
