//! The revocation ledger, which only Yurta has.

use reqwest::Method;
use serde::de::IgnoredAny;
use yurta_model::{CredentialId, RetriedRevocations, Revocation};

use crate::{Call, Client};

impl Client {
    /// Lists the revocations that are owed. With `all`, also the tokens that are in use.
    pub fn revocations(&self, all: bool) -> Call<Vec<Revocation>> {
        self.get(&["yurta", "revocations"]).maybe("all", all.then_some(true))
    }

    /// Has one revocation, or else every one that is owed, attempted at once.
    pub fn retry_revocations(&self, id: Option<CredentialId>) -> Call<RetriedRevocations> {
        match id {
            Some(id) => self.call(Method::PUT, &["yurta", "revocation", &id.to_string(), "retry"]),
            None => self.call(Method::PUT, &["yurta", "revocations", "retry"]),
        }
    }

    /// Drops a revocation without carrying it out.
    pub fn forget_revocation(&self, id: CredentialId) -> Call<IgnoredAny> {
        self.call(Method::DELETE, &["yurta", "revocation", &id.to_string()])
    }
}
