//! The clusters that an agent is configured with.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use yurta_config::{VaultConfig, Vaults};

use crate::{Client, Error};

/// One client for each enabled cluster, made at its first use.
#[derive(Default)]
pub struct Clusters {
    config: Vaults,
    clients: Mutex<BTreeMap<String, Client>>,
}

impl Clusters {
    /// It reads no file and contacts nobody.
    pub fn new(config: &Vaults) -> Self {
        Self { config: config.clone(), clients: Mutex::default() }
    }

    /// The blocks that are enabled.
    fn enabled(&self) -> impl Iterator<Item = &VaultConfig> {
        self.config.all().filter(|config| config.enabled)
    }

    /// The block of an enabled cluster.
    pub fn config(&self, name: &str) -> Result<&VaultConfig, Error> {
        let found = self.enabled().find(|config| config.name == name);
        found.ok_or_else(|| Error::Config(format!("none with the name {name:?} has `enabled = true`")))
    }

    /// A failure is not kept, so that a certificate which arrives late is found.
    pub fn client(&self, name: &str) -> Result<Client, Error> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(name) {
            return Ok(client.clone());
        }
        let client = Client::new(self.config(name)?)?;
        Ok(clients.entry(name.to_owned()).or_insert(client).clone())
    }
}
