//! Routes about services, locks, keys and the agent itself.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use reqwest::Method;
use serde::de::IgnoredAny;
use yurta_model::api::{NamespaceServices, RotateReply};
use yurta_model::{
    AllocId, CheckResult, Index, NodeId, RootKeyMeta, ServiceRegistration, Timestamp, Variable, VariableMeta,
};

use crate::{ByteStream, Call, Client, Result, files};

/// Whose log to stream, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogRequest {
    /// The agent's default is `info`.
    pub level: Option<String>,
    pub json: bool,
    /// Whether a line names the file and line that wrote it.
    pub located: bool,
    pub node: Option<NodeId>,
    /// A server's name, or `leader`.
    pub server: Option<String>,
}

impl Client {
    /// Lists the names and tags of services.
    pub fn services(&self) -> Call<Vec<NamespaceServices>> {
        self.get(&["services"])
    }

    /// Lists a service's instances.
    pub fn service(&self, name: &str) -> Call<Vec<ServiceRegistration>> {
        self.get(&["service", name])
    }

    /// Takes one instance out of the catalog.
    pub fn delete_service(&self, name: &str, id: &str) -> Call<IgnoredAny> {
        self.call(Method::DELETE, &["service", name, id])
    }

    /// Lists the instances that an allocation has registered.
    pub fn allocation_services(&self, id: AllocId) -> Call<Vec<ServiceRegistration>> {
        self.get(&["allocation", &id.to_string(), "services"])
    }

    /// Asks an allocation's node for the latest result of each check, by the check's ID.
    pub fn allocation_checks(&self, id: AllocId) -> Call<BTreeMap<String, CheckResult>> {
        self.get(&["client", "allocation", &id.to_string(), "checks"])
    }

    /// Writes a variable and takes its lock, with the same check as [`put_variable`](Self::put_variable). The
    /// agent refuses with a 409 while another holds the lock.
    pub fn acquire_lock(&self, variable: &Variable, expected: Option<Index>) -> Call<Variable> {
        self.put_variable(variable, expected).param("lock-acquire", "")
    }

    /// Starts the lock's time to live anew. `held` is what [`acquire_lock`](Self::acquire_lock) gave.
    pub fn renew_lock(&self, held: &VariableMeta) -> Call<IgnoredAny> {
        self.variable_call(Method::PUT, &held.path).param("lock-renew", "").body(held)
    }

    /// Gives up the lock, and keeps the variable.
    pub fn release_lock(&self, held: &VariableMeta) -> Call<IgnoredAny> {
        self.variable_call(Method::PUT, &held.path).param("lock-release", "").body(held)
    }

    /// Lists the keys that encrypt variables and sign identities.
    pub fn root_keys(&self) -> Call<Vec<RootKeyMeta>> {
        self.get(&["operator", "keyring", "keys"])
    }

    /// Makes a key that is used from now, or `from` a later time. `full` encrypts all variables with it.
    pub fn rotate_root_key(&self, full: bool, from: Option<Timestamp>) -> Call<RotateReply> {
        self.call(Method::PUT, &["operator", "keyring", "rotate"])
            .maybe("full", full.then_some(true))
            .maybe("publish_time", from.map(|time| time.0))
    }

    /// Destroys a key.
    pub fn remove_root_key(&self, id: &str, force: bool) -> Call<IgnoredAny> {
        self.call(Method::DELETE, &["operator", "keyring", "key", id]).maybe("force", force.then_some(true))
    }

    /// The agent's metrics as JSON.
    pub fn metrics(&self) -> Call<serde_json::Value> {
        self.get(&["metrics"])
    }

    /// The agent's metrics as Prometheus reads them.
    pub async fn prometheus_metrics(&self) -> Result<Vec<u8>> {
        let response = self.metrics().param("format", "prometheus").response().await?;
        files::body(response, self.address().to_owned()).map_ok(Vec::from).try_concat().await
    }

    /// Streams an agent's log from now on.
    pub async fn agent_log(&self, request: &LogRequest) -> Result<ByteStream> {
        let call = self
            .get::<()>(&["agent", "monitor"])
            .maybe("log_level", request.level.as_ref())
            .param("log_json", request.json)
            .param("log_include_location", request.located)
            .maybe("node_id", request.node)
            .maybe("server_id", request.server.as_ref());
        Ok(files::unframe(files::body(call.response().await?, self.address().to_owned())))
    }
}
