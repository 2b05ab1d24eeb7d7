//! The client, and what it adds to every request.

use std::sync::Arc;

use reqwest::header::{HOST, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, Url};

use crate::transport::Transport;
use crate::{Config, Error, Result};

/// The namespace that stands for all of them in a list.
pub const ALL_NAMESPACES: &str = "*";

/// The most of a refusal's text that is kept.
const MAX_MESSAGE: usize = 1 << 20;

/// A handle on one agent. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    token: Option<HeaderValue>,
    http_auth: Option<String>,
    region: Option<String>,
    namespace: Option<String>,
    headers: HeaderMap,
}

impl Client {
    /// Checks the settings and loads their certificates. It does not connect.
    pub fn new(config: &Config) -> Result<Self> {
        Ok(Self {
            transport: Arc::new(Transport::new(config)?),
            token: config.token.as_deref().map(token_header).transpose()?,
            http_auth: config.http_auth.clone(),
            region: config.region.clone(),
            namespace: config.namespace.clone(),
            headers: HeaderMap::new(),
        })
    }

    /// A client whose calls are in `namespace`.
    pub fn in_namespace(&self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self.clone() }
    }

    /// A client whose calls are forwarded to `region`.
    pub fn in_region(&self, region: impl Into<String>) -> Self {
        Self { region: Some(region.into()), ..self.clone() }
    }

    /// A client whose calls also carry this header.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self> {
        let (Ok(key), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::from_str(value)) else {
            return Err(Error::Config(format!("the header {name:?} has characters that no header has")));
        };
        value.set_sensitive(true);
        self.headers.append(key, value);
        Ok(self)
    }

    /// The namespace of its calls, if one was chosen.
    pub fn chosen_namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The URL of a path with an optional query, such as `/v1/jobs?prefix=web`.
    pub fn url(&self, path: &str) -> Url {
        let (path, query) = path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
        let mut url = self.transport.base.clone();
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        url.set_query(query);
        url
    }

    /// A request with the client's credentials, and with its region and namespace unless `url` names others.
    pub fn request(&self, method: Method, mut url: Url) -> RequestBuilder {
        for (key, value) in [("region", &self.region), ("namespace", &self.namespace)] {
            if let Some(value) = value
                && url.query_pairs().all(|(given, _)| given != key)
            {
                url.query_pairs_mut().append_pair(key, value);
            }
        }
        let mut request = self.transport.http.request(method, url).headers(self.headers.clone());
        if let Some(token) = &self.token {
            request = request.header("X-Nomad-Token", token);
        }
        if let Some(auth) = &self.http_auth {
            let (user, password) = auth.split_once(':').unwrap_or((auth, ""));
            request = request.basic_auth(user, Some(password));
        }
        if let Some(host) = &self.transport.host {
            request = request.header(HOST, host);
        }
        request
    }

    /// Sends a request made by [`request`](Self::request), and returns the response whatever its status.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        send(request, self.address()).await
    }

    /// The agent's address, for messages.
    pub fn address(&self) -> &str {
        &self.transport.address
    }
}

fn token_header(token: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(token.trim())
        .map_err(|_| Error::Config("the token has characters that no token has".into()))?;
    value.set_sensitive(true);
    Ok(value)
}

pub(crate) async fn send(request: RequestBuilder, address: &str) -> Result<Response> {
    request.send().await.map_err(|source| match source.is_connect() {
        true => Error::Unreachable { address: address.into(), source },
        false => Error::Interrupted { address: address.into(), source },
    })
}

/// The response if its status is a success, or else the agent's reason.
pub(crate) async fn accepted(mut response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() || status.is_informational() {
        return Ok(response);
    }
    let mut text = Vec::new();
    while text.len() < MAX_MESSAGE
        && let Ok(Some(chunk)) = response.chunk().await
    {
        text.extend(chunk);
    }
    Err(Error::Status { status, message: String::from_utf8_lossy(&text).trim().to_owned() })
}
