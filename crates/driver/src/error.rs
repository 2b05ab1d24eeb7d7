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

    /// Makes the error for a failure of the system to do `what`.
    pub(crate) fn unavailable(what: &str) -> impl Fn(std::io::Error) -> Self + Copy {
        move |error| Self::Unavailable(format!("cannot {what}: {error}"))
    }

    /// For requests that are moot once the task has ended.
    pub(crate) fn unless_ended(self) -> Result<(), Self> {
        if self == Self::NotRunning { Ok(()) } else { Err(self) }
    }
}
