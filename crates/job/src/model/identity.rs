//! Who a task is, and the credentials that it is given.

use std::collections::BTreeMap;

use serde_json::Value;
use yurta_job_derive::Spec;

use crate::{ChangeMode, Duration};

/// A signed statement of which task or service is calling.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Identity {
    /// Unique within the task. `default` is the one for the cluster's own API.
    #[spec(key)]
    pub name: String,
    /// Whom it is meant for.
    #[spec(hcl = "aud", unordered)]
    pub audience: Vec<String>,
    /// What happens to the task when it is renewed.
    pub change_mode: Option<ChangeMode>,
    /// The signal of the `signal` mode.
    pub change_signal: String,
    /// Whether it is in the task's environment.
    pub env: bool,
    /// Whether it is written to a file.
    pub file: bool,
    /// That file, if not in `secrets`.
    pub filepath: String,
    /// The service that it stands for.
    pub service_name: String,
    /// How long it is valid. Zero is for ever.
    pub ttl: Duration,
}

/// A task's Vault token.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = Replace)]
#[draft_only {
    /// Without effect since Nomad 1.10: the role decides.
    policies: Vec<String>,
}]
pub struct Vault {
    /// The role to log in with.
    #[spec(plain)]
    pub role: String,
    /// The Vault namespace.
    pub namespace: String,
    /// Which of the agent's Vault configurations is used.
    #[spec(plain, default = "default")]
    pub cluster: String,
    /// Whether the token is in the task's environment.
    #[spec(default = true, eager)]
    pub env: bool,
    /// Whether it is kept out of the `secrets` folder.
    #[spec(eager)]
    pub disable_file: bool,
    /// What happens to the task when it is replaced.
    #[spec(eager)]
    pub change_mode: ChangeMode,
    /// The signal of the `signal` mode.
    #[spec(default = "SIGHUP")]
    pub change_signal: String,
    /// Whether it is left to expire instead of being renewed.
    pub allow_token_expiration: bool,
}

/// Which Consul is used.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Consul {
    /// The Consul namespace.
    pub namespace: String,
    /// Which of the agent's Consul configurations is used.
    #[spec(default = "default")]
    pub cluster: String,
    /// The admin partition.
    pub partition: String,
}

/// A secret that a task's fields may refer to as `${secret.NAME.KEY}`.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Restart)]
pub struct Secret {
    /// Unique within the task.
    #[spec(label, key)]
    pub name: String,
    /// `nomad`, `vault`, or a plugin.
    pub provider: String,
    /// Where the provider keeps it.
    pub path: String,
    /// Settings of a built-in provider.
    #[spec(block, may_hold_secrets)]
    pub config: BTreeMap<String, Value>,
    /// The environment of a plugin.
    #[spec(block, may_hold_secrets)]
    pub env: BTreeMap<String, String>,
}
