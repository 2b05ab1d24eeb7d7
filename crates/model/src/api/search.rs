//! Finding objects of any kind by part of their ID or name.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Index;

words! {
    /// A kind of object to search among.
    SearchContext {
        All = "all",
        Jobs = "jobs",
        Allocs = "allocs",
        Evals = "evals",
        Deployments = "deployment",
        Nodes = "nodes",
        NodePools = "node_pools",
        Namespaces = "namespaces",
        Variables = "vars",
        Plugins = "plugins",
        Volumes = "volumes",
        HostVolumes = "host_volumes",
        ScalingPolicies = "scaling_policy",
    }
}

/// `PUT /v1/search`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct SearchRequest {
    pub prefix: String,
    pub context: SearchContext,
}

/// `PUT /v1/search/fuzzy`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct FuzzySearchRequest {
    pub text: String,
    pub context: SearchContext,
}

/// What a search found: IDs for a [`SearchRequest`], and [`FuzzyMatch`]es for a [`FuzzySearchRequest`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct SearchReply<M = String> {
    /// By the word of a [`SearchContext`]. A fuzzy search adds parts of jobs, such as `groups` and `tasks`.
    pub matches: BTreeMap<String, Vec<M>>,
    /// Whether each kind had more matches than are given.
    pub truncations: BTreeMap<String, bool>,
    pub index: Index,
}

/// A name that contains the text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct FuzzyMatch {
    #[serde(rename = "ID")]
    pub id: String,
    /// What it is part of, outermost first, such as a namespace and a job.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
}
