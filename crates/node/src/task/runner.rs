//! Starts a task, watches it, and starts it again, until its allocation has finished.
//!
//! Two rules make a crash harmless. The driver is asked for an existing run before any is started, and a run
//! is destroyed only once its end is on disk.

use std::collections::BTreeMap;
use std::sync::Arc;

use yurta_driver::{Driver, Exit, RunningTask};
use yurta_model::{TaskEvent, TaskPhase, Timestamp};

use super::events::Event;
use super::restart::{self, Next, Outcome};
use super::{Handle, launch};
use crate::alloc::lifecycle::{self, Cause, Order};
use crate::alloc::{Alloc, Record, RestartCause, TaskRecord, TaskSpec};
use crate::backoff::Backoff;
use crate::context::lock;
use crate::identity::Identities;
use crate::templates::Templates;

/// The exit code of a run whose end nobody saw.
const UNKNOWN_CODE: i32 = -1;

type Run = Arc<dyn RunningTask>;

/// Why a start failed, and what that means for the next.
pub(super) struct Failure(pub(super) Box<TaskEvent>, pub(super) Outcome);

impl Failure {
    pub(super) fn new(event: Event, is_retryable: bool) -> Self {
        Self(Box::new(event.into()), if is_retryable { Outcome::Failed } else { Outcome::Hopeless })
    }
}

pub(super) struct Runner {
    pub(super) alloc: Arc<Alloc>,
    pub(super) handle: Handle,
    pub(super) identities: Identities,
    pub(super) templates: Templates,
    first: TaskSpec,
    /// Held while its folder is worked on, which goes on even if the start is abandoned.
    pub(super) folder_work: Arc<tokio::sync::Mutex<()>>,
}

