//! Groups: the tasks that are placed together.

use std::collections::BTreeMap;

use serde_json::Value;
use yurta_job_derive::Spec;

use crate::{
    Affinity, Constraint, Consul, Disconnect, Duration, MigrateStrategy, Network, ReschedulePolicy,
    RestartPolicy, Secret, Service, Spread, Task, UpdateStrategy, Vault, Volume,
};

/// Tasks that run together on one node. Each running copy is an allocation.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable)]
#[draft_only {
    /// What tasks inherit.
    #[spec(block, hcl_only)]
    vault: Vault,
    /// What tasks inherit.
    #[spec(block = "secret", hcl_only)]
    secrets: Vec<Secret>,
}]
pub struct TaskGroup {
    /// Unique within the job.
    #[spec(label, key, on_change = Replace)]
    pub name: String,
    /// How many allocations should run.
    #[spec(default = 1, on_change = InPlace)]
    pub count: u32,
    /// What a node must meet.
    #[spec(block = "constraint", diff = "Constraint", unordered, on_change = InPlace)]
    pub constraints: Vec<Constraint>,
    /// Which nodes are preferred.
    #[spec(block = "affinity", diff = "Affinity", unordered, on_change = InPlace)]
    pub affinities: Vec<Affinity>,
    /// What runs.
    #[spec(block = "task", unordered, on_change = InPlace)]
    pub tasks: Vec<Task>,
    /// How allocations are spread over nodes.
    #[spec(block = "spread", diff = "Spread", unordered, on_change = InPlace)]
    pub spreads: Vec<Spread>,
    /// Storage that tasks may mount, by name.
    #[spec(block = "volume", diff = "Volume", on_change = Replace)]
    pub volumes: BTreeMap<String, Volume>,
    /// What tasks inherit. Each task holds the policy that applies to it.
    #[spec(block = "restart", on_change = InPlace)]
    pub restart_policy: RestartPolicy,
    /// What happens when the node stops answering.
    #[spec(block, on_change = InPlace)]
    pub disconnect: Option<Disconnect>,
    /// When a failed allocation is replaced. System jobs have none.
    #[spec(block = "reschedule", on_change = InPlace)]
    pub reschedule_policy: Option<ReschedulePolicy>,
    /// The allocation's folder.
    #[spec(block, on_change = Replace)]
    pub ephemeral_disk: EphemeralDisk,
    /// How a new version rolls out. Batch jobs have none.
    #[spec(block, on_change = InPlace)]
    pub update: Option<UpdateStrategy>,
    /// How allocations leave a draining node.
    #[spec(block, on_change = InPlace)]
    pub migrate: Option<MigrateStrategy>,
    /// The network and its ports.
    #[spec(block = "network", diff = "Network", on_change = Replace)]
    pub networks: Vec<Network>,
    /// Keys that its tasks see as `NOMAD_META_*`.
    #[spec(block, or_argument, may_hold_secrets, on_change = InPlace)]
    pub meta: BTreeMap<String, String>,
    /// What is registered for discovery.
    #[spec(block = "service", diff = "Service", unordered, on_change = InPlace)]
    pub services: Vec<Service>,
    /// The wait between deregistering its services and stopping its tasks.
    #[spec(on_change = InPlace)]
    pub shutdown_delay: Option<Duration>,
    /// Superseded by `disconnect`, and without effect.
    #[spec(on_change = InPlace)]
    pub stop_after_client_disconnect: Option<Duration>,
    /// Superseded by `disconnect`, and without effect.
    #[spec(on_change = InPlace)]
    pub max_client_disconnect: Option<Duration>,
    /// The bounds of `count`, and a policy for an autoscaler.
    #[spec(block, on_change = InPlace)]
    pub scaling: Option<ScalingPolicy>,
    /// Which Consul its services and tasks use.
    #[spec(block, on_change = Replace)]
    pub consul: Option<Consul>,
    /// Superseded by `disconnect`, and without effect.
    #[spec(on_change = InPlace)]
    pub prevent_reschedule_on_lost: bool,
}

impl TaskGroup {
    /// Its `update` block, unless that turns deployments off.
    pub fn rolling_update(&self) -> Option<&UpdateStrategy> {
        self.update.as_ref().filter(|update| update.max_parallel > 0)
    }

    /// The task called `name`.
    pub fn task(&self, name: &str) -> Option<&Task> {
        self.tasks.iter().find(|task| task.name == name)
    }

    /// The group's services, and then those of its tasks.
    pub fn all_services(&self) -> impl Iterator<Item = &Service> {
        self.services.iter().chain(self.tasks.iter().flat_map(|task| &task.services))
    }
}

/// The folder that an allocation's tasks share.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = Replace)]
pub struct EphemeralDisk {
    /// Whether a replacement prefers the same node and keeps the data.
    pub sticky: bool,
    /// Whether the data follows a replacement to another node.
    pub migrate: bool,
    /// The room that is set aside for it.
    #[spec(hcl = "size", default = 300)]
    pub size_mb: u64,
}

/// Bounds and a policy for an autoscaler.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = InPlace)]
#[draft_only {
    /// Reported by a server, and no part of the spec.
    #[spec(json_only, plain)]
    id: String,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only, plain)]
    namespace: String,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only, plain)]
    create_index: u64,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only, plain)]
    modify_index: u64,
}]
pub struct ScalingPolicy {
    /// The least that may be set.
    pub min: i64,
    /// The most that may be set. It is negative when none was given.
    #[spec(default = -1)]
    pub max: i64,
    /// Read by the autoscaler alone.
    #[spec(block, may_hold_secrets)]
    pub policy: BTreeMap<String, Value>,
    /// Whether the autoscaler should act.
    #[spec(default = true)]
    pub enabled: bool,
    /// `horizontal`, or for a task `vertical_cpu` or `vertical_mem`.
    #[spec(json = "Type", hcl = "type", plain, key, eager, default = "horizontal")]
    pub kind: String,
    /// The namespace, job, group and task that it scales.
    #[spec(json_only)]
    pub target: BTreeMap<String, String>,
}
