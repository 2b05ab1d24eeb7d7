//! The public keys that verify workload identities.

use async_trait::async_trait;
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::PublicKeyComponents;
use aws_lc_rs::signature::{ED25519, ParsedPublicKey};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::Value as Json;

use super::{entries, list};
use crate::diagnostic::{Diagnostic, Result};
use crate::field::{self, Field, History, text};
use crate::resource::{Context, DataSource};
use crate::schema::{Block, Type, computed};
use crate::value::Value;

pub(crate) struct Jwks;

fn keys() -> Field {
    let fields = [
        text("key_use", "use"),
        text("key_type", "kty"),
        text("key_id", "kid"),
        text("algorithm", "alg"),
        text("modulus", "n"),
        text("exponent", "e"),
        text("curve", "crv"),
        text("x", "x"),
    ];
    list("keys", "keys", fields)
}

#[async_trait]
impl DataSource for Jwks {
    fn schema(&self) -> Block {
        Block::new([
            computed("id", Type::String),
            keys().as_result(),
            computed("pem_keys", Type::String.list()),
        ])
    }

    async fn read(&self, context: &Context, _: Value) -> Result<Value> {
        let fail = |detail: String| Diagnostic::new("Cannot read the signing keys", detail);
        let reply = context.client()?.jwks().await.map_err(|error| fail(error.to_string()))?;
        let pem = |key: &Json| {
            pem(key).ok_or_else(|| fail(format!("Key {} is neither RSA nor Ed25519.", key["kid"])))
        };
        let mut value = field::read(&[keys()], &reply, &Value::Null, History::Imported);
        value.set("pem_keys", entries(&reply["keys"]).map(pem).collect::<Result<Value>>()?);
        value.set("id", "jwks");
        Ok(value)
    }
}

fn pem(key: &Json) -> Option<String> {
    let part = |name: &str| URL_SAFE_NO_PAD.decode(key[name].as_str()?).ok();
    let der = match key["kty"].as_str()? {
        "RSA" => PublicKeyComponents { n: part("n")?, e: part("e")? }.as_der().ok()?,
        "OKP" => ParsedPublicKey::new(&ED25519, part("x")?).ok()?.as_der().ok()?,
        _ => return None,
    };
    // Each 48 bytes make one line of 64 characters.
    let lines: String = der.as_ref().chunks(48).map(|chunk| STANDARD.encode(chunk) + "\n").collect();
    Some(format!("-----BEGIN PUBLIC KEY-----\n{lines}-----END PUBLIC KEY-----\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_becomes_the_pem_that_its_maker_gives() {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
        let key = json!({"kty": "OKP", "x": URL_SAFE_NO_PAD.encode(pair.public_key_raw())});
        assert_eq!(pem(&key), Some(pair.public_key_pem()));
        assert_eq!(pem(&json!({"kty": "RSA", "n": "!"})), None);
    }
}