pub(crate) async fn run(alloc: Arc<Alloc>, first: TaskSpec) {
    let handle = Handle::new(&alloc, &first.name);
    let (identities, templates) = (Identities::new(handle.clone()), Templates::new(handle.clone()));
    let runner = Runner { alloc, handle, identities, templates, first, folder_work: Arc::default() };
    if runner.alloc.inherited {
        runner.reattach().await;
        runner.release_if_dead().await;
    }
    while let Some(order) = runner.next_order().await {
        match order {
            Order::Stop(cause) => {
                runner.announce(cause);
                runner.update(|task| task.finish(Timestamp::now()));
            }
            _ => runner.attempt().await,
        }
        runner.release_if_dead().await;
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

    pub(super) fn spec_in(&self, record: &Record) -> TaskSpec {
        record.spec.tasks().find(|task| task.name == self.name()).unwrap_or_else(|| self.first.clone())
    }

    pub(super) fn driver(&self) -> Option<Arc<dyn Driver>> {
        self.alloc.context.drivers.get(&self.first.driver)
    }

    pub(super) fn holds(&self, record: &Record, test: impl Fn(&TaskRecord) -> bool) -> bool {
        record.tasks.get(self.name()).is_some_and(test)
    }

    pub(super) fn task(&self) -> TaskRecord {
        self.alloc.read().tasks.get(self.name()).cloned().unwrap_or_default()
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut TaskRecord)) {
        self.handle.update(change);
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

    async fn release_if_dead(&self) {
        if self.task().is_dead() {
            self.identities.release();
            self.templates.release().await;
        }
    }

    /// Finds out what became of the task under an earlier agent.
    async fn reattach(&self) {
        let (run, task) = (self.recover().await, self.task());
        match run {
            Some(run) if task.is_dead() || task.ended_run == Some(run.started_at()) => {
                self.destroy(&run).await
            }
            Some(run) => {
                // Only a record that was lost and made anew knows nothing of a running task's network.
                let is_unknown = self.alloc.read().attached_at.is_none();
                if is_unknown && let Err(Failure(event, _)) = self.attach(&self.spec()).await {
                    self.handle.log(*event);
                }
                self.watch(run, true).await;
            }
            None if task.is_running() => self.lose(task.state.started_at),
            None => {}
        }
    }

    /// Asks the driver for the task's run until it can tell, since a guess could start a second copy.
    pub(super) async fn recover(&self) -> Option<Run> {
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
        let spec = self.adopt_latest();
        // A start may wait for long, on the very thing that the next version of the job mends.
        let is_pointless = |record: &Record| {
            self.stop_cause(record).is_some() || self.holds(record, |task| task.edit.is_some())
        };
        let started = tokio::select! {
            biased;
            // Boxed, so that a running task does not keep the room that starting took.
            started = Box::pin(self.start(&spec)) => started,
            () = self.alloc.when(is_pointless) => match self.recover().await {
                Some(run) => Ok(run),
                None => return,
            },
        };
        match started {
            Ok(run) => self.watch(run, false).await,
            Err(Failure(event, outcome)) => self.conclude(Timestamp::now(), |task| {
                let is_mended = task.edit.is_some();
                task.log(TaskEvent { fails_task: event.fails_task && !is_mended, ..*event });
                Some(if is_mended { Outcome::Requested } else { outcome })
            }),
        }
    }

    /// Makes the latest spec that of the next run.
    fn adopt_latest(&self) -> TaskSpec {
        let adopt = |record: &mut Record| {
            let spec = self.spec_in(record);
            let task = record.tasks.get_mut(self.name())?;
            let setup = TaskEvent::from(Event::Setup);
            let is_first = task.state.started_at.is_none() && task.state.restarts == 0;
            if is_first && task.state.events.iter().all(|event| event.kind != setup.kind) {
                task.log(setup);
            }
            task.adopt(spec.spec.index);
            task.started_in_boot = self.alloc.context.host.boot_id.clone();
            Some(spec)
        };
        self.alloc.update(adopt).unwrap_or_else(|| self.spec())
    }

    async fn start(&self, spec: &TaskSpec) -> Result<Run, Failure> {
        let missing = format!("the driver {:?} is not enabled on this node", spec.driver);
        let driver = self.driver().ok_or_else(|| Failure::new(Event::DriverFailure(missing), false))?;
        let launch = self.prepare(spec).await?;
        driver
            .start(&launch, &self.progress())
            .await
            .map_err(|error| Failure::new(Event::DriverFailure(error.to_string()), error.is_retryable()))
    }

    /// Logs what a driver tells of its slow steps.
    pub(super) fn progress(&self) -> impl Fn(&str, BTreeMap<String, String>) + Send + Sync {
        |text, details| self.update(|task| task.log(Event::Driver(text.to_owned(), details)))
    }

    /// Sees a run through to its end.
    async fn watch(&self, run: Run, recovered: bool) {
        let began = Some(run.started_at());
        lock(&self.alloc.running).insert(self.name().to_owned(), run.clone());
        self.alloc.update(|record| record.note_running(self.name(), run.started_at()));
        let restart_requested = |record: &Record| self.holds(record, |task| task.restart_requested);
        let (exit, killed) = tokio::select! {
            biased;
            exit = run.wait() => (exit, false),
            cause = self.alloc.until(|record| self.stop_cause(record)) => {
                self.announce(cause);
                (self.stop(run.as_ref()).await, true)
            }
            () = self.alloc.when(restart_requested) => {
                // The next agent must not take the end of this run for a failure.
                self.alloc.try_save().await;
                (self.stop(run.as_ref()).await, false)
            }
            never = self.while_running(run.as_ref(), recovered) => match never {},
        };
        lock(&self.alloc.running).remove(self.name());
        self.account_for(began, exit, killed, recovered);
        self.destroy(&run).await;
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
            Some(match (std::mem::take(&mut task.restart_requested), task.restart_cause) {
                (true, RestartCause::Asked | RestartCause::Edit) => Outcome::Requested,
                (false, _) if finished => Outcome::Finished,
                _ => Outcome::Failed,
            })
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
            task.state.yurta = None;
            match record_end(task)
                .filter(|_| !winding_down && !task.state.failed)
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
