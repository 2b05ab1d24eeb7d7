//! Decides whether to believe a JWT.

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation};
use serde_json::Value;
use yurta_job::Duration;
use yurta_model::{AuthConfig, Timestamp};

use crate::Error;

const MAX_TOKEN_BYTES: usize = 64 << 10;
const DEFAULT_LEEWAY: Duration = Duration::from_secs(60);

/// A public key that may have signed a token.
pub(crate) struct Key {
    id: Option<String>,
    key: DecodingKey,
}

impl Key {
    pub(crate) fn from_pem(pem: &str) -> Option<Self> {
        let readers = [DecodingKey::from_rsa_pem, DecodingKey::from_ec_pem, DecodingKey::from_ed_pem];
        let key = readers.into_iter().find_map(|read| read(pem.as_bytes()).ok());
        key.filter(|_| !pem.contains("PRIVATE KEY")).map(|key| Self { id: None, key })
    }

    /// The keys of a JWKS that are for signatures. A provider may well publish others.
    pub(crate) fn from_set(set: &Value) -> Vec<Self> {
        let keys = set["keys"].as_array().into_iter().flatten();
        keys.filter_map(|key| serde_json::from_value::<Jwk>(key.clone()).ok())
            .filter(|jwk| jwk.common.public_key_use != Some(PublicKeyUse::Encryption))
            .filter_map(|jwk| Some(Self { key: DecodingKey::from_jwk(&jwk).ok()?, id: jwk.common.key_id }))
            .collect()
    }
}

/// The algorithms that a method accepts. None has a shared secret, for which a public key could be passed off.
pub(crate) fn algorithms(config: &AuthConfig) -> Result<Vec<Algorithm>, Error> {
    if config.signing_algs.is_empty() {
        return Ok(vec![Algorithm::RS256]);
    }
    let known = |name: &String| {
        let algorithm =
            name.parse().ok().filter(|algorithm| !AlgorithmFamily::Hmac.algorithms().contains(algorithm));
        algorithm.ok_or_else(|| {
            Error::invalid(format!("SigningAlgs has {name:?}: use RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES384 or EdDSA"))
        })
    };
    config.signing_algs.iter().map(known).collect()
}

/// The token's claims if one of `keys` signed it, or `None` if none did.
pub(crate) fn signed_claims(token: &str, keys: &[Key], config: &AuthConfig) -> Result<Option<Value>, Error> {
    let header = Some(token).filter(|token| token.len() <= MAX_TOKEN_BYTES).map(jsonwebtoken::decode_header);
    let header =
        header.and_then(Result::ok).ok_or_else(|| Error::refused("the login token is not a signed JWT"))?;
    if !algorithms(config)?.contains(&header.alg) {
        return Err(Error::refused(format!(
            "the token is signed with {:?}, which is not in SigningAlgs",
            header.alg
        )));
    }
    // The claims are checked by `check_claims`, against a clock that is passed in.
    let mut only_signature = Validation::new(header.alg);
    only_signature.required_spec_claims.clear();
    (only_signature.validate_exp, only_signature.validate_aud) = (false, false);
    let mut candidates =
        keys.iter().filter(|key| key.id.is_none() || header.kid.is_none() || key.id == header.kid);
    Ok(candidates
        .find_map(|key| jsonwebtoken::decode(token, &key.key, &only_signature).ok())
        .map(|token| token.claims))
}

/// Checks a token's times, issuer and audience. `issuer` is the one that discovery found.
pub(crate) fn check_claims(
    claims: &Value,
    config: &AuthConfig,
    issuer: Option<&str>,
    now: Timestamp,
) -> Result<(), Error> {
    let time = |claim: &str| claims[claim].as_f64().map(|seconds| Timestamp((seconds * 1e9) as i64));
    let leeway = |given: Option<Duration>, default| given.unwrap_or(default).max(Duration::default());
    let skew = leeway(config.clock_skew_leeway, DEFAULT_LEEWAY);
    let expiry = time("exp").ok_or_else(|| Error::refused("the token has no `exp` claim"))?;
    if expiry + skew + leeway(config.expiration_leeway, Duration::default()) < now {
        return Err(Error::refused(format!("the token expired at {expiry}")));
    }
    let latest_start = now + skew + leeway(config.not_before_leeway, Duration::default());
    if let Some(start) = time("nbf").max(time("iat")).filter(|start| *start > latest_start) {
        return Err(Error::refused(format!("the token is not valid before {start}")));
    }
    let given = claims["iss"].as_str().unwrap_or_default();
    let unbound = !config.bound_issuer.is_empty() && !config.bound_issuer.iter().any(|bound| bound == given);
    if unbound || issuer.is_some_and(|issuer| issuer != given) {
        return Err(Error::refused("the token's issuer is not one that the auth method trusts"));
    }
    if !config.bound_audiences.is_empty() && !config.bound_audiences.iter().any(|bound| is_for(claims, bound))
    {
        return Err(Error::refused("the token's audience is not in BoundAudiences"));
    }
    Ok(())
}

pub(crate) fn is_for(claims: &Value, audience: &str) -> bool {
    claims["aud"] == audience
        || claims["aud"].as_array().is_some_and(|all| all.iter().any(|one| one == audience))
}
