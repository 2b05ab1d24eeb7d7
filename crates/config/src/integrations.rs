//! What the `consul` and `vault` blocks have in common.

use std::time::Duration;

use crate::reader::{Item, Reader, Setting, section};

section! {
    /// The pattern of a workload identity that the server adds to jobs.
    pub struct IdentityConfig {
        aud: Vec<String> = Vec::new(),
        env: bool = false,
        file: bool = false,
        ttl: Option<Duration> = None,
        /// Further claims, with `${job.id}` and the like filled in.
        extra_claims: std::collections::BTreeMap<String, String> = Default::default(),
    }
}

impl Setting for Option<IdentityConfig> {
    #[cfg(test)]
    fn keys(path: &str) -> Vec<String> {
        IdentityConfig::keys(path)
    }

    fn set(&mut self, item: Item<'_>, reader: &mut Reader) {
        if let Some(body) = reader.body(item) {
            reader.section(self.get_or_insert_default(), body);
        }
    }
}
