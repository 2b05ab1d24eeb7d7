//! One request and its typed reply.

use std::marker::PhantomData;
use std::time::Duration;

use futures::future::BoxFuture;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use yurta_model::{Index, api};

use crate::client::accepted;
use crate::{Client, Error, Result};

/// A request that has not been sent. Awaiting it gives a `T`.
#[must_use = "a call does nothing until it is awaited"]
pub struct Call<T> {
    client: Client,
    method: Method,
    segments: Vec<String>,
    query: Vec<(&'static str, String)>,
    body: Option<serde_json::Result<Vec<u8>>>,
    reply: PhantomData<fn() -> T>,
}

/// A value with what the headers said about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply<T> {
    pub value: T,
    /// Pass it to [`Call::after`] to wait for a change.
    pub index: Index,
    /// Where the next page starts, if there is one.
    pub next_token: Option<String>,
}

/// Which part of a list to give.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// An expression that entries must satisfy.
    pub filter: Option<String>,
    pub per_page: Option<u32>,
    /// The [`Reply::next_token`] of the page before.
    pub token: Option<String>,
}

impl Client {
    /// A call of the route that has these segments after `/v1`.
    pub(crate) fn call<T>(&self, method: Method, segments: &[&str]) -> Call<T> {
        let segments = segments.iter().map(|segment| (*segment).to_owned()).collect();
        Call { client: self.clone(), method, segments, query: Vec::new(), body: None, reply: PhantomData }
    }

    pub(crate) fn get<T>(&self, segments: &[&str]) -> Call<T> {
        self.call(Method::GET, segments)
    }

    pub(crate) fn put<T>(&self, segments: &[&str], body: &impl Serialize) -> Call<T> {
        self.call(Method::PUT, segments).body(body)
    }
}

impl<T> Call<T> {
    /// Adds a query parameter.
    pub fn param(mut self, key: &'static str, value: impl ToString) -> Self {
        self.query.push((key, value.to_string()));
        self
    }

    /// Adds a query parameter if there is a value.
    pub fn maybe(self, key: &'static str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.param(key, value),
            None => self,
        }
    }

    /// Narrows a list to the IDs that start with `prefix`.
    pub fn prefix(self, prefix: &str) -> Self {
        self.param("prefix", prefix)
    }

    /// Narrows a list to one page.
    pub fn page(self, page: &Page) -> Self {
        self.maybe("filter", page.filter.as_ref())
            .maybe("per_page", page.per_page)
            .maybe("next_token", page.token.as_ref())
    }

    /// Holds the reply until what it reads has changed since `index`, or `wait` has passed.
    pub fn after(self, index: Index, wait: Duration) -> Self {
        self.param("index", index).param("wait", format!("{}ms", wait.as_millis()))
    }

    /// Gives the reply's JSON as it came, so that no field is lost.
    pub fn raw(self) -> Call<Value> {
        let Self { client, method, segments, query, body, .. } = self;
        Call { client, method, segments, query, body, reply: PhantomData }
    }

    pub(crate) fn body(self, body: &impl Serialize) -> Self {
        Self { body: Some(serde_json::to_vec(body)), ..self }
    }

    fn route(&self) -> String {
        format!("/v1/{}", self.segments.join("/"))
    }

    pub(crate) fn into_request(self) -> Result<(Client, RequestBuilder)> {
        // URLs drop or resolve such segments, which would turn this call into one of another route.
        if let Some(bad) = self.segments.iter().find(|segment| matches!(segment.as_str(), "" | "." | "..")) {
            return Err(Error::BadName(bad.clone()));
        }
        let route = self.route();
        let mut url = self.client.url("/v1");
        if let Ok(mut path) = url.path_segments_mut() {
            path.extend(&self.segments);
        }
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        let mut request = self.client.request(self.method, url);
        if let Some(body) = self.body {
            let body = body.map_err(|source| Error::Json { route, source })?;
            request = request.header(CONTENT_TYPE, "application/json").body(body);
        }
        Ok((self.client, request))
    }

    pub(crate) async fn response(self) -> Result<Response> {
        let (client, request) = self.into_request()?;
        accepted(client.send(request).await?).await
    }
}

