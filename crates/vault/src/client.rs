//! Sends requests.

use std::time::Duration;

use reqwest::Method;
use reqwest::header::{HeaderValue, LOCATION};
use reqwest::{Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use yurta_config::VaultConfig;

use crate::Error;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 32 << 20;

/// One Vault cluster, and a namespace in it. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    namespace: String,
}

impl Client {
    /// Reads the block's certificates. It contacts nobody.
    pub fn new(config: &VaultConfig) -> Result<Self, Error> {
        let (http, base) = crate::tls::connector(config)?;
        Ok(Self { http, base, namespace: config.namespace.clone() })
    }

    /// The same cluster in another namespace. An empty one changes nothing.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        let namespace = if namespace.is_empty() { &self.namespace } else { namespace };
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    /// The namespace that requests go to. It is empty for the root.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Sends a request for `path`, which lies below `/v1/` and may have a query. An empty reply reads as null.
    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        token: Option<&str>,
        body: Option<&Value>,
    ) -> Result<T, Error> {
        let url = format!("{}/v1/{}", self.base.as_str().trim_end_matches('/'), path.trim_start_matches('/'));
        let url = Url::parse(&url).map_err(|error| Error::Refused(format!("invalid path: {error}")))?;
        let mut reply = self.send(&method, url, token, body).await?;
        if let Some(active) = self.redirection(&reply) {
            reply = self.send(&method, active, token, body).await?;
        }
        let (status, body) = (reply.status(), read(reply).await?);
        if !status.is_success() {
            return Err(Error::of_reply(status.as_u16(), &body));
        }
        // The parser's own message could quote a secret.
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body })
            .map_err(|_| Error::Unavailable("its reply is not what Vault would send".into()))
    }

    /// Where a standby sends its callers. A token never follows from TLS to plain text.
    fn redirection(&self, reply: &Response) -> Option<Url> {
        let place =
            reply.headers().get(LOCATION).filter(|_| reply.status() == StatusCode::TEMPORARY_REDIRECT)?;
        let url = reply.url().join(place.to_str().ok()?).ok()?;
        (url.scheme() == "https" || url.scheme() == self.base.scheme()).then_some(url)
    }

    async fn send(
        &self,
        method: &Method,
        url: Url,
        token: Option<&str>,
        body: Option<&Value>,
    ) -> Result<Response, Error> {
        let mut request =
            self.http.request(method.clone(), url).timeout(TIMEOUT).header("X-Vault-Request", "true");
        if let Some(token) = token {
            let mut value = HeaderValue::from_str(token).map_err(|_| Error::InvalidToken)?;
            value.set_sensitive(true);
            request = request.header("X-Vault-Token", value);
        }
        if !self.namespace.is_empty() {
            request = request.header("X-Vault-Namespace", &self.namespace);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        request.send().await.map_err(Error::unreachable)
    }

    /// The root namespace, which alone has the routes about the cluster itself.
    pub(crate) fn at_root(&self) -> Self {
        Self { namespace: String::new(), ..self.clone() }
    }
}

async fn read(mut reply: Response) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(Error::unreachable)? {
        body.extend(chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(Error::Refused(format!("its reply is longer than {MAX_REPLY_BYTES} bytes")));
        }
    }
    Ok(body)
}
