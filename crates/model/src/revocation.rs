//! The revocation ledger, as operators see it.

use serde::{Deserialize, Serialize};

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
    pub fn service_key(service: &yurta_job::Service) -> String {
        let task =
            if service.task_name.is_empty() { String::new() } else { format!("{}-", service.task_name) };
        format!("{task}{}-{}", service.name, service.port_label)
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
