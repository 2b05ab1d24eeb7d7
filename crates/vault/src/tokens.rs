//! A token's life, from the login to its revocation.

use std::time::Duration;

use reqwest::Method;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Client, Error};

/// What a cluster says about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    pub version: String,
    pub cluster_id: String,
    pub cluster_name: String,
}

/// A new token. It has no `Debug`, so that it cannot reach a log.
#[derive(Deserialize)]
pub struct Login {
    pub client_token: String,
    /// Empty for a batch token, which can be neither renewed nor revoked.
    #[serde(default)]
    pub accessor: String,
    #[serde(flatten)]
    pub lease: Lease,
}

/// How long a token lasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Lease {
    /// In seconds.
    lease_duration: u32,
    pub renewable: bool,
}

impl Lease {
    /// `None` is for ever.
    pub fn ttl(self) -> Option<Duration> {
        (self.lease_duration > 0).then(|| Duration::from_secs(self.lease_duration.into()))
    }
}

#[derive(Deserialize)]
struct Authenticated<T> {
    auth: T,
}

impl Client {
    /// Any member of the cluster answers, but not while it is sealed.
    pub async fn health(&self) -> Result<Health, Error> {
        self.at_root().call(Method::GET, "sys/health?standbyok=true&perfstandbyok=true", None, None).await
    }

    /// Trades a JWT for a token at the auth method `mount`. An empty role is the method's default.
    pub async fn login(&self, mount: &str, role: &str, jwt: &str) -> Result<Login, Error> {
        let (path, body) =
            (format!("auth/{}/login", mount.trim_matches('/')), json!({"role": role, "jwt": jwt}));
        self.call(Method::POST, &path, None, Some(&body)).await.map(|reply: Authenticated<_>| reply.auth)
    }

    /// Extends the token by as much as its role allows.
    pub async fn renew_self(&self, token: &str) -> Result<Lease, Error> {
        let renewed = self.call(Method::POST, "auth/token/renew-self", Some(token), Some(&json!({}))).await;
        self.settle_denial(token, renewed).await.map(|reply: Authenticated<_>| reply.auth)
    }

    /// Whether the token is still valid.
    pub async fn knows_token(&self, token: &str) -> Result<bool, Error> {
        let found = self.call::<IgnoredAny>(Method::GET, "auth/token/lookup-self", Some(token), None).await;
        match self.settle_denial(token, found).await {
            Err(Error::InvalidToken) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// Succeeds if the token is gone afterwards, whether or not it existed.
    pub async fn revoke_self(&self, token: &str) -> Result<(), Error> {
        let revoked = self.call::<()>(Method::POST, "auth/token/revoke-self", Some(token), None).await;
        match self.settle_denial(token, revoked).await {
            Err(Error::InvalidToken) => Ok(()),
            outcome => outcome,
        }
    }

    /// Older versions answer an unknown token with a bare denial. One that may not even look at itself is gone.
    async fn settle_denial<T>(&self, token: &str, outcome: Result<T, Error>) -> Result<T, Error> {
        let Err(Error::Denied(_)) = outcome else { return outcome };
        match self.call::<IgnoredAny>(Method::GET, "auth/token/lookup-self", Some(token), None).await {
            Ok(_) => outcome,
            Err(Error::Denied(reason))
                if reason.contains("permission denied") && !self.names_unknown_tokens().await? =>
            {
                Err(Error::InvalidToken)
            }
            Err(error) => Err(error),
        }
    }

    /// If so, a bare denial is of a live token whose role lacks the `default` policy.
    async fn names_unknown_tokens(&self) -> Result<bool, Error> {
        match self
            .call::<IgnoredAny>(Method::GET, "auth/token/lookup-self", Some("no-such-token"), None)
            .await
        {
            Err(error @ Error::Unavailable(_)) => Err(error),
            outcome => Ok(matches!(outcome, Err(Error::InvalidToken))),
        }
    }
}
