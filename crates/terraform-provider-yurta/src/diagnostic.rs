//! Errors and warnings, as Terraform shows them.

use yurta_client::StatusCode;

/// The result of a step that can fail with a message for the operator.
pub(crate) type Result<T> = std::result::Result<T, Diagnostic>;

/// A message. It is an error when returned and a warning when given to `Context::warn`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{summary}: {detail}")]
pub(crate) struct Diagnostic {
    pub(crate) summary: String,
    pub(crate) detail: String,
    /// The top-level argument that it is about.
    pub(crate) attribute: Option<&'static str>,
}

impl Diagnostic {
    pub(crate) fn new(summary: impl Into<String>, detail: impl ToString) -> Self {
        Self { summary: summary.into(), detail: detail.to_string(), attribute: None }
    }

    /// Points at an argument.
    pub(crate) fn at(self, attribute: &'static str) -> Self {
        Self { attribute: Some(attribute), ..self }
    }

    /// A failed call. `action` completes "Cannot ...", and `needs` completes "The token needs ...".
    pub(crate) fn api(action: &str, needs: &str, error: &yurta_client::Error) -> Self {
        let detail = match error.status() {
            Some(StatusCode::FORBIDDEN) => format!("{error}\n\nThe token needs {needs}."),
            _ => error.to_string(),
        };
        Self::new(format!("Cannot {action}"), detail)
    }
}
