//! Plans several evaluations so that their plans fit together and can share one sync.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use yurta_job::{Duration, OnChange};
use yurta_model::{EvalId, EvalStatus, Evaluation};
use yurta_scheduler::{Decision, Screenings};
use yurta_state::{Op, Plan, State};

use crate::ambient;
use crate::consensus::Proposal;

/// How many plans in a row may be refused before their evaluation fails.
pub(super) const MOST_REFUSALS: u32 = 5;
/// A round ends once it touches this many allocations, so that a small job soon gets its turn.
pub(super) const ROUND_ALLOCS: usize = 2048;
/// More new allocations than this would hold up other writes, and might not fit in a message between servers.
const PLAN_ALLOCS: usize = 10_000;
const FOLLOW_UP_DELAY: Duration = Duration::from_secs(30);
const FAILED_FOLLOW_UP: &str = "failed-follow-up";

/// An evaluation, and how many of its plans have been refused so far.
pub(super) struct Turn {
    pub eval: Arc<Evaluation>,
    pub refusals: u32,
}

/// What a round came to. Evaluations that it had no room for are in neither list.
#[derive(Default)]
pub(super) struct Round {
    pub plans: Vec<(EvalId, Proposal)>,
    /// Blocked evaluations for which there is still no room.
    pub still_blocked: Vec<EvalId>,
}

/// Plans each turn against `base` as the plans before it would leave it.
pub(super) fn plan_round(
    base: &State,
    turns: Vec<Turn>,
    mut schedule: impl FnMut(&State, &Evaluation) -> Decision,
) -> Round {
    let (mut expected, mut round, mut allocs) = (base.clone(), Round::default(), 0);
    let mut turns = turns.into_iter().peekable();
    while let Some(Turn { eval, refusals }) = turns.next() {
        let mut plan = if refusals >= MOST_REFUSALS {
            give_up(&expected, &eval, "maximum attempts reached: the cluster kept changing under its plans")
        } else {
            match catch_unwind(AssertUnwindSafe(|| schedule(&expected, &eval))) {
                Ok(decision) if decision.unchanged => {
                    round.still_blocked.push(eval.id);
                    continue;
                }
                Ok(decision) => decision.into_plan(PLAN_ALLOCS),
                Err(_) => {
                    give_up(&expected, &eval, "the scheduler failed on this job, which is a bug in Yurta")
                }
            }
        };
        // Other writes may take the indexes after the base, and a blocked evaluation has not seen those.
        plan.evals.iter_mut().for_each(|eval| eval.snapshot_index = eval.snapshot_index.min(base.index()));
        // The later turns are of other jobs, to which a plan that only adds matters only for the room that it takes.
        let only_adds = plan.stop.is_empty()
            && plan.update.is_empty()
            && plan.place.iter().all(|alloc| alloc.preempted_allocations.is_empty());
        allocs += plan.place.len() + plan.update.len() + plan.stop.len();
        let is_last = allocs >= ROUND_ALLOCS || turns.peek().is_none();
        if only_adds && !is_last {
            expected.set_aside(&plan.place);
        }
        let proposal = Proposal::new(Op::ApplyPlan(plan.into()));
        round.plans.push((eval.id, proposal.clone()));
        if is_last {
            break;
        }
        if !only_adds {
            // If it is refused here it will be when it is committed too, and is dealt with then.
            drop(yurta_state::apply(&mut expected, proposal.command()));
        }
    }
    round
}

/// Fails an evaluation, and leaves a later one so that its job is not forgotten.
fn give_up(state: &State, eval: &Evaluation, reason: &str) -> Plan {
    let job = eval.job_key();
    tracing::error!(eval = %eval.id, "an evaluation of {job} failed: {reason}");
    let follow_up = Evaluation {
        id: EvalId::random(&mut ambient::rng()),
        namespace: eval.namespace.clone(),
        job_id: eval.job_id.clone(),
        kind: eval.kind.clone(),
        priority: eval.priority,
        job_modify_index: eval.job_modify_index,
        triggered_by: FAILED_FOLLOW_UP.into(),
        previous_eval: Some(eval.id),
        wait_until: Some(ambient::now() + FOLLOW_UP_DELAY),
        ..Evaluation::default()
    };
    let failed = Evaluation {
        status: EvalStatus::Failed,
        status_description: reason.into(),
        next_eval: Some(follow_up.id),
        ..eval.clone()
    };
    Plan {
        job_index: state.jobs().get(&job).map(|job| job.current.index),
        seen_deployment: state.latest_deployment(&job).map(|deployment| (deployment.id, deployment.status)),
        job,
        evals: vec![failed, follow_up],
        ..Plan::default()
    }
}

