//! Streams an agent's log.

use axum::BoxError;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use tracing::level_filters::LevelFilter;
use yurta_model::StreamFrame;
use yurta_rpc::{LogQuery, NodeCall};
use yurta_server::{Server, TunnelKind};

use super::client;
use crate::call::{Call, Reply, typed};
use crate::error::{ApiError, Result};
use crate::log_feed::CROWDED;
use crate::{LineFormat, forward};

pub(crate) async fn monitor(call: Call) -> Reply {
    let agent = &call.api.agent;
    match (call.query.text("node_id"), call.query.text("server_id"), &agent.server, &agent.node) {
        (Some(_), Some(_), ..) => Err(ApiError::invalid("give node_id or server_id, but not both")),
        (Some(id), None, _, Some(node)) if node.id.to_string() == id => own_log(&call),
        // Only the leader reaches nodes.
        (Some(_), None, Some(server), _) => match server.tunnel_to_leader(TunnelKind::Agent).await? {
            Some(tunnel) => forward::through(tunnel, Request::from_parts(call.head, Body::empty())).await,
            None => log_of_node(&call).await,
        },
        (Some(_), None, None, Some(node)) | (None, Some(_), None, Some(node)) => {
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
    let (format, level) = wanted(call)?;
    let watch = call.api.agent.log.watch(format, level);
    let watch = watch.ok_or_else(|| ApiError::new(StatusCode::TOO_MANY_REQUESTS, CROWDED))?;
    reply(call, stream::unfold(watch, |mut watch| async move { Some((Ok(watch.next().await), watch)) }))
}

async fn log_of_node(call: &Call) -> Reply {
    let (LineFormat { json, located }, level) = wanted(call)?;
    let question = NodeCall::Log(LogQuery { level: level.to_string(), json, located });
    let ((), channel) = client::ask_node(call, client::node_id(call)?, question).await?;
    let lines = stream::try_unfold(channel, |mut channel| async move {
        Ok(channel.receive().await?.map(|lines| (lines, channel)))
    });
    reply(call, lines)
}

fn wanted(call: &Call) -> Result<(LineFormat, LevelFilter)> {
    let query = &call.query;
    let format = LineFormat { json: query.flag("log_json")?, located: query.flag("log_include_location")? };
    let level = query.read("log_level", "trace, debug, info, warn or error", |text| text.parse().ok())?;
    Ok((format, level.unwrap_or(LevelFilter::INFO)))
}

fn reply(call: &Call, lines: impl Stream<Item = Result<Bytes, BoxError>> + Send + 'static) -> Reply {
    if call.query.flag("plain")? {
        return Ok(typed("text/plain", call.endless(lines, "")));
    }
    let frames = lines.map(|data| {
        let frame = StreamFrame { data: data?, file_event: "log".into(), ..Default::default() };
        Ok(serde_json::to_vec(&frame)?.into())
    });
    Ok(typed("application/json", call.endless(frames, "{}")))
}
