//! The timers of the loops that work job by job.

use std::collections::{BTreeSet, HashMap};

use yurta_model::{JobKey, Timestamp};

/// When to look again at each job, if nothing changes before.
#[derive(Default)]
pub(super) struct Alarms {
    by_job: HashMap<JobKey, Timestamp>,
    by_time: BTreeSet<(Timestamp, JobKey)>,
}

impl Alarms {
    pub(super) fn set(&mut self, job: &JobKey, time: Option<Timestamp>) {
        if let Some(old) = self.by_job.remove(job) {
            self.by_time.remove(&(old, job.clone()));
        }
        if let Some(time) = time {
            self.by_job.insert(job.clone(), time);
            self.by_time.insert((time, job.clone()));
        }
    }

    pub(super) fn first(&self) -> Option<Timestamp> {
        self.by_time.first().map(|(time, _)| *time)
    }

    pub(super) fn due(&self, now: Timestamp) -> impl Iterator<Item = JobKey> {
        self.by_time.iter().take_while(move |(time, _)| *time <= now).map(|(_, job)| job.clone())
    }
}
