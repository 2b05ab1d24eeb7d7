//! Why a command failed.

use std::io;

use yurta_client::StatusCode;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// A command's exit code, or the error to print.
pub(crate) type Exit = Result<u8>;

/// Why a command failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Api(#[from] yurta_client::Error),
    /// The command cannot do what was asked.
    #[error("{0}")]
    Refused(String),
    #[error("no {kind} has an ID or name that starts with {prefix:?}")]
    NotFound { kind: &'static str, prefix: String },
    #[error("more than one {kind} matches {prefix:?}\n\n{matches}")]
    Ambiguous { kind: &'static str, prefix: String, matches: String },
    /// The mistakes in a file, each with its place and snippet.
    #[error("{0}")]
    Invalid(String),
    #[error("cannot {action} {path}: {source}")]
    File { action: &'static str, path: String, source: io::Error },
    #[error("unexpected JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the template failed: {0}")]
    Template(#[from] yurta_template::Error),
    #[error("cannot use the terminal or a standard stream: {0}")]
    Console(#[from] io::Error),
}

impl From<yurta_pack::Error> for Error {
    fn from(error: yurta_pack::Error) -> Self {
        match error {
            yurta_pack::Error::Invalid(diagnostics) => Self::Invalid(diagnostics),
            other => Self::Refused(other.to_string()),
        }
    }
}

impl Error {
    pub(crate) fn refused(reason: impl Into<String>) -> Self {
        Self::Refused(reason.into())
    }

    /// The whole text to show, with a way out where one is known.
    pub fn report(&self) -> String {
        let help = match self {
            Self::Invalid(diagnostics) => return diagnostics.trim_end().to_owned(),
            Self::Api(yurta_client::Error::Unreachable { address, .. }) if address.starts_with("https:") => {
                "\nhelp: check -address, -ca-cert and -tls-server-name, or their NOMAD_* variables"
            }
            Self::Api(yurta_client::Error::Unreachable { .. }) => {
                "\nhelp: check that an agent is running, and -address or NOMAD_ADDR"
            }
            Self::Api(error) if error.status() == Some(StatusCode::FORBIDDEN) => {
                "\nhelp: check -token or NOMAD_TOKEN, and what its policies allow"
            }
            _ => "",
        };
        format!("error: {self}{help}")
    }
}
