//! What a failed request means.

use serde::Deserialize;

/// Keeps a proxy's error page out of logs and task events.
const LONGEST_REASON: usize = 400;

/// Why a request failed. No variant holds a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It is unreachable, sealed, overloaded or without a leader. The same request may succeed later.
    #[error("Vault is unavailable: {0}")]
    Unavailable(String),
    /// The token has expired, was revoked or never existed.
    #[error("Vault does not know the token")]
    InvalidToken,
    /// The token may not do that. Older versions also say this of a token that they do not know.
    #[error("Vault denied the request: {0}")]
    Denied(String),
    #[error("Vault has nothing at that path")]
    NotFound,
    /// The request is wrong, and will stay so.
    #[error("Vault refused the request: {0}")]
    Refused(String),
    #[error("the agent's `vault` block cannot be used: {0}")]
    Config(String),
}

impl Error {
    /// Classifies a reply that is no success.
    pub(crate) fn of_reply(status: u16, body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Errors {
            errors: Vec<String>,
        }
        let said = serde_json::from_slice(body)
            .map_or_else(|_| String::from_utf8_lossy(body).into_owned(), |it: Errors| it.errors.join("; "));
        let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
        let reason = format!("{status} {said:.LONGEST_REASON$}").trim_end().to_owned();
        match status {
            403 if said.contains("invalid token") => Self::InvalidToken,
            401 | 403 => Self::Denied(reason),
            404 => Self::NotFound,
            // 412 is a replica that lags, and 472 and 473 are replicas that do not serve.
            408 | 412 | 429 | 472 | 473 | 500.. => Self::Unavailable(reason),
            _ => Self::Refused(reason),
        }
    }

    pub(crate) fn unreachable(error: reqwest::Error) -> Self {
        Self::Unavailable(causes(&error.without_url()))
    }
}

pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reply_says_what_can_be_done() {
        let of = |status, body: &str| Error::of_reply(status, body.as_bytes());
        let unknown = r#"{"errors":["2 errors occurred:\n\t* permission denied\n\t* invalid token\n\n"]}"#;
        assert_eq!(of(403, unknown), Error::InvalidToken);
        assert_eq!(
            of(403, r#"{"errors":["permission denied"]}"#),
            Error::Denied("403 permission denied".into())
        );
        assert_eq!(
            of(503, r#"{"errors":["Vault is sealed"]}"#),
            Error::Unavailable("503 Vault is sealed".into())
        );
        assert_eq!(of(429, ""), Error::Unavailable("429".into()));
        assert_eq!(of(404, r#"{"errors":[]}"#), Error::NotFound);
        assert_eq!(of(400, "no\nrole"), Error::Refused("400 no role".into()));
        assert!(of(502, &"é".repeat(9000)).to_string().len() < 1000);
    }
}
