//! Which evaluations are planned next. This is an index of the state, and a new leader builds it afresh.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use yurta_model::{EvalId, EvalStatus, Evaluation, Index, Timestamp};
use yurta_state::State;

use super::planning::ROUND_ALLOCS;

/// An open evaluation's place. The order of the variants is the order of the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// Highest priority first, and then oldest first.
    Ready(Reverse<i32>, Index),
    Delayed(Timestamp),
    /// Until the capacity index has passed this.
    Blocked(Index),
}

const FIRST_ID: EvalId = EvalId::from_u128(0);
/// The most allocations that a small job has.
const SMALL_JOB: usize = 32;

/// About how many allocations the job of `eval` asks for.
fn size(state: &State, eval: &Evaluation) -> usize {
    let Some(job) = state.jobs().get(&eval.job_key()).map(|job| &job.current.spec) else { return 0 };
    let count: usize = job.task_groups.iter().map(|group| group.count as usize).sum();
    if job.kind.is_system() { count.saturating_mul(state.nodes().len()) } else { count }
}

impl Place {
    fn ready(eval: &Evaluation) -> Self {
        Self::Ready(Reverse(eval.priority), eval.create_index)
    }
}

#[derive(Default)]
pub(super) struct Queue {
    places: HashMap<EvalId, Place>,
    order: BTreeSet<(Place, EvalId)>,
    /// How many plans in a row have been refused for each evaluation.
    refusals: HashMap<EvalId, u32>,
}

impl Queue {
    /// Takes note of an evaluation that was stored, changed or removed.
    pub(super) fn observe(&mut self, id: EvalId, eval: Option<&Evaluation>) {
        self.refusals.remove(&id);
        let place = eval.and_then(|eval| match (eval.status, eval.wait_until) {
            (EvalStatus::Pending, None) => Some(Place::ready(eval)),
            (EvalStatus::Pending, Some(time)) => Some(Place::Delayed(time)),
            (EvalStatus::Blocked, _) => Some(Place::Blocked(eval.snapshot_index)),
            _ => None,
        });
        self.put(id, place);
    }

    /// Makes ready each evaluation whose time has come, or which might fit now.
    pub(super) fn release(&mut self, state: &State, now: Timestamp) {
        let due = self.delayed().take_while(|(time, _)| *time <= now).map(|(_, id)| id);
        let hopeful = self
            .order
            .range((Place::Blocked(0), FIRST_ID)..(Place::Blocked(state.capacity_index()), FIRST_ID));
        for id in due.chain(hopeful.map(|(_, id)| *id)).collect::<Vec<_>>() {
            self.put(id, state.evals().get(&id).map(|eval| Place::ready(eval)));
        }
    }

    /// The first ready evaluations, no two of one job. They stay ready until they are observed again or moved.
    pub(super) fn front(&self, state: &State, most: usize) -> Vec<Arc<Evaluation>> {
        let ready = self.order.iter().take_while(|(place, _)| matches!(place, Place::Ready(..)));
        let evals = || {
            ready
                .clone()
                .filter_map(|(_, id)| state.evals().get(id))
                .filter(|eval| !eval.status.is_terminal())
        };
        // When more is waiting than one round takes, small jobs pass the large ones of their priority.
        let is_jammed = evals().take(most).map(|eval| size(state, eval)).sum::<usize>() > 2 * ROUND_ALLOCS;
        let priority = evals().next().filter(|_| is_jammed).map(|eval| eval.priority);
        let passing = evals()
            .take_while(|eval| Some(eval.priority) == priority)
            .filter(|eval| size(state, eval) <= SMALL_JOB)
            .take(ROUND_ALLOCS / 2 / SMALL_JOB);
        let mut jobs = HashSet::new();
        passing.chain(evals()).filter(|eval| jobs.insert(eval.job_key())).take(most).cloned().collect()
    }

    /// When the first delayed evaluation is due.
    pub(super) fn next_due(&self) -> Option<Timestamp> {
        self.delayed().next().map(|(time, _)| time)
    }

    pub(super) fn delay(&mut self, id: EvalId, until: Timestamp) {
        self.put(id, Some(Place::Delayed(until)));
    }

    /// Leaves an evaluation alone until there is capacity that the state at `seen` did not have.
    pub(super) fn block(&mut self, id: EvalId, seen: Index) {
        self.put(id, Some(Place::Blocked(seen)));
    }

    /// Counts one more refused plan, and returns how many there have been in a row.
    pub(super) fn count_refusal(&mut self, id: EvalId) -> u32 {
        let count = self.refusals.entry(id).or_default();
        *count = count.saturating_add(1);
        *count
    }