/// Asks the real scheduler.
pub(super) fn schedule(
    screenings: &mut Screenings,
    state: &State,
    eval: &Evaluation,
    on_change: OnChange,
) -> Decision {
    yurta_scheduler::schedule_with(screenings, state, eval, on_change, ambient::now(), &mut ambient::rng())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::fixtures::{apply, job, node, register, register_node};

    fn schedule(state: &State, eval: &Evaluation) -> Decision {
        super::schedule(&mut Screenings::default(), state, eval, OnChange::Minimal)
    }

    /// One node with room for four allocations, and a job of three for each ID.
    fn cluster(jobs: &[&str]) -> (State, Vec<Turn>) {
        let mut state = State::default();
        apply(&mut state, register_node(node(1)));
        let ids: Vec<_> = jobs.iter().flat_map(|id| apply(&mut state, register(job(id, 3))).evals).collect();
        let turns =
            ids.iter().map(|id| Turn { eval: state.evals().get(id).unwrap().clone(), refusals: 0 }).collect();
        (state, turns)
    }

    fn commit(state: &mut State, round: Round) {
        for (_, proposal) in round.plans {
            yurta_state::apply(state, proposal.command()).unwrap();
        }
    }

    #[test]
    fn plans_of_one_round_do_not_claim_the_same_room() {
        let (mut state, turns) = cluster(&["a", "b"]);
        let (round, base) = (plan_round(&state, turns, schedule), state.index());
        commit(&mut state, round);
        assert_eq!(state.allocs().len(), 4);
        let open: Vec<_> = state.open_evals().map(|eval| (eval.status, eval.snapshot_index)).collect();
        assert_eq!(open, [(EvalStatus::Blocked, base)]);
    }

    #[test]
    fn a_huge_job_is_placed_in_parts_by_one_evaluation() {
        let (mut state, mut vast) = (State::default(), node(1));
        let has = &mut vast.node_resources;
        (has.cpu.cpu_shares, has.memory.memory_mb, has.disk.disk_mb) = (1 << 40, 1 << 40, 1 << 40);
        apply(&mut state, register_node(vast));
        let id = apply(&mut state, register(job("huge", PLAN_ALLOCS as u32 + 1))).evals[0];
        for expected in [(PLAN_ALLOCS, EvalStatus::Pending), (PLAN_ALLOCS + 1, EvalStatus::Complete)] {
            let turn = Turn { eval: state.evals().get(&id).unwrap().clone(), refusals: 0 };
            let round = plan_round(&state, vec![turn], schedule);
            commit(&mut state, round);
            assert_eq!((state.allocs().len(), state.evals().get(&id).unwrap().status), expected);
        }
    }

    #[test]
    fn a_part_of_a_plan_stops_only_what_it_replaces() {
        let mut state = State::default();
        apply(&mut state, register_node(node(1)));
        let mut spec = job("web", 4);
        spec.task_groups[0].update = None;
        // The node is full, so `apply` refuses a part that counts on room which a later one frees.
        let mut parts_of = |spec: yurta_job::Job| {
            let id = apply(&mut state, register(spec)).evals[0];
            [(); 2].map(|()| {
                let plan = schedule(&state, state.evals().get(&id).unwrap()).into_plan(3);
                let sizes = (plan.place.len(), plan.stop.len());
                apply(&mut state, Op::ApplyPlan(plan.into()));
                (sizes, state.evals().get(&id).unwrap().status)
            })
        };
        assert_eq!(parts_of(spec.clone()), [((3, 0), EvalStatus::Pending), ((1, 0), EvalStatus::Complete)]);
        spec.task_groups[0].ephemeral_disk.size_mb += 1;
        assert_eq!(parts_of(spec)[0], ((3, 3), EvalStatus::Pending));
    }

    #[test]
    fn a_panic_or_too_many_refusals_fail_only_that_evaluation() {
        let (mut state, mut turns) = cluster(&["cursed", "contended", "fine"]);
        turns[1].refusals = MOST_REFUSALS;
        let ids: Vec<_> = turns.iter().map(|turn| turn.eval.id).collect();
        let round = plan_round(&state, turns, |state, eval| {
            assert_ne!(eval.job_id, "cursed");
            schedule(state, eval)
        });
        commit(&mut state, round);
        let statuses: Vec<_> = ids.iter().map(|id| state.evals().get(id).unwrap().status).collect();
        assert_eq!(statuses, [EvalStatus::Failed, EvalStatus::Failed, EvalStatus::Complete]);
        assert_eq!(state.open_evals().filter(|eval| eval.wait_until.is_some()).count(), 2);
    }
}
