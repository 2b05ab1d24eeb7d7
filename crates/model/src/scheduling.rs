//! The scheduler's settings.

use serde::{Deserialize, Serialize};
use yurta_job::JobKind;

use crate::Index;

words! {
    /// Which of the nodes that fit gets an allocation.
    SchedulerAlgorithm {
        /// The fullest.
        Binpack = "binpack",
        /// The emptiest.
        Spread = "spread",
    }
}

/// The settings that hold for the whole cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct SchedulerSettings {
    pub scheduler_algorithm: SchedulerAlgorithm,
    pub preemption_config: Preemption,
    /// Whether tasks are given their `memory_max`.
    pub memory_oversubscription_enabled: bool,
    /// Whether only management tokens may register and scale jobs.
    pub reject_job_registration: bool,
    /// Whether evaluations stay pending.
    pub pause_eval_broker: bool,
    pub create_index: Index,
    pub modify_index: Index,
}

/// Which types of job may push out those of a lower priority.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Preemption {
    pub system_scheduler_enabled: bool,
    pub sys_batch_scheduler_enabled: bool,
    pub batch_scheduler_enabled: bool,
    pub service_scheduler_enabled: bool,
}

impl Preemption {
    /// Whether jobs of this type may.
    pub fn allows(&self, kind: JobKind) -> bool {
        match kind {
            JobKind::System => self.system_scheduler_enabled,
            JobKind::Sysbatch => self.sys_batch_scheduler_enabled,
            JobKind::Batch => self.batch_scheduler_enabled,
            JobKind::Service => self.service_scheduler_enabled,
        }
    }
}
