//! Reads an artifact's `source` and `options`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reqwest::Url;

use crate::checksum::Expected;
use crate::error::{Result, invalid};
use crate::format::Format;
use crate::git::Repository;
use crate::paths;
use crate::query::{Query, decode};
use crate::s3::Location;

const FORGES: [&str; 3] = ["github.com", "gitlab.com", "bitbucket.org"];

pub(crate) enum Origin {
    Http(Url),
    Git(Repository),
    S3(Location),
}

pub(crate) struct Source {
    pub(crate) origin: Origin,
    /// The URL without its user, password and query.
    pub(crate) shown: String,
    /// The last part of the URL's path, which may be empty.
    pub(crate) name: String,
    pub(crate) filename: Option<PathBuf>,
    /// What follows `//`: the one folder to keep.
    pub(crate) subdir: Option<PathBuf>,
    pub(crate) format: Option<Format>,
    pub(crate) checksum: Option<Expected>,
}

impl Source {
    pub(crate) fn parse(text: &str, options: &BTreeMap<String, String>) -> Result<Self> {
        let text = text.trim().split('#').next().unwrap_or_default();
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let mut query = Query::new(query, options);
        let (forced, address) = match address.split_once("::") {
            Some((kind, rest)) if kind.bytes().all(|byte| byte.is_ascii_alphanumeric()) => (Some(kind), rest),
            _ => (None, address),
        };
        let (implied, address) = expand(address, forced)?;
        let (address, subdir) = split_subdir(&address);
        let mut url = Url::parse(address).map_err(|error| {
            invalid(format!("the source is no URL ({error}); percent-encode any user name and password"))
        })?;
        let kind = forced.or(implied).unwrap_or(url.scheme()).to_owned();
        let shown = shown(&url);
        let name = last_name(&url);
        let format = Format::choose(query.take("archive").as_deref(), &name);
        let checksum = query.take("checksum").map(|text| Expected::parse(&text)).transpose()?;
        let filename = query.take("filename").map(|name| paths::inside(name.as_ref())).transpose()?;
        let subdir = subdir.map(|subdir| paths::inside(decode(subdir).as_ref())).transpose()?;
        let origin = match (kind.as_str(), url.scheme()) {
            ("http" | "https", "http" | "https") => {
                url.set_query(query.rest().as_deref());
                Origin::Http(url)
            }
            ("git" | "ssh", "http" | "https" | "ssh" | "git") => Origin::Git(Repository::new(url, query)?),
            ("s3", "http" | "https" | "s3") => Origin::S3(Location::new(&url, query)?),
            ("http" | "https" | "git" | "s3", scheme) => return Err(unsupported(scheme)),
            (kind, _) => return Err(unsupported(kind)),
        };
        Ok(Self { origin, shown, name, filename, subdir, format, checksum })
    }
}

fn unsupported(kind: &str) -> crate::error::Cause {
    invalid(format!("`{kind}` sources are not supported; use HTTP, HTTPS, git or S3"))
}

fn shown(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    // A password with a bare `/` in it is read as a port and a path.
    if url.path().contains('@') && !(port.is_empty() && url.domain().is_some_and(|host| host.contains('.'))) {
        return "the artifact".into();
    }
    format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path())
}

pub(crate) fn last_name(url: &Url) -> String {
    decode(url.path()).rsplit('/').next().unwrap_or_default().to_owned()
}

/// Turns a shorthand into a URL, and says which kind of source it implies.
fn expand(address: &str, forced: Option<&str>) -> Result<(Option<&'static str>, String)> {
    if address.contains("://") {
        return Ok((None, address.to_owned()));
    }
    let (host, path) = address.split_once('/').unwrap_or((address, ""));
    if FORGES.contains(&host) {
        return Ok((Some("git"), expand_forge(host, path)?));
    }
    if host.ends_with(".amazonaws.com") {
        return Ok((Some("s3"), format!("https://{address}")));
    }
    if host.ends_with("googleapis.com") {
        return Err(unsupported("gcs"));
    }
    let is_ssh = |login: &str| login.starts_with("git@") || (forced == Some("git") && login.contains('@'));
    match (address.split_once(':'), forced) {
        (Some((login, path)), _) if is_ssh(login) => {
            Ok((Some("git"), format!("ssh://{login}/{}", path.trim_start_matches('/'))))
        }
        (_, Some(kind)) if !["git", "s3", "http", "https"].contains(&kind) => Err(unsupported(kind)),
        _ => Err(invalid(
            "the source is no URL, and local files are not supported; begin it with `https://`, \
             `git::https://` or `s3::https://`",
        )),
    }
}

