//! Namespaces and node pools.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};
use yurta_model::{Namespace, NodePool};
use yurta_server::{Scope, Topic, WriteError};
use yurta_state::{Op, Refusal, State, Table};

use crate::blocking::Stamp;
use crate::call::{Call, Reply, with_index};
use crate::error::{ApiError, Result};
use crate::paging::{Page, Sieve};

pub(super) fn find_pool<'a>(state: &'a State, name: &str) -> Result<&'a Arc<NodePool>> {
    state
        .node_pools()
        .get(name)
        .ok_or_else(|| ApiError::not_found("node pool", format_args!("node pool {name:?}")))
}

fn page<T: Serialize + Default>(
    call: &Call,
    table: &Table<String, T>,
    visible: impl Fn(&str) -> bool,
) -> Reply {
    let (sieve, prefix) = (Sieve::of::<T>(&call.query)?, call.query.prefix());
    let rows = table.range(prefix.to_owned()..).take_while(|(name, _)| name.starts_with(prefix));
    let rows = rows.filter(|(name, _)| visible(name)).collect();
    let page =
        Page::cut(&call.query, rows, |(name, _)| String::clone(name), |(_, row)| sieve.passes(|| row))?;
    page.reply(call, |(_, row)| row)
}

/// Refuses a body that sets one of `fields`, which Nomad stores and Yurta would drop.
async fn refuse_fields(call: &Call, noun: &str, fields: &[&str]) -> Result<()> {
    let body: Map<String, Value> = call.body().await?;
    let is_set =
        |value: &Value| value != "" && value != "0s" && value.as_object().is_none_or(|map| !map.is_empty());
    let sets = |field: &str| body.iter().any(|(key, value)| key.eq_ignore_ascii_case(field) && is_set(value));
    match fields.iter().find(|field| sets(field)) {
        Some(field) => {
            Err(ApiError::invalid(format!("Yurta does not support the {field} of a {noun}: leave it out")))
        }
        None => Ok(()),
    }
}

pub(crate) async fn namespaces(call: Call) -> Reply {
    let stamp = |state: &State| state.namespaces().index().into();
    call.read([Topic::Namespaces], stamp, |call, state| {
        page(call, state.namespaces(), |name| call.permissions().sees_namespace(name))
    })
    .await
}

pub(crate) async fn namespace(call: Call) -> Reply {
    let name = call.name().to_owned();
    let stamp = |state: &State| {
        Stamp::of(
            state.namespaces().get(&name).map(|namespace| namespace.modify_index),
            state.namespaces().index(),
        )
    };
    let missing = || ApiError::not_found("Namespace", format_args!("namespace {name:?}"));
    call.read([Topic::Namespaces], stamp, |call, state| {
        call.json(state.namespaces().get(&name).ok_or_else(missing)?)
    })
    .await
}

pub(crate) async fn put_namespace(call: Call) -> Reply {
    let enterprise = ["Quota", "NodePoolConfiguration", "VaultConfiguration", "ConsulConfiguration"];
    refuse_fields(&call, "namespace", &enterprise).await?;
    let namespace: Namespace = call.body().await?;
    let name = call.agreed("Name", namespace.name)?;
    call.trail.name(&name);
    call.write_only(Op::PutNamespace(Namespace { name, ..namespace })).await
}

pub(crate) async fn delete_namespace(call: Call) -> Reply {
    if let Some(objection) =
        call.server()?.objection_to_deleting(Scope::Namespace(call.name().to_owned())).await
    {
        return Err(objection.into());
    }
    call.write_only(Op::DeleteNamespace(call.name().to_owned())).await
}

pub(crate) async fn pools(call: Call) -> Reply {
    let stamp = |state: &State| state.node_pools().index().into();
    call.read([Topic::NodePools], stamp, |call, state| {
        page(call, state.node_pools(), |name| {
            call.permissions().on_node_pool(name, yurta_acl::NodePool::Read)
        })
    })
    .await
}

pub(crate) async fn pool(call: Call) -> Reply {
    let name = call.name().to_owned();
    let stamp = |state: &State| {
        Stamp::of(state.node_pools().get(&name).map(|pool| pool.modify_index), state.node_pools().index())
    };
    call.read([Topic::NodePools], stamp, |call, state| call.json(find_pool(state, &name)?)).await
}

pub(crate) async fn put_pool(call: Call) -> Reply {
    refuse_fields(&call, "node pool", &["SchedulerConfiguration", "NodeIdentityTTL"]).await?;
    let pool: NodePool = call.body().await?;
    let name = call.agreed("Name", pool.name)?;
    call.trail.name(&name);
    call.require_pool(&name, yurta_acl::NodePool::Write)?;
    call.write_only(Op::PutNodePool(NodePool { name, ..pool })).await
}

pub(crate) async fn delete_pool(call: Call) -> Reply {
    let (server, name) = (call.server()?, call.name().to_owned());
    let outcome = match server.objection_to_deleting(Scope::NodePool(name.clone())).await {
        Some(objection) => Err(objection.into()),
        None => server.write(Op::DeleteNodePool(name)).await,
    };
    match outcome {
        // The refusal names a node or a job, which this caller may not be allowed to see.
        Err(WriteError::Refused(Refusal::Invalid(_))) if !call.permissions().is_management() => {
            Err(ApiError::invalid(format_args!(
                "cannot delete node pool {:?}: it is built in, or has nodes or non-terminal jobs",
                call.name()
            )))
        }
        outcome => Ok(with_index(Default::default(), outcome?.index)),
    }
}
