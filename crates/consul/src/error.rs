//! Why a call failed, sorted by what a caller can do about it.

use std::path::PathBuf;

/// The most of Consul's own words that an error keeps.
const MAX_MESSAGE: usize = 400;

/// The kind of a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// No answer came. The request may or may not have been carried out.
    Unreachable,
    /// Consul cannot serve for now: it has no leader, say, or limits the rate.
    Unavailable,
    /// Consul does not know the token that the request carried.
    UnknownToken,
    /// The token may not do this.
    Denied,
    /// There is no such thing.
    NotFound,
    /// Consul refuses the request as it is written.
    Invalid,
    /// What came back is not what Consul would say.
    Garbled,
}

/// A call that did not succeed. It holds no token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.describe())]
pub struct Error {
    pub fault: Fault,
    /// The HTTP status, if an answer came.
    pub status: Option<u16>,
    /// Consul's own words, or the cause where it said nothing.
    pub message: String,
}

impl Error {
    /// Sorts an answer whose status is not a success.
    pub(crate) fn of_answer(status: u16, body: &[u8]) -> Self {
        let message: String = String::from_utf8_lossy(body).trim().chars().take(MAX_MESSAGE).collect();
        // Consul has no error codes, and before 1.15 it wraps what a server refused in a 500.
        let fault = match status {
            _ if message.contains("ACL not found") => Fault::UnknownToken,
            _ if message.contains("Permission denied") => Fault::Denied,
            401 | 403 => Fault::Denied,
            404 => Fault::NotFound,
            408 | 429 | 500.. => Fault::Unavailable,
            _ => Fault::Invalid,
        };
        Self { fault, status: Some(status), message }
    }

    /// Whether the same request may well succeed later, with nobody changing anything.
    pub fn is_outage(&self) -> bool {
        matches!(self.fault, Fault::Unreachable | Fault::Unavailable)
    }

    fn describe(&self) -> String {
        match (self.fault, self.status) {
            (Fault::Garbled, _) => format!("cannot read Consul's answer: {}", self.message),
            (_, Some(status)) => format!("Consul answered {status}: {}", self.message),
            (_, None) => self.message.clone(),
        }
    }
}

/// A `consul` block that no client can be made from.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("`consul.address` is {0:?}: give one like \"127.0.0.1:8500\" or \"unix:///run/consul.sock\"")]
    Address(String),
    #[error("cannot load {} for the `consul` block: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("cannot set up TLS to Consul: {0}")]
    Tls(String),
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_sorted_by_its_words_and_then_by_its_status() {
        for (status, body, fault) in [
            (403, "ACL not found", Fault::UnknownToken),
            (500, "rpc error making call: ACL not found", Fault::UnknownToken),
            (500, "rpc error making call: Permission denied", Fault::Denied),
            (401, "ACL support disabled", Fault::Denied),
            (404, "Cannot find token to delete", Fault::NotFound),
            (500, "No cluster leader", Fault::Unavailable),
            (429, "", Fault::Unavailable),
            (400, "Invalid check", Fault::Invalid),
        ] {
            assert_eq!(Error::of_answer(status, body.as_bytes()).fault, fault, "{status} {body}");
        }
    }
}
