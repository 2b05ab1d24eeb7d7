//! Starts a task, watches it, and starts it again, until its allocation has finished.
//!
//! Two rules make a crash harmless. The driver is asked for an existing run before any is started, and a run
//! is destroyed only once its end is on disk.

use std::convert::Infallible;
use std::sync::Arc;

use yurta_driver::{Driver, Exit, RunningTask, TaskLaunch};
use yurta_model::{TaskEvent, TaskPhase, Timestamp};

use super::events::Event;
use super::launch;
use super::restart::{self, Next, Outcome};
use crate::alloc::lifecycle::{self, Cause, Order};
use crate::alloc::{Alloc, Record, TaskRecord, TaskSpec};
use crate::backoff::Backoff;
use crate::context::lock;
use crate::os::blocking;

/// The exit code of a run whose end nobody saw.
const UNKNOWN_CODE: i32 = -1;

type Run = Arc<dyn RunningTask>;
type Failure = (Event, Outcome);

pub(super) struct Runner {
    pub(super) alloc: Arc<Alloc>,
    first: TaskSpec,
}

pub(crate) async fn run(alloc: Arc<Alloc>, first: TaskSpec) {
    let runner = Runner { alloc, first };
    if runner.alloc.inherited {
        runner.reattach().await;
    }
    while let Some(order) = runner.next_order().await {
        match order {
            Order::Stop(cause) => {
                runner.announce(cause);
                runner.update(|task| task.finish(Timestamp::now()));
            }
            _ => runner.attempt().await,
        }
    }
}

impl Runner {
    pub(super) fn name(&self) -> &str {
        &self.first.name
    }

    /// The latest spec, so that an update takes effect at once.
    pub(super) fn spec(&self) -> TaskSpec {
        self.spec_in(&self.alloc.read())
    }

    fn spec_in(&self, record: &Record) -> TaskSpec {
        record.spec.tasks().find(|task| task.name == self.name()).unwrap_or_else(|| self.first.clone())
    }

    pub(super) fn driver(&self) -> Option<Arc<dyn Driver>> {
        self.alloc.context.drivers.get(&self.first.driver)
    }

