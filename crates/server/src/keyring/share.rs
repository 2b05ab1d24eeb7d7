//! Gets the leader's keys to the other servers.
//!
//! Raft's messages carry them, outside the log, whenever they have changed. So a key that has sealed a committed
//! variable is on a majority, and on every server that could lead next.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use serde::{Deserialize, Serialize};
use yurta_state::State;

use super::key::KeyFile;
use super::{Key, Keyring, Keys};
use crate::{Server, StorageError, WriteError, lock};

/// Counts the changes to a keyring since the server started.
pub(crate) type Edition = u64;

/// A keyring on its way to another server, or into a backup. It holds the secrets.
#[derive(Serialize, Deserialize)]
pub(crate) struct KeyBundle {
    keys: Vec<KeyFile>,
    /// Keys to destroy. One that is merely absent is kept, so that a leader which has lost a file destroys nothing.
    retired: Vec<String>,
}

impl KeyBundle {
    /// A bundle that only adds keys, as one in a backup must.
    pub(crate) fn without_removals(self) -> Self {
        Self { retired: Vec::new(), ..self }
    }
}

impl Keyring {
    pub(crate) fn edition(&self) -> Edition {
        self.edition.load(SeqCst)
    }

    /// Call it after each change, while `keys` is still locked.
    pub(super) fn note_change(&self) {
        self.edition.fetch_add(1, SeqCst);
    }

    pub(crate) fn bundle(&self, state: &State) -> KeyBundle {
        let keys: Vec<_> = lock(&self.keys).all().map(|key| key.file.clone()).collect();
        let retired =
            state.retired_keys().filter(|id| keys.iter().all(|key| key.id != **id)).cloned().collect();
        KeyBundle { keys, retired }
    }

    /// Stores the keys of a bundle. A server that `is_new` also drops the key that it made for itself, which would
    /// otherwise be the newest. Blocks.
    pub(crate) fn absorb(&self, bundle: KeyBundle, is_new: bool) -> Result<(), StorageError> {
        let _changing = lock(&self.changing);
        let mut all: Vec<_> = lock(&self.keys).all().cloned().collect();
        for file in &bundle.keys {
            if !all.iter().any(|known| known.file.covers(file)) {
                let key = Arc::new(Key::write(&self.folder, file)?);
                all.retain(|known| known.file.id != file.id);
                all.push(key);
            }
        }
        let is_foreign = |id: &String| is_new && bundle.keys.iter().all(|file| file.id != *id);
        let dropped: Vec<_> = all
            .extract_if(.., |key| bundle.retired.contains(&key.file.id) || is_foreign(&key.file.id))
            .collect();
        all.sort_by_key(|key| key.file.created);
        let Some(active) = all.pop() else { return Ok(()) };
        {
            let mut keys = lock(&self.keys);
            *keys = Keys { active, earlier: all };
            self.note_change();
        }
        dropped.iter().try_for_each(|key| Key::destroy(&self.folder, &key.file.id))
    }
}

impl Server {
    /// On the leader, returns once a majority has stored the keyring as it is now. Signing leaves nothing in the
    /// log, so an empty entry carries the keys.
    pub(super) async fn share_keys(&self) -> Result<(), WriteError> {
        let (keyring, consensus) = (&self.0.keyring, &self.0.consensus);
        let edition = keyring.edition();
        if keyring.shared.load(SeqCst) >= edition || consensus.members().nodes().count() == 1 {
            return Ok(());
        }
        if !self.leads() {
            return Err(WriteError::Unknown("the leader changed before the others had the keys".into()));
        }
        let late = |_| WriteError::Unknown("the keys did not reach a majority of the servers in time".into());
        tokio::time::timeout(crate::server::WRITE_DEADLINE, consensus.catch_up()).await.map_err(late)??;
        keyring.shared.fetch_max(edition, SeqCst);
        Ok(())
    }
}
