//! A token's life, from the login or its creation to its revocation.

use serde::Deserialize;
use serde_json::json;

use crate::{Client, Error, Fault};

/// What Consul shows in place of a secret to a caller who may read tokens but not write them.
const HIDDEN: &str = "<hidden>";

/// It has no `Debug`, so that it cannot reach a log.
#[derive(Deserialize)]
pub struct Token {
    #[serde(rename = "AccessorID")]
    pub accessor: String,
    #[serde(rename = "SecretID")]
    pub secret: String,
}

impl Error {
    /// Whether Consul runs without ACLs, and so needs no token.
    pub fn is_acl_disabled(&self) -> bool {
        self.message.contains("ACL support disabled")
    }

    fn is_absence(&self) -> bool {
        matches!(self.fault, Fault::NotFound | Fault::UnknownToken)
    }
}

impl Client {
    /// Trades a JWT for a token. `purpose` ends up in the token's description.
    pub async fn login(&self, method: &str, jwt: &str, purpose: &str) -> Result<Token, Error> {
        let body = json!({"AuthMethod": method, "BearerToken": jwt, "Meta": {"requested_by": purpose}});
        self.without_token().post("/v1/acl/login").json(&body).read().await
    }

    /// Succeeds if a token from a login is gone afterwards, whether or not it existed.
    pub async fn logout(&self, secret: &str) -> Result<(), Error> {
        match self.with_token(secret).post("/v1/acl/logout").send().await {
            Err(error) if error.fault == Fault::UnknownToken => Ok(()),
            // Versions differ in how they refuse a token that they do not know.
            Err(error) if !error.is_outage() && self.knows_token(secret).await == Ok(false) => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// Whether a token exists. Any server may say yes, but only the leader is believed if it says no.
    pub async fn knows_token(&self, secret: &str) -> Result<bool, Error> {
        let holder = self.with_token(secret);
        let answer = match holder.get("/v1/acl/token/self").query("stale", "").send().await {
            Err(error) if error.fault == Fault::UnknownToken => holder.check_own_token().await,
            answer => answer.map(drop),
        };
        match answer {
            Err(error) if error.fault == Fault::UnknownToken => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    /// Succeeds if the token that this client sends works.
    pub async fn check_own_token(&self) -> Result<(), Error> {
        self.get("/v1/acl/token/self").read::<Token>().await.map(drop)
    }

    /// The token with this accessor, which is made with the identity of `service` if Consul has none.
    pub async fn ensure_service_token(
        &self,
        accessor: &str,
        service: &str,
        description: &str,
    ) -> Result<Token, Error> {
        match self.get(&format!("/v1/acl/token/{accessor}")).read::<Token>().await {
            Ok(token) if token.secret != HIDDEN => return Ok(token),
            Err(error) if !error.is_absence() => return Err(error),
            _ => {}
        }
        let body = json!({
            "AccessorID": accessor,
            "Description": description,
            "ServiceIdentities": [{"ServiceName": service}],
            "Local": true,
        });
        self.put("/v1/acl/token").json(&body).read().await
    }

    /// Succeeds if the token is gone afterwards, whether or not it existed.
    pub async fn delete_token(&self, accessor: &str) -> Result<(), Error> {
        match self.delete(&format!("/v1/acl/token/{accessor}")).send().await {
            // From 1.15 on, Consul says the same if it is the caller's own token that it cannot find.
            Err(error) if error.is_absence() => self.check_own_token().await.map_err(|error| Error {
                message: format!("{} (about the agent's own `consul.token`)", error.message),
                ..error
            }),
            outcome => outcome.map(drop),
        }
    }
}
