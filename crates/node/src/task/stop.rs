//! Ends a run: politely, and then by force.

use std::convert::Infallible;

use tokio::time::{sleep, timeout};
use yurta_driver::{DriverError, Exit, RunningTask};
use yurta_job::Duration;

use super::events::Event;
use super::runner::Runner;
use crate::alloc::lifecycle::Cause;
use crate::alloc::{Record, RestartCause};
use crate::backoff::Backoff;

impl Runner {
    fn kill_timeout(&self) -> Duration {
        self.spec().kill_timeout.min(self.alloc.context.config.max_kill_timeout.into())
    }

    /// Says why the task is being stopped.
    pub(super) fn announce(&self, cause: Cause) {
        let timeout = self.kill_timeout();
        self.update(|task| {
            match cause {
                Cause::Failed => return,
                Cause::Unwanted => {}
                Cause::SiblingFailed(name) => task.log(Event::SiblingFailed(name)),
                Cause::LeaderDead => task.log(Event::LeaderDead),
                Cause::MainDead => task.log(Event::MainDead),
            }
            task.log(Event::Killing(timeout));
        });
    }

    /// Returns once the run has ended.
    pub(super) async fn stop(&self, run: &dyn RunningTask) -> Exit {
        tokio::select! {
            biased;
            exit = run.wait() => exit,
            never = self.escalate(run) => match never {},
        }
    }

    /// Gives those who found the task in the catalog time to notice that it is no longer there.
    async fn wait_out_delay(&self) {
        let spec = self.spec();
        // An edit withdraws the group's services as well. When the allocation ends, its runner waits for those.
        let is_edit = self.task().restart_cause == RestartCause::Edit && !self.alloc.read().drained;
        let of_group = spec.spec.group().shutdown_delay.filter(|_| is_edit).unwrap_or_default();
        let delay = Duration::from_nanos(spec.shutdown_delay.as_nanos().saturating_add(of_group.as_nanos()));
        if !delay.is_zero() && !self.alloc.read().skips_shutdown_delay() {
            self.update(|task| task.log(Event::ShutdownDelay(delay)));
            self.alloc.deregistered().await;
            timeout(delay.to_std(), self.alloc.when(Record::skips_shutdown_delay)).await.ok();
        }
    }

    async fn escalate(&self, run: &dyn RunningTask) -> Infallible {
        self.wait_out_delay().await;
        let named = Some(self.spec().kill_signal.clone()).filter(|signal| !signal.is_empty());
        let default = || self.driver().map(|driver| driver.traits().default_kill_signal.to_owned());
        let signal = named.or_else(|| run.stop_signal()).or_else(default).unwrap_or_default();
        let grace = sleep(self.kill_timeout().to_std());
        let ask = async {
            self.warn_unless_ended("signal", run.signal(&signal).await);
            std::future::pending().await
        };
        tokio::select! { biased; () = ask => {}, () = grace => {} }
        let mut backoff = Backoff::new();
        loop {
            self.warn_unless_ended("kill", run.kill().await);
            backoff.wait().await;
        }
    }

    pub(super) fn warn_unless_ended(&self, action: &str, outcome: Result<(), DriverError>) {
        if let Some(error) = outcome.err().filter(|error| *error != DriverError::NotRunning) {
            tracing::warn!(alloc = %self.alloc.id, task = self.name(), "cannot {action} the task: {error}");
        }
    }
}
