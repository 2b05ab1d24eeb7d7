//! Namespaces, which divide jobs, and node pools, which divide nodes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Index;

/// The namespace that always exists.
pub const DEFAULT_NAMESPACE: &str = "default";
/// The pool of nodes that name no other.
pub const DEFAULT_POOL: &str = "default";
/// The pool that every node is in.
pub const ALL_POOL: &str = "all";

/// A set of jobs with names of their own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Namespace {
    pub name: String,
    pub description: String,
    pub capabilities: Option<NamespaceCapabilities>,
    pub meta: BTreeMap<String, String>,
    pub create_index: Index,
    pub modify_index: Index,
}

/// What a namespace's jobs may use. An empty list of enabled things allows all that are not disabled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NamespaceCapabilities {
    pub enabled_task_drivers: Vec<String>,
    pub disabled_task_drivers: Vec<String>,
    pub enabled_network_modes: Vec<String>,
    pub disabled_network_modes: Vec<String>,
}

/// A set of nodes that only the jobs which name it can use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NodePool {
    pub name: String,
    pub description: String,
    pub meta: BTreeMap<String, String>,
    pub create_index: Index,
    pub modify_index: Index,
}
