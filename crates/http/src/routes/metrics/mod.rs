//! Gauges under Nomad's names. They are worked out for each request, so an agent that nobody asks pays nothing.

mod cluster;
mod gauges;
mod ledger;
mod node;

use std::sync::Arc;

use axum::http::StatusCode;
use yurta_model::api::NodeReadings;

use self::gauges::Gauges;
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
    let readings = match &call.api.agent.node {
        Some(node) => {
            Some((node.measure)(settings.publish_node_metrics, settings.publish_allocation_metrics).await)
        }
        None => None,
    };
    let reply = move |call: Call| {
        let gauges = collect(&call, readings);
        if !for_prometheus {
            return call.json(&gauges.summary(jiff::Timestamp::now()));
        }
        let mut response = typed("text/plain; version=0.0.4; charset=utf-8", gauges.exposition().into());
        response.extensions_mut().insert(Compressible);
        Ok(response)
    };
    Arc::clone(&call.api).workers.for_list(move || reply(call)).await
}

/// Whatever is about a job is left out unless the caller may read the job.
fn collect(call: &Call, readings: Option<NodeReadings>) -> Gauges {
    let agent = &call.api.agent;
    let (mut gauges, state) = (Gauges::new(&agent.config), agent.server.as_ref().map(|it| it.snapshot()));
    if let Some(state) = &state {
        cluster::collect(&mut gauges, state, call);
        ledger::collect(&mut gauges, state);
    }
    if let Some(readings) = readings {
        let is_connected = agent.node.as_ref().is_some_and(|node| node.is_connected());
        let known = state.as_ref().and_then(|state| state.nodes().get(&readings.node.id));
        let standing = match known {
            Some(node) => (node.status.as_str(), Some(node.scheduling_eligibility.as_str())),
            None => (if is_connected { "ready" } else { "disconnected" }, None),
        };
        node::collect(&mut gauges, &readings, standing, call);
    }
    gauges
}
