//! The revocation ledger.

use yurta_model::{CredentialId, Revocation, RevocationStatus};
use yurta_server::Topic;
use yurta_state::{CredentialKey, LedgerOp, Op, State};

use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::paging::{Page, Sieve};

/// Keeps each entry of the log small.
const MAX_RETRIED_PER_WRITE: usize = 4096;

pub(crate) async fn list(call: Call) -> Reply {
    let reply = |call: &Call, state: &State| {
        let (query, sieve) = (&call.query, Sieve::of::<Revocation>(&call.query)?);
        let (all, ids) = (query.flag("all")?, CredentialId::with_prefix(query.prefix()));
        let picked =
            state.credentials().values().filter(|it| ids.as_ref().is_some_and(|ids| ids.contains(&it.id)));
        let mut rows: Vec<_> = picked.map(|credential| state.revocation(credential)).collect();
        rows.retain(|row| all || row.status != RevocationStatus::InUse);
        rows.sort_unstable_by_key(|row| row.id);
        Page::cut(query, rows, |row| row.id, |row| sieve.passes(|| row))?.reply(call, |row| row)
    };
    // An entry becomes owed by a write to its allocation or its node.
    let stamp = |state: &State| match state.credentials() {
        entries if entries.is_empty() => entries.index().into(),
        entries => entries.index().max(state.allocs().index()).max(state.nodes().index()).into(),
    };
    call.read_many([Topic::Ledger, Topic::Allocs, Topic::Nodes], stamp, reply).await
}

/// The entry in the path, if it is owed.
fn owed(call: &Call) -> Result<CredentialKey> {
    let (id, state): (CredentialId, _) = (call.id()?, call.server()?.snapshot());
    match state.credentials().values().find(|credential| credential.id == id) {
        Some(credential) if state.is_owed(credential) => Ok(credential.key()),
        Some(credential) => Err(ApiError::invalid(format!(
            "the token of entry {id} is in use, and is not owed until allocation {} is done with it",
            credential.alloc
        ))),
        None => Err(ApiError::not_found("revocation", format_args!("revocation {id}"))),
    }
}

pub(crate) async fn retry(call: Call) -> Reply {
    let keys = vec![owed(&call)?];
    retry_these(call, keys).await
}

pub(crate) async fn retry_all(call: Call) -> Reply {
    let state = call.server()?.snapshot();
    let keys = state.credentials().values().filter(|it| state.is_owed(it)).map(|it| it.key()).collect();
    retry_these(call, keys).await
}

async fn retry_these(call: Call, keys: Vec<CredentialKey>) -> Reply {
    let mut index = call.server()?.snapshot().index();
    for batch in keys.chunks(MAX_RETRIED_PER_WRITE) {
        index = call.write(Op::Ledger(LedgerOp::Retry(batch.to_vec()))).await?.index;
    }
    call.written(index, &yurta_model::RetriedRevocations { count: keys.len(), index })
}

pub(crate) async fn forget(call: Call) -> Reply {
    let key = owed(&call)?;
    let accessor = call.server()?.snapshot().credentials().get(&key).map(|it| it.accessor.clone());
    let reply = call.write_only(Op::Ledger(LedgerOp::Forget(key))).await?;
    // The last trace of a token that may still work.
    tracing::warn!(id = %key.1, accessor, alloc = %key.0, "an operator had a revocation forgotten");
    Ok(reply)
}
