//! Rules for updates, migration, restarts, rescheduling and disconnection.

use super::At;
use crate::{
    DelayFunction, Disconnect, Duration, HealthCheck, JobKind, MigrateStrategy, ReschedulePolicy,
    RestartMode, RestartPolicy, TaskGroup, UpdateStrategy,
};

const SHORTEST_WAIT: Duration = Duration::from_secs(5);

pub(super) fn check(group: &TaskGroup, kind: JobKind, at: &At<'_>) {
    check_restart(&group.restart_policy, &at.field("RestartPolicy"));
    if let Some(update) = &group.update {
        at.field("Update").require(!kind.is_batch(), format_args!("is not for {kind} jobs"));
        check_update(update, &at.field("Update"));
        let all_at_once = kind == JobKind::Service && group.count > 1 && update.max_parallel > group.count;
        let message = "is more than the count, so an update may replace all allocations at once";
        at.field("Update").field("MaxParallel").warn_if(all_at_once && group.scaling.is_none(), message);
    }
    if let Some(migrate) = &group.migrate {
        at.field("Migrate").require(kind == JobKind::Service, format_args!("is not for {kind} jobs"));
        check_migrate(migrate, &at.field("Migrate"));
    }
    match &group.reschedule_policy {
        Some(_) if kind.is_system() => {
            at.field("ReschedulePolicy").error(format_args!("is not for {kind} jobs"), None)
        }
        Some(policy) if policy.is_enabled() => check_reschedule(policy, &at.field("ReschedulePolicy")),
        Some(_) | None => {}
    }
    group
        .disconnect
        .iter()
        .for_each(|disconnect| check_disconnect(disconnect, kind, &at.field("Disconnect")));
}

fn check_update(update: &UpdateStrategy, at: &At<'_>) {
    let UpdateStrategy { min_healthy_time, healthy_deadline, progress_deadline, .. } = *update;
    at.field("Stagger").positive(update.stagger);
    at.field("MinHealthyTime").not_negative(min_healthy_time);
    at.field("HealthyDeadline").positive(healthy_deadline);
    at.field("ProgressDeadline").not_negative(progress_deadline);
    at.field("AutoPromote")
        .require(!update.auto_promote || update.canary > 0, "needs a `canary` of at least 1");
    at.field("MinHealthyTime").require(
        min_healthy_time < healthy_deadline,
        format_args!("({min_healthy_time}) must be less than `healthy_deadline` ({healthy_deadline})"),
    );
    at.field("HealthyDeadline").require(
        progress_deadline.is_zero() || healthy_deadline < progress_deadline,
        format_args!("({healthy_deadline}) must be less than `progress_deadline` ({progress_deadline})"),
    );
}

fn check_migrate(migrate: &MigrateStrategy, at: &At<'_>) {
    let MigrateStrategy { min_healthy_time, healthy_deadline, .. } = *migrate;
    at.field("HealthCheck")
        .require(migrate.health_check != HealthCheck::Manual, "must be \"checks\" or \"task_states\"");
    at.field("MinHealthyTime").not_negative(min_healthy_time);
    at.field("MinHealthyTime").require(
        min_healthy_time <= healthy_deadline,
        format_args!("({min_healthy_time}) must not be more than `healthy_deadline` ({healthy_deadline})"),
    );
}

fn check_restart(policy: &RestartPolicy, at: &At<'_>) {
    let RestartPolicy { interval, attempts, delay, mode, .. } = *policy;
    at.field("Interval").at_least(interval, SHORTEST_WAIT);
    at.field("Mode")
        .require(mode == RestartMode::Fail || attempts > 0, "cannot be \"delay\" with no attempts");
    at.require(
        delay.as_nanos().saturating_mul(attempts.into()) <= interval.as_nanos(),
        format_args!("cannot fit {attempts} attempts with a delay of {delay} into an interval of {interval}"),
    );
}

fn check_reschedule(policy: &ReschedulePolicy, at: &At<'_>) {
    let ReschedulePolicy { attempts, interval, delay, max_delay, .. } = *policy;
    let grows = policy.delay_function != DelayFunction::Constant;
    at.field("Delay").at_least(delay, SHORTEST_WAIT);
    let message = format_args!("({max_delay}) must be at least `delay` ({delay})");
    at.field("MaxDelay").require(!grows || max_delay >= delay, message);
    if policy.unlimited {
        let message = "cannot be combined with `unlimited`: set `unlimited = false`, or `attempts = 0`";
        return at.field("Attempts").require(attempts == 0, message);
    }
    let needed = time_for_attempts(policy);
    if interval < needed || (grows && interval == needed) {
        let bound = if grows { "more than" } else { "at least" };
        at.field("Interval")
            .error(format_args!("({interval}) must be {bound} {needed} for {attempts} attempts"), None);
    } else {
        at.field("Interval").at_least(interval, Duration::from_secs(15));
    }
}

/// The shortest interval that Nomad accepts: the last delay, where each one at the cap adds to it.
fn time_for_attempts(policy: &ReschedulePolicy) -> Duration {
    // A delay of at least a nanosecond reaches any cap within this many steps.
    const MOST_STEPS: i64 = 100;
    let (cap, attempts) = (policy.max_delay.as_nanos(), i64::from(policy.attempts));
    let (mut previous, mut delay, mut made) = (0_i64, policy.delay.as_nanos(), 1);
    while made < attempts.min(MOST_STEPS) && delay < cap {
        let step = if policy.delay_function == DelayFunction::Fibonacci { previous } else { delay };
        (previous, delay, made) = (delay, delay.saturating_add(step).min(cap), made + 1);
    }
    Duration::from_nanos(match policy.delay_function {
        DelayFunction::Constant => policy.delay.as_nanos().saturating_mul(attempts),
        _ => delay.saturating_add(cap.saturating_mul(attempts - made)),
    })
}

fn check_disconnect(disconnect: &Disconnect, kind: JobKind, at: &At<'_>) {
    at.field("LostAfter").not_negative(disconnect.lost_after);
    if let Some(after) = disconnect.stop_on_client_after.filter(|after| !after.is_zero()) {
        let at = at.field("StopOnClientAfter");
        at.not_negative(after);
        at.require(disconnect.lost_after.is_zero(), "cannot be combined with `lost_after`");
        at.require(!kind.is_system(), format_args!("is not for {kind} jobs"));
    }
}
