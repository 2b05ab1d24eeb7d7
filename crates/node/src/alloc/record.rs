//! All that a node knows of an allocation.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use yurta_job::{Hook, Job, Task};
use yurta_model::{
    AllocReport, Allocation, CheckResult, ClientStatus, HealthReport, Index, NetworkStatus,
    ServiceRegistration, TaskEvent, TaskPhase, TaskState, Timestamp,
};

use super::edits::Edit;
use super::{Spec, lifecycle};
use crate::task::events::Event;
use crate::task::restart::Attempts;

const MAX_EVENTS: usize = 10;

#[derive(Clone)]
pub(crate) struct Record {
    pub(crate) allocation: Arc<Allocation>,
    /// What the servers want it to run.
    pub(crate) spec: Spec,
    /// Older specs that tasks were started or last reloaded with.
    pub(crate) earlier_specs: BTreeMap<Index, Arc<Job>>,
    pub(crate) tasks: BTreeMap<String, TaskRecord>,
    pub(crate) health: Option<HealthReport>,
    /// When its network was first ready.
    pub(crate) attached_at: Option<Timestamp>,
    pub(crate) network: Option<NetworkStatus>,
    /// The variables that tell of that network.
    pub(crate) network_env: BTreeMap<String, String>,
    /// The variables that identities and templates gave each task. Only those that a service names are stored.
    pub(crate) given_env: BTreeMap<String, BTreeMap<String, String>>,
    /// The instances of each task's services, and of the group's under the empty name.
    pub(crate) services: BTreeMap<String, Vec<ServiceRegistration>>,
    /// The latest result of each check.
    pub(crate) checks: Vec<CheckResult>,
    /// The spec, if any, of which all checks that a rollout waits for are passing.
    pub(crate) checks_pass: Option<Index>,
    pub(crate) consul: crate::services::consul::InConsul,
    /// The start of the machine in which the record was written.
    pub(crate) boot_id: String,
    /// Whether it may have been replaced elsewhere, so that nothing starts until a server says otherwise.
    pub(crate) in_doubt: bool,
    /// Whether the servers have forgotten it. Its tasks stop without delays, and no `poststop` task runs.
    pub(crate) discarded: bool,
    /// Whether a server has described it to this agent.
    pub(crate) confirmed: bool,
    /// Whether the agent is shutting down and takes its tasks along.
    pub(crate) evicted: bool,
    /// Whether all that must come before stopping its tasks is done.
    pub(crate) drained: bool,
    /// Counts changes.
    pub(crate) revision: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TaskRecord {
    pub(crate) state: TaskState,
    /// The spec of its latest run.
    pub(crate) started_with: Index,
    /// The start of the machine in which its latest run began.
    pub(crate) started_in_boot: String,
    /// The start time of the latest run whose end is accounted for.
    pub(crate) ended_run: Option<Timestamp>,
    /// Whether the tasks that start after it may go ahead.
    pub(crate) has_started: bool,
    pub(crate) restart_requested: bool,
    /// Why the restart was requested. It is kept until the next run has begun.
    pub(crate) restart_cause: RestartCause,
    /// The spec of its latest reload, if it has had one since it started.
    pub(crate) reloaded_with: Option<Index>,
    /// What it still needs to match the allocation's spec.
    pub(crate) edit: Option<Edit>,
    /// Whether its folder is that of an earlier spec, and has to be emptied.
    pub(crate) folder_is_stale: bool,
    /// How many of its artifacts are in its folder.
    pub(crate) fetched: usize,
    /// Whether a reload has begun and not ended, so that its files may be those of either spec.
    pub(crate) mid_reload: bool,
    /// The end of its restart delay.
    pub(crate) not_before: Option<Timestamp>,
    pub(crate) attempts: Attempts,
}

/// Why a running task starts again. Of two causes, the later one here wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum RestartCause {
    /// An operator or a `change_mode` asked.
    #[default]
    Asked,
    /// A check failed. Only this cause spends a restart attempt.
    Unhealthy,
    /// The job was edited.
    Edit,
}

