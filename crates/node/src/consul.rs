//! The node's side of each Consul cluster that it is configured for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use yurta_config::ConsulClusters;
use yurta_consul::{Claim, Client, Registrar, SetupError};
use yurta_model::{AllocId, NodeId};

use crate::context::Workers;

/// How long a shutdown waits for Consul to hear that the tasks have stopped.
const LAST_PASS_TIMEOUT: Duration = Duration::from_secs(2);

/// A registrar for each cluster, by its name.
pub(crate) struct Consul(BTreeMap<String, Arc<Registrar>>);

impl Consul {
    pub(crate) fn new(blocks: &ConsulClusters, node: NodeId) -> Result<Self, SetupError> {
        let registrars = blocks.iter().map(|block| {
            let mut owner = format!("node-{node}");
            // Two blocks may lead to the same Consul agent.
            if block.name != blocks.default.name {
                owner = format!("{owner}-{}", block.name);
            }
            Ok((block.name.clone(), Arc::new(Registrar::new(Client::new(block)?, owner))))
        });
        registrars.collect::<Result<_, _>>().map(Self)
    }

    /// The registrar of the cluster that a job calls `name`.
    pub(crate) fn registrar(&self, name: &str) -> Option<&Arc<Registrar>> {
        self.0.get(if name.is_empty() { "default" } else { name })
    }

    /// The client of the cluster that a job calls `name`, with the agent's own token.
    pub(crate) fn client(&self, name: &str) -> Option<&Client> {
        self.registrar(name).map(|registrar| registrar.client())
    }

    pub(crate) fn registrars(&self) -> impl Iterator<Item = (&String, &Arc<Registrar>)> {
        self.0.iter()
    }

    /// Call it after [`Consul::spare`] for every allocation on disk, or their services would be removed.
    pub(crate) fn start(&self, workers: &Workers) {
        for registrar in self.0.values() {
            let registrar = registrar.clone();
            workers.spawn(async move { match registrar.run().await {} });
        }
    }

    /// Leaves what an earlier agent registered for an allocation alone, until its runner says more.
    pub(crate) fn spare(&self, alloc: AllocId) {
        self.claim(alloc, &Claim { spared: vec![format!("_nomad-task-{alloc}-")], ..Claim::default() });
    }

    /// Has all of an allocation's services removed, now or once Consul is back.
    pub(crate) fn release(&self, alloc: AllocId) {
        self.claim(alloc, &Claim::default());
    }

    fn claim(&self, alloc: AllocId, claim: &Claim) {
        self.0.values().for_each(|registrar| registrar.claim(&alloc.to_string(), claim.clone()));
    }

    /// Gives Consul a moment to hear of the latest changes.
    pub(crate) async fn settled(&self) {
        let all = join_all(self.0.values().map(|registrar| registrar.settled()));
        tokio::time::timeout(LAST_PASS_TIMEOUT, all).await.ok();
    }
}
