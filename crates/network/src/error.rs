//! Why a network could not be made or removed.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Why a network could not be made or removed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the CNI plugin {name:?} is not in {path}: install it, or set `client.cni_path`")]
    NoPlugin { name: String, path: String },
    #[error("the network mode {mode:?} is not `bridge`, and no file in {} defines it", .folder.display())]
    NoNetwork { mode: String, folder: PathBuf },
    #[error("the CNI argument {0:?} has a `;` or `=` in its name or value, which plugins cannot read")]
    Argument(String),
    #[error(
        "a port was given on {0}, but the network has no address of that family: give it one (for `bridge`, \
         by `client.bridge_network_subnet_ipv6`), or choose another `host_network`"
    )]
    Family(IpAddr),
    #[error("{program} failed: {message}")]
    Refused { program: String, message: String },
    #[error("{program} did not finish within {limit:?}")]
    Timeout { program: String, limit: Duration },
    #[error("{} was written by a newer Yurta: run that version again", .0.display())]
    NewerFormat(PathBuf),
    #[error("cannot {what}: {cause}")]
    System { what: String, cause: io::Error },
}

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::Timeout { .. } | Self::System { .. })
    }

    /// Makes the error for a failure to `verb` the file at `path`.
    pub(crate) fn at<E: Into<io::Error>>(verb: &str, path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::System { what: format!("{verb} {}", path.display()), cause: cause.into() }
    }
}

/// Takes a file that is not there for `None`.
pub(crate) fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
