//! One call, and its answer.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{Method, RequestBuilder, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::root_cause;
use crate::{Client, Error, Fault};

const MAX_ANSWER_BYTES: usize = 64 << 20;

/// A call that has not been sent yet.
#[must_use = "nothing happens until it is sent"]
pub struct Request {
    builder: RequestBuilder,
    timeout: Duration,
    address: String,
}

impl Request {
    pub(crate) fn new(client: &Client, method: Method, path: &str) -> Self {
        let mut url = client.transport.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.strip_prefix('/').unwrap_or(path).split('/'));
        }
        let mut builder = client.transport.http.request(method, url);
        if let Some(token) = &client.scope.token {
            builder = builder.header("X-Consul-Token", token);
        }
        if let Some(auth) = &client.config().auth {
            let (user, password) = auth.0.split_once(':').unwrap_or((&auth.0, ""));
            builder = builder.basic_auth(user, Some(password));
        }
        for (key, name) in [("ns", &client.scope.namespace), ("partition", &client.scope.partition)] {
            // Consul's community edition refuses these parameters, even with the value that it implies.
            if let Some(name) = name.as_deref().filter(|name| *name != "default") {
                builder = builder.query(&[(key, name)]);
            }
        }
        Self { builder, timeout: client.config().timeout, address: client.address().to_owned() }
    }

    /// Adds a parameter to the URL.
    pub fn query(self, key: &str, value: &str) -> Self {
        Self { builder: self.builder.query(&[(key, value)]), ..self }
    }

    /// Sends `body` as JSON.
    pub(crate) fn json(self, body: &impl Serialize) -> Self {
        Self { builder: self.builder.json(body), ..self }
    }

    /// Makes it a blocking query, answered once the data's index passes `index` or `wait` is over.
    /// An `index` of zero is answered at once.
    pub fn blocking(mut self, index: u64, wait: Duration) -> Self {
        if index == 0 {
            return self;
        }
        // Consul adds up to a sixteenth to the wait, to spread its answers out.
        self.timeout = self.timeout.saturating_add(wait).saturating_add(wait / 16);
        self.query("index", &index.to_string()).query("wait", &format!("{}ms", wait.as_millis()))
    }

    /// The answer, whatever its status.
    pub async fn answer(self) -> Result<Reply, Error> {
        let Self { builder, timeout, address } = self;
        let unreachable = |error: reqwest::Error| {
            let cause = if error.is_timeout() {
                "no answer in time".into()
            } else {
                root_cause(&error.without_url())
            };
            let message = format!("cannot reach Consul at {address}: {cause}");
            Error { fault: Fault::Unreachable, status: None, message }
        };
        let mut response = builder.timeout(timeout).send().await.map_err(unreachable)?;
        let (status, index) = (response.status().as_u16(), index_of(&response));
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if body.len() + chunk.len() > MAX_ANSWER_BYTES {
                let message = format!("it is longer than {} MiB", MAX_ANSWER_BYTES >> 20);
                return Err(Error { fault: Fault::Garbled, status: Some(status), message });
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status, index, body: body.into() })
    }

    /// The answer, if it is a success.
    pub async fn send(self) -> Result<Reply, Error> {
        self.answer().await?.success()
    }

    /// The JSON of the answer, if it is a success.
    pub async fn read<T: DeserializeOwned>(self) -> Result<T, Error> {
        self.send().await?.json()
    }
}

fn index_of(response: &Response) -> u64 {
    let header = response.headers().get("X-Consul-Index");
    header.and_then(|index| index.to_str().ok()?.parse().ok()).unwrap_or(0)
}

/// What Consul answered.
pub struct Reply {
    pub status: u16,
    /// `X-Consul-Index`, or zero if there is none. A 404 has one too.
    pub index: u64,
    body: Bytes,
}

impl Reply {
    /// Itself if its status is a success, or else the kind of failure that it is.
    pub fn success(self) -> Result<Self, Error> {
        if (200..300).contains(&self.status) {
            Ok(self)
        } else {
            Err(Error::of_answer(self.status, &self.body))
        }
    }

    /// Decodes the body. The error does not quote it, since it may hold a secret.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.body).map_err(|error| Error {
            fault: Fault::Garbled,
            status: Some(self.status),
            message: format!("unexpected JSON at line {}, column {}", error.line(), error.column()),
        })
    }

    /// The index for the blocking query after one that waited on `before`. An index that went back, as after
    /// a snapshot was restored, starts over; one that is missing still waits.
    pub fn next_index(&self, before: u64) -> u64 {
        if self.index.max(1) < before { 0 } else { self.index.max(1) }
    }
}
