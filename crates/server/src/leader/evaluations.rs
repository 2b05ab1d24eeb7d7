//! The loop that turns open evaluations into committed plans.

use std::sync::Arc;

use yurta_model::EvalId;
use yurta_scheduler::Screenings;
use yurta_state::{Change, State};

use super::planning::{MOST_REFUSALS, Turn, plan_round, schedule};
use super::queue::Queue;
use super::{Host, RETRY_DELAY, sleep_until};
use crate::{Topic, WriteError, ambient, off_thread};

/// The most evaluations that are planned and proposed together.
const ROUND_EVALS: usize = 256;

pub(super) async fn run(server: &dyn Host) {
    let config = server.config();
    if config.num_schedulers == Some(0) {
        return tracing::warn!("scheduling is turned off in the configuration, so evaluations stay pending");
    }
    let changed =
        server.view().feed(|change| if let Change::Eval { id, .. } = change { Some(*id) } else { None });
    let mut capacity = server.view().watch([Topic::Capacity]);
    let (mut queue, mut screenings) = (Queue::default(), Screenings::default());
    server.snapshot().open_evals().for_each(|eval| queue.observe(eval.id, Some(eval)));
    // The last round's base, if a plan in it was refused: the others left room for a plan that never came to be.
    let mut doubtful = None;
    loop {
        let (ids, state) = (changed.take(), server.snapshot());
        ids.into_iter().for_each(|id| queue.observe(id, state.evals().get(&id).map(Arc::as_ref)));
        if let Some(base) = doubtful.take() {
            queue.unblock_since(&state, base);
        }
        queue.release(&state, ambient::now());
        let paused = state.scheduler_settings().pause_eval_broker;
        let front = if paused { Vec::new() } else { queue.front(&state, ROUND_EVALS) };
        if front.is_empty() {
            drop(state);
            tokio::select! {
                biased;
                () = changed.changed() => {}
                () = capacity.changed() => {}
                () = sleep_until(queue.next_due()) => {}
            }
            continue;
        }
        let turns = front.into_iter().map(|eval| Turn { refusals: queue.refusals(eval.id), eval }).collect();
        let base = state.index();
        doubtful = (!carry_out(server, &mut queue, &mut screenings, state, turns).await).then_some(base);
    }
}

/// Plans one round and commits it. Returns whether every plan took effect.
async fn carry_out(
    server: &dyn Host,
    queue: &mut Queue,
    screenings: &mut Screenings,
    state: Arc<State>,
    turns: Vec<Turn>,
) -> bool {
    let base = state.index();
    let on_change = server.config().on_change;
    let mut lent = std::mem::take(screenings);
    let plan =
        move || (plan_round(&state, turns, |state, eval| schedule(&mut lent, state, eval, on_change)), lent);
    let round = match off_thread(plan).await {
        Ok((round, lent)) => {
            *screenings = lent;
            round
        }
        Err(error) => {
            tracing::error!(%error, "planning failed");
            tokio::time::sleep(RETRY_DELAY.to_std()).await;
            return true;
        }
    };
    round.still_blocked.into_iter().for_each(|id| queue.block(id, base));
    let (ids, proposals): (Vec<_>, Vec<_>) = round.plans.into_iter().unzip();
    let mut whole = true;
    // There is no deadline: planning again while a plan may yet commit would be wasted work.
    for (id, result) in ids.into_iter().zip(server.propose(proposals).await) {
        if let Err(error) = result {
            whole = false;
            try_again(queue, id, &error);
        }
    }
    whole
}

/// The evaluation is still ready, so unless it is delayed the next round plans it again.
fn try_again(queue: &mut Queue, id: EvalId, error: &WriteError) {
    tracing::debug!(eval = %id, %error, "a plan did not take effect");
    if !matches!(error, WriteError::Refused(_)) || queue.count_refusal(id) > MOST_REFUSALS {
        queue.delay(id, ambient::now() + RETRY_DELAY);
    }
}
