//! Variables. Their items are opened only to answer a request for one of them.

use axum::http::StatusCode;
use yurta_acl::Variable::{List, Read, Write};
use yurta_model::{DEFAULT_NAMESPACE, Variable, VariableMeta};
use yurta_server::{Topic, VariableError, WriteError};
use yurta_state::{Refusal, State};

use crate::blocking::Stamp;
use crate::call::{Call, Reply, given};
use crate::error::{ApiError, Result};
use crate::paging::{Page, Pair, Sieve};
use crate::query::Query;

const MAX_PATH_BYTES: usize = 128;
const MAX_ITEM_BYTES: usize = 64 << 10;

/// What a write does to a variable's lock.
#[derive(Clone, Copy, PartialEq)]
enum Locking {
    Acquire,
    Renew,
    Release,
}

/// A namespace and a path.
type Key = (String, String);

/// Those variables in the query's namespaces that the caller may list and whose paths start with `prefix`, by
/// namespace and then path.
pub(super) fn with_prefix<'a>(call: &Call, state: &'a State, prefix: &str) -> Vec<&'a VariableMeta> {
    let (all, asked) =
        (state.variables().values().map(|variable| &variable.meta), call.query.one_namespace());
    all.filter(|meta| asked.is_none_or(|asked| asked == meta.namespace) && meta.path.starts_with(prefix))
        .filter(|meta| call.permissions().on_variable(&meta.namespace, &meta.path, List))
        .collect()
}

/// A lock's ID is what entitles its holder to write, so only those who may write see it.
fn shown(call: &Call, meta: &VariableMeta) -> VariableMeta {
    let mut meta = meta.clone();
    if !call.permissions().on_variable(&meta.namespace, &meta.path, Write) {
        meta.lock.iter_mut().for_each(|lock| lock.id.clear());
    }
    meta
}

/// The variable as the caller may see it, who may be allowed to write it and not to read it.
fn shown_whole(call: &Call, Variable { meta, mut items }: Variable) -> Variable {
    if !call.permissions().on_variable(&meta.namespace, &meta.path, Read) {
        items.clear();
    }
    Variable { meta: shown(call, &meta), items }
}

pub(crate) async fn list(call: Call) -> Reply {
    let reply = |call: &Call, state: &State| {
        let (query, sieve) = (&call.query, Sieve::of::<VariableMeta>(&call.query)?);
        let rows = with_prefix(call, state, query.prefix());
        let position = |meta: &&VariableMeta| Pair(meta.namespace.clone(), meta.path.clone());
        Page::cut(query, rows, position, |meta| sieve.passes(|| shown(call, meta)))?
            .reply(call, |meta| shown(call, meta))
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
        call.json(&shown_whole(call, call.server()?.open(state.variables().get(&key).ok_or_else(missing)?)?))
    };
    call.read([Topic::Variable { namespace: namespace.clone(), path: path.clone() }], stamp, reply).await
}

pub(crate) async fn put(call: Call) -> Reply {
    let (locking, cas) = (locking(&call.query)?, call.query.number("cas")?);
    let Variable { meta, items } = call.body().await?;
    let namespace = call.query.text("namespace").map(str::to_owned).or(given(meta.namespace));
    let key = (namespace.unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned()), call.name().to_owned());
    call.trail.place(&key.0);
    call.require_variable(&key.0, Write)?;
    let variable = Variable { meta: VariableMeta { lock: meta.lock, ..blank(&key).meta }, items };
    check(&variable, locking)?;
    let (server, (namespace, path)) = (call.server()?, &key);
    let outcome = match locking {
        None => server.put_variable(&variable, cas).await,
        Some(Locking::Acquire) => server.acquire_lock(&variable, cas).await,
        Some(Locking::Release) => server.release_lock(namespace, path, lock_id(&variable)?).await,
        Some(Locking::Renew) => {
            let meta = server.renew_lock(namespace, path, lock_id(&variable)?)?;
            return call.written(meta.modify_index, &meta);
        }
    };
    match outcome {
        Err(error) if is_conflict(&error) => conflict(&call, &key),
        outcome => {
            outcome.map(|stored| call.written(stored.meta.modify_index, &shown_whole(&call, stored)))?
        }
    }
}

fn locking(query: &Query) -> Result<Option<Locking>> {
    let all = [
        ("lock-acquire", Locking::Acquire),
        ("lock-renew", Locking::Renew),
        ("lock-release", Locking::Release),
    ];
    let mut asked = all.into_iter().filter(|(name, _)| query.has(name)).map(|(_, locking)| locking);
    match (asked.next(), asked.next()) {
        (_, Some(_)) => Err(ApiError::invalid("give only one of lock-acquire, lock-renew and lock-release")),
        (Some(Locking::Renew | Locking::Release), _) if query.text("cas").is_some() => {
            Err(ApiError::invalid("the lock's ID guards its renewal and release: leave out `cas`"))
        }
        (only, None) => Ok(only),
    }
}

fn lock_id(variable: &Variable) -> Result<&str> {
    let id = variable.meta.lock.as_ref().map(|lock| lock.id.as_str()).filter(|id| !id.is_empty());
    id.ok_or_else(|| ApiError::invalid("Lock.ID is required: give the one that lock-acquire returned"))
}

fn is_conflict(error: &VariableError) -> bool {
    matches!(error, VariableError::Write(WriteError::Refused(Refusal::Conflict(_))))
}

pub(crate) async fn delete(call: Call) -> Reply {
    let (key, body) = (key(&call), call.body::<Variable>().await?);
    let (cas, lock) = (call.query.number("cas")?, lock_id(&body).ok());
    let index = match call.server()?.delete_variable(&key.0, &key.1, cas, lock).await {
        Err(error) if is_conflict(&error) => return conflict(&call, &key),
        outcome => outcome?,
    };
    let mut response = crate::call::with_index(axum::response::Response::default(), index);
    *response.status_mut() = StatusCode::NO_CONTENT;
    Ok(response)
}

/// Answers a failed `cas`, or a write to a variable that another has locked, with the variable as it is now.
fn conflict(call: &Call, key: &Key) -> Reply {
    let server = call.server()?;
    let state = server.snapshot();
    let current = state.variables().get(key).map(|sealed| server.open(sealed)).transpose()?;
    let mut current = current.map_or_else(|| blank(key), |current| shown_whole(call, current));
    // A loser that took the reply for its own lock would act as the holder.
    current.meta.lock.iter_mut().for_each(|lock| lock.id.clear());
    let mut response = call.written(state.variables().index().max(1), &current)?;
    *response.status_mut() = StatusCode::CONFLICT;
    Ok(response)
}

fn blank(key: &Key) -> Variable {
    let (namespace, path) = key.clone();
    Variable { meta: VariableMeta { namespace, path, ..VariableMeta::default() }, ..Variable::default() }
}

fn check(variable: &Variable, locking: Option<Locking>) -> Result<()> {
    check_path(&variable.meta.path)?;
    match variable.items.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() {
        1.. if locking == Some(Locking::Release) => {
            Err(ApiError::invalid("releasing a lock changes no items: leave them out"))
        }
        _ if variable.items.is_empty() && locking.is_none() => {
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
