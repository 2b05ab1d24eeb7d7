//! Why a pack or a registry cannot be used.

use std::io;
use std::path::{Path, PathBuf};

/// The result of work on a pack.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a pack or a registry cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The mistakes in its files, each with its place and snippet.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Refused(String),
    #[error("cannot {action} {}: {source}", path.display())]
    File { action: &'static str, path: PathBuf, source: io::Error },
    #[error("cannot fetch {url}: {cause}")]
    Git { url: String, cause: String },
}

/// For `map_err`.
pub(crate) fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error + use<> {
    let path = path.to_owned();
    move |source| Error::File { action, path, source }
}
