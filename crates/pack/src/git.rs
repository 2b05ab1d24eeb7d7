//! Fetches a folder of a git repository, with the `git` program and so with the user's own credentials.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::error::{Error, Result, cannot};

/// An address in go-getter's form: `[git::]URL[//FOLDER][?ref=REF]`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Source {
    url: String,
    folder: String,
    pub(crate) reference: Option<String>,
}

/// The files of one commit. Dropping it deletes what has not been moved away.
pub(crate) struct Checkout {
    pub(crate) folder: PathBuf,
    pub(crate) commit: String,
    pub(crate) scratch: TempDir,
}

impl Source {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches("git::");
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let after_scheme = address.find("://").map_or(0, |at| at + 3);
        let end = address[after_scheme..].find("//").map_or(address.len(), |at| after_scheme + at);
        let (url, folder) = (&address[..end], address[end..].trim_matches('/'));
        let options = query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("depth="));
        let references: Option<Vec<_>> = options.map(|pair| pair.strip_prefix("ref=")).collect();
        let Some(references) = references.filter(|_| folder.split('/').all(|step| step != "..")) else {
            return Err(Error::Refused("write a git source as URL[//FOLDER][?ref=REF]".into()));
        };
        let host = url.split('/').next().unwrap_or_default();
        let url = match () {
            () if Path::new(url).exists() => {
                std::path::absolute(url).map_err(cannot("find", url.as_ref()))?.display().to_string()
            }
            () if after_scheme > 0 || host.contains(':') || host.starts_with('.') || !host.contains('.') => {
                url.to_owned()
            }
            () if host.contains('@') => format!("ssh://{url}"),
            () => format!("https://{url}"),
        };
        Ok(Self { url, folder: folder.into(), reference: references.last().map(|it| (*it).into()) })
    }

    /// The address without its ref, which means the same from any folder.
    pub(crate) fn address(&self) -> String {
        if self.folder.is_empty() { self.url.clone() } else { format!("{}//{}", self.url, self.folder) }
    }

    /// Checks out a tag, a branch or a commit, or else the default branch, in a hidden folder under `parent`.
    pub(crate) fn fetch(&self, reference: Option<&str>, parent: &Path) -> Result<Checkout> {
        let scratch =
            std::fs::create_dir_all(parent).and_then(|()| TempDir::new_in(std::path::absolute(parent)?));
        let scratch = scratch.map_err(cannot("create a folder in", parent))?;
        let repository = scratch.path().join("repository");
        let shallow = if reference.is_none() { "--depth=1" } else { "--no-single-branch" };
        self.git(
            scratch.path(),
            &["clone", "--quiet", "--no-checkout", shallow, "--", &self.url, "repository"],
        )?;
        let name = reference.unwrap_or("HEAD");
        let resolve =
            |name: String| self.git(&repository, &["rev-parse", "--verify", "--end-of-options", &name]);
        let commit =
            resolve(format!("{name}^{{commit}}")).or_else(|_| resolve(format!("origin/{name}^{{commit}}")));
        let commit = commit.map_err(|_| self.failed(format!("it has no tag, branch or commit {name:?}")))?;
        self.git(&repository, &["checkout", "--quiet", "--detach", &commit])?;
        std::fs::remove_dir_all(repository.join(".git")).map_err(cannot("tidy", &repository))?;
        // A link could lead out of the checkout, to a folder of the user's that would then be moved.
        let folder = repository.join(&self.folder);
        if folder.ancestors().take_while(|step| *step != repository).any(Path::is_symlink) {
            return Err(self.failed("its folder is a symbolic link".into()));
        }
        Ok(Checkout { folder, commit, scratch })
    }

    fn git(&self, folder: &Path, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new("git");
        // Inside a git hook these name the user's own repository.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(name);
        }
        let output = command.current_dir(folder).args(arguments).output();
        let output = output.map_err(|error| self.failed(format!("cannot run git: {error}")))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(self.failed(text(&output.stderr)))
        }
    }

    pub(crate) fn failed(&self, cause: String) -> Error {
        Error::Git { url: without_credentials(&self.address()), cause }
    }
}

/// A URL as it may be shown.
pub(crate) fn without_credentials(url: &str) -> String {
    let split = url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http"));
    let Some((scheme, rest)) = split else { return url.to_owned() };
    let user = rest.split('/').next().and_then(|authority| authority.rfind('@'));
    format!("{scheme}://{}", &rest[user.map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_has_the_forms_of_go_getter() {
        let address = |text| Source::parse(text).unwrap().address();
        assert_eq!(address("example.com/org/packs"), "https://example.com/org/packs");
        assert_eq!(address("git@example.com:org/packs.git"), "git@example.com:org/packs.git");
        let source = Source::parse("git::https://example.com/a.git//packs/b?ref=v1&depth=1").unwrap();
        assert_eq!(
            (&*source.url, &*source.folder, source.reference.as_deref()),
            ("https://example.com/a.git", "packs/b", Some("v1"))
        );
        assert!(
            Source::parse("example.com/a//../b").is_err() && Source::parse("example.com/a?sshkey=x").is_err()
        );
        assert_eq!(without_credentials("https://ann:pw@example.com/a@b"), "https://example.com/a@b");
    }
}
