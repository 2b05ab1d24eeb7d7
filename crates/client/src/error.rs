//! The ways in which a call can fail.

use std::path::PathBuf;

use reqwest::StatusCode;

/// The result of a call.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting cannot be used. Nothing was sent.
    #[error("{0}")]
    Config(String),
    /// A certificate or key cannot be used. Nothing was sent.
    #[error("cannot load {}: {cause}", path.display())]
    Certificate { path: PathBuf, cause: String },
    /// A name cannot be put in a URL without changing the route. Nothing was sent.
    #[error("{0:?} cannot be used as a name or as part of a path")]
    BadName(String),
    /// No connection was made, so the request had no effect.
    #[error("cannot connect to {address}: {}", root_cause(source))]
    Unreachable { address: String, source: reqwest::Error },
    /// The connection broke, so a write may or may not have taken effect.
    #[error("the request to {address} failed: {}", root_cause(source))]
    Interrupted { address: String, source: reqwest::Error },
    /// The agent refused.
    #[error("{} (HTTP {})", explanation(*status, message), status.as_u16())]
    Status { status: StatusCode, message: String },
    /// A body is not the JSON that the route calls for.
    #[error("unexpected JSON on {route}: {source}")]
    Json { route: String, source: serde_json::Error },
    /// A stream of logs or of a command's output ended in an error.
    #[error("{0}")]
    Stream(String),
}

impl Error {
    /// The status that the agent refused with.
    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Status { status, .. } => Some(*status),
            _ => None,
        }
    }
}

fn explanation(status: StatusCode, message: &str) -> &str {
    if message.is_empty() { status.canonical_reason().unwrap_or("refused") } else { message }
}

/// The outer layers of an HTTP error only say that a request failed.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