/// `owner/repository/folder`, or `group/subgroup/repository//folder`.
fn expand_forge(host: &str, path: &str) -> Result<String> {
    let second_slash = || Some((path, path.match_indices('/').nth(1)?.0));
    let (repository, folder) = path
        .split_once("//")
        .or_else(|| second_slash().and_then(|(path, at)| path.split_at_checked(at)))
        .unwrap_or((path, ""));
    if !repository.trim_matches('/').contains('/') {
        return Err(invalid(format!("a source on {host} is written `{host}/OWNER/REPOSITORY`")));
    }
    let repository = repository.strip_suffix(".git").unwrap_or(repository);
    Ok(format!("https://{host}/{repository}.git//{}", folder.trim_start_matches('/')))
}

fn split_subdir(address: &str) -> (&str, Option<&str>) {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let Some((_, subdir)) = rest.split_once("//") else { return (address, None) };
    let address = address.strip_suffix(subdir).and_then(|address| address.strip_suffix("//"));
    (address.unwrap_or_default(), Some(subdir).filter(|subdir| !subdir.is_empty()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Result<Source> {
        Source::parse(text, &BTreeMap::new())
    }

    #[test]
    fn shorthands_become_urls() {
        for (text, url, subdir) in [
            ("github.com/a/b", "https://github.com/a/b.git", None),
            ("github.com/a/b.git/c/d?ref=v1", "https://github.com/a/b.git", Some("c/d")),
            ("git::gitlab.com/a/b/c//d", "https://gitlab.com/a/b/c.git", Some("d")),
            ("git@git.test:a/b.git//c", "ssh://git.test/a/b.git", Some("c")),
            ("git::deploy@git.test:/a", "ssh://git.test/a", None),
            ("git::https://me:secret@[::1]:8/a?depth=1", "https://[::1]:8/a", None),
        ] {
            let source = parse(text).unwrap();
            assert!(matches!(source.origin, Origin::Git(_)), "{text}");
            assert_eq!((source.shown.as_str(), source.subdir), (url, subdir.map(PathBuf::from)));
        }
    }

    #[test]
    fn what_cannot_be_fetched_is_refused_by_name() {
        for (text, word) in [
            ("/etc/passwd", "local files"),
            ("./a", "local files"),
            ("git::/srv/repo", "local files"),
            ("git::ext::sh -c true", "no URL"),
            ("git::ext::http://a.test/b", "`ext`"),
            ("file:///etc/passwd", "`file`"),
            ("file::a", "`file`"),
            ("git::file:///srv/repo", "`file`"),
            ("hg::https://a.test/b", "`hg`"),
            ("gcs::https://a.test/b", "`gcs`"),
            ("www.googleapis.com/storage/v1/a/b", "`gcs`"),
            ("ftp://a.test/b", "`ftp`"),
            ("git::ssh://-oProxyCommand=x/b", "`-`"),
            ("git::ssh://%2Dx@a.test/b", "`-`"),
            ("git::https://a.test/b?ref=--upload-pack=x", "`ref`"),
            ("git::https://a.test/b?depth=many", "`depth`"),
            ("git::https://a.test/b?branch=main", "`branch`"),
            ("git::https://a.test/b//../c", "escapes"),
            ("https://a.test/b?filename=../c", "escapes"),
            ("https://a.test/b?checksum=md5:00", "checksum"),
            ("s3::https://a.test/b/c?aws_profile=x", "`aws_profile`"),
        ] {
            let message = parse(text).err().map(|cause| cause.to_string()).unwrap_or_default();
            assert!(message.contains(word), "{text}: {message}");
        }
    }

    #[test]
    fn other_parameters_reach_the_server_as_written() {
        let options = [("b".into(), "x y".into()), ("archive".into(), "false".into())].into();
        let source = Source::parse("https://a.test/f.zip?z=%2f+&b=1&filename=g&a", &options).unwrap();
        assert!(matches!(source.origin, Origin::Http(url) if url.query() == Some("z=%2f+&a&b=x%20y")));
        assert_eq!(source.format, None);
    }

    #[test]
    fn a_password_that_was_not_encoded_is_not_shown() {
        for text in ["https://me:12/secret@a.test/b", "https://me:secret/x@a.test/b"] {
            let said = parse(text).map_or_else(|cause| cause.to_string(), |source| source.shown);
            assert!(!said.contains("secret"), "{said}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_source_shows_its_query(
            text in "(git::|s3::)?(https://|s3://|git@|github.com/)?([aé./:@%]|//|.amazonaws.com){0,12}",
        ) {
            let said = parse(&format!("{text}?token=secret")).map_or_else(|cause| cause.to_string(), |source| source.shown);
            prop_assert!(!said.contains("secret"));
        }
    }
}
