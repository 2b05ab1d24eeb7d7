//! Why a page cannot be shown, or an action was not carried out.

use std::fmt::Display;

use axum::http::StatusCode;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Mostly a refusal by the API, in its own words.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub status: StatusCode,
    pub message: String,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn missing(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub(crate) fn unknown_action() -> Self {
        Self::invalid("The form names no action that this page has. Reload the page and try again.")
    }

    pub(crate) fn is_denial(&self) -> bool {
        matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
    }

    pub(crate) fn is_missing(&self) -> bool {
        self.status == StatusCode::NOT_FOUND
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.status == StatusCode::CONFLICT
    }

    pub(crate) fn heading(&self) -> &'static str {
        match self.status.as_u16() {
            401 | 403 => "Your token does not allow this",
            404 => "Not found",
            409 => "Something changed in the meantime",
            501 => "Not supported",
            502..=504 => "The cluster did not answer",
            500.. => "The agent failed",
            _ => "That did not work",
        }
    }
}

impl From<askama::Error> for Failure {
    fn from(error: askama::Error) -> Self {
        Self::internal(format_args!("cannot render the page: {error}"))
    }
}

/// For the parts of a page that it can do without.
pub(crate) trait Optional<T> {
    /// `None` if the thing does not exist, or the visitor may not see it.
    fn optional(self) -> Result<Option<T>>;
}

impl<T> Optional<T> for Result<T> {
    fn optional(self) -> Result<Option<T>> {
        match self {
            Err(failure) if failure.is_denial() || failure.is_missing() => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}
