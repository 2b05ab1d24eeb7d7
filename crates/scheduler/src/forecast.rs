//! What a whole rollout will do, read off the same reconciling that carries out its first step.

use std::collections::BTreeMap;

use rand::Rng;
use yurta_job::{Escalation, GroupChange, OnChange};
use yurta_model::api::{Cohort, GroupForecast};
use yurta_model::{JobKey, Timestamp};
use yurta_state::State;

use crate::reconcile::{Upgrade, reconcile};

/// What will happen to each group of the job `key`, if every step finds room and turns out healthy.
pub fn forecast(
    state: &State,
    key: &JobKey,
    on_change: OnChange,
    now: Timestamp,
    rng: &mut impl Rng,
) -> Vec<GroupForecast> {
    let mut intent = reconcile(state, key, on_change, now, rng);
    for upgrade in &intent.later {
        let updates = intent.updates.entry(upgrade.alloc.task_group.clone()).or_default();
        updates.ignore = updates.ignore.saturating_sub(1);
        upgrade.count_in(updates);
    }
    let mut cohorts = BTreeMap::<_, BTreeMap<_, Cohort>>::new();
    for upgrade in intent.upgraded.iter().chain(&intent.later) {
        let of_group = cohorts.entry(&upgrade.alloc.task_group).or_default();
        let alike = (upgrade.alloc.spec.job_version, upgrade.misplaced);
        of_group.entry(alike).or_insert_with(|| cohort(upgrade)).allocations += 1;
    }
    let job = state.jobs().get(key).map(|job| &job.current.spec);
    let group = |(name, updates): (String, _)| {
        let spec = job.and_then(|job| job.group(&name).filter(|_| !job.kind.is_batch()));
        let max_parallel = spec.and_then(|group| group.update.as_ref()).map_or(0, |it| it.max_parallel);
        let cohorts = cohorts.remove(&name).unwrap_or_default().into_values().collect();
        GroupForecast { name, max_parallel, updates, cohorts }
    };
    intent.updates.into_iter().map(group).collect()
}

fn cohort(upgrade: &Upgrade<'_>) -> Cohort {
    let mut change = GroupChange::clone(&upgrade.change);
    if upgrade.misplaced {
        change.escalate(Escalation::Placement);
    }
    Cohort { from_version: upgrade.alloc.spec.job_version, allocations: 0, change }
}
