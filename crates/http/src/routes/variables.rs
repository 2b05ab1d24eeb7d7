//! Variables. Their items are opened only to answer a request for one of them.

use axum::http::StatusCode;
use yurta_model::{DEFAULT_NAMESPACE, Variable, VariableMeta};
use yurta_server::{Topic, WriteError};
use yurta_state::{Op, Refusal, State};

use super::scopes::refuse_fields;
use crate::blocking::Stamp;
use crate::call::{Call, Reply, given};
use crate::error::{ApiError, Result};
use crate::paging::{Page, Pair, Sieve};
use crate::query::Namespaces;

const MAX_PATH_BYTES: usize = 128;
const MAX_ITEM_BYTES: usize = 64 << 10;
const LOCK_OPERATIONS: [&str; 3] = ["lock-acquire", "lock-release", "lock-renew"];

/// A namespace and a path.
type Key = (String, String);

/// The variables whose paths start with `prefix`, by namespace and then path.
pub(super) fn with_prefix<'a>(
    state: &'a State,
    namespaces: Namespaces<'_>,
    prefix: &str,
) -> Vec<&'a VariableMeta> {
    let all = state.variables().values().map(|variable| &variable.meta);
    all.filter(|meta| namespaces.include(&meta.namespace) && meta.path.starts_with(prefix)).collect()
}

pub(crate) async fn list(call: Call) -> Reply {
    let reply = |call: &Call, state: &State| {
        let (query, sieve) = (&call.query, Sieve::of::<VariableMeta>(&call.query)?);
        let rows = with_prefix(state, query.namespaces(), query.prefix());
        let position = |meta: &&VariableMeta| Pair(meta.namespace.clone(), meta.path.clone());
        Page::cut(query, rows, position, |meta| sieve.passes(|| meta))?.reply(call, |meta| meta)
    };
    call.read_many([Topic::Variables], |state| state.variables().index().into(), reply).await
}

fn key(call: &Call) -> Key {
    (call.query.namespace().to_owned(), call.name().to_owned())
}

pub(crate) async fn read(call: Call) -> Reply {
    let key = key(&call);
    let (namespace, path) = &key;
    let stamp = |state: &State| {
        Stamp::of(
            state.variables().get(&key).map(|variable| variable.meta.modify_index),
            state.variables().index(),
        )
    };
    let missing =
        || ApiError::not_found("variable", format_args!("variable {path:?} in namespace {namespace:?}"));
    let reply = |call: &Call, state: &State| {
        call.json(&call.server()?.open(state.variables().get(&key).ok_or_else(missing)?)?)
    };
    call.read([Topic::Variable { namespace: namespace.clone(), path: path.clone() }], stamp, reply).await
}

pub(crate) async fn put(call: Call) -> Reply {
    if let Some(operation) = LOCK_OPERATIONS.into_iter().find(|operation| call.query.has(operation)) {
        return Err(ApiError::unsupported(format_args!("variable locks ({operation})")));
    }
    refuse_fields(&call, "variable", &["Lock"]).await?;
    let Variable { meta, items } = call.body().await?;
    let namespace = call.query.text("namespace").map(str::to_owned).or(given(meta.namespace));
    let key = (namespace.unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned()), call.name().to_owned());
    let mut variable = Variable { items, ..blank(&key) };
    check(&variable)?;
    let server = call.server()?;
    let op =
        Op::PutVariable { variable: server.seal(&variable)?.into(), expect_index: call.query.number("cas")? };
    let index = match server.write(op).await {
        Err(WriteError::Refused(Refusal::Conflict(_))) => return conflict(&call, &key),
        outcome => outcome?.index,
    };
    if let Some(stored) = server.snapshot().variables().get(&key) {
        variable.meta = stored.meta.clone();
    }
    // A later write may be there by now, and its index would let the caller's next `cas` overwrite it unseen.
    variable.meta.modify_index = index;
    call.written(index, &variable)
}

pub(crate) async fn delete(call: Call) -> Reply {
    let (namespace, path) = key(&call);
    let op = Op::DeleteVariable { namespace, path, expect_index: call.query.number("cas")? };
    let index = match call.server()?.write(op).await {
        Err(WriteError::Refused(Refusal::Conflict(_))) => return conflict(&call, &key(&call)),
        outcome => outcome?.index,
    };
    let mut response = crate::call::with_index(axum::response::Response::default(), index);
    *response.status_mut() = StatusCode::NO_CONTENT;
    Ok(response)
}

/// Answers a failed `cas` with the variable as it is now.
fn conflict(call: &Call, key: &Key) -> Reply {
    let server = call.server()?;
    let state = server.snapshot();
    let current = state.variables().get(key).map(|sealed| server.open(sealed)).transpose()?;
    let mut response =
        call.written(state.variables().index().max(1), &current.unwrap_or_else(|| blank(key)))?;
    *response.status_mut() = StatusCode::CONFLICT;
    Ok(response)
}

fn blank(key: &Key) -> Variable {
    let (namespace, path) = key.clone();
    Variable { meta: VariableMeta { namespace, path, ..VariableMeta::default() }, ..Variable::default() }
}

fn check(variable: &Variable) -> Result<()> {
    check_path(&variable.meta.path)?;
    match variable.items.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() {
        _ if variable.items.is_empty() => {
            Err(ApiError::invalid("a variable needs at least one entry in Items"))
        }
        ..=MAX_ITEM_BYTES => Ok(()),
        size => {
            Err(ApiError::invalid(format!("the variable's items have {size} bytes, and the limit is 64 KiB")))
        }
    }
}

fn check_path(path: &str) -> Result<()> {
    let refuse = |reason: &str| Err(ApiError::invalid(format!("invalid path \"{path:.200}\": {reason}")));
    if path.len() > MAX_PATH_BYTES || !path.chars().all(|c| c.is_ascii_alphanumeric() || "-_~/".contains(c)) {
        return refuse("use up to 128 letters, digits, `-`, `_`, `~` and `/`");
    }
    match path.split('/').collect::<Vec<_>>()[..] {
        ["nomad", "jobs", ..] | ["nomad", "job-templates", _] => Ok(()),
        ["nomad", ..] => refuse("below `nomad`, only nomad/jobs and nomad/job-templates/NAME may be written"),
        _ => Ok(()),
    }
}
