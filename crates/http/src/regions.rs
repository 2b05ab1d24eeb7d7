//! Passes a request on to another region: the one that it names, or the one that holds what it changes.

use std::ops::ControlFlow;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderValue, Uri};
use futures::future::BoxFuture;
use yurta_server::Server;

use crate::access::denied;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::identity::{self, FromTask};
use crate::query::Query;
use crate::router::{Place, Route, Verb};
use crate::{Agent, body, forward};

/// How many regions have passed the request on.
const HOPS: &str = "x-yurta-hops";
/// To the region that it names, from there to a job's first region or the authoritative one, and one to spare.
const MOST_HOPS: u8 = 3;
/// The starts of the paths whose writes belong to the authoritative region, whatever their bodies say.
const SHARED: [&str; 7] = [
    "namespace",
    "node/pool",
    "acl/bootstrap",
    "acl/policy",
    "acl/role",
    "acl/auth-method",
    "acl/binding-rule",
];

/// Gives the reply of the region that a request names, or gives the request back to be dealt with in this one.
///
/// As in Nomad, a request about the agent that was asked is answered by it, whichever region it names.
pub(crate) async fn unless_meant_for_this(
    agent: &Agent,
    route: &Route,
    query: &Query,
    mut request: Request,
) -> Result<ControlFlow<axum::response::Response, Request>> {
    let Some(region) = query.text("region").filter(|region| *region != agent.config.region) else {
        return Ok(ControlFlow::Continue(request));
    };
    let is_about_agent = match route.place {
        Place::Agent => route.path != "agent/monitor" || query.text("server_id").is_none(),
        Place::AnyServer => true,
        Place::Node => query.text("node_id").is_none(),
        Place::Server => false,
    };
    match &agent.server {
        _ if is_about_agent => aim(&mut request, &agent.config.region)?,
        Some(server) => return pass_on(server, region, request).await.map(ControlFlow::Break),
        // A node knows no regions, and its server does this again.
        None => {}
    }
    Ok(ControlFlow::Continue(request))
}

/// Whether a route writes what the authoritative region holds, and this server is of another.
pub(crate) fn is_for_authority(server: &Server, route: &Route) -> bool {
    route.verb != Verb::Get
        && SHARED.iter().any(|start| route.path.starts_with(start))
        && !server.is_authoritative()
}

/// Has the authoritative region make a write, and lets its copy arrive, so that the caller can use it here at once.
pub(crate) async fn to_authority(server: &Server, authority: &str, request: Request) -> Reply {
    let response = pass_on(server, authority, request).await?;
    let index = response.headers().get("x-nomad-index").and_then(|index| index.to_str().ok()?.parse().ok());
    if let Some(index) = index.filter(|_| server.is_replicating()) {
        server.await_replication(index).await;
    }
    Ok(response)
}

impl Call {
    /// Has `region` answer in the place of this one.
    pub(crate) async fn pass_to(&self, region: &str) -> Reply {
        pass_on(self.server()?, region, self.again()).await
    }

    /// The same for a write that, by its body, turns out to be the authoritative region's.
    pub(crate) async fn pass_to_authority(&self) -> Reply {
        to_authority(self.server()?, self.config().authoritative_region(), self.again()).await
    }

    /// The request as it came. Its body has been read, so the length is known even if it came in chunks.
    pub(crate) fn again(&self) -> Request {
        let mut head = self.head.clone();
        head.headers.remove(axum::http::header::TRANSFER_ENCODING);
        Request::from_parts(head, Body::from(self.body.clone()))
    }

    /// Requires a token that all regions know, of a caller who acts on several.
    pub(crate) fn require_global_token(&self) -> Result<()> {
        let is_global = !self.config().acl.enabled || self.caller.token().is_some_and(|token| token.global);
        crate::access::require(is_global, "a global token, since the job has a `multiregion` block")
    }
}

/// Boxed, or each request would carry the room for it.
pub(crate) fn pass_on<'a>(server: &'a Server, region: &'a str, request: Request) -> BoxFuture<'a, Reply> {
    Box::pin(send_on(server, region, request))
}

async fn send_on(server: &Server, region: &str, mut request: Request) -> Reply {
    let opened = match prepare(server, region, &mut request) {
        Ok(()) => server.tunnel_to_region(region).await.map_err(ApiError::from),
        Err(error) => Err(error),
    };
    match opened {
        Ok(tunnel) => forward::through(tunnel, request).await,
        Err(error) => {
            body::discard(request.into_body()).await;
            Err(error)
        }
    }
}

fn prepare(server: &Server, region: &str, request: &mut Request) -> Result<()> {
    // The other region cannot tell that it came from a task's socket, where every caller must prove who it is.
    if request.extensions().get::<FromTask>().is_some() {
        let secret = identity::token(request.headers());
        let is_token = server.snapshot().token_with_secret(&secret).is_some();
        if !is_token && server.verify_identity(&secret.0).is_err() {
            return Err(denied("a request from a task to another region needs a token that this one knows"));
        }
    }
    let hops =
        request.headers().get(HOPS).and_then(|hops| hops.to_str().ok()?.parse::<u8>().ok()).unwrap_or(0);
    if hops >= MOST_HOPS {
        return Err(ApiError::invalid(
            "the request goes round between regions: give all servers the same `server.authoritative_region`",
        ));
    }
    request.headers_mut().insert(HOPS, HeaderValue::from(u16::from(hops) + 1));
    aim(request, region)
}

fn aim(request: &mut Request, region: &str) -> Result<()> {
    *request.uri_mut() = with_parameter(request.uri(), "region", region)?;
    Ok(())
}

/// `uri` with `value` as the only value of the parameter `name`.
pub(crate) fn with_parameter(uri: &Uri, name: &str, value: &str) -> Result<Uri> {
    let others =
        form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).filter(|(key, _)| key != name);
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(others)
        .append_pair(name, value)
        .finish();
    Uri::try_from(format!("{}?{query}", uri.path())).map_err(ApiError::invalid)
}
