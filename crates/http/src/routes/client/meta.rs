//! A running node's metadata.

use std::time::Duration;

use yurta_model::NodeId;
use yurta_model::api::{MetaChanges, NodeMeta, NodeMetaRequest};
use yurta_rpc::NodeCall;
use yurta_server::Topic;

use super::{ask_node, node_id};
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};

/// How long a reply waits for the servers to know what the node has stored.
const PROPAGATION: Duration = Duration::from_secs(2);

pub(crate) async fn read(call: Call) -> Reply {
    let (meta, _): (NodeMeta, _) =
        ask_node(&call, node_id(&call)?, NodeCall::Meta(MetaChanges::new())).await?;
    call.json(&meta)
}

pub(crate) async fn apply(call: Call) -> Reply {
    let NodeMetaRequest { node_id: named, meta } = call.body().await?;
    let changes = with_nulls(&call, meta);
    check(&changes)?;
    let node = named.map_or_else(|| node_id(&call), Ok)?;
    let (meta, _): (NodeMeta, _) = ask_node(&call, node, NodeCall::Meta(changes)).await?;
    tokio::time::timeout(PROPAGATION, registered(&call, node, &meta)).await.unwrap_or(Ok(()))?;
    call.json(&meta)
}

/// Decoding drops nulls, and here a null unsets its key.
fn with_nulls(call: &Call, mut changes: MetaChanges) -> MetaChanges {
    let body: serde_json::Map<_, _> = serde_json::from_slice(&call.body).unwrap_or_default();
    let given = body.iter().filter(|(name, _)| name.eq_ignore_ascii_case("meta"));
    let members = given.filter_map(|(_, meta)| meta.as_object()).flatten();
    changes.extend(members.filter(|(_, value)| value.is_null()).map(|(key, _)| (key.clone(), None)));
    changes
}

fn check(changes: &MetaChanges) -> Result<()> {
    let is_name = |part: &str| {
        part.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && part.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
    };
    match changes.keys().find(|key| !key.split('.').all(is_name)) {
        Some(key) => Err(ApiError::invalid(format!(
            "{key:?} cannot be a key of Meta: join names with dots, and start each with a letter or `_`"
        ))),
        None if changes.is_empty() => Err(ApiError::invalid("give Meta at least one key to set or unset")),
        None => Ok(()),
    }
}

async fn registered(call: &Call, node: NodeId, wanted: &NodeMeta) -> Result<()> {
    let server = call.server()?;
    let mut watch = server.watch([Topic::Node(node)]);
    while server.snapshot().nodes().get(&node).is_some_and(|known| known.meta != wanted.meta) {
        watch.changed().await;
    }
    Ok(())
}
