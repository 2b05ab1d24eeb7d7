//! Hashes, RSA and UUIDs.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::{digest, rsa};
use base64::prelude::{BASE64_STANDARD, Engine};
use md5::Digest;
use uuid::Uuid;

use super::encoding::base64_bytes;
use super::{Arguments, Blame, Function, Outcome, failed};

pub(super) const FUNCTIONS: &[Function] = &[
    ("bcrypt", 1..=2, bcrypt),
    ("md5", 1..=1, |a| Ok(hex::encode(md5::Md5::digest(&*a.text(0)?)).into())),
    ("rsadecrypt", 2..=2, rsadecrypt),
    ("sha1", 1..=1, |a| hash(&a, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    ("sha256", 1..=1, |a| hash(&a, &digest::SHA256)),
    ("sha512", 1..=1, |a| hash(&a, &digest::SHA512)),
    ("uuidv4", 0..=0, |a| {
        Ok(uuid::Builder::from_random_bytes(a.host.random()).into_uuid().to_string().into())
    }),
    ("uuidv5", 2..=2, uuidv5),
];

fn hash(arguments: &Arguments<'_>, algorithm: &'static digest::Algorithm) -> Outcome {
    Ok(hex::encode(digest::digest(algorithm, arguments.text(0)?.as_bytes())).into())
}

fn bcrypt(arguments: Arguments<'_>) -> Outcome {
    const DEFAULT_COST: u32 = 10;
    const STEPS_PER_ROUND: usize = 60;
    let cost = if arguments.values.len() > 1 { arguments.integer(1)? } else { DEFAULT_COST };
    let cost = if cost < 4 { DEFAULT_COST } else { cost };
    let password = arguments.text(0)?;
    if password.len() > 72 {
        return Err("bcrypt takes at most 72 bytes").blame(0);
    }
    arguments.budget.work(2_usize.saturating_pow(cost).saturating_mul(STEPS_PER_ROUND))?;
    let hash = bcrypt::hash_with_salt(&*password, cost, arguments.host.random()).map_err(failed)?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
}

fn rsadecrypt(arguments: Arguments<'_>) -> Outcome {
    const STEPS: usize = 50_000;
    arguments.budget.work(STEPS)?;
    let ciphertext = base64_bytes(&arguments, 0)?;
    // No message quotes the key, which is a secret.
    let key = private_key(&arguments.text(1)?)
        .ok_or("expected an unencrypted RSA key in PEM, of 2048 to 8192 bits")
        .blame(1)?;
    let mut buffer = vec![0; key.min_output_size()];
    let plain =
        key.decrypt(&ciphertext, &mut buffer).map_err(|_| failed("the key does not decrypt this text"))?;
    Ok(str::from_utf8(plain).map_err(|_| failed("the result is not UTF-8 text"))?.into())
}

fn private_key(pem: &str) -> Option<rsa::Pkcs1PrivateDecryptingKey> {
    let body: String = pem.split("-----").nth(2)?.split_whitespace().collect();
    let der = BASE64_STANDARD.decode(body).ok()?;
    let pair = rsa::KeyPair::from_der(&der).or_else(|_| rsa::KeyPair::from_pkcs8(&der)).ok()?;
    let key = rsa::PrivateDecryptingKey::from_pkcs8(pair.as_der().ok()?.as_ref()).ok()?;
    rsa::Pkcs1PrivateDecryptingKey::new(key).ok()
}

fn uuidv5(arguments: Arguments<'_>) -> Outcome {
    let namespace = match &*arguments.text(0)? {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => other.parse().map_err(|_| arguments.wrong(0, "dns, url, oid, x500 or a UUID"))?,
    };
    Ok(Uuid::new_v5(&namespace, arguments.text(1)?.as_bytes()).to_string().into())
}
