//! What templates, identities and checks can know of a task, and do to it.

use std::sync::Arc;

use yurta_driver::{Folders, RunningTask};
use yurta_model::TaskEvent;
use yurta_rpc::Workload;

use super::Environment;
use super::events::{Event, event};
use super::interpolate::Error;
use crate::alloc::{Alloc, RestartCause, TaskRecord, TaskSpec, lifecycle};
use crate::context::lock;

/// A task of an allocation. No method may be called while the allocation's record is being read.
#[derive(Clone)]
pub(crate) struct Handle {
    pub(crate) alloc: Arc<Alloc>,
    pub(crate) name: String,
}

impl Handle {
    pub(crate) fn new(alloc: &Arc<Alloc>, name: &str) -> Self {
        Self { alloc: alloc.clone(), name: name.to_owned() }
    }

    pub(crate) fn folders(&self) -> Folders {
        self.alloc.folder.of_task(&self.name)
    }

    pub(crate) fn workload(&self) -> Workload {
        Workload { alloc: self.alloc.id, task: self.name.clone() }
    }

    /// Its current run.
    pub(crate) fn running(&self) -> Option<Arc<dyn RunningTask>> {
        lock(&self.alloc.running).get(&self.name).cloned()
    }

    /// Its environment under `spec`, with what identities and templates gave its latest run.
    pub(crate) fn environment(&self, spec: &TaskSpec) -> Result<Environment, Error> {
        let given = self.alloc.read().given_env.get(&self.name).cloned().unwrap_or_default();
        Environment::of_task(&self.alloc, spec, &given)
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut TaskRecord)) {
        self.alloc.update(|record| record.tasks.get_mut(&self.name).map(change));
    }

    pub(crate) fn log(&self, event: impl Into<TaskEvent>) {
        self.update(|task| task.log(event));
    }

    /// Has it start again, unless it is not running or is being stopped already. The event says why.
    pub(super) fn request_restart(&self, event: impl Into<TaskEvent>, cause: RestartCause) {
        self.alloc.update(|record| {
            let is_ending = lifecycle::ending(record).is_some();
            let task = record.tasks.get_mut(&self.name);
            if let Some(task) = task.filter(|task| task.is_running() && !task.restart_requested && !is_ending)
            {
                task.log(event);
                task.request_restart(cause);
            }
        });
    }

    /// As [`Handle::request_restart`], for a check that has failed. It spends a restart attempt.
    pub(crate) fn restart_unhealthy(&self, reason: &str) {
        self.request_restart(Event::RestartSignaled(reason.to_owned()), RestartCause::Unhealthy);
    }

    /// Signals it, if it is running. One that cannot be told of a change fails, as in Nomad.
    pub(crate) async fn signal(&self, signal: &str, reason: &str) {
        let Some(run) = self.running() else { return };
        let text = format!("Task being sent signal {signal}: {reason}");
        self.log(event("Signaling", &text, &[("task_signal", signal), ("task_signal_reason", reason)]));
        match run.signal(signal).await {
            Ok(()) | Err(yurta_driver::DriverError::NotRunning) => {}
            Err(error) => self.fail(Event::Fatal(format!("Failed to send signal {signal}: {error}"))),
        }
    }

    /// Stops it for good, as failed. The event says why.
    pub(super) fn fail(&self, event: impl Into<TaskEvent>) {
        self.update(|task| {
            if !task.is_dead() && !task.state.failed {
                task.log(event);
                task.state.failed = true;
            }
        });
    }
}
