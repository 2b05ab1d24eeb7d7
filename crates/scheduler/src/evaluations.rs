//! Records an evaluation's result, and makes the evaluations that take up what it could not finish.

use std::collections::{BTreeMap, HashSet};

use rand::Rng;
use yurta_job::Duration;
use yurta_model::{AllocId, AllocMetric, EvalId, EvalStatus, Evaluation, Timestamp, trigger};
use yurta_state::State;

use crate::reconcile::Intent;

/// Reschedules that fall due this close together share one evaluation.
const RESCHEDULE_WINDOW: Duration = Duration::from_secs(1);

/// The evaluations to store, starting with `eval`, and the failed allocations that get a new follow-up.
pub(crate) fn conclude(
    state: &State,
    eval: &Evaluation,
    intent: &Intent<'_>,
    failures: BTreeMap<String, AllocMetric>,
    now: Timestamp,
    rng: &mut impl Rng,
) -> (Vec<Evaluation>, Vec<(AllocId, EvalId)>) {
    let others: Vec<&Evaluation> = state
        .open_evals_of_job(&eval.job_key())
        .map(AsRef::as_ref)
        .filter(|other| other.id != eval.id)
        .collect();
    let mut result = result_of(state, eval, intent, failures);
    let blocked = block(&mut result, eval, &others, rng);
    let mut followups = follow_up(&result, intent, &others, rng);
    // Where a node has run out of room, the blocked evaluation goes on instead.
    if intent.is_partial && !intent.requests.is_empty() && result.failed_tg_allocs.is_empty() {
        followups.evals.push(successor(&result, trigger::QUEUED_ALLOCS, rng));
    }

    let needless = others.iter().filter(|other| match other.status {
        EvalStatus::Blocked => result.blocked_eval != Some(other.id),
        _ if other.triggered_by == trigger::ALLOC_RESCHEDULE => !followups.kept.contains(&other.id),
        _ => other.wait_until.is_none_or(|time| time <= now),
    });
    let cancelled: Vec<_> = needless.map(|other| cancel(other, &result)).collect();
    let evals = std::iter::once(result).chain(cancelled).chain(blocked).chain(followups.evals).collect();
    (evals, followups.postponed)
}

fn result_of(
    state: &State,
    eval: &Evaluation,
    intent: &Intent<'_>,
    failures: BTreeMap<String, AllocMetric>,
) -> Evaluation {
    let queued =
        |group| failures.get(group).map_or(0, |failure| failure.coalesced_failures.saturating_add(1));
    Evaluation {
        status: EvalStatus::Complete,
        status_description: String::new(),
        deployment_id: intent.deployment,
        queued_allocations: intent.updates.keys().map(|group| (group.clone(), queued(group))).collect(),
        failed_tg_allocs: failures,
        snapshot_index: state.index(),
        ..eval.clone()
    }
}

/// Leaves the job one blocked evaluation if anything is unplaced. It is returned unless it is `result` itself.
fn block(
    result: &mut Evaluation,
    asked: &Evaluation,
    others: &[&Evaluation],
    rng: &mut impl Rng,
) -> Option<Evaluation> {
    if result.failed_tg_allocs.is_empty() {
        return None;
    }
    if asked.status == EvalStatus::Blocked {
        result.status = EvalStatus::Blocked;
        result.status_description.clone_from(&asked.status_description);
        return None;
    }
    let fresh = successor(result, trigger::QUEUED_ALLOCS, rng);
    let existing = others.iter().find(|other| other.status == EvalStatus::Blocked).copied();
    let blocked = Evaluation {
        status: EvalStatus::Blocked,
        status_description: "created to place remaining allocations".into(),
        priority: result.priority,
        job_modify_index: result.job_modify_index,
        deployment_id: result.deployment_id,
        failed_tg_allocs: result.failed_tg_allocs.clone(),
        queued_allocations: result.queued_allocations.clone(),
        snapshot_index: result.snapshot_index,
        ..existing.cloned().unwrap_or(fresh)
    };
    result.blocked_eval = Some(blocked.id);
    Some(blocked)
}

#[derive(Default)]
struct Followups {
    evals: Vec<Evaluation>,
    postponed: Vec<(AllocId, EvalId)>,
    /// Stored evaluations that a failed allocation still waits for.
    kept: HashSet<EvalId>,
}

fn follow_up(
    result: &Evaluation,
    intent: &Intent<'_>,
    others: &[&Evaluation],
    rng: &mut impl Rng,
) -> Followups {
    let open: HashSet<_> = others.iter().map(|other| other.id).collect();
    let mut followups = Followups::default();
    let mut waiting = Vec::new();
    for &(alloc, due) in &intent.postponed {
        match alloc.followup_eval_id.filter(|id| open.contains(id)) {
            Some(id) => _ = followups.kept.insert(id),
            None => waiting.push((due, alloc.id)),
        }
    }
    // Latest first, so that each evaluation waits for the last allocation in its window.
    waiting.sort_unstable_by(|a, b| b.cmp(a));
    let mut window: Option<(Timestamp, EvalId)> = None;
    for (due, alloc) in waiting {
        let (_, id) =
            *window.insert(window.filter(|(end, _)| *end - due <= RESCHEDULE_WINDOW).unwrap_or_else(|| {
                let eval = Evaluation {
                    status_description: "created for delayed rescheduling".into(),
                    wait_until: Some(due),
                    ..successor(result, trigger::ALLOC_RESCHEDULE, rng)
                };
                let id = eval.id;
                followups.evals.push(eval);
                (due, id)
            }));
        followups.postponed.push((alloc, id));
    }
    followups
}

fn successor(eval: &Evaluation, triggered_by: &str, rng: &mut impl Rng) -> Evaluation {
    Evaluation {
        id: EvalId::random(rng),
        namespace: eval.namespace.clone(),
        priority: eval.priority,
        kind: eval.kind.clone(),
        triggered_by: triggered_by.to_owned(),
        job_id: eval.job_id.clone(),
        job_modify_index: eval.job_modify_index,
        previous_eval: Some(eval.id),
        ..Evaluation::default()
    }
}

/// A command may be following the cancelled evaluation, so it learns of the deployment and of any failure.
fn cancel(needless: &Evaluation, result: &Evaluation) -> Evaluation {
    let still_blocked = (result.status == EvalStatus::Blocked).then_some(result.id);
    Evaluation {
        status: EvalStatus::Canceled,
        status_description: "canceled after more recent eval was processed".into(),
        deployment_id: result.deployment_id,
        failed_tg_allocs: result.failed_tg_allocs.clone(),
        blocked_eval: result.blocked_eval.or(still_blocked),
        snapshot_index: result.snapshot_index,
        ..needless.clone()
    }
}
