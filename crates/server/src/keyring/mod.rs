//! The keys that encrypt variables and sign identities. They live in files of their own, never in the log or its
//! snapshot.

mod jwt;
mod key;
mod operate;
mod share;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;
use yurta_model::{Index, Timestamp, Variable};
use yurta_state::SealedVariable;

use self::key::Key;
pub(crate) use self::share::{Edition, KeyBundle};
use crate::storage::private_folder;
use crate::{StorageError, WriteError, lock};

/// Why the keyring could not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyringError {
    #[error("the key {0} is not in this server's keyring: restore the folder `keys` from a backup")]
    MissingKey(String),
    #[error("the variable at {0:?} cannot be decrypted: it or its key is damaged")]
    Undecipherable(String),
    #[error("the variable at {0:?} cannot be encrypted")]
    Unsealable(String),
    #[error("root key {0:?} not found")]
    UnknownKey(String),
    #[error("root key {id} cannot be removed: {reason}")]
    InUse { id: String, reason: String },
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("the keyring failed: {0}")]
    Failed(String),
}

impl KeyringError {
    fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }
}

/// Seals and signs with the newest key, and opens and verifies with whichever key is named.
pub(crate) struct Keyring {
    folder: PathBuf,
    keys: Mutex<Keys>,
    /// Held while the folder is changed, so that `keys` never is for long.
    changing: Mutex<()>,
    /// Signalled after each full rotation.
    pub rotated: Notify,
    edition: AtomicU64,
    /// The last edition that a majority is known to have.
    shared: AtomicU64,
}

#[derive(Clone)]
struct Keys {
    active: Arc<Key>,
    /// Oldest first.
    earlier: Vec<Arc<Key>>,
}

impl Keys {
    /// Oldest first.
    fn all(&self) -> impl DoubleEndedIterator<Item = &Arc<Key>> {
        self.earlier.iter().chain([&self.active])
    }
}

