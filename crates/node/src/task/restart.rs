//! Decides whether a task that has ended starts again.

use serde::{Deserialize, Serialize};
use yurta_job::{Duration, Hook, JobKind, RestartMode, RestartPolicy, Task};
use yurta_model::Timestamp;

/// The most that jitter adds to a delay, as a part of it.
const JITTER: f64 = 0.25;

/// The restarts counted in the current interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempts {
    since: Option<Timestamp>,
    count: u32,
}

/// How a run, or an attempt at one, ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// It did the work that it was meant to finish.
    Finished,
    /// A restart was asked for, through no fault of the task.
    Requested,
    Failed,
    /// It could not start, and never will.
    Hopeless,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Why {
    Requested,
    WithinPolicy,
    NextInterval,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Rest,
    Restart(Duration, Why),
    GiveUp(String),
}

/// Whether an exit code of zero is the end of the task.
pub(crate) fn is_meant_to_finish(kind: JobKind, task: &Task) -> bool {
    match task.hook() {
        None => kind.is_batch(),
        Some(hook) => hook == Hook::Poststop || !task.is_sidecar(),
    }
}

/// What follows `outcome`. `chance` is between zero and one.
pub(crate) fn next(
    policy: &RestartPolicy,
    attempts: &mut Attempts,
    outcome: Outcome,
    now: Timestamp,
    chance: f64,
) -> Next {
    match outcome {
        Outcome::Finished => return Next::Rest,
        Outcome::Requested => return Next::Restart(Duration::ZERO, Why::Requested),
        Outcome::Hopeless => return Next::GiveUp("Error was unrecoverable".to_owned()),
        Outcome::Failed => {}
    }
    let since = attempts.since.filter(|since| now < *since + policy.interval).unwrap_or_else(|| {
        attempts.count = 0;
        now
    });
    *attempts = Attempts { since: Some(since), count: attempts.count.saturating_add(1) };
    let RestartPolicy { attempts: allowed, interval, delay, mode, .. } = *policy;
    match mode {
        _ if attempts.count <= allowed => {
            let nanos = delay.as_nanos() as f64 * (1.0 + JITTER * chance);
            Next::Restart(Duration::from_nanos(nanos as i64), Why::WithinPolicy)
        }
        RestartMode::Delay => Next::Restart(since + interval - now, Why::NextInterval),
        RestartMode::Fail if allowed == 0 => Next::GiveUp("Policy allows no restarts".to_owned()),
        RestartMode::Fail => Next::GiveUp(format!(
            "Exceeded allowed attempts {allowed} in interval {interval} and mode is \"fail\""
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What follows failures at these seconds, under one attempt a minute and a delay of four seconds.
    fn after_failures(mode: RestartMode, seconds: &[i64], chance: f64) -> Next {
        let (interval, delay) = (Duration::from_secs(60), Duration::from_secs(4));
        let policy = RestartPolicy { attempts: 1, interval, delay, mode, render_templates: false };
        let mut attempts = Attempts::default();
        let fail = |at: &i64| {
            next(&policy, &mut attempts, Outcome::Failed, Timestamp(0) + Duration::from_secs(*at), chance)
        };
        seconds.iter().map(fail).collect::<Vec<_>>().pop().unwrap()
    }

    #[test]
    fn attempts_are_counted_within_an_interval() {
        let restart = |seconds, why| Next::Restart(Duration::from_secs(seconds), why);
        assert_eq!(after_failures(RestartMode::Fail, &[0], 1.0), restart(5, Why::WithinPolicy));
        assert_eq!(after_failures(RestartMode::Fail, &[0, 60], 0.0), restart(4, Why::WithinPolicy));
        assert_eq!(after_failures(RestartMode::Delay, &[0, 10], 0.0), restart(50, Why::NextInterval));
        assert!(matches!(after_failures(RestartMode::Fail, &[0, 59], 0.0), Next::GiveUp(_)));
    }
}
