//! The leader's loop, which revokes what is owed.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rand::RngExt;
use yurta_model::{AllocId, Issuer, NodeId};
use yurta_state::{Attempt, Change, Credential, CredentialKey, Debt, LedgerOp, Op};

use super::agenda::{Agenda, due};
use super::step::next_step;
use crate::leader::{Host, sleep_until};
use crate::{Server, ambient};

/// For each issuer.
const MOST_AT_ONCE: usize = 32;
/// Catches what no change names, as when the state is replaced as a whole.
const SWEEP: Duration = Duration::from_secs(30);
const AFTER_FAILED_WRITE: Duration = Duration::from_secs(1);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Touched {
    Alloc(AllocId),
    Node(NodeId),
}

fn touched(change: &Change) -> Option<Touched> {
    match change {
        Change::Alloc { id, .. } | Change::Ledger(id) => Some(Touched::Alloc(*id)),
        Change::Node(id) => Some(Touched::Node(*id)),
        _ => None,
    }
}

/// Each issuer has a loop of its own, so that one that hangs does not hold up the other.
pub(crate) async fn run(server: &dyn Host) {
    tokio::join!(work_off(server, Issuer::Consul), work_off(server, Issuer::Vault));
}

/// A token that was sealed just before a full rotation may be recorded after that rotation's own sweep.
pub(crate) async fn reseal_stragglers(server: &Server) {
    loop {
        tokio::time::sleep(SWEEP).await;
        if let Err(error) = super::reseal(server).await {
            tracing::warn!(%error, "the ledger's tokens could not be moved to the active key");
        }
    }
}

async fn work_off(server: &dyn Host, issuer: Issuer) {
    let (feed, mut sweep) = (server.view().feed(touched), tokio::time::interval(SWEEP));
    let (mut agenda, mut busy, mut attempts) = (Agenda::new(issuer), HashSet::new(), FuturesUnordered::new());
    loop {
        let wake = agenda.next_time().filter(|_| attempts.len() < MOST_AT_ONCE);
        let stale: Vec<Touched> = tokio::select! {
            biased;
            _ = sweep.tick() => server.snapshot().credentials().values().map(|it| Touched::Alloc(it.alloc)).collect(),
            Some(key) = attempts.next() => {
                let key: CredentialKey = key;
                busy.remove(&key);
                vec![Touched::Alloc(key.0)]
            }
            () = feed.changed() => feed.take().into_iter().collect(),
            () = sleep_until(wake) => Vec::new(),
        };
        let (state, now) = (server.snapshot(), ambient::now());
        for touched in stale.into_iter().filter(|_| !state.credentials().is_empty()) {
            match touched {
                Touched::Alloc(id) => agenda.review(&state, id, now),
                Touched::Node(id) => {
                    state.allocs_on_node(id).for_each(|it| agenda.review(&state, it.id, now))
                }
            }
        }
        while attempts.len() < MOST_AT_ONCE
            && let Some(key) = agenda.pop(now)
        {
            let credential = state.credentials().get(&key).filter(|it| due(&state, it, now).is_some());
            if let Some(credential) = credential.filter(|_| busy.insert(key)) {
                attempts.push(attempt(server, credential.clone()));
            }
        }
    }
}

async fn attempt(server: &dyn Host, credential: Arc<Credential>) -> CredentialKey {
    let (key, answer) = (credential.key(), server.revoke(&credential).await);
    let debt = next_step(&credential.debt, answer, ambient::now(), ambient::rng().random());
    let verdict = Attempt { key, seen: credential.modify_index, debt: debt.clone() };
    match server.write(Op::Ledger(LedgerOp::Attempted(vec![verdict]))).await {
        Ok(_) if server.snapshot().credentials().get(&key).map(|it| &it.debt) == debt.as_ref() => {
            log_change(&credential, debt.as_ref());
        }
        Ok(_) => {}
        Err(error) => {
            tracing::debug!(%error, "an attempt to revoke could not be recorded");
            tokio::time::sleep(AFTER_FAILED_WRITE).await;
        }
    }
    key
}

/// One line for each change of state, and none for a further attempt.
fn log_change(credential: &Credential, after: Option<&Debt>) {
    let Credential { id, issuer, accessor, alloc, debt: before, .. } = credential;
    match after {
        None if before.attempts == 0 => tracing::debug!(%id, %issuer, %accessor, %alloc, "revoked a token"),
        None => tracing::info!(%id, %issuer, %accessor, %alloc, "revoked a token after failed attempts"),
        Some(Debt { parked: true, last_error, .. }) => tracing::error!(
            %id, %issuer, %accessor, %alloc,
            "a revocation is parked until `yurta operator revocation retry` or a reload: {last_error}"
        ),
        Some(Debt { last_error, .. }) if before.streak == 0 => {
            tracing::warn!(%id, %issuer, %accessor, %alloc, "a revocation failed and will be retried: {last_error}");
        }
        Some(_) => {}
    }
}
