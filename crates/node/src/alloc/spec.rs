//! The parts of a job that an allocation and a task run.

use std::sync::Arc;

use yurta_job::{Job, Task, TaskGroup};
use yurta_model::{Allocation, Index};

/// A version of a job, and a group that it is known to have.
#[derive(Clone)]
pub(crate) struct Spec {
    pub(crate) index: Index,
    job: Arc<Job>,
    group: usize,
}

impl Spec {
    /// `None` if the job lacks the allocation's group.
    pub(crate) fn of(allocation: &Allocation, job: Arc<Job>) -> Option<Self> {
        let group = job.task_groups.iter().position(|group| group.name == allocation.task_group)?;
        Some(Self { index: allocation.spec.job_modify_index, job, group })
    }

    pub(crate) fn job(&self) -> &Arc<Job> {
        &self.job
    }

    pub(crate) fn group(&self) -> &TaskGroup {
        &self.job.task_groups[self.group]
    }

    pub(crate) fn tasks(&self) -> impl Iterator<Item = TaskSpec> {
        (0..self.group().tasks.len()).map(|task| TaskSpec { spec: self.clone(), task })
    }
}

/// A [`Spec`], and a task that it is known to have.
#[derive(Clone)]
pub(crate) struct TaskSpec {
    pub(crate) spec: Spec,
    task: usize,
}

impl std::ops::Deref for TaskSpec {
    type Target = Task;

    fn deref(&self) -> &Task {
        &self.spec.group().tasks[self.task]
    }
}
