//! Finds nodes for the allocations that reconciling asks for.

mod account;
mod axis;
mod grant;
mod ledger;
mod placer;
mod preempt;
mod ranking;
mod screening;

use std::collections::BTreeMap;

use rand::Rng;
use yurta_model::{AllocHealth, AllocId, AllocMetric, Allocation, ClientStatus, Evaluation};
use yurta_state::{State, Stop};

use self::ledger::{Ledger, Move};
use self::placer::{Choice, Placer, Preference};
pub use self::screening::Screenings;
use crate::reconcile::{Intent, Request};
use crate::reschedule;

/// A replacement can free what an earlier request lacked, so those are tried again, up to this many times.
const ROUNDS: usize = 4;

/// What became of the requests.
#[derive(Default)]
pub(crate) struct Placed {
    pub allocs: Vec<Allocation>,
    /// The allocations that end because their replacements found a node.
    pub replaced: Vec<Stop>,
    /// By group, the account of the first request that found no node, with the others counted.
    pub failures: BTreeMap<String, AllocMetric>,
}

/// Places as many of the intent's requests as fit. What the same plan stops counts as free.
pub(crate) fn place<'a>(
    state: &'a State,
    screenings: &mut Screenings,
    eval: &Evaluation,
    intent: &Intent<'a>,
    rng: &mut impl Rng,
) -> Placed {
    let mut placed = Placed::default();
    if intent.requests.is_empty() {
        return placed;
    }
    let mut ledger = Ledger::new(state, &eval.job_key());
    for (alloc, _) in intent.stops.iter().filter(|(alloc, _)| !alloc.is_terminal()) {
        ledger.record(&alloc.task_group, alloc.node_id, &alloc.allocated_resources, Move::Out);
    }
    let batch_of = |request: &Request<'a>| {
        let has_own_volume = request.group.volumes.values().any(|volume| volume.per_alloc);
        (&request.group.name, request.version.index, has_own_volume.then_some(request.index))
    };
    let mut waiting: Vec<_> = intent.requests.iter().collect();
    waiting.sort_by_key(|request| batch_of(request));
    for _ in 0..ROUNDS {
        let replaced_before = placed.replaced.len();
        placed.failures.clear();
        for batch in std::mem::take(&mut waiting).chunk_by(|a, b| batch_of(a) == batch_of(b)) {
            let Some(first) = batch.first() else { continue };
            let mut placer =
                Placer::new(&mut ledger, screenings, &first.version.spec, first.group, first.index);
            waiting.extend(batch.iter().filter(|request| !placed.attempt(&mut placer, request, eval, rng)));
        }
        if waiting.is_empty() || placed.replaced.len() == replaced_before {
            break;
        }
    }
    placed
}

/// By group, why no node suits it.
pub(crate) fn explain_homeless(
    state: &State,
    screenings: &mut Screenings,
    intent: &Intent<'_>,
) -> BTreeMap<String, AllocMetric> {
    let explain = |&(version, group): &(&yurta_model::JobVersion, &yurta_job::TaskGroup)| {
        let mut ledger = Ledger::new(state, &yurta_model::JobKey::of(&version.spec));
        (group.name.clone(), Placer::new(&mut ledger, screenings, &version.spec, group, 0).account())
    };
    intent.homeless.iter().map(explain).collect()
}

impl Placed {
    /// Whether the request found a node. If not, the allocation that it would replace keeps running.
    fn attempt(
        &mut self,
        placer: &mut Placer<'_, '_>,
        request: &Request<'_>,
        eval: &Evaluation,
        rng: &mut impl Rng,
    ) -> bool {
        let ending = request.previous.zip(request.ends_previous);
        let yielding = ending.map(|(previous, _)| previous).filter(|previous| !previous.is_terminal());
        if let Some(previous) = yielding {
            placer.record(previous.node_id, &previous.allocated_resources, Move::Out);
        }
        let preference = Preference { only: request.node, ..preference(request) };
        if let Some(choice) = placer.place(&preference, rng) {
            self.allocs.push(allocation(request, choice, eval, AllocId::random(rng)));
            self.replaced.extend(ending.map(|(previous, why)| why.stop(previous)));
            return true;
        }
        match self.failures.get_mut(&request.group.name) {
            Some(failure) => failure.coalesced_failures += 1,
            None if request.node.is_some() => {
                _ = self.failures.insert(request.group.name.clone(), placer.screening())
            }
            None => _ = self.failures.insert(request.group.name.clone(), placer.account()),
        }
        if let Some((node, failure)) = request.node.zip(self.failures.get_mut(&request.group.name)) {
            placer.blame(node, failure);
        }
        if let Some(previous) = yielding {
            placer.record(previous.node_id, &previous.allocated_resources, Move::In);
        }
        false
    }
}

/// A sticky disk stays where its data is. Otherwise a failed allocation shuns the nodes that it has failed on.
fn preference(request: &Request<'_>) -> Preference {
    let Some(previous) = request.previous else { return Preference::default() };
    let disk = &request.group.ephemeral_disk;
    let mut preference = Preference::default();
    if disk.sticky || disk.migrate {
        preference.stay_on = Some(previous.node_id);
    }
    if previous.client_status == ClientStatus::Failed {
        let earlier = reschedule::history(previous).iter().map(|event| event.prev_node_id);
        preference.avoid = earlier.chain([previous.node_id]).collect();
    }
    preference
}

fn allocation(request: &Request<'_>, choice: Choice<'_>, eval: &Evaluation, id: AllocId) -> Allocation {
    let job = &request.version.spec;
    Allocation {
        id,
        namespace: job.namespace.clone(),
        eval_id: eval.id,
        name: Allocation::name_for(&job.id, &request.group.name, request.index),
        node_id: choice.node.id,
        node_name: choice.node.name.clone(),
        job_id: job.id.clone(),
        task_group: request.group.name.clone(),
        spec: request.version.into(),
        allocated_resources: choice.resources,
        metrics: choice.metrics,
        preempted_allocations: choice.victims,
        previous_allocation: request.previous.map(|previous| previous.id),
        deployment_id: request.deployment,
        deployment_status: request.canary.then(|| AllocHealth { canary: true, ..AllocHealth::default() }),
        reschedule_tracker: request.tracker.clone(),
        ..Allocation::default()
    }
}
