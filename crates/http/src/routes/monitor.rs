//! Streams an agent's log.

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use futures::stream;
use tracing::level_filters::LevelFilter;
use yurta_model::StreamFrame;
use yurta_server::{Server, TunnelKind};

use crate::call::{Call, Reply, typed};
use crate::error::{ApiError, Result};
use crate::{LineFormat, forward};

pub(crate) async fn monitor(call: Call) -> Reply {
    let agent = &call.api.agent;
    match (call.query.text("node_id"), call.query.text("server_id"), &agent.server, &agent.node) {
        (Some(_), Some(_), ..) => Err(ApiError::invalid("give node_id or server_id, but not both")),
        (Some(id), None, _, node) if node.as_ref().is_none_or(|node| node.id.to_string() != id) => {
            Err(ApiError::unsupported(format_args!(
                "streaming the log of another node (node_id {id:.64}): send the request to that node's agent"
            )))
        }
        (None, Some(_), None, Some(node)) => {
            forward::to_server(node, Request::from_parts(call.head, Body::empty())).await
        }
        (None, Some(name), Some(server), _) if !is_named(&call, server, name) => {
            let tunnel = match name {
                "leader" => server.tunnel_to_leader(TunnelKind::Agent).await?,
                _ => Some(server.tunnel_to_server(name).await?),
            };
            match tunnel {
                Some(tunnel) => forward::through(tunnel, Request::from_parts(call.head, Body::empty())).await,
                None => own_log(&call),
            }
        }
        _ => own_log(&call),
    }
}

fn is_named(call: &Call, server: &Server, name: &str) -> bool {
    let config = call.config();
    [server.id().as_str(), &config.name, &format!("{}.{}", config.name, config.region)].contains(&name)
}

fn own_log(call: &Call) -> Reply {
    let query = &call.query;
    let format = LineFormat { json: query.flag("log_json")?, located: query.flag("log_include_location")? };
    let (level, plain) = (level(call)?, query.flag("plain")?);
    let watch = call.api.agent.log.watch(format, level).ok_or_else(|| {
        ApiError::new(StatusCode::TOO_MANY_REQUESTS, "too many callers watch this agent's log: end one")
    })?;
    let chunks = stream::try_unfold(watch, move |mut watch| async move {
        let frame = StreamFrame { data: watch.next().await, file_event: "log".into(), ..Default::default() };
        let chunk = if plain { frame.data } else { serde_json::to_vec(&frame)?.into() };
        Ok(Some((chunk, watch)))
    });
    Ok(match plain {
        true => typed("text/plain", call.endless(chunks, "")),
        false => typed("application/json", call.endless(chunks, "{}")),
    })
}

fn level(call: &Call) -> Result<LevelFilter> {
    let level =
        call.query.read("log_level", "trace, debug, info, warn or error", |text| text.parse().ok())?;
    Ok(level.unwrap_or(LevelFilter::INFO))
}
