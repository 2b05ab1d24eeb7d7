//! The part of an allocation's record that its services follow.

use std::collections::BTreeMap;

use yurta_job::{Hook, Task};
use yurta_model::{Index, NetworkStatus, Timestamp};

use crate::alloc::{Alloc, Record, TaskRecord};
use crate::context::lock;

/// Services are resolved again whenever this changes.
#[derive(Clone, PartialEq)]
pub(super) struct Situation {
    pub(super) spec: Index,
    is_canary: bool,
    pub(super) network: Option<NetworkStatus>,
    /// Each task, and the group under the empty name.
    pub(super) owners: BTreeMap<String, Standing>,
    given_env: BTreeMap<String, BTreeMap<String, String>>,
}

/// How far a task or the group has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    /// It is not running, and a rollout does not wait for it to.
    Excused,
    /// It is not running.
    Absent,
    /// It was running under an earlier agent, and has not been taken back yet.
    Unknown,
    /// It runs, but its services are out of the catalog.
    Withdrawn,
    /// Its services have belonged in the catalog since this time.
    Offered(Timestamp),
}

impl Situation {
    pub(super) fn of(alloc: &Alloc, record: &Record) -> Self {
        let present = |owner| record.offered_since(owner).map_or(Standing::Withdrawn, Standing::Offered);
        let group = if record.attached_at.is_some() { present(None) } else { Standing::Absent };
        let mut owners = BTreeMap::from([(String::new(), group)]);
        for (task, it) in record.each_task() {
            let standing = match it.is_running() {
                true if lock(&alloc.running).contains_key(&task.name) => present(Some(&task.name)),
                true => Standing::Unknown,
                false if is_excused(task, it) => Standing::Excused,
                false => Standing::Absent,
            };
            owners.insert(task.name.clone(), standing);
        }
        Self {
            spec: record.spec.index,
            is_canary: record.allocation.is_canary(),
            network: record.network.clone(),
            owners,
            given_env: record.given_env.clone(),
        }
    }

    /// Whether everything runs that a rollout waits for.
    pub(super) fn is_complete(&self) -> bool {
        self.owners.values().all(|standing| matches!(standing, Standing::Excused | Standing::Offered(_)))
    }
}

fn is_excused(task: &Task, record: &TaskRecord) -> bool {
    task.hook().is_some_and(|hook| hook == Hook::Poststop || (!task.is_sidecar() && record.is_dead()))
}