    pub(super) fn refusals(&self, id: EvalId) -> u32 {
        self.refusals.get(&id).copied().unwrap_or_default()
    }

    /// Gives each blocked evaluation that has seen `index` another try.
    pub(super) fn unblock_since(&mut self, state: &State, index: Index) {
        for (_, id) in self.order.range((Place::Blocked(index), FIRST_ID)..).copied().collect::<Vec<_>>() {
            self.put(id, state.evals().get(&id).map(|eval| Place::ready(eval)));
        }
    }

    fn delayed(&self) -> impl Iterator<Item = (Timestamp, EvalId)> {
        let from = self.order.range((Place::Delayed(Timestamp(i64::MIN)), FIRST_ID)..);
        from.map_while(|(place, id)| if let Place::Delayed(time) = place { Some((*time, *id)) } else { None })
    }

    fn put(&mut self, id: EvalId, place: Option<Place>) {
        if let Some(old) = self.places.remove(&id) {
            self.order.remove(&(old, id));
        }
        if let Some(place) = place {
            self.places.insert(id, place);
            self.order.insert((place, id));
        }
    }
}

#[cfg(test)]
mod tests {
    use yurta_model::JobKey;
    use yurta_state::{Op, Plan};

    use super::*;
    use crate::tests::fixtures::{apply, job, node, register, register_node};

    fn eval(id: u128, job: &str, priority: i32) -> Evaluation {
        Evaluation { id: EvalId::from_u128(id), job_id: job.into(), priority, ..Evaluation::default() }
    }

    fn queue_of(evals: impl IntoIterator<Item = Evaluation>) -> (State, Queue) {
        let (mut state, mut queue) = (State::default(), Queue::default());
        for eval in evals {
            let plan = Plan { job: JobKey::default(), evals: vec![eval], ..Plan::default() };
            apply(&mut state, Op::ApplyPlan(plan.into()));
        }
        state.open_evals().for_each(|eval| queue.observe(eval.id, Some(eval)));
        (state, queue)
    }

    fn front(queue: &mut Queue, state: &State, now: i64) -> Vec<EvalId> {
        queue.release(state, Timestamp(now));
        queue.front(state, 10).iter().map(|eval| eval.id).collect()
    }

    #[test]
    fn priority_comes_before_age_and_a_job_gets_one_turn() {
        let (state, mut queue) =
            queue_of([eval(4, "a", 50), eval(3, "b", 50), eval(2, "a", 50), eval(9, "c", 80)]);
        assert_eq!(front(&mut queue, &state, 0), [9, 4, 3].map(EvalId::from_u128));
    }

    #[test]
    fn a_small_job_passes_large_ones_only_in_a_jam() {
        for (large, expected) in [(100, ["a", "b", "c"]), (5000, ["c", "a", "b"])] {
            let (mut state, mut queue) = (State::default(), Queue::default());
            for (id, count) in [("a", large), ("b", large), ("c", 1)] {
                apply(&mut state, register(job(id, count)));
            }
            state.open_evals().for_each(|eval| queue.observe(eval.id, Some(eval)));
            let jobs: Vec<_> = queue.front(&state, 10).iter().map(|eval| eval.job_id.clone()).collect();
            assert_eq!(jobs, expected);
        }
    }

    #[test]
    fn a_delayed_evaluation_waits_for_its_time() {
        let (state, mut queue) =
            queue_of([Evaluation { wait_until: Some(Timestamp(7)), ..eval(1, "a", 50) }]);
        assert_eq!((front(&mut queue, &state, 6).len(), queue.next_due()), (0, Some(Timestamp(7))));
        assert_eq!((front(&mut queue, &state, 7).len(), queue.next_due()), (1, None));
    }

    #[test]
    fn a_blocked_evaluation_waits_for_capacity_that_it_has_not_seen() {
        let blocked = Evaluation { status: EvalStatus::Blocked, snapshot_index: 1, ..eval(1, "a", 50) };
        let (mut state, mut queue) = queue_of([blocked.clone()]);
        assert_eq!(front(&mut queue, &state, 0), []);
        apply(&mut state, register_node(node(1)));
        assert_eq!(front(&mut queue, &state, 0), [blocked.id]);
        queue.block(blocked.id, state.index());
        assert_eq!(front(&mut queue, &state, 0), []);
        queue.unblock_since(&state, state.index());
        assert_eq!(front(&mut queue, &state, 0), [blocked.id]);
        queue.observe(blocked.id, None);
        assert!(queue.places.is_empty() && queue.order.is_empty());
    }
}
