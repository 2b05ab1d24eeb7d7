//! Nodes, as the servers know them.

use yurta_model::api::{DrainRequest, EligibilityRequest, NodeStub, NodeWriteReply};
use yurta_model::{ALL_POOL, Node, NodeId};
use yurta_server::Topic;
use yurta_state::{Op, State};

use super::scopes::find_pool;
use crate::blocking::Stamp;
use crate::call::{Call, Reply};
use crate::error::ApiError;
use crate::paging::{Page, Sieve};

const OS_NAME: &str = "os.name";

/// Lists the nodes of the pool in the path, or all of them.
pub(crate) async fn list(call: Call) -> Reply {
    call.read_many([Topic::Nodes], |state| state.nodes().index().into(), page).await
}

fn page(call: &Call, state: &State) -> Reply {
    let query = &call.query;
    let (sieve, with_resources, with_os) =
        (Sieve::of::<Node>(query)?, query.flag("resources")?, query.flag("os")?);
    let pool = if call.captures.is_empty() { ALL_POOL } else { &find_pool(state, call.name())?.name };
    let nodes = NodeId::with_prefix(query.prefix()).into_iter().flat_map(|ids| state.nodes().range(ids));
    let nodes =
        nodes.map(|(_, node)| &**node).filter(|node| pool == ALL_POOL || node.node_pool == pool).collect();
    Page::cut(query, nodes, |node| node.id, |node| sieve.passes(|| node))?.reply(call, |node| {
        let os = node.attributes.get(OS_NAME).filter(|_| with_os);
        NodeStub {
            attributes: os.map(|os| (OS_NAME.to_owned(), os.clone())).into_iter().collect(),
            node_resources: with_resources.then(|| node.node_resources.clone()),
            reserved_resources: with_resources.then(|| node.reserved_resources.clone()),
            ..node.into()
        }
    })
}

pub(crate) async fn read(call: Call) -> Reply {
    let id = call.id()?;
    let stamp = |state: &State| {
        Stamp::of(state.nodes().get(&id).map(|node| node.modify_index), state.nodes().index())
    };
    let missing = || ApiError::not_found("node", format_args!("node {id}"));
    call.read([Topic::Node(id)], stamp, |call, state| call.json(state.nodes().get(&id).ok_or_else(missing)?))
        .await
}

pub(crate) async fn set_eligibility(call: Call) -> Reply {
    let EligibilityRequest { node_id, eligibility } = call.body().await?;
    call.check_same("NodeID", node_id)?;
    let missing = || ApiError::invalid("set Eligibility to \"eligible\" or \"ineligible\"");
    change(&call, Op::SetEligibility { node: call.id()?, eligibility: eligibility.ok_or_else(missing)? })
        .await
}

pub(crate) async fn drain(call: Call) -> Reply {
    // Old clients send `?enable=true` and no body, which must not be read as the end of a drain.
    if call.body.is_empty() {
        return Err(ApiError::invalid(
            "send {\"DrainSpec\": {...}} to drain the node, or {\"DrainSpec\": null} to stop",
        ));
    }
    let request: DrainRequest = call.body().await?;
    call.check_same("NodeID", request.node_id)?;
    change(&call, Op::SetDrain { node: call.id()?, request, accessor: call.accessor() }).await
}

pub(crate) async fn evaluate(call: Call) -> Reply {
    change(&call, Op::EvaluateNode(call.id()?)).await
}

pub(crate) async fn purge(call: Call) -> Reply {
    change(&call, Op::PurgeNode(call.id()?)).await
}

async fn change(call: &Call, op: Op) -> Reply {
    let applied = call.write(op).await?;
    let (index, mut eval_ids, state) = (applied.index, applied.evals, call.server()?.snapshot());
    eval_ids.retain(|id| state.evals().get(id).is_some_and(|eval| call.reads(&eval.namespace)));
    let eval_create_index = if eval_ids.is_empty() { 0 } else { index };
    let node_modify_index = state.nodes().get(&call.id()?).map_or(index, |node| node.modify_index);
    call.written(index, &NodeWriteReply { eval_ids, eval_create_index, node_modify_index, index })
}
