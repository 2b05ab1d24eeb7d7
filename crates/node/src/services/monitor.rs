//! Runs one check again and again, and remembers how it went.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::Instant;
use yurta_job::OnUpdate;
use yurta_model::{CheckResult, CheckStatus, Timestamp};

use super::probe::Outcome;
use super::resolve::Planned;
use super::restart::{self, Step, Streak};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Monitor {
    pub(super) check: Planned,
    /// The task that owns its service, or nothing for the group.
    pub(super) owner: String,
    /// The start of the run that it probes.
    since: Timestamp,
    began: Instant,
    /// How old that run was when this began.
    head_start: Duration,
    /// The outcome of the latest probe.
    latest: Option<Outcome>,
    changed_at: Timestamp,
    has_passed: bool,
    streak: Streak,
    /// When the next probe begins.
    due: Instant,
    next: BoxFuture<'static, Outcome>,
}

fn probe_at(due: Instant, check: &Planned) -> BoxFuture<'static, Outcome> {
    let (probe, timeout) = (check.probe.clone(), check.block.timeout.to_std());
    Box::pin(async move {
        tokio::time::sleep_until(due).await;
        probe.run(timeout).await
    })
}

/// The time between probes. A check that has never passed is tried sooner, so that a rollout does not wait a
/// whole interval for a task that needed a moment to listen.
fn pause(interval: Duration, has_passed: bool, watched_for: Duration) -> Duration {
    if has_passed { interval } else { (watched_for / 2).min(interval) }.max(SHORTEST_PAUSE)
}

impl Monitor {
    /// Monitors `check`, carrying on from `old` if that sent the same probe to the same run.
    pub(super) fn new(check: Planned, owner: &str, since: Timestamp, old: Option<Self>) -> Self {
        let (now, time) = (Instant::now(), Timestamp::now());
        match old.filter(|old| old.since == since && old.check.probe == check.probe) {
            Some(old) if old.check == check => old,
            Some(old) => Self { due: now, next: probe_at(now, &check), check, ..old },
            None => Self {
                owner: owner.to_owned(),
                since,
                began: now,
                head_start: (time - since).to_std(),
                latest: None,
                changed_at: time,
                has_passed: false,
                streak: Streak::default(),
                due: now,
                next: probe_at(now, &check),
                check,
            },
        }
    }

    /// Ready after each probe, with whether `check_restart` now asks for a restart.
    pub(super) fn poll(&mut self, context: &mut Context<'_>) -> Poll<bool> {
        let outcome = ready!(self.next.poll_unpin(context));
        let (block, watched_for) = (&self.check.block, self.due - self.began);
        let (interval, age) = (block.interval.to_std(), self.head_start.saturating_add(watched_for));
        let rules = block.check_restart.as_ref();
        let step = rules.map(|rules| restart::next_step(rules, interval, self.streak, age, outcome.passed));
        self.streak = if let Some(Step::Watch(streak)) = step { streak } else { Streak::default() };
        self.has_passed |= outcome.passed;
        (self.latest, self.changed_at) = (Some(outcome), Timestamp::now());
        self.due = (self.due + pause(interval, self.has_passed, watched_for)).max(Instant::now());
        self.next = probe_at(self.due, &self.check);
        Poll::Ready(step == Some(Step::Restart))
    }

    fn gates_rollouts(&self) -> bool {
        self.check.block.on_update != OnUpdate::Ignore
    }

    pub(super) fn holds_up_rollout(&self) -> bool {
        self.gates_rollouts() && !self.latest.as_ref().is_some_and(|outcome| outcome.passed)
    }

    pub(super) fn result(&self, alloc_name: &str) -> CheckResult {
        let (status, output) = match &self.latest {
            None => (CheckStatus::Pending, "nomad: waiting to run"),
            Some(outcome) if outcome.passed => (CheckStatus::Success, outcome.output.as_str()),
            Some(outcome) => (CheckStatus::Failure, outcome.output.as_str()),
        };
        CheckResult {
            id: self.check.id.clone(),
            mode: if self.gates_rollouts() { "healthiness" } else { "readiness" }.to_owned(),
            status,
            status_code: self.latest.as_ref().and_then(|outcome| outcome.status_code),
            output: output.to_owned(),
            timestamp: self.changed_at.to_jiff().as_second(),
            group: alloc_name.to_owned(),
            task: self.owner.clone(),
            service: self.check.service.clone(),
            check: self.check.name.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use yurta_job::Check;

    use super::super::probe::Probe;
    use super::*;

    fn check(reason: &str, interval: u64) -> Planned {
        let block = Check { interval: Duration::from_secs(interval).into(), ..Default::default() };
        let (id, name, service) = Default::default();
        Planned { id, name, service, probe: Probe::Impossible(reason.into()), block }
    }

    #[tokio::test(start_paused = true)]
    async fn a_result_is_kept_unless_the_probe_or_the_run_is_another() {
        for (edited, since, expected) in [
            (check("a", 10), 1, CheckStatus::Failure),
            (check("a", 20), 1, CheckStatus::Failure),
            (check("b", 10), 1, CheckStatus::Pending),
            (check("a", 10), 2, CheckStatus::Pending),
        ] {
            let mut old = Monitor::new(check("a", 10), "", Timestamp(1), None);
            std::future::poll_fn(|context| old.poll(context)).await;
            assert_eq!(Monitor::new(edited, "", Timestamp(since), Some(old)).result("").status, expected);
        }
    }

    #[test]
    fn probes_slow_down_to_the_interval() {
        let secs = Duration::from_secs;
        assert_eq!(pause(secs(10), false, secs(0)), SHORTEST_PAUSE);
        assert_eq!(pause(secs(10), false, secs(4)), secs(2));
        assert_eq!(pause(secs(10), false, secs(400)), secs(10));
        assert_eq!(pause(secs(10), true, secs(0)), secs(10));
    }
}