impl TaskRecord {
    /// Has the task start again, if it is running.
    pub(crate) fn request_restart(&mut self, cause: RestartCause) {
        if self.is_running() {
            (self.restart_requested, self.restart_cause) = (true, cause.max(self.restart_cause));
        }
    }

    pub(crate) fn is_dead(&self) -> bool {
        self.state.state == TaskPhase::Dead
    }

    pub(crate) fn is_running(&self) -> bool {
        self.state.state == TaskPhase::Running
    }

    pub(crate) fn log(&mut self, event: impl Into<TaskEvent>) {
        let (event, events) = (event.into(), &mut self.state.events);
        self.state.failed |= event.fails_task;
        if events.len() >= MAX_EVENTS {
            // The first event stays: it tells when the task arrived.
            events.remove(1);
        }
        events.push(event);
    }

    /// Ends the task for good.
    pub(crate) fn finish(&mut self, time: Timestamp) {
        (self.state.state, self.state.finished_at) = (TaskPhase::Dead, Some(time));
        (self.restart_requested, self.not_before) = (false, None);
    }
}

impl Record {
    /// The record of an allocation that a server has just described. What the server knows of its tasks is
    /// kept, so that finished work is not done again even if an earlier record was lost.
    pub(crate) fn new(allocation: Arc<Allocation>, spec: Spec, boot_id: &str) -> Self {
        let record = |task: &Task| {
            let state = allocation.task_states.get(&task.name).cloned().unwrap_or_default();
            let started_in_boot = boot_id.to_owned();
            let mut record =
                TaskRecord { state, started_with: spec.index, started_in_boot, ..Default::default() };
            if record.state.events.is_empty() {
                record.log(Event::Received);
            }
            (task.name.clone(), record)
        };
        Self {
            tasks: spec.group().tasks.iter().map(record).collect(),
            allocation,
            spec,
            earlier_specs: BTreeMap::new(),
            health: None,
            attached_at: None,
            network: None,
            network_env: BTreeMap::new(),
            given_env: BTreeMap::new(),
            services: BTreeMap::new(),
            checks: Vec::new(),
            checks_pass: None,
            consul: Default::default(),
            boot_id: boot_id.to_owned(),
            in_doubt: false,
            discarded: false,
            confirmed: true,
            evicted: false,
            drained: false,
            revision: 0,
        }
    }

    /// Prepares a record that an earlier agent wrote.
    pub(super) fn resume(&mut self, boot_id: &str) {
        self.confirmed = false;
        if self.boot_id != boot_id && !self.is_finished() {
            self.revision += 1;
            (self.boot_id, self.in_doubt) = (boot_id.to_owned(), true);
            self.tasks.values_mut().for_each(|task| task.has_started = false);
        }
    }

    /// Takes in what a server now says of the allocation.
    pub(crate) fn assign(&mut self, allocation: Arc<Allocation>, spec: Option<Spec>) {
        // Only a leader that has just committed a write speaks to a node, so a lower index means a restore.
        (self.allocation, self.confirmed, self.in_doubt) = (allocation, true, false);
        let has_same_tasks = |spec: &Spec| {
            let tasks = &spec.group().tasks;
            tasks.len() == self.tasks.len() && tasks.iter().all(|task| self.tasks.contains_key(&task.name))
        };
        if let Some(spec) = spec.filter(|spec| spec.index != self.spec.index && has_same_tasks(spec)) {
            let old = std::mem::replace(&mut self.spec, spec);
            self.earlier_specs.insert(old.index, old.job().clone());
            let uses =
                |task: &TaskRecord, index| task.started_with == index || task.reloaded_with == Some(index);
            let in_use = |index| self.tasks.values().any(|task| uses(task, index));
            self.earlier_specs.retain(|index, _| *index != self.spec.index && in_use(*index));
            self.review_edits();
            self.note_waiting_meta();
        }
    }