impl<T: DeserializeOwned + 'static> Call<T> {
    /// Sends the request, and gives the value with its index and the token of the next page.
    pub async fn reply(self) -> Result<Reply<T>> {
        let (route, address) = (self.route(), self.client.address().to_owned());
        let response = self.response().await?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let index = header("X-Nomad-Index").and_then(|index| index.parse().ok()).unwrap_or_default();
        let next_token = header("X-Nomad-NextToken").filter(|token| !token.is_empty()).map(str::to_owned);
        let body = response.bytes().await.map_err(|source| Error::Interrupted { address, source })?;
        let value = decode(&body).map_err(|source| Error::Json { route, source })?;
        Ok(Reply { value, index, next_token })
    }

    /// Sends the request, and gives `None` if the agent has no such object.
    pub async fn found(self) -> Result<Option<T>> {
        match self.await {
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
            other => other.map(Some),
        }
    }
}

impl<T: DeserializeOwned + 'static> IntoFuture for Call<T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'static, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { Ok(self.reply().await?.value) })
    }
}

/// Reads a body as it is if `T` can, which keeps the nulls of raw JSON, and otherwise the way Go means it.
fn decode<T: DeserializeOwned>(body: &[u8]) -> serde_json::Result<T> {
    let body = if body.trim_ascii().is_empty() { b"null" } else { body };
    serde_json::from_slice(body).or_else(|_| match body.trim_ascii() {
        b"null" => serde_json::from_slice(b"[]"),
        _ => api::decode(body),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Config;
    use crate::mock::{agent, answer};

    #[tokio::test]
    async fn a_request_carries_the_settings_and_the_page() {
        let config = Config {
            token: Some("secret\n".into()),
            http_auth: Some("ann:pw".into()),
            region: Some("west".into()),
            namespace: Some("shop".into()),
            ..Config::default()
        };
        let reply = "HTTP/1.1 200 OK\r\nX-Nomad-Index: 7\r\nX-Nomad-NextToken: b\r\n\r\nnull";
        let (client, request) = agent(config, reply).await;
        let page = Page { filter: Some("A == 1".into()), per_page: Some(2), token: None };
        let reply = client.jobs().page(&page).after(3, Duration::from_secs(1)).reply().await.unwrap();
        assert_eq!(reply, Reply { value: Vec::new(), index: 7, next_token: Some("b".into()) });
        let request = request.await.unwrap();
        let line =
            "GET /v1/jobs?filter=A+%3D%3D+1&per_page=2&index=3&wait=1000ms&region=west&namespace=shop ";
        assert!(request.starts_with(line), "{request}");
        assert!(request.contains("x-nomad-token: secret\r\n") && request.contains("Basic YW5uOnB3\r\n"));
    }

    #[tokio::test]
    async fn a_name_stays_one_segment() {
        let (client, request) = answer(404, "job not found").await;
        assert!(matches!(client.job_summary("..").await, Err(Error::BadName(_))));
        assert_eq!(client.job("a/b?c").found().await.unwrap(), None);
        assert!(request.await.unwrap().starts_with("GET /v1/job/a%2Fb%3Fc "));
    }

    #[tokio::test]
    async fn a_refusal_keeps_its_status_and_text() {
        let error = answer(403, "Permission denied\n").await.0.nodes().await.unwrap_err();
        assert_eq!(error.status(), Some(StatusCode::FORBIDDEN));
        assert_eq!(error.to_string(), "Permission denied (HTTP 403)");
    }

    #[tokio::test]
    async fn raw_json_keeps_nulls_and_unknown_fields() {
        let body = r#"{"Name": "shop", "Meta": null, "Novel": 1}"#;
        assert_eq!(answer(200, body).await.0.namespace("shop").await.unwrap().name, "shop");
        let raw = answer(200, body).await.0.namespace("shop").raw().await.unwrap();
        assert_eq!(raw, json!({"Name": "shop", "Meta": null, "Novel": 1}));
    }
}
