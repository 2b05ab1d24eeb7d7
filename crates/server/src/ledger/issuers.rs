//! The server's clients of Consul and Vault.

use std::collections::BTreeMap;
use std::sync::Mutex;

use yurta_config::{AgentConfig, ConsulClusters, Vaults};
use yurta_consul::Scope;
use yurta_model::Issuer;
use yurta_state::{Credential, LedgerOp, Op};

use super::resealing::open;
use super::step::Answer;
use crate::{Server, lock};

/// Clients are made at their first use, and again after a reload.
pub(crate) struct Issuers(Mutex<Known>);

struct Known {
    consul: ConsulClusters,
    vault: Vaults,
    consul_clients: BTreeMap<String, yurta_consul::Client>,
    /// By cluster and address.
    vault_clients: BTreeMap<(String, String), yurta_vault::Client>,
}

impl Known {
    fn new(config: &AgentConfig) -> Self {
        let (consul, vault) = (config.consul.clone(), config.vault.clone());
        Self { consul, vault, consul_clients: BTreeMap::new(), vault_clients: BTreeMap::new() }
    }
}

impl Server {
    /// Takes up the `consul` and `vault` blocks for the ledger, and on the leader has parked revocations tried again.
    pub fn reload_issuers(&self, config: &AgentConfig) {
        *lock(&self.0.issuers.0) = Known::new(config);
        let state = self.snapshot();
        let parked: Vec<_> =
            state.credentials().values().filter(|it| it.debt.parked).map(|it| it.key()).collect();
        if parked.is_empty() || !self.leads() {
            return;
        }
        self.spawn(|server| async move {
            let count = parked.len();
            match server.write(Op::Ledger(LedgerOp::Retry(parked))).await {
                Ok(_) => tracing::info!(count, "parked revocations are being retried"),
                Err(error) => tracing::warn!(%error, "parked revocations could not be retried"),
            }
        });
    }
}

impl Issuers {
    pub(crate) fn new(config: &AgentConfig) -> Self {
        Self(Mutex::new(Known::new(config)))
    }

    pub(super) fn consul(&self, cluster: &str, namespace: &str) -> Result<yurta_consul::Client, String> {
        let mut known = lock(&self.0);
        let client = match known.consul_clients.get(cluster) {
            Some(client) => client.clone(),
            None => {
                let missing = || format!("the server has no `consul` block named {cluster:?}");
                let config = known.consul.get(cluster).ok_or_else(missing)?;
                let client = yurta_consul::Client::new(config).map_err(|error| error.to_string())?;
                known.consul_clients.entry(cluster.to_owned()).or_insert(client).clone()
            }
        };
        Ok(client.within(&Scope { namespace: Some(namespace.to_owned()), ..Scope::default() }))
    }

    /// Nomad's servers need no `address`. One that has none goes where the node went.
    fn vault(
        &self,
        Credential { cluster, address, namespace, .. }: &Credential,
    ) -> Result<yurta_vault::Client, String> {
        let mut known = lock(&self.0);
        let missing = || format!("the server has no `vault` block named {cluster:?} with `enabled = true`");
        let mut config = known.vault.get(cluster).filter(|it| it.enabled).ok_or_else(missing)?.clone();
        let key = (cluster.clone(), config.address.get_or_insert_with(|| address.clone()).clone());
        // A token asked for in the wrong namespace would seem to be gone.
        config.namespace.clear();
        let client = match known.vault_clients.get(&key) {
            Some(client) => client.clone(),
            None => {
                let client = yurta_vault::Client::new(&config).map_err(|error| error.to_string())?;
                known.vault_clients.entry(key).or_insert(client).clone()
            }
        };
        Ok(client.in_namespace(namespace))
    }

    pub(crate) async fn revoke(&self, server: &Server, credential: &Credential) -> Answer {
        self.ask(server, credential).await.unwrap_or_else(Answer::Refused)
    }

    async fn ask(&self, server: &Server, credential: &Credential) -> Result<Answer, String> {
        let opened = credential.secret.as_ref().map(|sealed| open(server, sealed));
        let secret = opened.transpose().map_err(|error| error.to_string())?;
        let consul = || self.consul(&credential.cluster, &credential.namespace);
        Ok(match (credential.issuer, secret) {
            (Issuer::Consul, Some(secret)) => of_consul(consul()?.logout(&secret).await),
            (Issuer::Consul, None) => of_consul(consul()?.delete_token(&credential.accessor).await),
            (Issuer::Vault, Some(secret)) => of_vault(self.vault(credential)?.revoke_self(&secret).await),
            (Issuer::Vault, None) => Answer::Refused("the entry lacks its token".into()),
        })
    }
}

fn of_consul(outcome: Result<(), yurta_consul::Error>) -> Answer {
    match outcome {
        Ok(()) => Answer::Gone,
        Err(error) if error.is_outage() => Answer::Unavailable(error.to_string()),
        Err(error) => Answer::Refused(error.to_string()),
    }
}

fn of_vault(outcome: Result<(), yurta_vault::Error>) -> Answer {
    match outcome {
        Ok(()) => Answer::Gone,
        Err(error @ yurta_vault::Error::Unavailable(_)) => Answer::Unavailable(error.to_string()),
        Err(error) => Answer::Refused(error.to_string()),
    }
}
