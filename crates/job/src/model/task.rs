//! Tasks: what a driver runs.

use std::collections::BTreeMap;

use serde_json::Value;
use yurta_job_derive::Spec;

use crate::schema::words;
use crate::{
    Affinity, Artifact, Constraint, Consul, CsiPlugin, Duration, Identity, Resources, RestartPolicy,
    ScalingPolicy, Secret, Service, Template, Vault, VolumeMount,
};

/// One process or container.
#[derive(Clone, Debug, PartialEq, Spec)]
pub struct Task {
    /// Unique within the group.
    #[spec(label, key, on_change = Replace)]
    pub name: String,
    /// What runs it, such as `docker`.
    #[spec(on_change = Replace)]
    pub driver: String,
    /// Whom it runs as.
    #[spec(on_change = Restart)]
    pub user: String,
    /// When it runs. A task without one is a main task.
    #[spec(block, on_change = Replace)]
    pub lifecycle: Option<Lifecycle>,
    /// The driver's settings. A nested block is a list of objects.
    #[spec(block, may_hold_secrets, on_change = Restart)]
    pub config: BTreeMap<String, Value>,
    /// What a node must meet.
    #[spec(block = "constraint", diff = "Constraint", unordered, on_change = InPlace)]
    pub constraints: Vec<Constraint>,
    /// Which nodes are preferred.
    #[spec(block = "affinity", diff = "Affinity", unordered, on_change = InPlace)]
    pub affinities: Vec<Affinity>,
    /// Its environment, before interpolation.
    #[spec(block, or_argument, may_hold_secrets, on_change = Restart)]
    pub env: BTreeMap<String, String>,
    /// What is registered for discovery.
    #[spec(block = "service", diff = "Service", unordered, on_change = InPlace)]
    pub services: Vec<Service>,
    /// What is set aside for it.
    #[spec(block, on_change = Replace)]
    pub resources: Resources,
    /// When it starts again on the same node.
    #[spec(block = "restart", on_change = InPlace)]
    pub restart_policy: RestartPolicy,
    /// Keys that it sees as `NOMAD_META_*`.
    #[spec(block, or_argument, may_hold_secrets, on_change = InPlace)]
    pub meta: BTreeMap<String, String>,
    /// How long it may take to exit before it is killed.
    #[spec(nullable, default = "5s", on_change = InPlace)]
    pub kill_timeout: Duration,
    /// How its output is kept.
    #[spec(block = "logs", on_change = InPlace)]
    pub log_config: LogConfig,
    /// What is fetched before it starts, in order.
    #[spec(block = "artifact", diff = "Artifact", on_change = Restart)]
    pub artifacts: Vec<Artifact>,
    /// Its Vault token.
    #[spec(block, on_change = Replace)]
    pub vault: Option<Vault>,
    /// Which Consul it uses.
    #[spec(block, on_change = Replace)]
    pub consul: Option<Consul>,
    /// Files that are rendered for it, in order.
    #[spec(block = "template", diff = "Template", on_change = InPlace)]
    pub templates: Vec<Template>,
    /// Where a dispatch's payload is written.
    #[spec(block, on_change = Restart)]
    pub dispatch_payload: Option<DispatchPayload>,
    /// Where it sees the group's volumes.
    #[spec(block = "volume_mount", diff = "VolumeMount", on_change = Replace)]
    pub volume_mounts: Vec<VolumeMount>,
    /// Whether the other tasks stop when it does.
    #[spec(on_change = Replace)]
    pub leader: bool,
    /// The wait between deregistering its services and signalling it.
    #[spec(on_change = InPlace)]
    pub shutdown_delay: Duration,
    /// The signal that asks it to exit. Empty leaves it to the driver.
    #[spec(on_change = InPlace)]
    pub kill_signal: String,
    /// Its part in Connect, such as `connect-proxy:web`.
    #[spec(on_change = Replace)]
    pub kind: String,
    /// Makes it a storage plugin.
    #[spec(block = "csi_plugin", omit_unset, on_change = Replace)]
    pub csi_plugin_config: Option<CsiPlugin>,
    /// Policies for sizing it.
    #[spec(block = "scaling", diff = "Scaling", unordered, on_change = InPlace)]
    pub scaling_policies: Vec<ScalingPolicy>,
    /// Secrets that its fields may refer to.
    #[spec(block = "secret", diff = "Secret", unordered, on_change = Restart)]
    pub secrets: Vec<Secret>,
    /// Its identity towards the cluster's own API.
    #[spec(json_only, on_change = Replace)]
    pub identity: Identity,
    /// Its other identities.
    #[spec(block = "identity", diff = "Identity", unordered, on_change = Replace)]
    pub identities: Vec<Identity>,
    /// Commands that an operator may run in it.
    #[spec(block = "action", diff = "Action", unordered, on_change = InPlace)]
    pub actions: Vec<Action>,
    /// The hours in which it runs.
    #[spec(block, on_change = Replace)]
    pub schedule: Option<Schedule>,
}

impl Task {
    /// The phase in which it starts, unless it is a main task.
    pub fn hook(&self) -> Option<Hook> {
        self.lifecycle.as_ref().map(|lifecycle| lifecycle.hook)
    }

    /// Whether it runs alongside the main tasks for as long as they do.
    pub fn is_sidecar(&self) -> bool {
        self.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.sidecar)
    }
}

words! {
    /// When a task starts, relative to the main tasks.
    Hook {
        /// Before they start.
        Prestart = "prestart",
        /// Once they run.
        Poststart = "poststart",
        /// Once they have ended.
        Poststop = "poststop",
    }
}

/// When a task runs, relative to the main tasks.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Lifecycle {
    /// When it starts.
    #[spec(required)]
    pub hook: Hook,
    /// Whether it keeps running instead of finishing.
    pub sidecar: bool,
}

/// How a task's output is kept.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = InPlace)]
#[draft_only {
    /// Superseded by `disabled`, and without effect.
    enabled: bool,
}]
pub struct LogConfig {
    /// How many files are kept of each stream.
    #[spec(default = 10)]
    pub max_files: u32,
    /// The size at which a new file begins.
    #[spec(hcl = "max_file_size", default = 10)]
    pub max_file_size_mb: u32,
    /// Whether the output is thrown away.
    #[spec(on_change = Restart)]
    pub disabled: bool,
}

/// Where a dispatch's payload is written.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Restart)]
pub struct DispatchPayload {
    /// A path inside the task's `local` folder.
    pub file: String,
}

/// A command that an operator may run in a task.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct Action {
    /// Unique within the task.
    #[spec(label, key)]
    pub name: String,
    /// The program.
    pub command: String,
    /// Its arguments.
    #[spec(may_hold_secrets)]
    pub args: Vec<String>,
}

/// The hours in which a task runs.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Schedule {
    /// The hours, as cron expressions.
    #[spec(block)]
    pub cron: Option<ScheduleCron>,
}

/// The start and end of a task's hours.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct ScheduleCron {
    /// When it starts.
    pub start: String,
    /// The minute and hour at which it stops.
    pub end: String,
    /// The zone in which both are read.
    pub timezone: String,
}
