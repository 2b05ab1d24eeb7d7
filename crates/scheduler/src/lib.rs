//! Decides what runs where.
//!
//! [`schedule`] turns a snapshot and an evaluation into a plan, in three steps: `reconcile` compares a job's
//! allocations with its spec, `place` finds nodes for what is missing, and `evaluations` records the result
//! and what is left to do. [`rollout::next_step`] says when a deployment is to be promoted or failed, and
//! [`forecast`] what the whole of a rollout will do.
//!
//! Nothing here does I/O or reads a clock, so the same inputs and seed always give the same plan.

pub mod drain;
mod evaluations;
mod forecast;
mod place;
mod reconcile;
pub mod regions;
mod reschedule;
pub mod rollout;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};

use rand::Rng;
use yurta_job::OnChange;
use yurta_model::{DesiredUpdates, Evaluation, Timestamp};
use yurta_state::{InPlaceUpdate, Plan, State};

pub use self::forecast::forecast;
pub use self::place::Screenings;

/// What the scheduler makes of an evaluation.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// What to write. Its first evaluation is the one that was asked about, with its result.
    pub plan: Plan,
    /// What the plan sets out to do to each group, including placements that found no node.
    pub updates: BTreeMap<String, DesiredUpdates>,
    /// A blocked evaluation was tried again and would store what is stored already, so the write can be skipped.
    pub unchanged: bool,
    /// How many of the plan's first stops are due whether or not anything is placed.
    unconditional_stops: usize,
}

impl Decision {
    /// The plan, with no more than `most` placements. If it had more, the evaluation stays open to go on with the
    /// rest, and what those would have replaced keeps running.
    pub fn into_plan(self, most: usize) -> Plan {
        let mut plan = self.plan;
        if plan.place.len() > most {
            // A placement counts only on the room that the unconditional stops and the placements up to it free.
            let spared: HashSet<_> =
                plan.place.drain(most..).filter_map(|alloc| alloc.previous_allocation).collect();
            let replaced = plan.stop.split_off(self.unconditional_stops.min(plan.stop.len()));
            plan.stop.extend(replaced.into_iter().filter(|stop| !spared.contains(&stop.alloc)));
            (plan.evals, plan.postpone) = (Vec::new(), Vec::new());
        }
        plan
    }
}

/// Plans the next step towards what the evaluation's job asks for.
///
/// The plan depends on the state alone, not on what triggered `eval`, so it also settles the job's other
/// evaluations that are due. `eval` need not be stored in `state`.
pub fn schedule(
    state: &State,
    eval: &Evaluation,
    on_change: OnChange,
    now: Timestamp,
    rng: &mut impl Rng,
) -> Decision {
    schedule_with(&mut Screenings::default(), state, eval, on_change, now, rng)
}

/// As [`schedule`], for a caller that plans many evaluations and keeps `screenings` between them.
pub fn schedule_with(
    screenings: &mut Screenings,
    state: &State,
    eval: &Evaluation,
    on_change: OnChange,
    now: Timestamp,
    rng: &mut impl Rng,
) -> Decision {
    let job = eval.job_key();
    let intent = reconcile::reconcile(state, &job, on_change, now, rng);
    let placed = place::place(state, screenings, eval, &intent, rng);

    let in_place = |&(alloc, deployment)| InPlaceUpdate { alloc, eval: eval.id, deployment };
    let mut plan = Plan {
        job_index: state.jobs().get(&job).map(|record| record.current.index),
        seen_deployment: state.latest_deployment(&job).map(|deployment| (deployment.id, deployment.status)),
        job,
        update: intent.in_place.iter().map(in_place).collect(),
        stop: intent.stops.iter().map(|(alloc, why)| why.stop(alloc)).chain(placed.replaced).collect(),
        place: placed.allocs,
        reinstate: intent.reinstated.clone(),
        ..Plan::default()
    };
    (plan.evals, plan.postpone) = evaluations::conclude(state, eval, &intent, placed.failures, now, rng);
    // These are added last, so that no evaluation is left blocked on them: a node that changes makes its own.
    let homeless = place::explain_homeless(state, screenings, &intent);
    let results = plan.evals.iter_mut().filter(|eval| eval.status != yurta_model::EvalStatus::Pending);
    results.for_each(|eval| eval.failed_tg_allocs.extend(homeless.clone()));
    plan.deployment = intent.new_deployment;
    plan.deployment_updates = intent.deployment_updates;
    Decision {
        unchanged: only_repeats(&plan, eval),
        plan,
        updates: intent.updates,
        unconditional_stops: intent.stops.len(),
    }
}

fn only_repeats(plan: &Plan, eval: &Evaluation) -> bool {
    let same =
        |result: &Evaluation| Evaluation { snapshot_index: eval.snapshot_index, ..result.clone() } == *eval;
    changes_nothing(plan) && matches!(plan.evals.as_slice(), [result] if same(result))
}

/// Whether the plan leaves all allocations and deployments as they are.
fn changes_nothing(plan: &Plan) -> bool {
    plan.place.is_empty()
        && plan.update.is_empty()
        && plan.stop.is_empty()
        && plan.postpone.is_empty()
        && plan.reinstate.is_empty()
        && plan.deployment.is_none()
        && plan.deployment_updates.is_empty()
}
