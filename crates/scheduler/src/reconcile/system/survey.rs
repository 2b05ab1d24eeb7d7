//! Sorts the nodes by what a group of a system or sysbatch job has on them, and stops what must go.

use std::cmp::Reverse;
use std::collections::HashMap;

use yurta_job::{Effect, TaskGroup};
use yurta_model::{Allocation, ClientStatus, Node, NodeStatus};

use super::{Sweep, suits};
use crate::reconcile::{Ending, Upgrade, is_lost};
use crate::rules::Rules;

/// For one plan. It keeps a huge `count` from being multiplied by the number of nodes.
const MOST_PER_NODE: usize = 1024;

#[derive(Default)]
pub(super) struct Survey<'a> {
    /// Live allocations of the current version.
    pub current: Vec<&'a Allocation>,
    /// Live allocations of earlier versions that can be brought to the current one.
    pub outdated: Vec<Upgrade<'a>>,
    pub vacancies: Vec<Vacancy<'a>>,
    /// How many allocations have no part in the rollout: they have finished, or their node cannot take part.
    pub left_alone: u32,
}

/// A place on a node that suits the group. Only a sysbatch job can have more than one on each.
#[derive(Clone, Copy)]
pub(super) struct Vacancy<'a> {
    pub node: &'a Node,
    pub index: u32,
    /// The last allocation that it had.
    pub previous: Option<&'a Allocation>,
}

impl<'a> Sweep<'a> {
    pub(super) fn survey(
        &mut self,
        group: &'a TaskGroup,
        rules: &Rules<'a>,
        allocs: &[&'a Allocation],
    ) -> Survey<'a> {
        let mut allocs: Vec<_> =
            allocs.iter().copied().filter(|alloc| alloc.next_allocation.is_none()).collect();
        allocs.sort_by_key(|alloc| (alloc.is_terminal(), Reverse(alloc.create_index)));
        let (mut survey, mut latest) = (Survey::default(), HashMap::new());
        for alloc in allocs {
            let seat = (alloc.node_id, alloc.name_index());
            if latest.contains_key(&seat) {
                if !alloc.is_terminal() {
                    self.dismiss(group, rules, alloc, Ending::NotNeeded);
                }
                continue;
            }
            let is_filled = match alloc.is_terminal() {
                true => self.is_done(alloc),
                false => self.keep(group, rules, alloc, &mut survey),
            };
            survey.left_alone += u32::from(is_filled && alloc.is_terminal());
            latest.insert(seat, (alloc, is_filled));
        }
        for node in self.state.nodes().values().filter(|node| suits(rules, node)) {
            let vacancy = |index| match latest.get(&(node.id, index)) {
                Some((_, true)) => None,
                last => Some(Vacancy { node, index, previous: last.map(|(alloc, _)| *alloc) }),
            };
            let mut vacancies = (0..group.count).filter_map(vacancy);
            survey.vacancies.extend(vacancies.by_ref().take(MOST_PER_NODE));
            self.intent.is_partial |= vacancies.next().is_some();
        }
        survey
    }

    /// Each version of a sysbatch job gets one try on each node.
    fn is_done(&self, alloc: &Allocation) -> bool {
        self.version.spec.kind.is_batch()
            && (!alloc.is_stopping() || alloc.is_abandoned())
            && !self.upgrades.is_outdated(alloc)
            && alloc.client_status != ClientStatus::Lost
            && alloc.desired_transition.force_reschedule != Some(true)
    }

    /// Adds a live allocation to the survey, or stops it. Returns whether its node needs no other.
    fn keep(
        &mut self,
        group: &'a TaskGroup,
        rules: &Rules<'a>,
        alloc: &'a Allocation,
        survey: &mut Survey<'a>,
    ) -> bool {
        let node = self.state.nodes().get(&alloc.node_id).filter(|_| !is_lost(self.state, alloc));
        let ending = match node {
            None => Ending::Lost,
            Some(_) if alloc.desired_transition.migrate == Some(true) => Ending::Migrated,
            Some(node) if alloc.name_index() >= group.count || !rules.lets_stay(node) => Ending::NotNeeded,
            Some(node)
                if node.status != NodeStatus::Ready || alloc.client_status == ClientStatus::Unknown =>
            {
                survey.left_alone += 1;
                return true;
            }
            Some(_) if !self.upgrades.is_outdated(alloc) => {
                survey.current.push(alloc);
                return true;
            }
            Some(node) => match self.upgrades.judge(alloc) {
                upgrade if upgrade.misplaced => Ending::NotNeeded,
                upgrade if upgrade.effect() < Effect::Replace || suits(rules, node) => {
                    survey.outdated.push(upgrade);
                    return true;
                }
                // It is replaced once its node takes work again.
                _ if !node.takes_work() => {
                    survey.left_alone += 1;
                    return true;
                }
                _ => Ending::NotNeeded,
            },
        };
        self.dismiss(group, rules, alloc, ending);
        ending == Ending::Migrated && alloc.is_abandoned() && self.is_done(alloc)
    }

    fn dismiss(&mut self, group: &'a TaskGroup, rules: &Rules<'a>, alloc: &'a Allocation, ending: Ending) {
        if let Some(node) = self.state.nodes().get(&alloc.node_id) {
            self.census.count(&group.name, rules, node, -1);
        }
        self.intent.stops.push((alloc, ending));
        self.updates(group).stop += 1;
    }
}
