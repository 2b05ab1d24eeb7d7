//! How a request fails.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use yurta_rpc::{Fault, FaultKind};
use yurta_server::{EventError, KeyringError, VariableError, WriteError};
use yurta_state::Refusal;

use crate::filter::FilterError;

/// A message may quote the request, and must not grow with it.
const MAX_MESSAGE_BYTES: usize = 32 << 10;

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

/// A status, and plain text for the person who made the request.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, message: impl Display) -> Self {
        let mut message = message.to_string();
        if message.len() > MAX_MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
            message.push_str("\n(the rest is left out)");
        }
        Self { status, message }
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.status
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// Nomad's clients know a missing object by the words "not found", some of them by "job not found".
    pub(crate) fn not_found(noun: &str, which: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format_args!("{noun} not found: there is no {which}"))
    }

    /// Something that Nomad does and Yurta does not.
    pub(crate) fn unsupported(feature: impl Display) -> Self {
        Self::new(StatusCode::NOT_IMPLEMENTED, format_args!("Yurta does not support {feature}"))
    }

    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        if self.status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(error = self.message, "a request failed");
        }
        (self.status, self.message).into_response()
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::NotFound(_) => StatusCode::NOT_FOUND,
            Refusal::Invalid(_) => StatusCode::BAD_REQUEST,
            Refusal::Conflict(_) => StatusCode::CONFLICT,
        };
        Self::new(status, refusal)
    }
}

impl From<WriteError> for ApiError {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Refused(refusal) => refusal.into(),
            WriteError::Unavailable(_) => Self::unavailable(error),
            // Not 503, which invites a proxy to repeat a write that may have been made.
            WriteError::Unknown(_) => Self::internal(error),
        }
    }
}

impl From<Fault> for ApiError {
    fn from(fault: Fault) -> Self {
        let status = match fault.kind {
            FaultKind::Invalid => StatusCode::BAD_REQUEST,
            FaultKind::Forbidden => StatusCode::FORBIDDEN,
            FaultKind::NotFound => StatusCode::NOT_FOUND,
            FaultKind::Conflict => StatusCode::CONFLICT,
            FaultKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            FaultKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, fault)
    }
}

impl From<KeyringError> for ApiError {
    fn from(error: KeyringError) -> Self {
        match error {
            KeyringError::UnknownKey(_) => Self::new(StatusCode::NOT_FOUND, error),
            KeyringError::InUse { .. } => Self::invalid(error),
            KeyringError::Write(error) => error.into(),
            _ => Self::internal(error),
        }
    }
}

impl From<VariableError> for ApiError {
    fn from(error: VariableError) -> Self {
        match error {
            VariableError::Write(error) => error.into(),
            VariableError::Keyring(error) => error.into(),
        }
    }
}

impl From<yurta_server::BackupError> for ApiError {
    fn from(error: yurta_server::BackupError) -> Self {
        match error {
            yurta_server::BackupError::Write(error) => error.into(),
            yurta_server::BackupError::Keyring(error) => error.into(),
            yurta_server::BackupError::Failed(_) => Self::internal(error),
        }
    }
}

impl From<EventError> for ApiError {
    fn from(error: EventError) -> Self {
        match error {
            EventError::Disabled => Self::invalid(error),
            _ => Self::unavailable(error),
        }
    }
}

impl From<yurta_login::Error> for ApiError {
    fn from(error: yurta_login::Error) -> Self {
        match error {
            yurta_login::Error::Invalid(_) => Self::invalid(error),
            yurta_login::Error::Refused(_) => crate::access::denied(error),
            yurta_login::Error::Provider(_) => Self::new(StatusCode::BAD_GATEWAY, error),
        }
    }
}

impl From<FilterError> for ApiError {
    fn from(error: FilterError) -> Self {
        Self::invalid(format_args!("invalid filter: {error}"))
    }
}
