//! The job itself.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use yurta_job_derive::Spec;

use crate::schema::{Misfit, Text, words};
use crate::{
    Affinity, Constraint, MigrateStrategy, ReschedulePolicy, Secret, Spread, TaskGroup, UpdateStrategy, Vault,
};

words! {
    /// Which scheduler runs a job.
    JobKind {
        /// Runs until it is stopped.
        Service = "service",
        /// Runs to completion.
        Batch = "batch",
        /// Runs on every node until it is stopped.
        System = "system",
        /// Runs to completion on every node.
        Sysbatch = "sysbatch",
    }
}

impl JobKind {
    /// Whether its work is meant to finish.
    pub fn is_batch(self) -> bool {
        matches!(self, Self::Batch | Self::Sysbatch)
    }

    /// Whether it runs once on every node.
    pub fn is_system(self) -> bool {
        matches!(self, Self::System | Self::Sysbatch)
    }
}

/// A job with every default filled in. It says what should run, not who asked or how that is going.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable)]
#[draft_only {
    /// What groups inherit.
    #[spec(block)]
    reschedule: ReschedulePolicy,
    /// What groups inherit.
    #[spec(block)]
    migrate: MigrateStrategy,
    /// What tasks inherit.
    #[spec(block, hcl_only)]
    vault: Vault,
    /// What tasks inherit.
    #[spec(block = "secret", hcl_only)]
    secrets: Vec<Secret>,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only)]
    nomad_token_id: String,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only)]
    status: String,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only)]
    status_description: String,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only)]
    stable: bool,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only)]
    version: u64,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only)]
    submit_time: i64,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only)]
    create_index: u64,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only)]
    modify_index: u64,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only)]
    job_modify_index: u64,
    /// Reported by a server, and no part of the spec.
    #[spec(json_only)]
    version_tag: BTreeMap<String, Value>,
    /// A warning for each key of the JSON that is no field of a job.
    #[spec(json_only, hcl_only)]
    unknown_fields: Vec<String>,
}]
pub struct Job {
    /// The region whose servers hold the job.
    #[spec(default = "global", on_change = InPlace)]
    pub region: String,
    /// The namespace, within which the ID is unique.
    #[spec(default = "default", on_change = Replace)]
    pub namespace: String,
    /// What the job is known by.
    #[spec(key, on_change = Replace)]
    pub id: String,
    /// A name for people, which tasks see as `NOMAD_JOB_NAME`. It defaults to the ID.
    #[spec(on_change = Restart)]
    pub name: String,
    /// Which scheduler runs it.
    #[spec(json = "Type", hcl = "type", on_change = Replace)]
    pub kind: JobKind,
    /// Higher priorities are placed first.
    #[spec(default = 50, on_change = InPlace)]
    pub priority: i32,
    /// Whether a plan is applied whole or not at all.
    #[spec(on_change = InPlace)]
    pub all_at_once: bool,
    /// Where it may run. `*` matches any run of characters.
    #[spec(unordered, on_change = InPlace)]
    pub datacenters: Vec<String>,
    /// The pool of nodes in which it runs.
    #[spec(default = "default", on_change = InPlace)]
    pub node_pool: String,
    /// What every node must meet.
    #[spec(block = "constraint", diff = "Constraint", unordered, on_change = InPlace)]
    pub constraints: Vec<Constraint>,
    /// Which nodes are preferred.
    #[spec(block = "affinity", diff = "Affinity", unordered, on_change = InPlace)]
    pub affinities: Vec<Affinity>,
    /// The units of placement.
    #[spec(block = "group", unordered, on_change = InPlace)]
    pub task_groups: Vec<TaskGroup>,
    /// In a draft, what groups inherit. Once resolved, only `stagger` and `max_parallel` are kept.
    #[spec(block, on_change = InPlace)]
    pub update: UpdateStrategy,
    /// How it rolls out over several regions.
    #[spec(block, on_change = InPlace)]
    pub multiregion: Option<Multiregion>,
    /// How allocations are spread over nodes.
    #[spec(block = "spread", diff = "Spread", unordered, on_change = InPlace)]
    pub spreads: Vec<Spread>,
    /// When it launches children.
    #[spec(block, on_change = InPlace)]
    pub periodic: Option<Periodic>,
    /// What a dispatch must supply.
    #[spec(block = "parameterized", on_change = InPlace)]
    pub parameterized_job: Option<ParameterizedJob>,
    /// Keys that all tasks see as `NOMAD_META_*`.
    #[spec(block, or_argument, may_hold_secrets, on_change = InPlace)]
    pub meta: BTreeMap<String, String>,
    /// What the web interface shows about it.
    #[spec(block, on_change = InPlace)]
    pub ui: Option<Ui>,
    /// Whether it has been told to stop.
    #[spec(json_only, on_change = InPlace)]
    pub stop: bool,
    /// The periodic or parameterized job that launched it.
    #[spec(json_only, on_change = InPlace)]
    pub parent_id: String,
    /// Whether it is the child of a parameterized job.
    #[spec(json_only, plain, on_change = InPlace)]
    pub dispatched: bool,
    /// Keeps a repeated dispatch from making a second child.
    #[spec(json_only, on_change = InPlace)]
    pub dispatch_idempotency_token: String,
    /// What the dispatch supplied.
    #[spec(json_only, may_hold_secrets, on_change = Replace)]
    pub payload: Option<Payload>,
    /// The Consul namespace of groups that name none.
    #[spec(json_only, on_change = Replace)]
    pub consul_namespace: String,
    /// The Vault namespace of tasks that name none.
    #[spec(json_only, on_change = Replace)]
    pub vault_namespace: String,
}

