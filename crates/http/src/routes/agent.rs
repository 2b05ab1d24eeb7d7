//! The agent that was asked, and the servers of its region.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Map, Value, json};
use yurta_config::AgentConfig;
use yurta_model::api::{AgentSelf, Members};
use yurta_server::Server;

use crate::Agent;
use crate::call::{Call, Reply};
use crate::error::ApiError;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn texts<const N: usize>(pairs: [(&str, &dyn ToString); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_string())).collect()
}

pub(crate) async fn describe(call: Call) -> Reply {
    let (agent, mut stats) = (&call.api.agent, BTreeMap::new());
    if let Some(server) = &agent.server {
        let (leader, raft) = (server.leader().unwrap_or_default(), server.raft_configuration());
        let leads = raft.servers.iter().any(|peer| peer.leader && peer.id == server.id());
        let (applied, peers) = (server.snapshot().index(), raft.servers.len().saturating_sub(1));
        stats
            .insert("nomad".into(), texts([("server", &true), ("leader", &leads), ("leader_addr", &leader)]));
        let (term, index) = server.last_entry().await;
        let mut raft = texts([("applied_index", &applied), ("num_peers", &peers)]);
        raft.extend(texts([("last_log_term", &term), ("last_log_index", &index)]));
        stats.insert("raft".into(), raft);
    }
    if let Some(node) = &agent.node {
        let servers = known_servers(agent).join(",");
        stats.insert("client".into(), texts([("node_id", &node.id), ("known_servers", &servers)]));
    }
    let member =
        agent.server.as_ref().and_then(|server| server.members().into_iter().next()).unwrap_or_default();
    call.json(&AgentSelf { config: public_config(&agent.config), member, stats })
}

/// The settings that tools read. They are picked one by one, so that no secret can slip in.
fn public_config(config: &AgentConfig) -> Map<String, Value> {
    let at = &config.endpoints;
    let http = at.http.first().copied().unwrap_or(at.advertise_http);
    let services = |part: fn(SocketAddr) -> Value, [http, rpc, serf]: [SocketAddr; 3]| json!({"HTTP": part(http), "RPC": part(rpc), "Serf": part(serf)});
    let (bound, advertised) =
        ([http, at.rpc, at.serf], [at.advertise_http, at.advertise_rpc, at.advertise_serf]);
    let settings = [
        ("NodeName", json!(config.name)),
        ("Region", json!(config.region)),
        ("Datacenter", json!(config.datacenter)),
        ("DataDir", json!(config.data_dir.to_string_lossy())),
        ("DevMode", json!(config.dev_mode)),
        ("LogLevel", json!(config.log_level.as_str())),
        ("BindAddr", json!(config.bind_addr)),
        ("Addresses", services(|address| json!(address.ip()), bound)),
        ("Ports", services(|address| json!(address.port()), bound)),
        ("AdvertiseAddrs", services(|address| json!(address), advertised)),
        (
            "Server",
            json!({"Enabled": config.server.enabled, "BootstrapExpect": config.server.bootstrap_expect}),
        ),
        ("Client", json!({"Enabled": config.client.enabled})),
        ("ACL", json!({"Enabled": config.acl.enabled})),
        ("TLSConfig", json!({"EnableHTTP": config.tls.http, "EnableRPC": config.tls.rpc})),
        ("UI", json!({"Enabled": config.ui.enabled, "ShowCLIHints": config.ui.show_cli_hints})),
        ("Version", json!({"Version": VERSION, "VersionPrerelease": "", "VersionMetadata": "yurta"})),
    ];
    settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

pub(crate) async fn members(call: Call) -> Reply {
    let config = call.config();
    call.json(&Members {
        server_name: config.name.clone(),
        server_region: config.region.clone(),
        server_dc: config.datacenter.clone(),
        members: call.server()?.members(),
    })
}

/// A server is healthy while it knows a leader, and a client while it is connected to a server.
pub(crate) async fn health(call: Call) -> Reply {
    let agent = &call.api.agent;
    let has_leader = agent.server.as_ref().map(|server| server.leader().is_some());
    let connected = agent.node.as_ref().map(|node| node.is_connected());
    let only = call.query.read("type", "server or client", |text| {
        ["server", "client"].into_iter().find(|role| *role == text)
    })?;
    let mut verdicts = BTreeMap::new();
    for (role, healthy, trouble) in
        [("server", has_leader, "no leader"), ("client", connected, "no server is connected")]
    {
        let message = match healthy {
            _ if only.is_some_and(|only| only != role) => continue,
            None if only.is_none() => continue,
            None => "not enabled",
            Some(false) => trouble,
            Some(true) => "ok",
        };
        verdicts.insert(role, json!({"ok": healthy == Some(true), "message": message}));
    }
    let mut response = call.json(&verdicts)?;
    if verdicts.values().any(|verdict| verdict["ok"] == false) {
        *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
    }
    Ok(response)
}

fn peer_addresses(server: &Server) -> Vec<String> {
    server.raft_configuration().servers.into_iter().map(|peer| peer.address).collect()
}

fn known_servers(agent: &Agent) -> Vec<String> {
    let of_node = || agent.node.as_ref()?.servers.as_ref().map(|servers| servers.addresses());
    agent.server.as_ref().map(peer_addresses).or_else(of_node).unwrap_or_default()
}

pub(crate) async fn servers(call: Call) -> Reply {
    call.json(&known_servers(&call.api.agent))
}

pub(crate) async fn regions(call: Call) -> Reply {
    call.json(&call.server()?.regions())
}

pub(crate) async fn leader(call: Call) -> Reply {
    call.json(&call.server()?.leader().ok_or_else(|| ApiError::unavailable("No cluster leader"))?)
}

pub(crate) async fn peers(call: Call) -> Reply {
    call.json(&peer_addresses(call.server()?))
}

pub(crate) async fn raft_configuration(call: Call) -> Reply {
    let configuration = call.server()?.raft_configuration();
    call.written(configuration.index, &configuration)
}

pub(crate) async fn collect_garbage(call: Call) -> Reply {
    call.server()?.collect_garbage(true).await?;
    Ok(Response::default())
}

/// The write that changes an allocation also counts it in its job's summary, so none is ever out of step.
pub(crate) async fn reconcile_summaries(_: Call) -> Reply {
    Ok(Response::default())
}