impl Keyring {
    /// Reads the keys in `folder`. If there is none, it makes one and returns only once that is on disk.
    pub(crate) fn load(folder: &Path) -> Result<Self, StorageError> {
        private_folder(folder)?;
        let mut earlier = Vec::new();
        for entry in fs::read_dir(folder).map_err(StorageError::at(folder))? {
            let path = entry.map_err(StorageError::at(folder))?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                earlier.push(Arc::new(Key::read(&path)?));
            }
        }
        earlier.sort_by_key(|key| key.file.created);
        let active = match earlier.pop() {
            Some(newest) => newest,
            None => Key::make(folder, Timestamp::now(), 1, false)?.into(),
        };
        let keys = Mutex::new(Keys { active, earlier });
        Ok(Self {
            folder: folder.to_owned(),
            keys,
            changing: Mutex::default(),
            rotated: Notify::new(),
            edition: 1.into(),
            shared: 0.into(),
        })
    }

    pub(crate) fn seal(&self, variable: &Variable) -> Result<SealedVariable, KeyringError> {
        self.active().seal(variable)
    }

    pub(crate) fn open(&self, sealed: &SealedVariable) -> Result<Variable, KeyringError> {
        self.key(&sealed.key_id).ok_or_else(|| KeyringError::MissingKey(sealed.key_id.clone()))?.open(sealed)
    }

    /// The keys that a full rotation has superseded, under which no variable should stay.
    pub(crate) fn superseded(&self) -> Vec<String> {
        let keys = lock(&self.keys);
        keys.all().rev().skip_while(|key| !key.file.full).skip(1).map(|key| key.file.id.clone()).collect()
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.key(id).is_some()
    }

    fn active(&self) -> Arc<Key> {
        lock(&self.keys).active.clone()
    }

    fn key(&self, id: &str) -> Option<Arc<Key>> {
        lock(&self.keys).all().find(|key| key.file.id == id).cloned()
    }

    /// Blocks. The new key is on disk before anything is sealed with it.
    fn rotate(&self, index: Index, full: bool) -> Result<Arc<Key>, StorageError> {
        let _changing = lock(&self.changing);
        // The clock may have been set back.
        let created = Timestamp::now().max(self.active().file.created + yurta_job::Duration::from_nanos(1));
        let key = Arc::new(Key::make(&self.folder, created, index, full)?);
        let mut keys = lock(&self.keys);
        let earlier = std::mem::replace(&mut keys.active, key.clone());
        keys.earlier.push(earlier);
        self.note_change();
        if full {
            self.rotated.notify_one();
        }
        Ok(key)
    }

    /// Blocks.
    fn forget(&self, id: &str) -> Result<(), StorageError> {
        let _changing = lock(&self.changing);
        Key::destroy(&self.folder, id)?;
        let mut keys = lock(&self.keys);
        keys.earlier.retain(|key| key.file.id != id);
        self.note_change();
        Ok(())
    }

    /// The active key, with an RSA key. The first call for each key blocks for long.
    fn signing_key(&self) -> Result<Arc<Key>, StorageError> {
        let ready = || Some(self.active()).filter(|key| key.signer.is_some());
        if let Some(key) = ready() {
            return Ok(key);
        }
        let _changing = lock(&self.changing);
        if let Some(key) = ready() {
            return Ok(key);
        }
        let key = Arc::new(self.active().with_signer(&self.folder)?);
        let mut keys = lock(&self.keys);
        keys.active = key.clone();
        self.note_change();
        Ok(key)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use tempfile::TempDir;
    use yurta_model::VariableMeta;

    use super::*;

    fn variable() -> Variable {
        let meta =
            VariableMeta { namespace: "shop".into(), path: "db/login".into(), ..VariableMeta::default() };
        Variable { meta, items: [("password".into(), "hunter2".into())].into() }
    }

    #[test]
    fn a_newer_key_seals_and_the_older_still_opens() {
        let dir = TempDir::new().unwrap();
        let old = Keyring::load(dir.path()).unwrap().seal(&variable()).unwrap();
        let key = Keyring::load(dir.path()).unwrap().rotate(1, false).unwrap();
        let file = Key::path(dir.path(), &key.file.id);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let keyring = Keyring::load(dir.path()).unwrap();
        let new = keyring.seal(&variable()).unwrap();
        assert_ne!(new.key_id, old.key_id);
        assert_eq!([keyring.open(&old), keyring.open(&new)], [Ok(variable()), Ok(variable())]);
    }

    #[test]
    fn a_ciphertext_opens_only_whole_and_in_its_own_place() {
        let dir = TempDir::new().unwrap();
        let keyring = Keyring::load(dir.path()).unwrap();
        let sealed = keyring.seal(&variable()).unwrap();
        assert!(!sealed.ciphertext.windows(7).any(|window| window == b"hunter2"));
        let edits: [fn(&mut SealedVariable); 4] = [
            |sealed| sealed.meta.path = "db/other".into(),
            |sealed| (sealed.meta.namespace, sealed.meta.path) = ("shopd".into(), "b/login".into()),
            |sealed| sealed.ciphertext.truncate(sealed.ciphertext.len() - 1),
            |sealed| sealed.ciphertext.truncate(3),
        ];
        for edit in edits {
            let mut edited = sealed.clone();
            edit(&mut edited);
            assert!(matches!(keyring.open(&edited), Err(KeyringError::Undecipherable(_))));
        }
    }

    #[test]
    fn a_lost_or_damaged_key_is_named() {
        let (dir, other) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let sealed = Keyring::load(dir.path()).unwrap().seal(&variable()).unwrap();
        let opened = Keyring::load(other.path()).unwrap().open(&sealed);
        assert_eq!(opened, Err(KeyringError::MissingKey(sealed.key_id.clone())));
        fs::write(dir.path().join(format!("{}.json", sealed.key_id)), "{").unwrap();
        assert!(matches!(Keyring::load(dir.path()), Err(StorageError::Damaged { .. })));
    }
}
