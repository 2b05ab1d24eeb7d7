//! What operators do with the keyring.

use yurta_model::{Index, Jwks, KeyState, RootKeyMeta, Timestamp};
use yurta_state::{Op, Refusal, State};

use super::{Key, Keyring, KeyringError, Keys};
use crate::{Server, WriteError, lock, off_thread};

impl Server {
    /// The root keys, oldest first.
    pub fn keys(&self) -> Vec<RootKeyMeta> {
        let keyring = &self.0.keyring;
        let keys = lock(&keyring.keys).clone();
        let (superseded, state) = (keyring.superseded(), self.snapshot());
        let earlier = keys.earlier.iter().map(|key| {
            let id = &key.file.id;
            let moving =
                superseded.contains(id) && state.variables().values().any(|sealed| sealed.key_id == *id);
            describe(key, if moving { KeyState::Rekeying } else { KeyState::Inactive })
        });
        earlier.chain([describe(&keys.active, KeyState::Active)]).collect()
    }

    /// Makes a new active key. With `full`, the leader then moves every variable to it in the background.
    pub async fn rotate_key(&self, full: bool) -> Result<RootKeyMeta, KeyringError> {
        let index = self.snapshot().index();
        let key = self.with_keyring(move |keyring| keyring.rotate(index, full).map_err(KeyringError::failed));
        Ok(describe(&*key.await?, KeyState::Active))
    }

    /// Destroys a key that nothing needs. `force` gives up identities that it may have signed, but never variables.
    pub async fn remove_key(&self, id: &str, force: bool) -> Result<Index, KeyringError> {
        let keys = lock(&self.0.keyring.keys).clone();
        check_removal(&keys, &self.snapshot(), id, force)?;
        // The log decides, so that no write can slip in between a check and the removal.
        let index = match self.write(Op::RetireKey(id.to_owned())).await {
            Err(WriteError::Refused(Refusal::Conflict(reason))) => {
                return Err(in_use(
                    id,
                    format!("{reason}. Run `operator root keyring rotate -full -now` first"),
                ));
            }
            outcome => outcome?.index,
        };
        let id = id.to_owned();
        self.with_keyring(move |keyring| keyring.forget(&id).map_err(KeyringError::failed)).await?;
        Ok(index)
    }

    /// The public half of every key that signs or has signed.
    pub async fn jwks(&self) -> Result<Jwks, KeyringError> {
        self.with_keyring(Keyring::public_keys).await
    }

    /// Runs work on the keyring that blocks. Nothing that it made is handed out before a majority has the keys.
    pub(crate) async fn with_keyring<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Keyring) -> Result<T, KeyringError> + Send + 'static,
    ) -> Result<T, KeyringError> {
        let server = self.clone();
        let made = off_thread(move || work(&server.0.keyring)).await.map_err(KeyringError::failed)??;
        self.share_keys().await?;
        Ok(made)
    }
}

/// Signing leaves no record, so any live allocation from before the next key counts as holding an identity.
fn check_removal(keys: &Keys, state: &State, id: &str, force: bool) -> Result<(), KeyringError> {
    let mut from_it = keys.all().skip_while(|key| key.file.id != id);
    let key = from_it.next().ok_or_else(|| KeyringError::UnknownKey(id.chars().take(64).collect()))?;
    let next = from_it.next().ok_or_else(|| in_use(id, "it is the active key. Rotate first".into()))?;
    let mut live = state.allocs().values().filter(|alloc| !alloc.client_status.is_terminal());
    match live.find(|alloc| alloc.create_time <= next.file.created) {
        Some(alloc) if key.signer.is_some() && !force => Err(in_use(
            id,
            format!("allocation {} may hold an identity that it signed. Replace it, or use -force", alloc.id),
        )),
        _ => Ok(()),
    }
}

fn in_use(id: &str, reason: String) -> KeyringError {
    KeyringError::InUse { id: id.to_owned(), reason }
}

fn describe(key: &Key, state: KeyState) -> RootKeyMeta {
    RootKeyMeta {
        key_id: key.file.id.clone(),
        algorithm: "aes256-gcm".into(),
        create_time: key.file.created,
        create_index: key.file.create_index,
        modify_index: key.file.create_index,
        state,
        publish_time: Timestamp::default(),
    }
}
