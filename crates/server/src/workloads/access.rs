//! Who may ask for what on behalf of a task.

use yurta_job::{Job, Task};
use yurta_model::{AllocId, Allocation, NodeId};
use yurta_rpc::{Fault, FaultKind, Reply, Workload};
use yurta_state::State;

use crate::nodes::Caller;

/// A task that may be running.
pub(crate) struct Subject<'a> {
    pub alloc: &'a Allocation,
    pub job: &'a Job,
    pub task: &'a Task,
}

impl<'a> Subject<'a> {
    /// An allocation that was asked to stop still counts: its tasks drain, and its poststop tasks have yet to run.
    pub(crate) fn find(state: &'a State, alloc: AllocId, task: &str) -> Option<Self> {
        let alloc = state.allocs().get(&alloc).filter(|alloc| !alloc.client_status.is_terminal())?;
        let job = &state.version_of(alloc)?.spec;
        let task = job.group(&alloc.task_group)?.tasks.iter().find(|known| known.name == task)?;
        Some(Self { alloc, job, task })
    }

    /// The task, if the caller holds the session of its node. The refusal tells nothing of other nodes' work.
    pub(super) fn of_caller(state: &'a State, caller: &Caller, workload: &Workload) -> Reply<Self> {
        let Workload { alloc, task } = workload;
        let node = node_of(caller)?;
        Self::find(state, *alloc, task).filter(|subject| subject.alloc.node_id == node).ok_or_else(|| {
            let reason = format!("this node has no live allocation {alloc} with a task {task:?}");
            Fault::new(FaultKind::Forbidden, reason)
        })
    }

    /// The job that policies and variables know it by: for one that another job launched, that other one.
    pub(crate) fn job_id(&self) -> &'a str {
        known_as(self.job)
    }
}

pub(super) fn known_as(job: &Job) -> &str {
    if job.parent_id.is_empty() { &job.id } else { &job.parent_id }
}

/// The node whose session the caller holds.
pub(crate) fn node_of(caller: &Caller) -> Reply<NodeId> {
    let node = *caller.node.borrow();
    node.ok_or_else(|| Fault::new(FaultKind::Unavailable, "this node has no session with the server"))
}
