//! JSON Web Tokens, signed with RS256 since that is what every verifier accepts.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, UnparsedPublicKey};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use yurta_model::{Claims, Jwk, Jwks};

use super::{Key, Keyring, KeyringError};
use crate::lock;

const ALGORITHM: &str = "RS256";

#[derive(Serialize, Deserialize)]
struct Header {
    alg: String,
    kid: String,
    typ: String,
}

impl Keyring {
    /// Blocks.
    pub(crate) fn sign(&self, claims: &Claims) -> Result<String, KeyringError> {
        let key = self.signing_key().map_err(KeyringError::failed)?;
        let sign = || {
            let header = Header { alg: ALGORITHM.into(), kid: key.file.id.clone(), typ: "JWT".into() };
            let (message, signer) =
                (format!("{}.{}", encode(&header)?, encode(claims)?), key.signer.as_ref()?);
            let mut signature = vec![0; signer.public_modulus_len()];
            signer.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).ok()?;
            Some(format!("{message}.{}", BASE64.encode(signature)))
        };
        sign().ok_or_else(|| KeyringError::failed("an identity could not be signed"))
    }

    /// The claims of a token that one of these keys has signed. The header chooses the key, never the algorithm.
    pub(crate) fn verify(&self, jwt: &str) -> Option<Claims> {
        let (message, signature) = jwt.rsplit_once('.')?;
        let (header, claims) = message.split_once('.')?;
        let key = self.key(&decode::<Header>(header)?.kid)?;
        UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.signer.as_ref()?.public_key())
            .verify(message.as_bytes(), &BASE64.decode(signature).ok()?)
            .ok()?;
        decode(claims)
    }

    /// Blocks. The active key is always there, since a verifier may be set up before the first job.
    pub(super) fn public_keys(&self) -> Result<Jwks, KeyringError> {
        self.signing_key().map_err(KeyringError::failed)?;
        Ok(Jwks { keys: lock(&self.keys).all().rev().filter_map(|key| public_key(key)).collect() })
    }
}

fn public_key(key: &Key) -> Option<Jwk> {
    let public = key.signer.as_ref()?.public_key();
    Some(Jwk {
        usage: "sig".into(),
        kty: "RSA".into(),
        kid: key.file.id.clone(),
        alg: ALGORITHM.into(),
        n: BASE64.encode(public.modulus().big_endian_without_leading_zero()),
        e: BASE64.encode(public.exponent().big_endian_without_leading_zero()),
    })
}

fn encode(part: &impl Serialize) -> Option<String> {
    Some(BASE64.encode(serde_json::to_vec(part).ok()?))
}

fn decode<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&BASE64.decode(part).ok()?).ok()
}
