//! Any route, for callers that work on JSON as it is.

use reqwest::Method;
use serde_json::Value;

use crate::client::accepted;
use crate::{Call, Client, Error, Result};

impl Client {
    /// Reads the route that has these segments after `/v1`.
    pub fn get_json(&self, segments: &[&str]) -> Call<Value> {
        self.get(segments)
    }

    /// Writes to such a route.
    pub fn put_json(&self, segments: &[&str], body: &Value) -> Call<Value> {
        self.put(segments, body)
    }

    /// Deletes at such a route.
    pub fn delete_json(&self, segments: &[&str]) -> Call<Value> {
        self.call(Method::DELETE, segments)
    }

    /// Reads the public keys that verify workload identities.
    pub async fn jwks(&self) -> Result<Value> {
        const ROUTE: &str = "/.well-known/jwks.json";
        let response = accepted(self.send(self.request(Method::GET, self.url(ROUTE))).await?).await?;
        let body = self.whole(response).await?;
        serde_json::from_slice(&body).map_err(|source| Error::Json { route: ROUTE.into(), source })
    }
}
