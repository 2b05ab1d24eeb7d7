//! Passes a request on: from a node to its server, and from a server to the leader.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::{StatusCode, Uri};
use axum::response::Response;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use yurta_rpc::{Connection, ServerCall, Tunnel};
use yurta_server::{Server, TunnelKind};

use crate::access::Rule;
use crate::call::Reply;
use crate::error::{ApiError, Result};
use crate::identity::FromTask;
use crate::query::Query;
use crate::router::{Place, Route, Verb};
use crate::{Agent, LocalNode, body};

/// Long enough to ride out a server's restart, and short enough for a person to wait for.
const CONNECTION_WAIT: Duration = Duration::from_secs(5);
/// How often a read is sent again when the server that had it goes away.
const REPEATS: usize = 2;

/// Gives the reply of the agent whose business the request is, or gives the request back if that is this one.
pub(crate) async fn unless_answered_here(
    agent: &Agent,
    route: &Route,
    query: &Query,
    mut request: Request,
) -> Result<ControlFlow<Response, Request>> {
    let is_here = match route.place {
        Place::Agent => true,
        Place::AnyServer => agent.server.is_some(),
        Place::Server => {
            agent.server.as_ref().is_some_and(Server::has_copy)
                && any_copy_will_do(route)
                && may_be_stale(query)?
        }
        Place::Node => false,
    };
    if is_here {
        return Ok(ControlFlow::Continue(request));
    }
    let from_task = request.extensions().get::<FromTask>().is_some();
    let about_self = route.place == Place::Node && query.text("node_id").is_none() && !from_task;
    let own_node = agent.node.as_ref().filter(|_| about_self);
    let is_repeatable = route.verb == Verb::Get && !matches!(route.rule, Rule::Socket(_));
    let mut repeats = if is_repeatable && request.body().is_end_stream() { REPEATS } else { 0 };
    loop {
        let tunnel = match open(agent, if from_task { TunnelKind::Task } else { TunnelKind::Agent }).await {
            Ok(Some(tunnel)) => tunnel,
            Ok(None) => return Ok(ControlFlow::Continue(request)),
            Err(error) => {
                body::discard(request.into_body()).await;
                return Err(error);
            }
        };
        let (head, body) = request.into_parts();
        let spare = (repeats > 0).then(|| Request::from_parts(head.clone(), Body::empty()));
        let mut sent = Request::from_parts(head, body);
        if let Some(node) = own_node {
            let (path, query) = (sent.uri().path(), sent.uri().query().unwrap_or_default());
            *sent.uri_mut() =
                Uri::try_from(format!("{path}?node_id={}&{query}", node.id)).map_err(ApiError::invalid)?;
        }
        match (Box::pin(through(tunnel, sent)).await, spare) {
            (Err(_), Some(spare)) => (request, repeats) = (spare, repeats - 1),
            (reply, _) => return reply.map(ControlFlow::Break),
        }
    }
}

/// Nomad takes the bare word for true.
fn may_be_stale(query: &Query) -> Result<bool> {
    query.flag_or("stale", query.has("stale"))
}

/// Only the leader reaches nodes, makes signing keys, and knows how the other servers are doing.
fn any_copy_will_do(route: &Route) -> bool {
    let needs_leader =
        ["client/", "allocation/:id/checks", "/.well-known/jwks.json", "operator/autopilot/health"];
    route.verb == Verb::Get
        && !matches!(route.rule, Rule::Socket(_))
        && !needs_leader.iter().any(|start| route.path.starts_with(start))
}

/// `None` if this agent is the leader.
async fn open(agent: &Agent, kind: TunnelKind) -> Result<Option<Tunnel>> {
    match (&agent.server, &agent.node) {
        (Some(server), _) => Ok(server.tunnel_to_leader(kind).await?),
        (None, Some(node)) => Box::pin(tunnel_of(node)).await.map(Some),
        (None, None) => Ok(None),
    }
}

async fn tunnel_of(node: &LocalNode) -> Result<Tunnel> {
    Ok(connection(node).await?.open(&ServerCall::Http).await.map_err(ApiError::unavailable)?.into_tunnel())
}

/// Sends `request` to the node's server.
pub(crate) async fn to_server(node: &LocalNode, request: Request) -> Reply {
    through(tunnel_of(node).await?, request).await
}

/// Sends `request` through a tunnel of its own, so that a stream or a blocking query holds up no other.
pub(crate) async fn through(tunnel: Tunnel, mut request: Request) -> Reply {
    crate::identity::note_remote(&mut request);
    let tunnel = TokioIo::new(tunnel);
    let (mut sender, driver) = hyper::client::conn::http1::handshake(tunnel).await.map_err(cut_off)?;
    tokio::spawn(driver.with_upgrades());

    let caller = hyper::upgrade::on(&mut request);
    let mut response = sender.send_request(request).await.map_err(cut_off)?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        tokio::spawn(splice(caller, hyper::upgrade::on(&mut response)));
    }
    Ok(response.map(Body::new))
}

async fn connection(node: &LocalNode) -> Result<Connection> {
    let mut watch = node.connection.clone();
    let open = watch.wait_for(|connection| connection.as_ref().is_some_and(|open| !open.is_closed()));
    let found = tokio::time::timeout(CONNECTION_WAIT, open).await.ok().and_then(|found| found.ok()?.clone());
    found.ok_or_else(|| {
        ApiError::unavailable("this agent is not connected to a server: check `client.servers` and its log")
    })
}

async fn splice(caller: OnUpgrade, server: OnUpgrade) {
    let Ok((caller, server)) = tokio::try_join!(caller, server) else { return };
    if let Err(error) = yurta_rpc::splice(TokioIo::new(caller), TokioIo::new(server)).await {
        tracing::debug!(%error, "a forwarded WebSocket ended abruptly");
    }
}

fn cut_off(error: impl Display) -> ApiError {
    let message =
        format!("the server did not answer, and may or may not have carried out the request: {error}");
    ApiError::new(StatusCode::BAD_GATEWAY, message)
}
