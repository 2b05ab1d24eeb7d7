//! Routes that look after the servers.

use reqwest::{Method, StatusCode};
use serde::de::IgnoredAny;
use yurta_model::api::{self, AutopilotSettings, ClusterHealth, JoinReply};

use crate::client::accepted;
use crate::{Call, Client, Error, Result};

impl Client {
    /// Has the agent that answers join other servers.
    pub fn join(&self, addresses: &[String]) -> Call<JoinReply> {
        with_addresses(self.call(Method::PUT, &["agent", "join"]), addresses)
    }

    /// Marks a server as having left. With `prune` it is no longer listed either.
    pub fn force_leave(&self, name: &str, prune: bool) -> Call<IgnoredAny> {
        self.call(Method::PUT, &["agent", "force-leave"])
            .param("node", name)
            .maybe("prune", prune.then_some(1))
    }

    /// The servers that the agent's node knows.
    pub fn known_servers(&self) -> Call<Vec<String>> {
        self.get(&["agent", "servers"])
    }

    /// Replaces the servers that the agent's node knows.
    pub fn set_known_servers(&self, addresses: &[String]) -> Call<IgnoredAny> {
        with_addresses(self.call(Method::PUT, &["agent", "servers"]), addresses)
    }

    /// Takes a server out of the consensus group. Name it with the parameter `id` or `address`.
    pub fn remove_peer(&self) -> Call<IgnoredAny> {
        self.call(Method::DELETE, &["operator", "raft", "peer"])
    }

    /// Makes a server the leader. Name it with the parameter `id` or `address`.
    pub fn transfer_leadership(&self) -> Call<IgnoredAny> {
        self.call(Method::PUT, &["operator", "raft", "transfer-leadership"])
    }

    /// Reads autopilot's settings.
    pub fn autopilot(&self) -> Call<AutopilotSettings> {
        self.get(&["operator", "autopilot", "configuration"])
    }

    /// Stores autopilot's settings. Gives `false` if they have changed since `settings` was read.
    pub fn configure_autopilot(&self, settings: &AutopilotSettings) -> Call<bool> {
        self.put(&["operator", "autopilot", "configuration"], settings).param("cas", settings.modify_index)
    }

    /// The health of the servers, be it good or bad.
    pub async fn cluster_health(&self) -> Result<ClusterHealth> {
        let (_, request) = self.get::<()>(&["operator", "autopilot", "health"]).into_request()?;
        let response = match self.send(request).await? {
            unhealthy if unhealthy.status() == StatusCode::TOO_MANY_REQUESTS => unhealthy,
            other => accepted(other).await?,
        };
        let route = "/v1/operator/autopilot/health".into();
        api::decode(&self.whole(response).await?).map_err(|source| Error::Json { route, source })
    }

    /// A snapshot of the region's state, as a file.
    pub async fn save_snapshot(&self, stale: bool) -> Result<Vec<u8>> {
        let call = self.get::<()>(&["operator", "snapshot"]).maybe("stale", stale.then_some(true));
        self.whole(call.response().await?).await
    }

    /// Replaces the region's state with that of a snapshot.
    pub async fn restore_snapshot(&self, file: Vec<u8>) -> Result<()> {
        let (_, request) = self.call::<()>(Method::PUT, &["operator", "snapshot"]).into_request()?;
        accepted(self.send(request.body(file)).await?).await.map(drop)
    }

    pub(super) async fn whole(&self, response: reqwest::Response) -> Result<Vec<u8>> {
        let broken = |source| Error::Interrupted { address: self.address().to_owned(), source };
        Ok(response.bytes().await.map_err(broken)?.into())
    }
}

fn with_addresses<T>(call: Call<T>, addresses: &[String]) -> Call<T> {
    addresses.iter().fold(call, |call, address| call.param("address", address))
}
