//! Routes about namespaces, node pools and variables.

use reqwest::Method;
use serde::Serialize;
use serde::de::IgnoredAny;
use yurta_model::api::{JobStub, NodeStub};
use yurta_model::{Index, Namespace, NodePool, Variable, VariableMeta};

use crate::{Call, Client};

impl Client {
    /// Lists namespaces.
    pub fn namespaces(&self) -> Call<Vec<Namespace>> {
        self.get(&["namespaces"])
    }

    /// Reads a namespace.
    pub fn namespace(&self, name: &str) -> Call<Namespace> {
        self.get(&["namespace", name])
    }

    /// Creates or replaces a namespace, given as a [`Namespace`] or as raw JSON.
    pub fn put_namespace(&self, namespace: &impl Serialize) -> Call<IgnoredAny> {
        self.put(&["namespace"], namespace)
    }

    /// Deletes a namespace.
    pub fn delete_namespace(&self, name: &str) -> Call<IgnoredAny> {
        self.call(Method::DELETE, &["namespace", name])
    }

    /// Lists node pools.
    pub fn node_pools(&self) -> Call<Vec<NodePool>> {
        self.get(&["node", "pools"])
    }

    /// Reads a node pool.
    pub fn node_pool(&self, name: &str) -> Call<NodePool> {
        self.get(&["node", "pool", name])
    }

    /// Lists a pool's nodes.
    pub fn node_pool_nodes(&self, name: &str) -> Call<Vec<NodeStub>> {
        self.get(&["node", "pool", name, "nodes"])
    }

    /// Lists a pool's jobs.
    pub fn node_pool_jobs(&self, name: &str) -> Call<Vec<JobStub>> {
        self.get(&["node", "pool", name, "jobs"])
    }

    /// Creates or replaces a node pool, given as a [`NodePool`] or as raw JSON.
    pub fn put_node_pool(&self, pool: &impl Serialize) -> Call<IgnoredAny> {
        self.put(&["node", "pools"], pool)
    }

    /// Deletes a node pool.
    pub fn delete_node_pool(&self, name: &str) -> Call<IgnoredAny> {
        self.call(Method::DELETE, &["node", "pool", name])
    }

    /// Lists variables, without their items.
    pub fn variables(&self) -> Call<Vec<VariableMeta>> {
        self.get(&["vars"])
    }

    /// Reads a variable.
    pub fn variable(&self, path: &str) -> Call<Variable> {
        self.variable_call(Method::GET, path)
    }

    /// Writes a variable. With an `expected` index that is not the variable's, the agent refuses with a 409
    /// whose text is the variable's JSON. An index of 0 expects it not to exist.
    pub fn put_variable(&self, variable: &Variable, expected: Option<Index>) -> Call<Variable> {
        self.variable_call(Method::PUT, &variable.meta.path).maybe("cas", expected).body(variable)
    }

    /// Deletes a variable, with the same check as [`put_variable`](Self::put_variable).
    pub fn delete_variable(&self, path: &str, expected: Option<Index>) -> Call<IgnoredAny> {
        self.variable_call(Method::DELETE, path).maybe("cas", expected)
    }

    pub(super) fn variable_call<T>(&self, method: Method, path: &str) -> Call<T> {
        let segments: Vec<_> = ["var"].into_iter().chain(path.trim_matches('/').split('/')).collect();
        self.call(method, &segments)
    }
}
