//! The keys that encrypt variables. They live in files of their own, never in the log or a snapshot.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io;
use std::path::Path;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use yurta_model::{Timestamp, Variable, VariableMeta};
use yurta_state::SealedVariable;

use crate::StorageError;
use crate::storage::{private_folder, write_atomically};

/// Why a variable could not be sealed or opened.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyringError {
    #[error("the key {0} is not in this server's keyring: restore the folder `keys` from a backup")]
    MissingKey(String),
    #[error("the variable at {0:?} cannot be decrypted: it or its key is damaged")]
    Undecipherable(String),
    #[error("the variable at {0:?} cannot be encrypted")]
    Unsealable(String),
}

#[derive(Serialize, Deserialize)]
struct KeyFile {
    id: String,
    algorithm: Algorithm,
    created: Timestamp,
    /// In hexadecimal.
    key: String,
}

#[derive(Serialize, Deserialize)]
enum Algorithm {
    #[serde(rename = "aes256-gcm")]
    Aes256Gcm,
}

/// Seals with the newest key, and opens with whichever key a variable names.
pub(crate) struct Keyring {
    keys: HashMap<String, LessSafeKey>,
    newest: String,
}

impl Keyring {
    /// Reads the keys in `folder`. If there is none, it makes one and returns only once that is on disk.
    pub(crate) fn load(folder: &Path) -> Result<Self, StorageError> {
        private_folder(folder)?;
        let mut files = Vec::new();
        for entry in fs::read_dir(folder).map_err(StorageError::at(folder))? {
            let path = entry.map_err(StorageError::at(folder))?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                files.push(read_key(&path)?);
            }
        }
        if files.is_empty() {
            files.push(read_key(&make_key(folder)?)?);
        }
        let newest =
            files.iter().map(|(file, _)| (file.created, file.id.clone())).max().unwrap_or_default().1;
        Ok(Self { keys: files.into_iter().map(|(file, key)| (file.id, key)).collect(), newest })
    }

    /// The ciphertext is a random nonce, the encrypted items, and the tag.
    pub(crate) fn seal(&self, variable: &Variable) -> Result<SealedVariable, KeyringError> {
        let key = self.key(&self.newest)?;
        let encrypt = || {
            let mut nonce = [0; NONCE_LEN];
            aws_lc_rs::rand::fill(&mut nonce).ok()?;
            let mut body = rmp_serde::to_vec_named(&variable.items).ok()?;
            key.seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                place(&variable.meta),
                &mut body,
            )
            .ok()?;
            Some([nonce.as_slice(), &body].concat())
        };
        let ciphertext = encrypt().ok_or_else(|| KeyringError::Unsealable(variable.meta.path.clone()))?;
        Ok(SealedVariable {
            meta: variable.meta.clone(),
            key_id: self.newest.clone(),
            ciphertext: ciphertext.into(),
        })
    }

    pub(crate) fn open(&self, sealed: &SealedVariable) -> Result<Variable, KeyringError> {
        let key = self.key(&sealed.key_id)?;
        let decrypt = || -> Option<BTreeMap<String, String>> {
            let (nonce, body) = sealed.ciphertext.split_first_chunk()?;
            let mut body = body.to_vec();
            let clear =
                key.open_in_place(Nonce::assume_unique_for_key(*nonce), place(&sealed.meta), &mut body);
            rmp_serde::from_slice(clear.ok()?).ok()
        };
        let items = decrypt().ok_or_else(|| KeyringError::Undecipherable(sealed.meta.path.clone()))?;
        Ok(Variable { meta: sealed.meta.clone(), items })
    }

    fn key(&self, id: &str) -> Result<&LessSafeKey, KeyringError> {
        self.keys.get(id).ok_or_else(|| KeyringError::MissingKey(id.to_owned()))
    }
}

/// Ties a ciphertext to its namespace and path. The length keeps one from running into the other.
fn place(meta: &VariableMeta) -> Aad<String> {
    Aad::from(format!("{}:{}{}", meta.namespace.len(), meta.namespace, meta.path))
}

fn make_key(folder: &Path) -> Result<std::path::PathBuf, StorageError> {
    let id = Uuid::new_v4().to_string();
    let path = folder.join(format!("{id}.json"));
    write_atomically(&path, |file| {
        let mut key = [0; 32];
        aws_lc_rs::rand::fill(&mut key)
            .map_err(|_| io::Error::other("the system gives no random numbers"))?;
        let record =
            KeyFile { id, algorithm: Algorithm::Aes256Gcm, created: Timestamp::now(), key: hex::encode(key) };
        Ok(serde_json::to_writer(file, &record)?)
    })?;
    Ok(path)
}

fn read_key(path: &Path) -> Result<(KeyFile, LessSafeKey), StorageError> {
    let bytes = fs::read(path).map_err(StorageError::at(path))?;
    // The parser's own messages could quote the key.
    let parse = || {
        let file: KeyFile = serde_json::from_slice(&bytes).ok()?;
        let key = UnboundKey::new(&AES_256_GCM, &hex::decode(&file.key).ok()?).ok()?;
        Some((file, LessSafeKey::new(key)))
    };
    parse().ok_or_else(|| StorageError::damaged(path, "it does not hold a key"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use tempfile::TempDir;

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
        let file = make_key(dir.path()).unwrap();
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
