//! Passes a request from a client-only agent to its server.

use std::fmt::Display;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, Uri};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use yurta_rpc::{Connection, ServerCall};

use crate::LocalNode;
use crate::call::Reply;
use crate::error::{ApiError, Result};

/// Long enough to ride out a server's restart, and short enough for a person to wait for.
const CONNECTION_WAIT: Duration = Duration::from_secs(5);

/// Sends `request` through a tunnel of its own, so that a stream or a blocking query holds up no other.
/// With `about_self`, it is made to name this agent's node.
pub(crate) async fn to_server(node: &LocalNode, mut request: Request, about_self: bool) -> Reply {
    crate::identity::note_remote(&mut request);
    if about_self {
        let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
        *request.uri_mut() =
            Uri::try_from(format!("{path}?node_id={}&{query}", node.id)).map_err(ApiError::invalid)?;
    }
    let channel = connection(node).await?.open(&ServerCall::Http).await.map_err(ApiError::unavailable)?;
    let tunnel = TokioIo::new(channel.into_tunnel());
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
    if let Err(error) =
        tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut TokioIo::new(server)).await
    {
        tracing::debug!(%error, "a forwarded WebSocket ended abruptly");
    }
}

fn cut_off(error: impl Display) -> ApiError {
    let message =
        format!("the server did not answer, and may or may not have carried out the request: {error}");
    ApiError::new(StatusCode::BAD_GATEWAY, message)
}
