//! What a download must hash to.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use aws_lc_rs::digest;
use md5::Digest as _;
use reqwest::Url;

use crate::error::{Cause, Result, doing, invalid};
use crate::work::Work;

/// The name of each algorithm, the bytes in its digest, and its implementation if aws-lc has one.
static ALGORITHMS: [(&str, usize, Option<&digest::Algorithm>); 4] = [
    ("md5", 16, None),
    ("sha1", 20, Some(&digest::SHA1_FOR_LEGACY_USE_ONLY)),
    ("sha256", 32, Some(&digest::SHA256)),
    ("sha512", 64, Some(&digest::SHA512)),
];

/// The `checksum` option.
pub(crate) enum Expected {
    Given(Checksum),
    /// In a file such as `SHA256SUMS`.
    Listed(Url),
}

impl Expected {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let parsed = match text.trim().split_once(':') {
            Some(("file", url)) => {
                Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme())).map(Self::Listed)
            }
            Some((name, hex)) => {
                Checksum::parse(hex).filter(|sum| sum.name.eq_ignore_ascii_case(name)).map(Self::Given)
            }
            None => Checksum::parse(text.trim()).map(Self::Given),
        };
        parsed.ok_or_else(|| {
            invalid("`checksum` must be `md5:`, `sha1:`, `sha256:` or `sha512:` and the whole digest in hex, or `file:` and an HTTP URL")
        })
    }
}

#[derive(Clone)]
pub(crate) struct Checksum {
    name: &'static str,
    algorithm: Option<&'static digest::Algorithm>,
    digest: Vec<u8>,
}

impl Checksum {
    /// The length tells the algorithm.
    fn parse(hex: &str) -> Option<Self> {
        let digest = hex::decode(hex).ok()?;
        let &(name, _, algorithm) = ALGORITHMS.iter().find(|(_, length, _)| *length == digest.len())?;
        Some(Self { name, algorithm, digest })
    }

    /// Finds the line for the file `name` in a list of GNU or BSD style. A digest alone stands for any file.
    pub(crate) fn find(list: &str, name: &str) -> Result<Self> {
        let entries = list.lines().map(str::trim).filter_map(|line| {
            let bsd = line.split_once(" (").and_then(|(_, rest)| rest.rsplit_once(") = "));
            let (hex, file) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            let (file, hex) = bsd.unwrap_or((file.trim_start().trim_start_matches('*'), hex));
            Some((file.trim_start_matches("./"), Self::parse(hex)?))
        });
        let near = entries.filter(|(file, _)| file.is_empty() || file.rsplit('/').next() == Some(name));
        let best = near.min_by_key(|(file, _)| *file != name).map(|(_, checksum)| checksum);
        best.ok_or_else(|| Cause::Content(format!("the checksum file has no line for {name:?}")))
    }

    pub(crate) fn verify(&self, path: &Path, work: &Work) -> Result<()> {
        let actual = match self.algorithm {
            Some(algorithm) => {
                let mut hasher = digest::Context::new(algorithm);
                feed(path, work, |bytes| hasher.update(bytes))?;
                hasher.finish().as_ref().to_vec()
            }
            None => {
                let mut hasher = md5::Md5::new();
                feed(path, work, |bytes| hasher.update(bytes))?;
                hasher.finalize().to_vec()
            }
        };
        if actual == self.digest {
            return Ok(());
        }
        let (expected, actual) = (hex::encode(&self.digest), hex::encode(actual));
        Err(Cause::Mismatch { algorithm: self.name, expected, actual })
    }
}

fn feed(path: &Path, work: &Work, mut hash: impl FnMut(&[u8])) -> Result<()> {
    let failed = doing("read the download");
    let (mut file, mut buffer) = (File::open(path).map_err(&failed)?, vec![0; 1 << 16]);
    loop {
        work.go_on()?;
        match file.read(&mut buffer).map_err(&failed)? {
            0 => return Ok(()),
            count => hash(&buffer[..count]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_searched_for_the_file() {
        let [one, two] = ["11", "22"].map(|byte| byte.repeat(16));
        for list in [
            format!("# sums\n{one}  other\n{two}  my app\n"),
            format!("{one} *old/my app\r\n{two} *./my app\r\n"),
            format!("MD5 (other) = {one}\nMD5 (dist/my app) = {two}"),
            format!("{two}\n"),
        ] {
            assert_eq!(Checksum::find(&list, "my app").unwrap().digest, [0x22; 16], "{list}");
        }
        assert!(Checksum::find(&format!("{one}  other"), "my app").is_err());
    }
}
