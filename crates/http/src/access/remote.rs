//! How an agent that is not a server learns what a token may do.
//!
//! It opens a stream at its server with the caller's token. The first line holds the rules that apply, and the
//! stream ends when they no longer do, so the agent keeps nothing that could go stale.

use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::extract::Request;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use yurta_acl::{Permissions, Policy};
use yurta_model::Secret;

use super::Caller;
use crate::call::{Call, Reply, typed};
use crate::error::{ApiError, Result};
use crate::{LocalNode, body, forward};

const PATIENCE: Duration = Duration::from_secs(15);
const MAX_LINE_BYTES: usize = 32 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Standing {
    management: bool,
    /// The text of each policy.
    rules: Vec<String>,
}

/// The server's side.
pub(crate) async fn standing(call: Call) -> Reply {
    let state = call.server()?.snapshot();
    let policies = call.caller.principal.policies.iter().filter_map(|name| state.acl().policies.get(name));
    let rules = policies.map(|policy| policy.rules.clone()).collect();
    let standing = Standing { management: call.permissions().is_management(), rules };
    let line = serde_json::to_string(&standing).map_err(ApiError::internal)? + "\n";
    Ok(typed("application/json", call.endless(stream::iter([Ok(line.into())]).chain(stream::pending()), " ")))
}

/// The other agent's side.
pub(super) async fn ask(node: &LocalNode, secret: &Secret) -> Result<Caller> {
    let late = |_| ApiError::unavailable("the server did not say in time what the token may do");
    let (line, mut rest) = tokio::time::timeout(PATIENCE, open(node, secret)).await.map_err(late)??;
    let Standing { management, rules } = serde_json::from_slice(&line).map_err(ApiError::internal)?;
    let policies = rules.iter().map(|rules| Policy::parse("a policy", rules)).collect::<Result<Vec<_>, _>>();
    let policies = policies.map_err(ApiError::internal)?;
    let caller =
        Caller::unnamed(if management { Permissions::management() } else { Permissions::of(&policies) });
    Ok(caller.until(async move { while let Some(Ok(_)) = rest.next().await {} }))
}

async fn open(node: &LocalNode, secret: &Secret) -> Result<(Vec<u8>, BodyDataStream)> {
    let request = Request::get("/v1/yurta/access").header("x-nomad-token", &secret.0).body(Body::empty());
    let (head, body) = forward::to_server(node, request.map_err(ApiError::invalid)?).await?.into_parts();
    if !head.status.is_success() {
        return Err(ApiError::new(head.status, String::from_utf8_lossy(&body::read(body).await?)));
    }
    let (mut chunks, mut line) = (body.into_data_stream(), Vec::new());
    while line.len() <= MAX_LINE_BYTES
        && let Some(Ok(chunk)) = chunks.next().await
    {
        line.extend_from_slice(&chunk);
        if chunk.contains(&b'\n') {
            return Ok((line, chunks));
        }
    }
    Err(ApiError::unavailable("the server broke off before it said what the token may do"))
}