    fn task(&self) -> TaskRecord {
        self.alloc.read().tasks.get(self.name()).cloned().unwrap_or_default()
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut TaskRecord)) {
        self.alloc.update(|record| record.tasks.get_mut(self.name()).map(change));
    }

    fn stop_cause(&self, record: &Record) -> Option<Cause> {
        match lifecycle::order(record, &self.first) {
            Order::Stop(cause) => Some(cause),
            Order::Run | Order::Hold => None,
        }
    }

    /// Waits until the task should start or end. A dead task waits too, as an operator may revive it.
    async fn next_order(&self) -> Option<Order> {
        let look = |record: &Record| match record.tasks.get(self.name()).filter(|task| !task.is_dead()) {
            Some(task) => Some((lifecycle::order(record, &self.first), task.not_before)),
            None => record.is_finished().then_some((Order::Hold, None)),
        };
        loop {
            let actionable =
                |record: &Record| look(record).filter(|it| it.0 != Order::Hold || record.is_finished());
            match self.alloc.until(actionable).await {
                (Order::Hold, _) => return None,
                (Order::Run, Some(due)) => {
                    let changed = self.alloc.when(|record| look(record) != Some((Order::Run, Some(due))));
                    if tokio::time::timeout((due - Timestamp::now()).to_std(), changed).await.is_err() {
                        self.update(|task| task.not_before = None);
                    }
                }
                (order, _) => return Some(order),
            }
        }
    }

    /// Finds out what became of the task under an earlier agent.
    async fn reattach(&self) {
        let (run, task) = (self.recover().await, self.task());
        match run {
            Some(run) if task.is_dead() || task.ended_run == Some(run.started_at()) => {
                self.destroy(&run).await
            }
            Some(run) => self.watch(run, true).await,
            None if task.is_running() => self.lose(task.state.started_at),
            None => {}
        }
    }

    /// Asks the driver for the task's run until it can tell, since a guess could start a second copy.
    async fn recover(&self) -> Option<Run> {
        let (driver, id, mut backoff) =
            (self.driver()?, launch::task_id(&self.alloc, &self.first), Backoff::new());
        loop {
            match driver.recover(&id).await {
                Ok(run) => return run,
                Err(error) => {
                    tracing::warn!(alloc = %id.alloc, task = id.name, "cannot look for the task: {error}")
                }
            }
            backoff.wait().await;
        }
    }

    /// Notes that a run ended with the machine. That spends no restart attempt.
    fn lose(&self, run: Option<Timestamp>) {
        self.alloc.update(|record| {
            record.in_doubt = !record.confirmed;
            if let Some(task) = record.tasks.get_mut(self.name()) {
                (task.state.state, task.ended_run, task.restart_requested) = (TaskPhase::Pending, run, false);
                task.log(Event::Lost);
            }
        });
    }

    /// One run, from its preparation to its end.
    async fn attempt(&self) {
        let started = tokio::select! {
            biased;
            started = self.start() => started,
            _ = self.alloc.until(|record| self.stop_cause(record)) => match self.recover().await {
                Some(run) => Ok(run),
                None => return,
            },
        };
        match started {
            Ok(run) => self.watch(run, false).await,
            Err((event, outcome)) => self.conclude(Timestamp::now(), |task| {
                task.log(event);
                Some(outcome)
            }),
        }
    }

    async fn start(&self) -> Result<Run, Failure> {
        let spec = self.spec();
        let missing = format!("the driver {:?} is not enabled on this node", spec.driver);
        let driver = self.driver().ok_or((Event::DriverFailure(missing), Outcome::Hopeless))?;
        let launch = self.prepare(&spec, driver.as_ref()).await?;
        let progress =
            |text: &str, details| self.update(|task| task.log(Event::Driver(text.to_owned(), details)));
        driver.start(&launch, &progress).await.map_err(|error| {
            let outcome = if error.is_retryable() { Outcome::Failed } else { Outcome::Hopeless };
            (Event::DriverFailure(error.to_string()), outcome)
        })
    }

    /// All that comes before each start.
    async fn prepare(&self, spec: &TaskSpec, driver: &dyn Driver) -> Result<TaskLaunch, Failure> {
        let context = &self.alloc.context;
        let unprepared = |error: std::io::Error| (Event::SetupFailure(error.to_string()), Outcome::Failed);
        let invalid = |reason: String| (Event::FailedValidation(reason), Outcome::Hopeless);
        let before = self.task();
        self.update(|task| {
            let setup = TaskEvent::from(Event::Setup);
            let is_first = task.state.started_at.is_none() && task.state.restarts == 0;
            if is_first && task.state.events.iter().all(|event| event.kind != setup.kind) {
                task.log(setup);
            }
            (task.started_with, task.started_in_boot) = (spec.spec.index, context.host.boot_id.clone());
            task.restart_requested = false;
        });
        // A first start finds all of this on disk already.
        if self.alloc.inherited || before.ended_run.is_some() || before.started_with != spec.spec.index {
            self.alloc.save().await.map_err(unprepared)?;
        }
        let (folder, name, is_root) = (self.alloc.folder.clone(), spec.name.clone(), context.host.is_root);
        blocking(move || folder.make_task(&name, is_root)).await.map_err(unprepared)?;
        let launch = launch::describe(&self.alloc, spec, driver.traits())
            .map_err(|error| invalid(error.to_string()))?;
        match &launch.user {
            Some(user) if !context.config.options.allows_user(&spec.driver, user) => {
                Err(invalid(format!("this node's user.denylist forbids running as {user:?}")))
            }
            _ => Ok(launch),
        }
    }

    /// Sees a run through to its end.
    async fn watch(&self, run: Run, recovered: bool) {
        let began = Some(run.started_at());
        lock(&self.alloc.running).insert(self.name().to_owned(), run.clone());
        self.update(|task| {
            if task.state.started_at != began {
                task.log(Event::Started);
            }
            (task.state.state, task.state.started_at, task.has_started) = (TaskPhase::Running, began, true);
        });
        let restart_requested =
            |record: &Record| record.tasks.get(self.name()).is_some_and(|it| it.restart_requested);
        let (exit, killed) = tokio::select! {
            biased;
            exit = run.wait() => (exit, false),
            cause = self.alloc.until(|record| self.stop_cause(record)) => {
                self.announce(cause);
                (self.stop(run.as_ref()).await, true)
            }
            () = self.alloc.when(restart_requested) => (self.stop(run.as_ref()).await, false),
            never = self.while_running(run.as_ref(), recovered) => match never {},
        };
        lock(&self.alloc.running).remove(self.name());
        self.account_for(began, exit, killed, recovered);
        self.destroy(&run).await;
    }

    /// All that accompanies a run. It is dropped when the run ends or is told to.
    async fn while_running(&self, run: &dyn RunningTask, recovered: bool) -> Infallible {
        let spec = self.spec();
        let is_current = !recovered && self.task().started_with == spec.spec.index;
        let mut applied = is_current.then(|| launch::log_limits(&spec));
        loop {
            let changed = |record: &Record| {
                Some(launch::log_limits(&self.spec_in(record))).filter(|it| Some(*it) != applied)
            };
            let limits = self.alloc.until(changed).await;
            self.warn_unless_ended("change the log limits of", run.set_log_limits(limits).await);
            applied = Some(limits);
        }
    }

    fn account_for(&self, began: Option<Timestamp>, exit: Exit, killed: bool, recovered: bool) {
        let finished = exit.code == 0 && restart::is_meant_to_finish(self.first.spec.job().kind, &self.first);
        let outlived = self.task().started_in_boot != self.alloc.context.host.boot_id;
        if recovered && !killed && !finished && (outlived || exit.code == UNKNOWN_CODE) {
            return self.lose(began);
        }
        self.conclude(exit.time, |task| {
            task.ended_run = began;
            task.log(Event::Terminated(exit));
            if killed {
                task.log(Event::Killed);
                return None;
            }
            let unasked = if finished { Outcome::Finished } else { Outcome::Failed };
            Some(if std::mem::take(&mut task.restart_requested) { Outcome::Requested } else { unasked })
        });
    }

    /// Records an end and what follows from it, as one change.
    fn conclude(&self, time: Timestamp, record_end: impl FnOnce(&mut TaskRecord) -> Option<Outcome>) {
        let (spec, now) = (self.spec(), Timestamp::now());
        self.alloc.update(|record| {
            let winding_down =
                spec.hook() != Some(yurta_job::Hook::Poststop) && lifecycle::ending(record).is_some();
            let Some(task) = record.tasks.get_mut(self.name()) else { return };
            let decide = |outcome, attempts: &mut _| {
                restart::next(&spec.restart_policy, attempts, outcome, now, rand::random())
            };
            match record_end(task)
                .filter(|_| !winding_down)
                .map(|outcome| decide(outcome, &mut task.attempts))
            {
                None | Some(Next::Rest) => task.finish(time),
                Some(Next::GiveUp(reason)) => {
                    task.log(Event::NotRestarting(reason));
                    task.finish(time);
                }
                Some(Next::Restart(delay, why)) => {
                    task.log(Event::Restarting(delay, why));
                    (task.state.state, task.state.last_restart) = (TaskPhase::Pending, Some(now));
                    task.state.restarts = task.state.restarts.saturating_add(1);
                    task.not_before = (!delay.is_zero()).then_some(now + delay);
                }
            }
        });
    }

    async fn destroy(&self, run: &Run) {
        if self.alloc.try_save().await {
            self.warn_unless_ended("clean up after", run.destroy().await);
        }
    }
}
