//! Joining and removing servers, autopilot, and snapshots.

use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use serde_json::json;
use yurta_model::api::{AutopilotSettings, JoinReply};
use yurta_server::WriteError;
use yurta_state::{ClusterOp, Op, Refusal, State};

use crate::call::{Call, Reply, typed, with_index};
use crate::error::{ApiError, Result};

/// Far more than a cluster has servers.
const MAX_ADDRESSES: usize = 64;

fn addresses(call: &Call) -> Result<Vec<String>> {
    let addresses: Vec<_> =
        call.query.all("address").filter(|text| !text.is_empty()).map(str::to_owned).collect();
    if !(1..=MAX_ADDRESSES).contains(&addresses.len()) {
        return Err(ApiError::invalid(format_args!(
            "give the parameter `address`, up to {MAX_ADDRESSES} times"
        )));
    }
    Ok(addresses)
}

pub(crate) async fn join(call: Call) -> Reply {
    let joined = call.server()?.join(&addresses(&call)?).await;
    let error = if joined.count == 0 { joined.errors.join("; ") } else { String::new() };
    call.json(&JoinReply { num_joined: joined.count, error })
}

pub(crate) async fn force_leave(call: Call) -> Reply {
    call.server()?.force_leave(call.query.required("node")?, call.query.flag("prune")?).await?;
    Ok(Response::default())
}

/// Replaces the addresses that this agent's node dials.
pub(crate) async fn set_servers(call: Call) -> Reply {
    let servers = call.api.agent.node.as_ref().and_then(|node| node.servers.as_ref());
    let servers =
        servers.ok_or_else(|| ApiError::invalid("this agent is a server: use `server join` instead"))?;
    servers.replace(addresses(&call)?.iter().map(|address| yurta_config::rpc_address(address)).collect());
    Ok(Response::default())
}

fn peer(call: &Call) -> Result<&str> {
    match (call.query.text("id"), call.query.text("address")) {
        (Some(which), None) | (None, Some(which)) => Ok(which),
        _ => Err(ApiError::invalid("name the server with either the parameter `id` or `address`")),
    }
}

pub(crate) async fn remove_peer(call: Call) -> Reply {
    call.server()?.remove_peer(peer(&call)?).await?;
    Ok(Response::default())
}

pub(crate) async fn transfer_leadership(call: Call) -> Reply {
    let server = call.server()?;
    let (id, address) = (server.id(), call.config().endpoints.advertise_rpc);
    let to = server.transfer_leadership(peer(&call)?).await?;
    call.json(&json!({
        "From": {"ID": id, "Address": address},
        "To": {"ID": to.id, "Address": to.address},
        "Noop": to.id == id,
        "Err": null,
    }))
}

pub(crate) async fn autopilot(call: Call) -> Reply {
    let stamp = |state: &State| state.autopilot().map_or(0, |stored| stored.modify_index).into();
    call.read([], stamp, |call, _| call.json(&call.server()?.autopilot())).await
}

pub(crate) async fn configure_autopilot(call: Call) -> Reply {
    let settings: AutopilotSettings = call.body().await?;
    if settings.enable_redundancy_zones
        || settings.enable_custom_upgrades
        || settings.disable_upgrade_migration
    {
        return Err(ApiError::unsupported("autopilot's redundancy zones and upgrade migrations"));
    }
    if settings.last_contact_threshold.as_nanos() <= 0 || settings.server_stabilization_time.as_nanos() < 0 {
        return Err(ApiError::invalid(
            "LastContactThreshold must be above zero, and ServerStabilizationTime not below it: send all settings",
        ));
    }
    let op = ClusterOp::ConfigureAutopilot { settings, expect_index: call.query.number("cas")? };
    match call.server()?.write(Op::Cluster(op)).await {
        Err(WriteError::Refused(Refusal::Conflict(_))) => call.json(&false),
        outcome => call.written(outcome?.index, &true),
    }
}

pub(crate) async fn health(call: Call) -> Reply {
    let server = call.server()?;
    let health = server.cluster_health();
    let mut response = call.stamped(call.json(&health), server.snapshot().index())?;
    if !health.healthy {
        *response.status_mut() = StatusCode::TOO_MANY_REQUESTS;
    }
    Ok(response)
}

pub(crate) async fn save_snapshot(call: Call) -> Reply {
    let (file, index) = call.server()?.save_snapshot().await?;
    let digested = move || Ok((yurta_backup::http_digest(&file), file));
    let (digest, file) = call.api.workers.for_list(digested).await?;
    let mut response = typed("application/x-gzip", file.into());
    response.headers_mut().insert("digest", HeaderValue::try_from(digest).map_err(ApiError::internal)?);
    call.stamped(Ok(response), index)
}

pub(crate) async fn restore_snapshot(call: Call) -> Reply {
    Ok(with_index(Response::default(), call.server()?.restore_snapshot(call.body.clone()).await?))
}
