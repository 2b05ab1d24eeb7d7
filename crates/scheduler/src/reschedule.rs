//! Whether and when a failed allocation is replaced.

use std::sync::Arc;

use yurta_job::{DelayFunction, Duration, ReschedulePolicy, TaskGroup};
use yurta_model::{Allocation, EvalStatus, Evaluation, RescheduleEvent, RescheduleTracker, Timestamp};
use yurta_state::State;

/// How many past failures an allocation remembers, besides those that count against its attempts.
const REMEMBERED: usize = 5;

/// When `alloc`'s replacement is due, or `None` if its policy allows no more.
pub(crate) fn due(state: &State, alloc: &Allocation, policy: &ReschedulePolicy) -> Option<Timestamp> {
    // A time that has been promised stands, even though later writes move the allocation's own times.
    let followup = alloc.followup_eval_id.and_then(|id| state.evals().get(&id));
    // One from before its node returned was for a stand-in.
    let returned = alloc.alloc_states.last().and_then(|change| change.time).unwrap_or_default();
    let stands = |eval: &&Arc<Evaluation>| eval.status != EvalStatus::Failed && eval.create_time >= returned;
    let promised = followup.filter(stands).and_then(|eval| eval.wait_until);
    promised.or_else(|| has_attempts(alloc, policy).then(|| failed_at(alloc) + delay(alloc, policy)))
}

/// When an allocation whose node is away gets a stand-in, or `None` if it is to have none.
pub(crate) fn stand_in_due(state: &State, alloc: &Allocation, group: &TaskGroup) -> Option<Timestamp> {
    let policy = group.reschedule_policy.as_ref()?;
    let since =
        alloc.unknown_since().filter(|_| state.wants_stand_in(alloc) && has_attempts(alloc, policy))?;
    Some(since + policy.delay)
}

/// Whether the policy allows one more replacement of `alloc`.
pub(crate) fn has_attempts(alloc: &Allocation, policy: &ReschedulePolicy) -> bool {
    let since = failed_at(alloc) - policy.interval;
    let used = history(alloc).iter().filter(|event| event.reschedule_time > since).count();
    policy.unlimited || used < policy.attempts as usize
}

/// The history that the replacement of `alloc` starts with.
pub(crate) fn tracker(
    alloc: &Allocation,
    policy: Option<&ReschedulePolicy>,
    now: Timestamp,
) -> RescheduleTracker {
    let counted = |event: &RescheduleEvent| {
        policy.is_some_and(|policy| !policy.unlimited && event.reschedule_time > now - policy.interval)
    };
    let past = history(alloc);
    let recent = past.len().saturating_sub(REMEMBERED);
    let kept = past.iter().enumerate().filter(|(position, event)| *position >= recent || counted(event));
    let latest = RescheduleEvent {
        reschedule_time: now,
        prev_alloc_id: alloc.id,
        prev_node_id: alloc.node_id,
        delay: policy.map_or(Duration::ZERO, |policy| delay(alloc, policy)),
    };
    let events = kept.map(|(_, event)| event.clone()).chain([latest]).collect();
    RescheduleTracker { events, last_reschedule: "ok".into() }
}

/// The failures that led to `alloc`, oldest first.
pub(crate) fn history(alloc: &Allocation) -> &[RescheduleEvent] {
    alloc.reschedule_tracker.as_ref().map_or(&[], |tracker| &tracker.events)
}

/// A node's clock may run ahead, so the time of its report is the latest that is believed.
fn failed_at(alloc: &Allocation) -> Timestamp {
    let finished = alloc.task_states.values().filter_map(|task| task.finished_at).max();
    finished.map_or(alloc.modify_time, |time| time.min(alloc.modify_time))
}

fn delay(alloc: &Allocation, policy: &ReschedulePolicy) -> Duration {
    let mut past = history(alloc).iter().rev();
    let Some(last) = past.next() else { return policy.delay };
    let longest = policy.max_delay.max(policy.delay);
    // Having run for longer than the longest wait, it has earned a fresh start.
    if failed_at(alloc) - last.reschedule_time > longest {
        return policy.delay;
    }
    let growth = match policy.delay_function {
        DelayFunction::Constant => return policy.delay,
        DelayFunction::Exponential => last.delay,
        // A longer delay before a shorter one belongs to the series before a fresh start.
        DelayFunction::Fibonacci => {
            past.next().map(|event| event.delay).filter(|before| *before <= last.delay).unwrap_or_default()
        }
    };
    Duration::from_nanos(last.delay.as_nanos().saturating_add(growth.as_nanos())).clamp(policy.delay, longest)
}
