//! One root key, and the file that holds it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use rand::TryRng;
use rand::rngs::SysRng;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use yurta_model::{Index, Timestamp, Variable, VariableMeta};
use yurta_state::SealedVariable;

use crate::storage::{remove_durably, write_atomically};
use crate::{KeyringError, StorageError};

/// It may gain optional fields, and must not change otherwise.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct KeyFile {
    pub id: String,
    algorithm: Algorithm,
    /// Orders the keys: no two have the same.
    pub created: Timestamp,
    #[serde(default)]
    pub create_index: Index,
    /// No variable should stay under an older key.
    #[serde(default)]
    pub full: bool,
    /// In hexadecimal.
    key: String,
    /// An RSA key as PKCS #8 in hexadecimal, once one has been needed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    signing_key: Option<String>,
}

impl KeyFile {
    /// Whether `other` is the same key, and adds nothing to it.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.id == other.id && (other.signing_key.is_none() || self.signing_key == other.signing_key)
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum Algorithm {
    #[serde(rename = "aes256-gcm")]
    Aes256Gcm,
}

/// A key that is on disk. Making and reading one blocks.
pub(super) struct Key {
    pub file: KeyFile,
    pub signer: Option<KeyPair>,
    cipher: LessSafeKey,
}

impl Key {
    pub(super) fn path(folder: &Path, id: &str) -> PathBuf {
        folder.join(format!("{id}.json"))
    }

    pub(super) fn make(
        folder: &Path,
        created: Timestamp,
        create_index: Index,
        full: bool,
    ) -> Result<Self, StorageError> {
        let mut key = [0; 32];
        // The crypto library's own generator would hold up a first start, to gather entropy from timing.
        SysRng.try_fill_bytes(&mut key).map_err(|_| failure(folder, "the system gives no random numbers"))?;
        let (id, key, algorithm) = (Uuid::new_v4().to_string(), hex::encode(key), Algorithm::Aes256Gcm);
        Self::write(folder, &KeyFile { id, algorithm, created, create_index, full, key, signing_key: None })
    }

    /// The same key with a new RSA key, which takes long to find.
    pub(super) fn with_signer(&self, folder: &Path) -> Result<Self, StorageError> {
        let pair = KeyPair::generate(KeySize::Rsa2048).and_then(|pair| pair.as_der());
        let pair = pair.map_err(|_| failure(folder, "no RSA key could be made"))?;
        Self::write(folder, &KeyFile { signing_key: Some(hex::encode(pair.as_ref())), ..self.file.clone() })
    }

    /// The record may come from a backup, so it is checked before it names or fills a file.
    pub(super) fn write(folder: &Path, record: &KeyFile) -> Result<Self, StorageError> {
        let key = Self::of(record.clone()).filter(|_| Uuid::try_parse(&record.id).is_ok());
        let key = key.ok_or_else(|| failure(folder, "a key to be stored there is malformed"))?;
        write_atomically(&Self::path(folder, &record.id), |file| Ok(serde_json::to_writer(file, record)?))?;
        Ok(key)
    }

    pub(super) fn destroy(folder: &Path, id: &str) -> Result<(), StorageError> {
        remove_durably(&Self::path(folder, id))
    }

    pub(super) fn read(path: &Path) -> Result<Self, StorageError> {
        let bytes = fs::read(path).map_err(StorageError::at(path))?;
        // The parser's own messages could quote the key.
        let key = serde_json::from_slice(&bytes).ok().and_then(Self::of);
        key.ok_or_else(|| StorageError::damaged(path, "it does not hold a key"))
    }

    fn of(file: KeyFile) -> Option<Self> {
        let cipher = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &hex::decode(&file.key).ok()?).ok()?);
        let signer = match &file.signing_key {
            Some(text) => Some(KeyPair::from_pkcs8(&hex::decode(text).ok()?).ok()?),
            None => None,
        };
        Some(Self { file, signer, cipher })
    }

    /// The ciphertext is a random nonce, the encrypted items, and the tag.
    pub(super) fn seal(&self, variable: &Variable) -> Result<SealedVariable, KeyringError> {
        let encrypt = || {
            let mut nonce = [0; NONCE_LEN];
            aws_lc_rs::rand::fill(&mut nonce).ok()?;
            let mut body = rmp_serde::to_vec_named(&variable.items).ok()?;
            let once = Nonce::assume_unique_for_key(nonce);
            self.cipher.seal_in_place_append_tag(once, place(&variable.meta), &mut body).ok()?;
            Some([nonce.as_slice(), &body].concat())
        };
        let ciphertext = encrypt().ok_or_else(|| KeyringError::Unsealable(variable.meta.path.clone()))?;
        let (meta, key_id) = (variable.meta.clone(), self.file.id.clone());
        Ok(SealedVariable { meta, key_id, ciphertext: ciphertext.into() })
    }

    pub(super) fn open(&self, sealed: &SealedVariable) -> Result<Variable, KeyringError> {
        let decrypt = || {
            let (nonce, body) = sealed.ciphertext.split_first_chunk()?;
            let (nonce, mut body) = (Nonce::assume_unique_for_key(*nonce), body.to_vec());
            rmp_serde::from_slice(self.cipher.open_in_place(nonce, place(&sealed.meta), &mut body).ok()?).ok()
        };
        let items = decrypt().ok_or_else(|| KeyringError::Undecipherable(sealed.meta.path.clone()))?;
        Ok(Variable { meta: sealed.meta.clone(), items })
    }
}

/// Ties a ciphertext to its namespace and path. The length keeps one from running into the other.
fn place(meta: &VariableMeta) -> Aad<String> {
    Aad::from(format!("{}:{}{}", meta.namespace.len(), meta.namespace, meta.path))
}

fn failure(folder: &Path, cause: &str) -> StorageError {
    StorageError::at(folder)(io::Error::other(cause))
}
