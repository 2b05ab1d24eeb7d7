//! The parts of the jobspec that are stored but not carried out.

use std::fmt;

use crate::{Job, Network, NumaAffinity, Task, TaskGroup, Volume, VolumeKind};

/// The task drivers that Yurta has.
pub const DRIVERS: [&str; 4] = ["docker", "exec", "java", "raw_exec"];

/// A use of a feature that Yurta cannot run. It displays as a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported {
    /// The feature, as the object of "Yurta does not support".
    pub feature: &'static str,
    /// The group that uses it.
    group: String,
    /// The task that uses it.
    task: Option<String>,
    /// Whether the work would go wrong without it, and so must not run.
    pub prevents_placement: bool,
}

impl Unsupported {
    /// The feature that the scheduler's configuration can turn on.
    pub const MEMORY_MAX: &str = "`memory_max` while memory oversubscription is off";

    /// Whether it keeps `group` from being placed.
    pub fn blocks(&self, group: &str) -> bool {
        self.prevents_placement && self.group == group
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "group {:?}", self.group)?;
        if let Some(task) = &self.task {
            write!(f, ", task {task:?}")?;
        }
        let outcome = match self.prevents_placement {
            true => "the group will not be placed",
            false => "that part of the job is stored but has no effect",
        };
        write!(f, ": Yurta does not support {}, so {outcome}", self.feature)
    }
}

#[derive(PartialEq)]
enum Outcome {
    Blocks,
    Warns,
}

enum UsedBy {
    Group(fn(&TaskGroup) -> bool),
    Task(fn(&Task) -> bool),
}

use Outcome::{Blocks, Warns};

const FEATURES: &[(&str, Outcome, UsedBy)] = &[
    ("a task's own `network` with a mode, or beside its group's", Warns, UsedBy::Group(has_stray_network)),
    ("`hostname` or `cni` in the `host` network mode", Warns, UsedBy::Group(configures_host_network)),
    (
        "CSI volumes",
        Blocks,
        UsedBy::Group(|group| group.volumes.values().any(|it| it.kind == VolumeKind::Csi)),
    ),
    ("`sticky` or single-writer host volumes", Warns, UsedBy::Group(claims_host_volume)),
    ("Connect gateways", Blocks, UsedBy::Group(|group| connects(group).any(|it| it.gateway.is_some()))),
    ("Connect's `transparent_proxy`", Blocks, UsedBy::Group(proxies_transparently)),
    ("plugins as the `provider` of a `secret`", Blocks, UsedBy::Task(uses_secrets_plugin)),
    ("CSI plugins", Blocks, UsedBy::Task(|task| task.csi_plugin_config.is_some())),
    ("`device` blocks", Blocks, UsedBy::Task(|task| !task.resources.devices.is_empty())),
    ("`numa` affinity", Blocks, UsedBy::Task(wants_numa)),
    ("`schedule` blocks", Blocks, UsedBy::Task(|task| task.schedule.is_some())),
    (Unsupported::MEMORY_MAX, Warns, UsedBy::Task(|task| task.resources.memory_max_mb != 0)),
];

fn networks(group: &TaskGroup) -> impl Iterator<Item = &Network> {
    group.networks.iter().chain(group.tasks.iter().flat_map(|task| &task.resources.networks))
}

fn has_stray_network(group: &TaskGroup) -> bool {
    let is_isolated = group.networks.iter().any(|network| !network.is_host());
    let mut of_tasks = group.tasks.iter().flat_map(|task| &task.resources.networks);
    of_tasks.any(|network| !network.is_host() || (is_isolated && network.ports().next().is_some()))
}

fn configures_host_network(group: &TaskGroup) -> bool {
    networks(group).any(|it| it.is_host() && (!it.hostname.is_empty() || it.cni.is_some()))
}

fn claims_host_volume(group: &TaskGroup) -> bool {
    let claims = |volume: &Volume| volume.sticky || volume.access_mode == "single-node-single-writer";
    group.volumes.values().any(|volume| volume.kind == VolumeKind::Host && claims(volume))
}

fn connects(group: &TaskGroup) -> impl Iterator<Item = &crate::Connect> {
    group.services.iter().filter_map(|service| service.connect.as_ref())
}

fn proxies_transparently(group: &TaskGroup) -> bool {
    group.services.iter().filter_map(|service| service.proxy()).any(|it| it.transparent_proxy.is_some())
}

fn uses_secrets_plugin(task: &Task) -> bool {
    task.secrets.iter().any(|secret| !matches!(secret.provider.as_str(), "nomad" | "vault"))
}

fn wants_numa(task: &Task) -> bool {
    task.resources.numa.as_ref().is_some_and(|numa| numa.affinity != NumaAffinity::None)
}

/// Every use in `job` of a feature that Yurta stores but cannot run.
pub fn unsupported(job: &Job) -> Vec<Unsupported> {
    let mut uses = vec![];
    for (feature, outcome, used_by) in FEATURES {
        let at = |group: &TaskGroup, task: Option<&Task>| Unsupported {
            feature,
            group: group.name.clone(),
            task: task.map(|task| task.name.clone()),
            prevents_placement: *outcome == Blocks,
        };
        let groups = job.task_groups.iter();
        match used_by {
            UsedBy::Group(test) => {
                uses.extend(groups.filter(|group| test(group)).map(|group| at(group, None)))
            }
            UsedBy::Task(test) => groups.for_each(|group| {
                uses.extend(group.tasks.iter().filter(|task| test(task)).map(|task| at(group, Some(task))));
            }),
        }
    }
    uses
}

#[cfg(test)]
pub(crate) fn features() -> impl Iterator<Item = (&'static str, bool)> {
    FEATURES.iter().map(|(feature, outcome, _)| (*feature, *outcome == Blocks))
}
