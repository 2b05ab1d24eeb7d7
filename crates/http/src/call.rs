//! One request, as a route sees it.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use axum::body::Body;
use axum::http::HeaderValue;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::Response;
use bytes::Bytes;
use serde::{Serialize, Serializer};
use yurta_config::AgentConfig;
use yurta_model::{Index, JobKey};
use yurta_server::Server;
use yurta_state::{Applied, Op};

use crate::Api;
use crate::access::{Caller, Rule};
use crate::audit::Trail;
use crate::body::{self, Shape};
use crate::error::{ApiError, Result};
use crate::query::Query;
use crate::router::Route;

/// A body up to this size is decoded faster than it could be handed to another thread.
const SMALL_BODY_BYTES: usize = 16 << 10;
/// A reply up to this size fits in one packet as it is.
const SMALL_REPLY_BYTES: usize = 1400;
/// A list that is given room for its items beforehand is not copied as it grows.
const USUAL_ITEM_BYTES: usize = 768;

pub(crate) type Reply = Result<Response>;

/// Marks a reply that is complete in memory and worth compressing. A stream never is: it would be held back.
#[derive(Clone, Copy)]
pub(crate) struct Compressible;

/// A request that has been matched with its route.
pub(crate) struct Call {
    pub api: Arc<Api>,
    pub route: &'static Route,
    pub head: Parts,
    pub query: Query,
    /// The parts of the path that the route leaves open, decoded.
    pub captures: Vec<String>,
    pub body: Bytes,
    pub caller: Caller,
    pub trail: Trail,
}

impl Call {
    pub(crate) fn config(&self) -> &AgentConfig {
        &self.api.agent.config
    }

    pub(crate) fn server(&self) -> Result<&Server> {
        let server = self.api.agent.server.as_ref();
        server.ok_or_else(|| ApiError::invalid("this agent is not a server: send the request to one"))
    }

    /// The accessor of the caller's token, which is recorded with what they change. Nobody has a token while
    /// access control is off.
    pub(crate) fn accessor(&self) -> String {
        self.caller.token().map(|token| token.accessor_id.clone()).unwrap_or_default()
    }

    /// Whether the token is yet to come, in the first message on a WebSocket. The handler then admits the caller.
    pub(crate) fn awaits_handshake(&self) -> bool {
        matches!(self.route.rule, Rule::Socket(_)) && self.query.flag("ws_handshake").unwrap_or(false)
    }

    /// The first open part of the path, or nothing if the route has none.
    pub(crate) fn name(&self) -> &str {
        self.captures.first().map_or("", String::as_str)
    }

    /// The UUID in the path.
    pub(crate) fn id<T: FromStr<Err: Display>>(&self) -> Result<T> {
        self.name().parse().map_err(ApiError::invalid)
    }

    /// The job in the path.
    pub(crate) fn job_key(&self) -> JobKey {
        JobKey::new(self.query.namespace(), self.name())
    }

    /// Refuses a body that names another object than the path does. Either may name none.
    pub(crate) fn check_same(&self, field: &str, in_body: Option<impl Display>) -> Result<()> {
        let (in_path, in_body) = (self.name(), in_body.map(|name| name.to_string()).unwrap_or_default());
        if in_path.is_empty() || in_body.is_empty() || in_body == in_path {
            return Ok(());
        }
        Err(ApiError::invalid(format!(
            "{field} {in_body:?} in the body does not match {in_path:?} in the path"
        )))
    }

    /// The name in the path or in the body, which must agree if both have one.
    pub(crate) fn agreed(&self, field: &str, in_body: String) -> Result<String> {
        self.check_same(field, Some(&in_body))?;
        Ok(given(in_body).unwrap_or_else(|| self.name().to_owned()))
    }

    pub(crate) fn has_small_body(&self) -> bool {
        self.body.len() <= SMALL_BODY_BYTES
    }

    pub(crate) async fn body<T: Shape>(&self) -> Result<T> {
        if self.has_small_body() {
            return body::decode(&self.body);
        }
        let bytes = self.body.clone();
        self.api.workers.for_input(move || body::decode(&bytes)).await
    }

    pub(crate) async fn write(&self, op: Op) -> Result<Applied> {
        Ok(self.server()?.write(op).await?)
    }

    pub(crate) fn json(&self, value: &impl Serialize) -> Reply {
        let mut bytes = Vec::with_capacity(4096);
        let written = match self.query.pretty() {
            true => value.serialize(&mut pretty(&mut bytes)),
            false => serde_json::to_writer(&mut bytes, value),
        };
        self.finish(written, bytes)
    }

    /// A JSON list, each item of which is made, written and dropped in turn.
    pub(crate) fn json_list(&self, items: impl IntoIterator<Item: Serialize>) -> Reply {
        let items = items.into_iter();
        let mut bytes =
            Vec::with_capacity(items.size_hint().0.saturating_mul(USUAL_ITEM_BYTES).min(16 << 20));
        let written = match self.query.pretty() {
            true => pretty(&mut bytes).collect_seq(items),
            false => serde_json::Serializer::new(&mut bytes).collect_seq(items),
        };
        self.finish(written, bytes)
    }

    /// The reply to a write that was applied at `index`.
    pub(crate) fn written(&self, index: Index, value: &impl Serialize) -> Reply {
        self.json(value).map(|response| with_index(response, index))
    }

    /// Makes a write whose reply has no body.
    pub(crate) async fn write_only(&self, op: Op) -> Reply {
        Ok(with_index(Response::default(), self.write(op).await?.index))
    }

    fn finish(&self, written: serde_json::Result<()>, mut bytes: Vec<u8>) -> Reply {
        written.map_err(|error| ApiError::internal(format!("cannot encode the reply: {error}")))?;
        if self.query.pretty() {
            bytes.push(b'\n');
        }
        let is_large = bytes.len() > SMALL_REPLY_BYTES;
        let mut response = typed("application/json", bytes.into());
        if is_large {
            response.extensions_mut().insert(Compressible);
        }
        Ok(response)
    }
}

fn pretty(
    bytes: &mut Vec<u8>,
) -> serde_json::Serializer<&mut Vec<u8>, serde_json::ser::PrettyFormatter<'static>> {
    serde_json::Serializer::with_formatter(bytes, serde_json::ser::PrettyFormatter::with_indent(b"    "))
}

pub(crate) fn typed(content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn with_index(mut response: Response, index: Index) -> Response {
    response.headers_mut().insert("x-nomad-index", index.into());
    response
}

/// `text`, unless it is the empty string that stands for "not given".
pub(crate) fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}