    /// Notes that a task has a run that began at `began`, be it new or taken back from an earlier agent.
    pub(crate) fn note_running(&mut self, name: &str, began: Timestamp) {
        let Some(task) = self.tasks.get_mut(name) else { return };
        if task.state.started_at != Some(began) {
            task.log(Event::Started);
            task.restart_cause = RestartCause::default();
        }
        (task.state.state, task.state.started_at, task.has_started) = (TaskPhase::Running, Some(began), true);
        // The job may have been edited while the run was starting.
        if task.needs_restart() {
            task.request_restart(RestartCause::Edit);
        }
        if task.started_with != self.spec.index {
            self.note_waiting_meta();
        }
    }

    /// Each task's spec and record.
    pub(crate) fn each_task(&self) -> impl Iterator<Item = (&Task, &TaskRecord)> + Clone {
        self.spec.group().tasks.iter().filter_map(|task| Some((task, self.tasks.get(&task.name)?)))
    }

    /// Whether it has been told to end, as opposed to ending by itself.
    pub(crate) fn is_unwanted(&self) -> bool {
        self.allocation.is_terminal() || self.discarded || self.evicted
    }

    pub(crate) fn skips_shutdown_delay(&self) -> bool {
        self.discarded || self.evicted || self.allocation.desired_transition.no_shutdown_delay == Some(true)
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.tasks.values().all(TaskRecord::is_dead)
    }

    /// Since when the services of a task, or else of the group, belong in the catalog, if they do now.
    pub(crate) fn offered_since(&self, owner: Option<&str>) -> Option<Timestamp> {
        let is_ending = lifecycle::ending(self).is_some();
        let Some(name) = owner else {
            let is_changing = self.tasks.values().any(|task| task.restart_cause == RestartCause::Edit);
            let starts = self.tasks.values().filter_map(|task| task.state.started_at);
            return self
                .attached_at
                .filter(|_| !is_ending && !is_changing)
                .map(|at| starts.fold(at, Ord::max));
        };
        let (task, it) = self.each_task().find(|(task, _)| task.name == name)?;
        let is_leaving =
            it.restart_requested || it.state.failed || (is_ending && task.hook() != Some(Hook::Poststop));
        it.state.started_at.filter(|_| it.is_running() && !is_leaving)
    }

    /// Whether the services of a task, or of the group under the empty name, belong in the catalog now.
    pub(crate) fn is_offered(&self, owner: &str) -> bool {
        self.offered_since(Some(owner).filter(|it| !it.is_empty())).is_some()
    }

    fn offered_services(&self) -> Vec<ServiceRegistration> {
        self.services
            .iter()
            .filter(|(owner, _)| self.is_offered(owner))
            .flat_map(|(_, all)| all.clone())
            .collect()
    }

    /// An allocation is never called finished while a task of it still runs.
    fn status(&self) -> (ClientStatus, &'static str) {
        let any = |holds: fn(&TaskRecord) -> bool| self.tasks.values().any(holds);
        let winding_down =
            || lifecycle::ending(self).is_some() && any(|task| task.state.started_at.is_some());
        match self.is_finished() {
            true if any(|task| task.state.failed) => (ClientStatus::Failed, "Failed tasks"),
            true => (ClientStatus::Complete, "All tasks have completed"),
            false if any(TaskRecord::is_running) || winding_down() => {
                (ClientStatus::Running, "Tasks are running")
            }
            false => (ClientStatus::Pending, "No tasks have started"),
        }
    }

    pub(crate) fn report(&self) -> AllocReport {
        let (client_status, description) = self.status();
        AllocReport {
            network_status: self.network.clone(),
            services: self.offered_services(),
            id: self.allocation.id,
            client_status,
            client_description: description.to_owned(),
            task_states: self.tasks.iter().map(|(name, task)| (name.clone(), task.state.clone())).collect(),
            health: self.health.clone(),
        }
    }
}
