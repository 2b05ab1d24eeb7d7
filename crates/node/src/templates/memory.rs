//! What a task's templates last gave, kept so that the next agent can tell a change from none.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};
use yurta_model::Timestamp;

use crate::store::{self, Survives};

#[derive(Serialize, Deserialize)]
pub(super) struct Memory {
    /// Keeps random values the same from one rendering to the next.
    seed: [u8; 32],
    /// The start of the machine in which the files were written. A power loss may have damaged them since.
    boot_id: String,
    /// By the destination, as the job writes it.
    pub(super) written: BTreeMap<String, Written>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Written {
    /// A digest of the template's text, place and permissions.
    pub(super) recipe: String,
    /// A digest of the result.
    pub(super) result: String,
    /// The time that the template was told.
    pub(super) at: Timestamp,
    /// Whether the running task has yet to learn of this result.
    pub(super) owed: bool,
}

impl Memory {
    /// Without a readable file, results are compared with the task's files instead.
    pub(super) fn load(path: &Path, boot_id: &str) -> Self {
        match store::read::<Self>(path) {
            Ok(memory) if memory.boot_id == boot_id => memory,
            other => Self {
                seed: other.map_or_else(|_| rand::random(), |memory| memory.seed),
                boot_id: boot_id.to_owned(),
                written: BTreeMap::new(),
            },
        }
    }

    pub(super) fn save(&self, path: &Path) -> io::Result<()> {
        path.parent().map_or(Ok(()), store::make_private)?;
        store::write(path, self, Survives::AgentCrash)
    }

    /// Each template has a seed of its own, or two would make the same password.
    pub(super) fn seed_of(&self, template: &str) -> [u8; 32] {
        self.sign(format!("seed {template}").as_bytes()).as_ref().try_into().unwrap_or(self.seed)
    }

    pub(super) fn digest(&self, bytes: &[u8]) -> String {
        hex::encode(self.sign(bytes))
    }

    fn sign(&self, bytes: &[u8]) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.seed), bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_have_stored_is_read_whole() {
        yurta_testkit::samples::read_as_json::<Memory>("templates");
    }
}
