//! Decides when a failing check restarts its task.

use std::sync::Arc;
use std::time::Duration;

use yurta_job::CheckRestart;

use super::situation::Situation;
use crate::alloc::Alloc;
use crate::task::Handle;

/// The failures of a check since it last passed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Streak {
    failures: u32,
    /// The age before which a further failure does not count.
    counts_from: Duration,
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Watch(Streak),
    Restart,
}

/// What follows from a probe that was due `age` after the task started.
///
/// At most one failure counts in each `interval`, so that probing a new task more often never restarts it sooner.
pub(super) fn next_step(
    rules: &CheckRestart,
    interval: Duration,
    streak: Streak,
    age: Duration,
    passed: bool,
) -> Step {
    if passed || rules.limit == 0 || age < rules.grace.to_std() {
        return Step::Watch(Streak::default());
    }
    if age < streak.counts_from {
        return Step::Watch(streak);
    }
    match streak.failures.saturating_add(1) {
        failures if failures >= rules.limit => Step::Restart,
        failures => Step::Watch(Streak { failures, counts_from: age.saturating_add(interval) }),
    }
}

/// Restarts the `task` of a check, or every running task for a group's check that names none.
pub(super) fn for_check(alloc: &Arc<Alloc>, situation: &Situation, task: &str, check: &str) {
    let reason = format!("healthcheck: check {check:?} unhealthy");
    for name in situation.owners.keys().filter(|name| !name.is_empty() && (task.is_empty() || *name == task))
    {
        Handle::new(alloc, name).restart_unhealthy(&reason);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which the task is restarted, given one probe a second: `.` passes and `x` fails.
    fn restart_at(limit: u32, grace: u64, interval: u64, probes: &str) -> Option<u64> {
        let rules = CheckRestart { limit, grace: Duration::from_secs(grace).into(), ignore_warnings: false };
        let (interval, mut streak) = (Duration::from_secs(interval), Streak::default());
        for (second, probe) in (0..).zip(probes.chars()) {
            match next_step(&rules, interval, streak, Duration::from_secs(second), probe == '.') {
                Step::Watch(next) => streak = next,
                Step::Restart => return Some(second),
            }
        }
        None
    }

    #[test]
    fn the_limit_counts_failures_in_a_row() {
        assert_eq!(restart_at(1, 0, 1, "..x"), Some(2));
        assert_eq!(restart_at(3, 0, 1, "xx.xx.xxx"), Some(8));
    }

    #[test]
    fn a_limit_of_zero_never_restarts() {
        assert_eq!(restart_at(0, 0, 1, "xxxxxx"), None);
    }

    #[test]
    fn failures_within_the_grace_do_not_count() {
        assert_eq!(restart_at(2, 3, 1, "xxxxxx"), Some(4));
    }

    #[test]
    fn probes_between_intervals_can_clear_a_streak_but_not_lengthen_it() {
        assert_eq!(restart_at(2, 0, 4, "xxxxxx"), Some(4));
        assert_eq!(restart_at(2, 0, 4, "x.xxxx"), None);
    }
}
