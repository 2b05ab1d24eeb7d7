//! The parts of the `consul` and `vault` blocks that decide what a stored job looks like.

use std::time::Duration;

use crate::reader::{Item, Reader, Setting, section};

section! {
    /// The `consul` block.
    pub struct ConsulConfig {
        /// The name that jobs give as their `cluster`.
        name: String = "default".into(),
        /// Given to each Consul service that declares no identity.
        service_identity: Option<IdentityConfig> = None,
        /// Given to each task that uses Consul and declares no identity for it.
        task_identity: Option<IdentityConfig> = None,
    }
}

section! {
    /// The pattern of a workload identity that the server adds to jobs.
    pub struct IdentityConfig {
        aud: Vec<String> = Vec::new(),
        env: bool = false,
        file: bool = false,
        ttl: Option<Duration> = None,
        /// Further claims of Vault identities, with `${job.id}` and the like filled in.
        extra_claims: std::collections::BTreeMap<String, String> = Default::default(),
    }
}

impl Setting for Option<IdentityConfig> {
    fn set(&mut self, item: Item<'_>, reader: &mut Reader) {
        if let Some(body) = reader.body(item) {
            reader.section(self.get_or_insert_default(), body);
        }
    }
}
