//! Evicts the allocations whose room a plan gives to others.

use std::collections::BTreeSet;

use yurta_model::{AllocId, Allocation, DesiredStatus, trigger};

use super::Write;

pub(super) fn victims(placed: &[Allocation]) -> impl Iterator<Item = &AllocId> {
    placed.iter().flat_map(|alloc| &alloc.preempted_allocations)
}

impl Write<'_> {
    /// Each job that loses an allocation is evaluated, to find it another place.
    pub(super) fn evict_for(&mut self, placed: &[Allocation]) {
        let mut jobs = BTreeSet::new();
        for Allocation { id, preempted_allocations, .. } in placed {
            for victim in preempted_allocations {
                self.instruct_alloc(*victim, |victim| {
                    victim.desired_status = DesiredStatus::Evict;
                    victim.desired_description = format!("Preempted by alloc ID {id}");
                    victim.preempted_by_allocation = Some(*id);
                    jobs.insert(victim.job_key());
                });
            }
        }
        jobs.iter().for_each(|job| self.evaluate(job, trigger::PREEMPTION, |_| ()));
    }
}
