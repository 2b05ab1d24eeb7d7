//! What may be told about the servers' keys.

use serde::{Deserialize, Serialize};

use crate::{Index, Timestamp};

words! {
    /// What a root key is used for.
    KeyState {
        /// It only opens and verifies what it once sealed and signed.
        Inactive = "inactive",
        /// It seals and signs everything new.
        Active = "active",
        /// Its variables are being moved to the active key.
        Rekeying = "rekeying",
        /// Only Nomad has such keys.
        Prepublished = "prepublished",
        /// Only Nomad has such keys.
        Deprecated = "deprecated",
    }
}

/// A root key, without its secrets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RootKeyMeta {
    #[serde(rename = "KeyID")]
    pub key_id: String,
    pub algorithm: String,
    pub create_time: Timestamp,
    pub create_index: Index,
    pub modify_index: Index,
    pub state: KeyState,
    /// When a prepublished key becomes active, or 0.
    pub publish_time: Timestamp,
}

/// The public keys that verify workload identities (RFC 7517).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Jwks {
    pub keys: Vec<Jwk>,
}

/// An RSA public key. Its numbers are in unpadded URL-safe Base64.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Jwk {
    #[serde(rename = "use")]
    pub usage: String,
    pub kty: String,
    pub kid: String,
    pub alg: String,
    pub n: String,
    pub e: String,
}
