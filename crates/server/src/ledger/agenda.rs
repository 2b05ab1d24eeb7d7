//! Which entries the leader attempts next.

use std::collections::{BTreeMap, BTreeSet};

use yurta_job::Duration;
use yurta_model::{AllocId, Holder, Issuer, NodeStatus, Timestamp};
use yurta_state::{Credential, CredentialKey, State};

/// A node revokes the tokens of its logins itself, and may reach an issuer that the servers cannot.
const HEAD_START: Duration = Duration::from_secs(3);
/// Consul needs a service's token to take it out of the catalog, so the node says when that is done.
const SERVICE_HEAD_START: Duration = Duration::from_secs(90);

/// When each of one issuer's entries is due. It may be out of date, so look again before an attempt.
pub(super) struct Agenda {
    issuer: Issuer,
    due: BTreeMap<CredentialKey, Timestamp>,
    queue: BTreeSet<(Timestamp, CredentialKey)>,
}

/// When to attempt an entry, if at all.
pub(super) fn due(state: &State, credential: &Credential, now: Timestamp) -> Option<Timestamp> {
    let is_up = state.nodes().get(&credential.node).is_some_and(|node| node.status == NodeStatus::Ready);
    let first = match credential.holder {
        _ if !is_up || credential.released => now,
        Holder::Task(_) => now + HEAD_START,
        Holder::Service(_) => now + SERVICE_HEAD_START,
    };
    (state.is_owed(credential) && !credential.debt.parked)
        .then(|| credential.debt.next_attempt.unwrap_or(first))
}

impl Agenda {
    pub(super) fn new(issuer: Issuer) -> Self {
        Self { issuer, due: BTreeMap::new(), queue: BTreeSet::new() }
    }

    /// Takes in an allocation's entries.
    pub(super) fn review(&mut self, state: &State, alloc: AllocId, now: Timestamp) {
        for credential in state.credentials_of(alloc).filter(|it| it.issuer == self.issuer) {
            let (key, earlier) = (credential.key(), self.due.remove(&credential.key()));
            if let Some(time) = earlier {
                self.queue.remove(&(time, key));
            }
            let Some(time) = due(state, credential, now) else { continue };
            // Looking again must not put a first attempt off.
            let time =
                earlier.filter(|_| credential.debt.next_attempt.is_none()).map_or(time, |it| it.min(time));
            self.due.insert(key, time);
            self.queue.insert((time, key));
        }
    }

    pub(super) fn next_time(&self) -> Option<Timestamp> {
        self.queue.first().map(|(time, _)| *time)
    }

    pub(super) fn pop(&mut self, now: Timestamp) -> Option<CredentialKey> {
        self.next_time().filter(|time| *time <= now)?;
        let (_, key) = self.queue.pop_first()?;
        self.due.remove(&key);
        Some(key)
    }
}
