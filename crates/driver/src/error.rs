//! Why a driver could not do something.

/// Why a driver could not do something. Each message names the cause and, if there is one, the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DriverError {
    /// The request is wrong, or this node's policy forbids it.
    #[error("{0}")]
    Invalid(String),
    /// The machine or the registry refused, and would again.
    #[error("{0}")]
    Failed(String),
    /// Something that the driver depends on is not working now.
    #[error("{0}")]
    Unavailable(String),
    /// The task has ended.
    #[error("the task is not running")]
    NotRunning,
}

impl DriverError {
    /// Whether the same request may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::Unavailable(_))
    }
}
