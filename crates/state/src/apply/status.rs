//! Keeps each job's summary and status in step with its allocations and evaluations.

use std::collections::BTreeMap;

use yurta_model::{Allocation, ClientStatus, GroupSummary, JobKey, JobStatus};

use super::Write;
use super::evals::is_template;
use crate::JobRecord;

impl Write<'_> {
    /// Moves an allocation from one of its group's counts to another.
    pub(super) fn recount(&mut self, alloc: &Allocation, was: Option<ClientStatus>) {
        let key = alloc.job_key();
        let owned = self.state.jobs().get(&key).is_some_and(|job| job.owns(alloc));
        if !owned || was == Some(alloc.client_status) {
            return;
        }
        self.edit_job(&key, |job| {
            let summary = job.summary.entry(alloc.task_group.clone()).or_default();
            if let Some(count) = was.map(|was| count_of(summary, was)) {
                *count = count.saturating_sub(1);
            }
            let count = count_of(summary, alloc.client_status);
            *count = count.saturating_add(1);
        });
        self.touched_jobs.insert(key);
    }

    /// Records how many allocations of each group could not be placed.
    pub(super) fn set_queued(&mut self, key: &JobKey, queued: &BTreeMap<String, u32>) {
        let wanted = |group: &String| queued.get(group).copied().unwrap_or_default();
        let differs =
            |job: &JobRecord| job.summary.iter().any(|(group, summary)| summary.queued != wanted(group));
        if self.state.jobs().get(key).is_some_and(|job| differs(job)) {
            self.edit_job(key, |job| {
                job.summary.iter_mut().for_each(|(group, summary)| summary.queued = wanted(group))
            });
        }
    }

    pub(super) fn refresh_status(&mut self, key: &JobKey) {
        let Some(job) = self.state.jobs().get(key) else { return };
        let has_work_due =
            self.state.open_evals_of_job(key).next().is_some() || self.awaits_turn(&job.current);
        let status = status_of(job, has_work_due);
        if status != job.status {
            let (index, now, version, was) = (self.index, self.now, job.current.clone(), job.status);
            self.count_child(&version, Some(was), Some(status));
            self.edit_job(key, |job| (job.status, job.modify_index, job.modify_time) = (status, index, now));
        }
    }
}

fn count_of(summary: &mut GroupSummary, status: ClientStatus) -> &mut u32 {
    match status {
        ClientStatus::Pending => &mut summary.starting,
        ClientStatus::Running => &mut summary.running,
        ClientStatus::Complete => &mut summary.complete,
        ClientStatus::Failed => &mut summary.failed,
        ClientStatus::Lost => &mut summary.lost,
        ClientStatus::Unknown => &mut summary.unknown,
    }
}

fn status_of(job: &JobRecord, has_work_due: bool) -> JobStatus {
    let spec = &job.current.spec;
    if spec.stop {
        JobStatus::Dead
    } else if is_template(spec)
        || spec.kind == yurta_job::JobKind::System
        || job.summary.values().any(GroupSummary::has_live_allocs)
    {
        JobStatus::Running
    } else if has_work_due {
        JobStatus::Pending
    } else {
        JobStatus::Dead
    }
}
