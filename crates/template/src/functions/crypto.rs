//! Hashes, ciphers and random strings.

use std::ops::RangeInclusive;

use aws_lc_rs::cipher::{
    AES_256, DecryptionContext, EncryptionContext, PaddedBlockDecryptingKey, PaddedBlockEncryptingKey,
    UnboundCipherKey,
};
use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::Digest;

use super::{Call, Function, MANY, function};
use crate::ErrorKind;
use crate::budget::fits;
use crate::error::{Fallible, invalid};
use crate::value::Value;

const BCRYPT_COST: u32 = 10;
/// What one bcrypt hash counts as.
const BCRYPT_STEPS: usize = 300_000;

pub(super) const PLAIN: &[Function] = &[
    function("sha256Hex", 1..=1, |c| hash(c, &digest::SHA256)),
    function("md5sum", 1..=1, |c| Ok(hex::encode(md5::Md5::digest(c.bytes(0)?)).into())),
    function("hmacSHA256Hex", 2..=2, |c| {
        Ok(hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &c.bytes(1)?), &c.bytes(0)?)).into())
    }),
];

pub(super) const SPRIG: &[Function] = &[
    function("sha1sum", 1..=1, |c| hash(c, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    function("sha256sum", 1..=1, |c| hash(c, &digest::SHA256)),
    function("sha512sum", 1..=1, |c| hash(c, &digest::SHA512)),
    function("adler32sum", 1..=1, |c| Ok(adler2::adler32_slice(&c.bytes(0)?).to_string().into())),
    function("bcrypt", 1..=1, |c| Ok(bcrypt(c, 0)?.into())),
    function("htpasswd", 2..=2, |c| match c.text(0)? {
        user if user.contains(':') => Err(invalid("a user name cannot contain a colon")),
        user => Ok(format!("{user}:{}", bcrypt(c, 1)?).into()),
    }),
    function("encryptAES", 2..=2, encrypt),
    function("decryptAES", 2..=2, decrypt),
    function("uuidv4", 0..=0, |c| {
        Ok(uuid::Builder::from_random_bytes(c.runtime.random()?).into_uuid().to_string().into())
    }),
    function("randAlphaNum", 1..=1, |c| random_text(c, &[b'0'..=b'9', b'A'..=b'Z', b'a'..=b'z'])),
    function("randAlpha", 1..=1, |c| random_text(c, &[b'A'..=b'Z', b'a'..=b'z'])),
    function("randNumeric", 1..=1, |c| random_text(c, &[b'0'..=b'9'])),
    function("randAscii", 1..=1, |c| random_text(c, &[b' '..=b'~'])),
    function("randBytes", 1..=1, |c| Ok(STANDARD.encode(random_bytes(c, &[0..=u8::MAX])?).into())),
    function("shuffle", 1..=1, |c| {
        let keyed = c.text(0)?.chars().map(|letter| Ok((c.runtime.random()?, letter)));
        let mut keyed = keyed.collect::<Fallible<Vec<_>>>()?;
        keyed.sort_unstable();
        Ok(keyed.into_iter().map(|(_, letter)| letter).collect::<String>().into())
    }),
    function(
        "buildCustomCert derivePassword genCA genCAWithKey genPrivateKey genSelfSignedCert \
         genSelfSignedCertWithKey genSignedCert genSignedCertWithKey",
        0..=MANY,
        |_| {
            Err(ErrorKind::Unsupported(
                "a template cannot make keys or certificates; keep them in a variable",
            ))
        },
    ),
];

fn hash(call: &Call<'_>, algorithm: &'static digest::Algorithm) -> Fallible {
    Ok(hex::encode(digest::digest(algorithm, &call.bytes(0)?)).into())
}

fn bcrypt(call: &Call<'_>, index: usize) -> Fallible<String> {
    call.budget().work(BCRYPT_STEPS)?;
    let hash =
        bcrypt::hash_with_salt(call.bytes(index)?, BCRYPT_COST, call.runtime.random()?).map_err(invalid)?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA))
}

fn random_bytes(call: &Call<'_>, ranges: &[RangeInclusive<u8>]) -> Fallible<Vec<u8>> {
    let alphabet: Vec<u8> = ranges.iter().cloned().flatten().collect();
    fits(call.count(0)?, 1)?;
    let pick = |_| {
        call.runtime.random_below(alphabet.len() as u64).map(|index| alphabet.get(index as usize).copied())
    };
    (0..call.count(0)?).map(pick).filter_map(Result::transpose).collect()
}

fn random_text(call: &Call<'_>, ranges: &[RangeInclusive<u8>]) -> Fallible {
    random_bytes(call, ranges).map(Value::from_bytes)
}

/// The password, cut or padded with zeros to 256 bits, is the key.
fn key(call: &Call<'_>) -> Fallible<UnboundCipherKey> {
    let mut key = call.bytes(0)?.into_owned();
    key.resize(32, 0);
    UnboundCipherKey::new(&AES_256, &key).map_err(invalid)
}

fn encrypt(call: &Call<'_>) -> Fallible {
    let (vector, mut data) = (call.runtime.random()?, call.bytes(1)?.into_owned());
    if data.is_empty() {
        return Ok("".into());
    }
    let key = PaddedBlockEncryptingKey::cbc_pkcs7(key(call)?).map_err(invalid)?;
    key.less_safe_encrypt(&mut data, EncryptionContext::Iv128(vector.into())).map_err(invalid)?;
    Ok(STANDARD.encode([&vector[..], &data].concat()).into())
}

fn decrypt(call: &Call<'_>) -> Fallible {
    let wrong = || invalid("the text was not made by encryptAES with this password");
    let mut data = STANDARD.decode(call.text(1)?).map_err(|_| wrong())?;
    if data.is_empty() {
        return Ok("".into());
    }
    let (vector, data) =
        data.split_first_chunk_mut::<16>().filter(|(_, data)| !data.is_empty()).ok_or_else(wrong)?;
    let key = PaddedBlockDecryptingKey::cbc_pkcs7(key(call)?).map_err(invalid)?;
    Ok(Value::from_bytes(key.decrypt(data, DecryptionContext::Iv128((*vector).into())).map_err(|_| wrong())?))
}
