//! The file that `operator snapshot save` writes.
//!
//! It is a gzipped tar of a description, the contents, and the SHA-256 of both. The stock CLI checks for exactly
//! these three files before it keeps a snapshot. The forms of the state and the keys are the server's business.

use std::collections::BTreeMap;
use std::io::{self, Read};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use bytes::Bytes;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use yurta_model::{Index, Timestamp};

/// The version of the contents. It is raised for a change that an older Yurta would misread.
pub const FORMAT: u32 = 1;
/// The largest snapshot, packed or not.
pub const MAX_BYTES: usize = 2 << 30;

const META: &str = "meta.json";
const CONTENTS: &str = "state.bin";
const SUMS: &str = "SHA256SUMS";

/// What a snapshot says about itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Meta {
    /// Of the archive's layout.
    pub version: u32,
    #[serde(rename = "ID")]
    pub id: String,
    pub index: Index,
    pub term: u64,
    /// Of the contents, in bytes.
    pub size: usize,
    /// Absent from a snapshot of Nomad.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yurta: Option<Origin>,
}

/// What only a snapshot of Yurta says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Origin {
    pub format: u32,
    pub build: String,
    pub region: String,
    pub create_time: Timestamp,
    /// How many objects of each kind it holds.
    pub counts: BTreeMap<String, usize>,
    /// Its keys have been taken out.
    pub redacted: bool,
}

/// It may gain optional fields. Any other change raises [`FORMAT`].
#[derive(Serialize, Deserialize)]
pub struct Contents<Keys> {
    /// Absent from a redacted snapshot.
    pub keys: Option<Keys>,
    /// The encoded state.
    pub state: Bytes,
}

impl<Keys: DeserializeOwned> Contents<Keys> {
    /// Decodes what [`unpack`] gives.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        rmp_serde::from_slice(bytes).map_err(|_| Error::Unreadable)
    }
}

/// Why a file is of no use as a snapshot.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the snapshot is damaged, or is no snapshot: {0}")]
    Damaged(String),
    #[error("the snapshot is of Nomad, whose state Yurta cannot read: submit the jobs to Yurta instead")]
    Foreign,
    #[error(
        "the snapshot has format {0}, and this version of Yurta reads formats up to {FORMAT}: use a newer one"
    )]
    Newer(u32),
    /// It gives no cause, since a decoder's messages could quote a secret.
    #[error("the snapshot's contents cannot be read: use the version of Yurta that saved it")]
    Unreadable,
    #[error("the snapshot is of Nomad, whose keys Yurta cannot find: use `nomad operator snapshot redact`")]
    ForeignKeys,
}

impl Meta {
    /// Refuses a snapshot whose contents this version cannot read.
    pub fn readable(&self) -> Result<&Origin, Error> {
        match self.yurta.as_ref().ok_or(Error::Foreign)? {
            origin if origin.format > FORMAT => Err(Error::Newer(origin.format)),
            origin => Ok(origin),
        }
    }
}

/// Makes the file.
pub fn pack(meta: &Meta, contents: &[u8]) -> io::Result<Vec<u8>> {
    let meta = serde_json::to_vec(meta)?;
    let sums = format!("{}\n{}\n", sum_line(META, &meta), sum_line(CONTENTS, contents));
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, bytes) in [(META, meta.as_slice()), (CONTENTS, contents), (SUMS, sums.as_bytes())] {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, name, bytes)?;
    }
    archive.into_inner()?.finish()
}

/// Checks the file, and gives its description and contents.
pub fn unpack(file: &[u8]) -> Result<(Meta, Vec<u8>), Error> {
    let mut parts = parts(file).map_err(|error| Error::Damaged(error.to_string()))?;
    let mut take = |name: &str| parts.remove(name).ok_or_else(|| Error::Damaged(format!("it lacks {name}")));
    let (meta, contents, sums) = (take(META)?, take(CONTENTS)?, take(SUMS)?);
    for (name, bytes) in [(META, &meta), (CONTENTS, &contents)] {
        let expected = sum_line(name, bytes);
        if !String::from_utf8_lossy(&sums).lines().any(|line| line == expected) {
            return Err(Error::Damaged(format!("the checksum of {name} does not match")));
        }
    }
    Ok((serde_json::from_slice(&meta).map_err(|error| Error::Damaged(error.to_string()))?, contents))
}

