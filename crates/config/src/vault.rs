//! The `vault` blocks.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::IdentityConfig;
use crate::reader::{Item, Reader, Setting, section};

const DEFAULT: &str = "default";

section! {
    /// One `vault` block.
    pub struct VaultConfig {
        /// Nothing contacts this Vault without it.
        enabled: bool = false,
        /// The name that jobs give as their `cluster`.
        name: String = DEFAULT.into(),
        /// See [`VaultConfig::url`].
        address: Option<String> = None,
        /// For tasks that name none.
        namespace: String = String::new(),
        /// Where the JWT auth method is mounted.
        jwt_auth_backend_path: String = "jwt-nomad".into(),
        /// The role of tasks that name none. Without it, the auth method's default role counts.
        create_from_role: String = String::new(),
        ca_file: Option<PathBuf> = None,
        /// A folder of authorities.
        ca_path: Option<PathBuf> = None,
        cert_file: Option<PathBuf> = None,
        key_file: Option<PathBuf> = None,
        /// The name that Vault's certificate must have, if not that in the address.
        tls_server_name: String = String::new(),
        tls_skip_verify: bool = false,
        /// Given to each task that uses Vault and declares no identity for it.
        default_identity: Option<IdentityConfig> = None,
    }
}

impl VaultConfig {
    /// The `address`, or Nomad's default for it.
    pub fn url(&self) -> &str {
        self.address.as_deref().unwrap_or("https://vault.service.consul:8200")
    }
}

/// The `vault` blocks, merged by their `name`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Vaults(BTreeMap<String, VaultConfig>);

impl Vaults {
    /// The cluster of this name, whether or not it is enabled.
    pub fn get(&self, name: &str) -> Option<&VaultConfig> {
        self.0.get(name)
    }

    /// Every cluster, whether or not it is enabled.
    pub fn all(&self) -> impl Iterator<Item = &VaultConfig> {
        self.0.values()
    }

    /// Takes `VAULT_NAMESPACE` as the start that files and flags are laid over.
    pub(crate) fn inherit(&mut self, variable: impl Fn(&str) -> Option<String>) {
        if let Some(namespace) = variable("VAULT_NAMESPACE") {
            self.entry(DEFAULT).namespace = namespace;
        }
    }

    /// The cluster of this name, which is made if there is none.
    fn entry(&mut self, name: &str) -> &mut VaultConfig {
        let new = || VaultConfig { name: name.to_owned(), ..VaultConfig::default() };
        self.0.entry(name.to_owned()).or_insert_with(new)
    }
}

impl Setting for Vaults {
    #[cfg(test)]
    fn keys(path: &str) -> Vec<String> {
        VaultConfig::keys(path)
    }

    fn set(&mut self, item: Item<'_>, reader: &mut Reader) {
        let Some(body) = reader.body(item) else { return };
        let named = body.attribute("name");
        let name = named.and_then(|name| name.value.as_ref()?.to_text().ok()).filter(|name| !name.is_empty());
        reader.section(self.entry(name.as_deref().unwrap_or(DEFAULT)), body);
    }
}

pub(crate) fn check(vaults: &Vaults, reader: &mut Reader) {
    for vault in vaults.all().filter(|vault| vault.enabled) {
        let host = vault.url().strip_prefix("https://").or(vault.url().strip_prefix("http://"));
        reader.require(
            host.is_some_and(|host| !host.is_empty() && !host.contains(['@', '?', '#', ' '])),
            "vault.address",
            &format!(
                "of the cluster {:?} must be a URL such as \"https://vault.example.com:8200\"",
                vault.name
            ),
        );
        let is_paired = vault.cert_file.is_some() == vault.key_file.is_some();
        reader.require(is_paired, "vault.cert_file", "and `vault.key_file` must be given together");
    }
}
