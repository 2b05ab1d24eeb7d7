//! Why an artifact was not fetched.

use std::io;
use std::time::Duration;

use reqwest::StatusCode;

/// A fetch that failed. Its message holds no password, query, header value or key.
#[derive(Debug, thiserror::Error)]
#[error("cannot fetch {shown}: {cause}")]
pub struct Error {
    pub(crate) shown: String,
    pub(crate) cause: Cause,
}

impl Error {
    /// Whether the same request could succeed later. If not, the job or the node's limits must change.
    pub fn is_retryable(&self) -> bool {
        match self.cause {
            Cause::Invalid(_) | Cause::Escapes(_) | Cause::Limit { .. } => false,
            Cause::Network(_)
            | Cause::Status { .. }
            | Cause::Git(_)
            | Cause::TimedOut { .. }
            | Cause::Mismatch { .. }
            | Cause::Content(_)
            | Cause::Io { .. }
            | Cause::Cancelled => true,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    /// The `artifact` block is wrong in itself.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Network(String),
    #[error("the server answered {status}{detail}")]
    Status { status: StatusCode, detail: String },
    #[error("{0}")]
    Git(String),
    #[error("it took more than {after:?}, the node's `client.artifact.{key}`")]
    TimedOut { key: &'static str, after: Duration },
    #[error("it has more than {most} {unit}, the node's `client.artifact.{key}`")]
    Limit { key: &'static str, most: u64, unit: &'static str },
    #[error("the {algorithm} checksum is {actual}, but {expected} was expected")]
    Mismatch { algorithm: &'static str, expected: String, actual: String },
    /// What arrived is damaged, or is not what the block describes.
    #[error("{0}")]
    Content(String),
    #[error("{0} escapes the allocation's folder, or could be made to")]
    Escapes(String),
    #[error("cannot {action}: {error}")]
    Io { action: String, error: io::Error },
    #[error("it was cancelled")]
    Cancelled,
}

pub(crate) type Result<T, E = Cause> = std::result::Result<T, E>;

pub(crate) fn invalid(message: impl Into<String>) -> Cause {
    Cause::Invalid(message.into())
}

/// Names what was being done, since the system's messages leave it out.
pub(crate) fn doing<E: Into<io::Error>>(action: impl std::fmt::Display) -> impl Fn(E) -> Cause {
    move |error| Cause::Io { action: action.to_string(), error: error.into() }
}

impl From<reqwest::Error> for Cause {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::Network(chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}
