//! An allocation's record on disk.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use yurta_model::{Allocation, HealthReport, Index, NetworkStatus, ServiceRegistration, Timestamp};

use super::{Record, Spec, TaskRecord};
use crate::store::{self, Survives};

const RECORD: &str = "record.json";

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    allocation: Arc<Allocation>,
    spec: Index,
    earlier_specs: Vec<Index>,
    tasks: BTreeMap<String, TaskRecord>,
    health: Option<HealthReport>,
    attached_at: Option<Timestamp>,
    network: Option<NetworkStatus>,
    network_env: BTreeMap<String, String>,
    given_env: BTreeMap<String, BTreeMap<String, String>>,
    services: BTreeMap<String, Vec<ServiceRegistration>>,
    boot_id: String,
    in_doubt: bool,
    discarded: bool,
}

/// What has been written.
#[derive(Default)]
pub(super) struct Saved {
    revision: Option<u64>,
    /// Much changes that is not stored, such as the results of checks.
    record: Option<Stored>,
    specs: BTreeMap<Index, Survives>,
    /// Whether the folder is no longer this agent's to write.
    pub(super) closed: bool,
}

fn spec_file(folder: &Path, index: Index) -> PathBuf {
    folder.join(format!("job-{index}.json"))
}

/// The given variables that the next agent needs to register the same services. The others may be secret.
fn named_by_services(record: &Record) -> BTreeMap<String, BTreeMap<String, String>> {
    let offering = record.spec.group().tasks.iter().filter(|task| !task.services.is_empty());
    let named = offering.filter_map(|task| {
        let (mut given, text) =
            (record.given_env.get(&task.name)?.clone(), serde_json::to_string(&task.services).ok()?);
        given.retain(|name, _| text.contains(&format!("${{{name}}}")));
        Some((task.name.clone(), given))
    });
    named.collect()
}

impl Saved {
    /// Writes what has changed.
    pub(super) fn catch_up(&mut self, folder: &Path, record: &Record) -> io::Result<()> {
        if self.closed || self.revision == Some(record.revision) {
            return Ok(());
        }
        // A power loss ends every task, and the servers can describe the allocation again. Only the fact
        // that work is finished has to outlast one, so a start does not wait for the disk.
        let has_finished_work = record.tasks.values().any(TaskRecord::is_dead);
        let survives = if has_finished_work { Survives::PowerLoss } else { Survives::AgentCrash };
        store::make_private(folder)?;
        let mut specs = record.earlier_specs.clone();
        specs.insert(record.spec.index, record.spec.job().clone());
        for (index, job) in &specs {
            if self.specs.get(index).is_none_or(|written| *written < survives) {
                store::write(&spec_file(folder, *index), job, survives)?;
                self.specs.insert(*index, survives);
            }
        }
        let stored = Stored {
            allocation: record.allocation.clone(),
            spec: record.spec.index,
            earlier_specs: record.earlier_specs.keys().copied().collect(),
            tasks: record.tasks.clone(),
            health: record.health.clone(),
            attached_at: record.attached_at,
            network: record.network.clone(),
            network_env: record.network_env.clone(),
            given_env: named_by_services(record),
            services: record.services.clone(),
            boot_id: record.boot_id.clone(),
            in_doubt: record.in_doubt,
            discarded: record.discarded,
        };
        if self.record.as_ref() != Some(&stored) {
            store::write(&folder.join(RECORD), &stored, survives)?;
        }
        (self.revision, self.record) = (Some(record.revision), Some(stored));
        // A spec that cannot be removed now is tried again at the next save.
        self.specs.retain(|index, _| {
            specs.contains_key(index) || std::fs::remove_file(spec_file(folder, *index)).is_err()
        });
        Ok(())
    }
}

pub(super) fn load(folder: &Path) -> io::Result<(Record, Saved)> {
    let stored: Stored = store::read(&folder.join(RECORD))?;
    let job = |index: Index| store::read(&spec_file(folder, index));
    let mut spec = Spec::of(&stored.allocation, job(stored.spec)?)
        .ok_or_else(|| io::Error::other("the stored job lacks the allocation's group"))?;
    spec.index = stored.spec;
    let indexes = stored.earlier_specs.iter().chain([&stored.spec]);
    let saved = Saved {
        specs: indexes.map(|index| (*index, Survives::AgentCrash)).collect(),
        revision: Some(0),
        record: None,
        closed: false,
    };
    let earlier = stored.earlier_specs.iter().map(|index| Ok((*index, job(*index)?)));
    let record = Record {
        earlier_specs: earlier.collect::<io::Result<_>>()?,
        tasks: stored.tasks,
        health: stored.health,
        attached_at: stored.attached_at,
        network: stored.network,
        network_env: stored.network_env,
        given_env: stored.given_env,
        services: stored.services,
        in_doubt: stored.in_doubt,
        discarded: stored.discarded,
        ..Record::new(stored.allocation, spec, &stored.boot_id)
    };
    Ok((record, saved))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_have_stored_is_read_whole() {
        yurta_testkit::samples::read_as_json::<Stored>("allocation");
    }
}
