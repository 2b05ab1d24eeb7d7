//! Removes services that are in the catalog although the Consul agent no longer has them.
//!
//! That is the Consul agent's own work, but it may try with a token that cannot do it: the service's, which is revoked
//! once its node is lost, or none, for a service that a snapshot has brought back. Their checks would pass for ever.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::drift::is_marked;
use crate::services::Listed;
use crate::{Client, Error};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CatalogNode {
    services: Option<BTreeMap<String, Listed>>,
}

/// It looks only at `owner`'s services on the Consul agent's node, and leaves those that `is_kept`.
pub(super) async fn clear(client: &Client, owner: &str, is_kept: impl Fn(&str) -> bool) -> Result<(), Error> {
    let agent: Value = client.get("/v1/agent/self").read().await?;
    let name = agent["Config"]["NodeName"].as_str().unwrap_or_default();
    let node: Option<CatalogNode> =
        client.get(&format!("/v1/catalog/node/{name}")).query("stale", "").read().await?;
    let mut ghosts = node.and_then(|node| node.services).unwrap_or_default();
    ghosts.retain(|id, service| is_marked(owner, service) && !is_kept(id));
    if ghosts.is_empty() {
        return Ok(());
    }
    let listing = client.listing().await?;
    for id in ghosts.keys().filter(|id| !listing.services.contains_key(*id)) {
        client.put("/v1/catalog/deregister").json(&json!({"Node": name, "ServiceID": id})).send().await?;
        tracing::info!(service = id, "removed a service that Consul had left in its catalog");
    }
    Ok(())
}
