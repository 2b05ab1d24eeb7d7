//! Gauges under Nomad's names. They are worked out for each request, so an agent that nobody asks pays nothing.

mod cluster;
mod gauges;
mod ledger;
mod node;
pub(crate) mod push;

use std::sync::Arc;

use axum::http::StatusCode;
use yurta_acl::{Namespace, Permissions};
use yurta_model::api::NodeReadings;

use self::gauges::Gauges;
use crate::Agent;
use crate::call::{Call, Compressible, Reply, typed};
use crate::error::ApiError;

pub(crate) async fn metrics(call: Call) -> Reply {
    let known = |text: &str| ["json", "prometheus"].into_iter().find(|format| *format == text);
    let for_prometheus = call.query.read("format", "json or prometheus", known)? == Some("prometheus");
    let settings = &call.config().telemetry;
    if for_prometheus && !settings.prometheus_metrics {
        let message = "Prometheus is not enabled: set `telemetry.prometheus_metrics`";
        return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    let readings = measure(&call.api.agent).await;
    let reply = move |call: Call| {
        let gauges = collect(Reader { agent: &call.api.agent, permissions: call.permissions() }, readings);
        if !for_prometheus {
            return call.json(&gauges.summary(jiff::Timestamp::now()));
        }
        let mut response = typed("text/plain; version=0.0.4; charset=utf-8", gauges.exposition().into());
        response.extensions_mut().insert(Compressible);
        Ok(response)
    };
    Arc::clone(&call.api).workers.for_list(move || reply(call)).await
}

async fn measure(agent: &Agent) -> Option<NodeReadings> {
    let (node, settings) = (agent.node.as_ref()?, &agent.config.telemetry);
    Some((node.measure)(settings.publish_node_metrics, settings.publish_allocation_metrics).await)
}

/// Whoever an agent's gauges are for.
#[derive(Clone, Copy)]
struct Reader<'a> {
    agent: &'a Agent,
    permissions: &'a Permissions,
}

impl Reader<'_> {
    fn reads(self, namespace: &str) -> bool {
        self.permissions.in_namespace(namespace, Namespace::ReadJob)
    }
}

/// Whatever is about a job is left out unless the reader may read the job.
fn collect(reader: Reader<'_>, readings: Option<NodeReadings>) -> Gauges {
    let agent = reader.agent;
    let (mut gauges, state) = (Gauges::new(&agent.config), agent.server.as_ref().map(|it| it.snapshot()));
    if let Some(state) = &state {
        cluster::collect(&mut gauges, state, reader);
        ledger::collect(&mut gauges, state);
    }
    if let Some(readings) = readings {
        let is_connected = agent.node.as_ref().is_some_and(|node| node.is_connected());
        let known = state.as_ref().and_then(|state| state.nodes().get(&readings.node.id));
        let standing = match known {
            Some(node) => (node.status.as_str(), Some(node.scheduling_eligibility.as_str())),
            None => (if is_connected { "ready" } else { "disconnected" }, None),
        };
        node::collect(&mut gauges, &readings, standing, reader);
    }
    gauges
}