impl Job {
    /// The group called `name`.
    pub fn group(&self, name: &str) -> Option<&TaskGroup> {
        self.task_groups.iter().find(|group| group.name == name)
    }

    /// Whether it launches children on a schedule instead of running.
    pub fn is_periodic(&self) -> bool {
        self.periodic.is_some()
    }

    /// Whether it launches children on request instead of running.
    pub fn is_parameterized(&self) -> bool {
        self.parameterized_job.is_some() && !self.dispatched
    }

    /// The `meta` that a task sees: its own over its group's over the job's.
    pub fn merged_meta(&self, group: &TaskGroup, task: &crate::Task) -> BTreeMap<String, String> {
        self.meta.iter().chain(&group.meta).chain(&task.meta).map(|(k, v)| (k.clone(), v.clone())).collect()
    }
}

/// The bytes that a dispatch supplied. JSON holds them in base64.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Payload(pub Vec<u8>);

impl Payload {
    pub(crate) fn to_base64(&self) -> String {
        STANDARD.encode(&self.0)
    }
}

impl Text for Payload {
    fn set(&mut self, text: &str) -> Result<(), Misfit> {
        self.0 = STANDARD.decode(text).map_err(|_| Misfit::Base64)?;
        Ok(())
    }
}

/// The schedule on which a job launches children.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = InPlace)]
pub struct Periodic {
    /// Whether launches happen.
    #[spec(default = true)]
    pub enabled: bool,
    /// One cron expression. `specs` is preferred.
    #[spec(hcl = "cron")]
    pub spec: String,
    /// Cron expressions, any of which causes a launch.
    #[spec(hcl = "crons", unordered)]
    pub specs: Vec<String>,
    /// The notation, which is always `cron`.
    #[spec(default = "cron", json_only, eager)]
    pub spec_type: String,
    /// Whether a launch is skipped while a child still runs.
    pub prohibit_overlap: bool,
    /// The zone in which the expressions are read.
    #[spec(default = "UTC")]
    pub time_zone: String,
}

words! {
    /// Whether a dispatch carries a payload.
    PayloadRule {
        /// It may.
        Optional = "optional",
        /// It must.
        Required = "required",
        /// It must not.
        Forbidden = "forbidden",
    }
}

/// What a dispatch must supply.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct ParameterizedJob {
    /// Whether it carries a payload.
    pub payload: PayloadRule,
    /// Keys that it must set.
    #[spec(unordered)]
    pub meta_required: Vec<String>,
    /// Keys that it may set.
    #[spec(unordered)]
    pub meta_optional: Vec<String>,
}

/// A rollout over several regions.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct Multiregion {
    /// The pace of the rollout.
    #[spec(block)]
    pub strategy: MultiregionStrategy,
    /// The regions, in the order of the rollout.
    #[spec(block = "region", diff = "Region")]
    pub regions: Vec<MultiregionRegion>,
}

/// The pace of a rollout over several regions.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = InPlace)]
pub struct MultiregionStrategy {
    /// How many regions roll out at once. Zero is all.
    pub max_parallel: u32,
    /// `fail_all`, `fail_local`, or empty to fail the regions that follow.
    pub on_failure: String,
}

/// What differs in one region.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct MultiregionRegion {
    /// The region.
    #[spec(label, key)]
    pub name: String,
    /// The count of groups whose own is zero.
    #[spec(nullable, default = 1)]
    pub count: u32,
    /// Replaces the job's datacenters.
    #[spec(unordered)]
    pub datacenters: Vec<String>,
    /// Replaces the job's pool.
    pub node_pool: String,
    /// Added to the job's `meta`.
    #[spec(block, may_hold_secrets)]
    pub meta: BTreeMap<String, String>,
}

/// What the web interface shows about a job.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct Ui {
    /// Markdown text.
    pub description: String,
    /// Links, in the order shown.
    #[spec(block = "link", diff = "Link")]
    pub links: Vec<UiLink>,
}

/// A link on a job's page.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = InPlace)]
pub struct UiLink {
    /// Its text.
    #[spec(key)]
    pub label: String,
    /// Where it leads.
    #[spec(diff = "Url", stored_as_diff)]
    pub url: String,
}
