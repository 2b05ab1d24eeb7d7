//! Routes that a node answers. The server reaches it over the connection that the node keeps open.

pub(super) mod exec;
pub(super) mod files;
pub(super) mod meta;

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::Response;
use serde::de::DeserializeOwned;
use serde_json::json;
use yurta_model::api::{RestartRequest, SignalRequest};
use yurta_model::{AllocId, AllocStats, CheckResult, HostStats, NodeId};
use yurta_rpc::{AllocCall, Channel, NodeCall};

use super::allocations;
use crate::call::{Call, Reply, given};
use crate::error::{ApiError, Result};

/// A restart waits out the task's own delays, so this is only a backstop for a node that hangs.
const FIRST_REPLY_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Makes a call, and returns its first reply and the channel that any more will come on.
pub(super) async fn ask_node<T: DeserializeOwned>(
    call: &Call,
    node: NodeId,
    question: NodeCall,
) -> Result<(T, Channel)> {
    let mut channel = call.server()?.call_node(node, &question).await?;
    let late =
        |_| ApiError::new(StatusCode::GATEWAY_TIMEOUT, format!("node {node} did not answer in 10 minutes"));
    let reply = tokio::time::timeout(FIRST_REPLY_TIMEOUT, channel.reply()).await.map_err(late)??;
    Ok((reply, channel))
}

/// Asks about the allocation in the path.
async fn ask_alloc<T: DeserializeOwned>(call: &Call, question: AllocCall) -> Result<(T, Channel)> {
    ask_about(call, call.id()?, question).await
}

async fn ask_about<T: DeserializeOwned>(
    call: &Call,
    id: AllocId,
    question: AllocCall,
) -> Result<(T, Channel)> {
    let node = allocations::find(&call.server()?.snapshot(), id)?.node_id;
    ask_node(call, node, NodeCall::Alloc(id, question)).await
}

/// The node that the query names, or else the calling task's, or else the agent's own.
pub(super) fn node_id(call: &Call) -> Result<NodeId> {
    let named = call.query.read("node_id", "the whole ID of a node", |text| text.parse().ok())?;
    let own = call.api.agent.node.as_ref().map(|node| node.id);
    let state = call.server()?.snapshot();
    let callers = call.caller.workload().and_then(|claims| state.allocs().get(&claims.alloc));
    named
        .or(callers.map(|alloc| alloc.node_id))
        .or(own)
        .ok_or_else(|| ApiError::invalid("this agent runs no node: name one with the parameter `node_id`"))
}

pub(crate) async fn host_stats(call: Call) -> Reply {
    let (stats, _): (HostStats, _) = ask_node(&call, node_id(&call)?, NodeCall::HostStats).await?;
    call.json(&stats)
}

pub(crate) async fn collect_node(call: Call) -> Reply {
    ask_node::<()>(&call, node_id(&call)?, NodeCall::Collect).await?;
    Ok(Response::default())
}

pub(crate) async fn alloc_stats(call: Call) -> Reply {
    let task = call.query.text("task").map(str::to_owned);
    let (stats, _): (AllocStats, _) = ask_alloc(&call, AllocCall::Stats { task }).await?;
    call.json(&stats)
}

pub(crate) async fn checks(call: Call) -> Reply {
    let (results, _): (Vec<CheckResult>, _) = ask_alloc(&call, AllocCall::Checks).await?;
    call.json(&results.iter().map(|result| (&result.id, result)).collect::<BTreeMap<_, _>>())
}

pub(crate) async fn collect_alloc(call: Call) -> Reply {
    ask_alloc::<()>(&call, AllocCall::Collect).await?;
    Ok(Response::default())
}

pub(crate) async fn signal(call: Call) -> Reply {
    let SignalRequest { task, signal } = call.body().await?;
    let signal = given(signal).unwrap_or_else(|| "SIGKILL".to_owned());
    act(&call, AllocCall::Signal { task: given(task), signal }).await
}

pub(crate) async fn restart(call: Call) -> Reply {
    let RestartRequest { task_name, all_tasks } = call.body().await?;
    if all_tasks && !task_name.is_empty() {
        return Err(ApiError::invalid("give TaskName or AllTasks, but not both"));
    }
    act(&call, AllocCall::Restart { task: given(task_name), all_tasks }).await
}

async fn act(call: &Call, action: AllocCall) -> Reply {
    ask_alloc::<()>(call, action).await?;
    // Nomad's client decodes a body here, though nothing was written to the log.
    call.json(&json!({"Index": 0}))
}
