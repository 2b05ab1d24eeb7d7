//! Chooses between an allocation whose node has returned and the one that stood in for it.

use yurta_job::{Reconcile, TaskGroup};
use yurta_model::{Allocation, ClientStatus, Timestamp};
use yurta_state::State;

use super::{Ending, is_lost};

/// Whether it was given a stand-in while its node was away, and its node has now reported it.
pub(super) fn has_returned(state: &State, alloc: &Allocation) -> bool {
    has_stand_in(alloc) && alloc.client_status != ClientStatus::Unknown && ending(state, alloc).is_none()
}

/// Why an allocation that has a stand-in must end, whatever becomes of the stand-in.
pub(super) fn ending(state: &State, alloc: &Allocation) -> Option<Ending> {
    leaving(state, Some(alloc).filter(|alloc| has_stand_in(alloc))?)
}

fn has_stand_in(alloc: &Allocation) -> bool {
    alloc.next_allocation.is_some() && !alloc.is_terminal()
}

fn leaving(state: &State, alloc: &Allocation) -> Option<Ending> {
    let is_marked = alloc.desired_transition.migrate == Some(true);
    if is_lost(state, alloc) { Some(Ending::Lost) } else { is_marked.then_some(Ending::Migrated) }
}

/// The allocations that must end so that each name is held only once again.
pub(super) fn losers<'a>(state: &State, group: &TaskGroup, allocs: &[&'a Allocation]) -> Vec<&'a Allocation> {
    let strategy = group.disconnect.as_ref().map_or(Reconcile::BestScore, |policy| policy.reconcile);
    let mut returned: Vec<_> = allocs.iter().copied().filter(|alloc| has_returned(state, alloc)).collect();
    // A stand-in may have had one of its own, so the newest are compared first.
    returned.sort_by_key(|alloc| std::cmp::Reverse(alloc.create_index));
    let mut losers = Vec::<&Allocation>::new();
    for original in returned {
        let rivals = allocs.iter().copied().filter(|other| {
            other.name == original.name
                && other.create_index > original.create_index
                && other.is_canary() == original.is_canary()
                && !other.is_stopping()
                && (other.next_allocation.is_none() || has_returned(state, other))
                && !losers.iter().any(|loser| loser.id == other.id)
        });
        if let Some(stand_in) = rivals.max_by_key(|other| other.create_index) {
            losers.push(if stand_in_wins(state, strategy, original, stand_in) { original } else { stand_in });
        }
    }
    losers
}

/// The strategy speaks only when both are sound and run the same version.
fn stand_in_wins(state: &State, strategy: Reconcile, original: &Allocation, stand_in: &Allocation) -> bool {
    let is_batch = || state.version_of(stand_in).is_some_and(|version| version.spec.kind.is_batch());
    match stand_in.client_status {
        ClientStatus::Complete => return is_batch(),
        ClientStatus::Pending | ClientStatus::Running if leaving(state, stand_in).is_none() => {}
        _ => return false,
    }
    if original.spec.job_modify_index != stand_in.spec.job_modify_index {
        return true;
    }
    match strategy {
        Reconcile::KeepOriginal => false,
        Reconcile::KeepReplacement => true,
        Reconcile::LongestRunning => running_since(stand_in) < running_since(original),
        Reconcile::BestScore => {
            let rank = |alloc: &Allocation| (alloc.client_status == ClientStatus::Running, score(alloc));
            rank(stand_in) > rank(original)
        }
    }
}

/// The latest start of any of its tasks, or the end of time if it is not running.
fn running_since(alloc: &Allocation) -> Timestamp {
    let started = alloc.task_states.values().filter_map(|task| task.started_at).max();
    started.filter(|_| alloc.client_status == ClientStatus::Running).unwrap_or(Timestamp(i64::MAX))
}

/// How well its node suited it when it was placed.
fn score(alloc: &Allocation) -> Option<f64> {
    let own = alloc.metrics.score_meta_data.iter().find(|score| score.node_id == alloc.node_id);
    own.map(|score| score.norm_score)
}
