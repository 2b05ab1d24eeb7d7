//! The revocation ledger, as operators see it.

use serde::{Deserialize, Serialize};
use yurta_job::{Job, Service, Task, TaskGroup};

use crate::encoding::rfc3339;
use crate::{AllocId, CredentialId, Index, NodeId, Timestamp};

words! {
    /// Who made a credential, and can revoke it.
    Issuer {
        Consul = "consul",
        Vault = "vault",
    }
}

words! {
    /// Where a credential is on its way out of the ledger.
    RevocationStatus {
        /// Its task or service still uses it.
        InUse = "in-use",
        /// The leader is trying to revoke it.
        Owed = "owed",
        /// It is tried again only when an operator asks, or the configuration is reloaded.
        Parked = "parked",
    }
}

/// What a credential was made for, within its allocation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Holder {
    Task(String),
    /// A service, by [`Holder::service_key`].
    Service(String),
}

impl Holder {
    /// Tells a service from the others in its group, as the name of its identity does.
    pub fn service_key(service: &Service) -> String {
        let task =
            if service.task_name.is_empty() { String::new() } else { format!("{}-", service.task_name) };
        format!("{task}{}-{}", service.name, service.port_label)
    }
}

/// The Consul that a token is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConsulPlace<'a> {
    pub cluster: &'a str,
    /// Empty unless the job names one.
    pub namespace: &'a str,
}

impl<'a> ConsulPlace<'a> {
    /// That of a task, or of a service of that task or else of the group.
    pub fn of(
        job: &'a Job,
        group: &'a TaskGroup,
        task: Option<&'a Task>,
        service: Option<&'a Service>,
    ) -> Self {
        let block = task.and_then(|task| task.consul.as_ref()).or(group.consul.as_ref());
        let clusters =
            service.map(|it| it.cluster.as_str()).into_iter().chain(block.map(|it| it.cluster.as_str()));
        let mut named = clusters.filter(|name| !matches!(*name, "" | "default"));
        let namespace = block.map(|block| &block.namespace).filter(|name| !name.is_empty());
        Self {
            cluster: named.next().unwrap_or("default"),
            namespace: namespace.unwrap_or(&job.consul_namespace),
        }
    }
}

/// An entry of the ledger. It never holds the token itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Revocation {
    #[serde(rename = "ID")]
    pub id: CredentialId,
    pub issuer: Issuer,
    /// The `name` of the agents' `consul` or `vault` block.
    pub cluster: String,
    /// What the issuer knows the token by.
    pub accessor: String,
    pub namespace: String,
    #[serde(rename = "JobID")]
    pub job_id: String,
    #[serde(rename = "AllocID")]
    pub alloc_id: AllocId,
    #[serde(rename = "NodeID")]
    pub node_id: NodeId,
    /// The task that it was made for, or empty.
    pub task: String,
    /// The service that it was made for, as `[TASK-]NAME-PORT`, or empty.
    pub service: String,
    pub status: RevocationStatus,
    /// How many attempts have failed.
    pub attempts: u32,
    pub last_error: String,
    /// Absent unless it waits for another attempt.
    #[serde(with = "rfc3339")]
    pub next_attempt: Option<Timestamp>,
    pub parked: bool,
    pub create_time: Timestamp,
    pub modify_index: Index,
}

/// The reply to a request to retry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RetriedRevocations {
    /// How many entries were made due.
    pub count: usize,
    pub index: Index,
}
