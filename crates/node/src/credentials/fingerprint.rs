//! Tells the servers which Vault clusters the node has reached.
//!
//! A cluster that was reached once counts from then on, even across restarts of the agent. Otherwise an outage
//! would make the node unfit for the tasks that it is running.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use yurta_config::{AgentConfig, VaultConfig};
use yurta_model::Node;
use yurta_vault::Health;

use crate::backoff::Backoff;
use crate::context::{Context, lock};
use crate::store::{self, Survives};

/// How soon an upgrade of Vault shows.
const INTERVAL: Duration = Duration::from_secs(300);

pub(crate) struct VaultFingerprint {
    clusters: Vec<VaultConfig>,
    file: PathBuf,
    /// The latest answer from each address.
    known: Mutex<BTreeMap<String, Health>>,
}

fn describe(node: &mut Node, cluster: &str, health: &Health) -> bool {
    let prefix = if cluster == "default" { "vault".to_owned() } else { format!("vault.{cluster}") };
    let facts = [
        ("accessible", "true"),
        ("version", &health.version),
        ("cluster_id", &health.cluster_id),
        ("cluster_name", &health.cluster_name),
    ];
    let mut is_news = false;
    for (name, value) in facts.into_iter().filter(|(_, value)| !value.is_empty()) {
        is_news |=
            node.attributes.insert(format!("{prefix}.{name}"), value.to_owned()).as_deref() != Some(value);
    }
    is_news
}

impl VaultFingerprint {
    /// Puts in `node` what earlier agents have found. It contacts nobody.
    pub(crate) fn recall(config: &AgentConfig, node: &mut Node) -> Self {
        let is_allowed = config.client.options.allows_fingerprint("vault");
        let clusters: Vec<_> = config.vault.all().filter(|it| it.enabled && is_allowed).cloned().collect();
        let file = config.state_dir().join("vault.json");
        let known: BTreeMap<String, Health> = store::read(&file).unwrap_or_default();
        for cluster in &clusters {
            if let Some(health) = known.get(cluster.url()) {
                describe(node, &cluster.name, health);
            }
        }
        Self { clusters, file, known: Mutex::new(known) }
    }

    pub(crate) async fn watch(self, context: Arc<Context>) {
        futures::future::join_all(self.clusters.iter().map(|cluster| self.follow(&context, cluster))).await;
    }

    async fn follow(&self, context: &Context, cluster: &VaultConfig) {
        let (name, address, mut outage) = (&cluster.name, cluster.url(), None);
        loop {
            match async { context.vaults.client(name)?.health().await }.await {
                Ok(health) => {
                    if outage.take().is_some() {
                        tracing::info!(cluster = name, "Vault answers at {address}");
                    }
                    if context.node.send_if_modified(|node| describe(node, name, &health)) {
                        self.remember(address, health);
                    }
                    tokio::time::sleep(INTERVAL).await;
                }
                Err(error) => {
                    if outage.is_none() {
                        tracing::warn!(cluster = name, "cannot reach Vault at {address}: {error}");
                    }
                    outage.get_or_insert_with(Backoff::new).wait().await;
                }
            }
        }
    }

    fn remember(&self, address: &str, health: Health) {
        let mut known = lock(&self.known);
        known.insert(address.to_owned(), health);
        if let Err(error) = store::write(&self.file, &*known, Survives::AgentCrash) {
            tracing::warn!("cannot save what is known of Vault: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_have_stored_is_read_whole() {
        yurta_testkit::samples::read_as_json::<BTreeMap<String, Health>>("vault-health");
    }
}