/// The same file without the keys that decrypt variables and sign identities.
pub fn redact(file: &[u8]) -> Result<Vec<u8>, Error> {
    let (meta, contents) = unpack(file)?;
    meta.yurta.as_ref().ok_or(Error::ForeignKeys)?;
    let origin = Origin { redacted: true, ..meta.readable()?.clone() };
    let Contents { state, .. } = Contents::<IgnoredAny>::decode(&contents)?;
    let contents =
        rmp_serde::to_vec_named(&Contents::<()> { keys: None, state }).map_err(|_| Error::Unreadable)?;
    pack(&Meta { size: contents.len(), yurta: Some(origin), ..meta }, &contents)
        .map_err(|error| Error::Damaged(error.to_string()))
}

/// The value of the `Digest` header that the file is sent with.
pub fn http_digest(file: &[u8]) -> String {
    format!("sha-256={}", base64::engine::general_purpose::STANDARD.encode(digest(&SHA256, file)))
}

fn parts(file: &[u8]) -> io::Result<BTreeMap<&'static str, Vec<u8>>> {
    let mut archive = tar::Archive::new(GzDecoder::new(file).take(MAX_BYTES as u64));
    let mut parts = BTreeMap::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        if let Some(name) =
            [META, CONTENTS, SUMS].into_iter().find(|name| *entry.path_bytes() == *name.as_bytes())
        {
            // The holes of a sparse file are not in the stream, so the limit above would not count them.
            if !entry.header().entry_type().is_file() {
                return Err(io::Error::other(format!("{name} is not a plain file")));
            }
            entry.read_to_end(parts.entry(name).or_default())?;
        }
    }
    Ok(parts)
}

fn sum_line(name: &str, bytes: &[u8]) -> String {
    format!("{}  {name}", hex::encode(digest(&SHA256, bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meta(format: u32) -> Meta {
        Meta { index: 7, yurta: Some(Origin { format, ..Origin::default() }), ..Meta::default() }
    }

    #[test]
    fn no_damage_passes_for_other_contents() {
        let whole = (meta(FORMAT), b"the contents".to_vec());
        let file = pack(&whole.0, &whole.1).unwrap();
        assert_eq!(unpack(&file).unwrap(), whole);
        for at in 0..file.len() {
            let mut flipped = file.clone();
            flipped[at] ^= 0x10;
            assert!(
                [&flipped, &file[..at]]
                    .into_iter()
                    .filter_map(|file| unpack(file).ok())
                    .all(|read| read == whole)
            );
        }
        assert!(matches!(unpack(&file[..file.len() / 2]), Err(Error::Damaged(_))));
    }

    #[test]
    fn a_sparse_file_is_not_expanded() {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::GNUSparse);
        header.set_size(0);
        let gnu = header.as_gnu_mut().unwrap();
        gnu.set_real_size(4096);
        gnu.sparse[0].set_offset(4096);
        gnu.sparse[0].set_length(0);
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        archive.append_data(&mut header, CONTENTS, io::empty()).unwrap();
        let file = archive.into_inner().unwrap().finish().unwrap();
        assert_eq!(unpack(&file), Err(Error::Damaged("state.bin is not a plain file".into())));
    }

    #[test]
    fn redacting_takes_the_keys_and_leaves_the_state() {
        let contents =
            rmp_serde::to_vec_named(&Contents { keys: Some("hush"), state: "all".into() }).unwrap();
        let (described, left) = unpack(&redact(&pack(&meta(FORMAT), &contents).unwrap()).unwrap()).unwrap();
        assert!(described.readable().unwrap().redacted && !left.windows(4).any(|bytes| bytes == b"hush"));
        let Contents { keys, state } = Contents::<String>::decode(&left).unwrap();
        assert_eq!((keys, &state[..]), (None, &b"all"[..]));
        assert_eq!(redact(&pack(&Meta::default(), &contents).unwrap()), Err(Error::ForeignKeys));
    }

    #[test]
    fn a_newer_format_and_a_snapshot_of_nomad_are_named() {
        assert_eq!(meta(FORMAT + 1).readable(), Err(Error::Newer(FORMAT + 1)));
        assert_eq!(Meta::default().readable(), Err(Error::Foreign));
    }
}
