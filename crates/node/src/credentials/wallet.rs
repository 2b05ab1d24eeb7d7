//! An allocation's tokens in the node's own folder, so that a restart of the agent changes none of them.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use yurta_model::{CredentialId, Secret};
use yurta_rpc::LoginToken;

use super::life::Life;
use super::needs::Slot;
use crate::alloc::Alloc;
use crate::context::lock;
use crate::os::blocking;
use crate::store::{self, Survives};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Wallet {
    held: Vec<(Slot, Held)>,
    /// The token that each task has been told of.
    delivered: Vec<((String, Slot), Secret)>,
}

/// What a slot holds.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Held {
    /// Consul has no ACLs, or the servers have no token to make one with.
    Nothing,
    /// The servers made it, and know of it.
    Issued {
        id: CredentialId,
        secret: Secret,
    },
    Login {
        token: Box<LoginToken>,
        life: Option<Life>,
        is_recorded: bool,
    },
    /// It is not used any more, and the servers have yet to hear so.
    Retired(Box<Held>),
}

fn find<K: PartialEq, V: Clone>(rows: &[(K, V)], key: &K) -> Option<V> {
    rows.iter().find(|(known, _)| known == key).map(|(_, value)| value.clone())
}

fn put<K: PartialEq, V>(rows: &mut Vec<(K, V)>, key: K, value: Option<V>) {
    rows.retain(|(known, _)| *known != key);
    rows.extend(value.map(|value| (key, value)));
}

impl Wallet {
    pub(super) fn held(&self, slot: &Slot) -> Option<Held> {
        find(&self.held, slot)
    }

    pub(super) fn slots(&self) -> Vec<Slot> {
        self.held.iter().map(|(slot, _)| slot.clone()).collect()
    }

    pub(super) fn hold(&mut self, slot: &Slot, held: Option<Held>) {
        put(&mut self.held, slot.clone(), held);
    }

    pub(super) fn delivered(&self, task: &str, slot: &Slot) -> Option<String> {
        find(&self.delivered, &(task.to_owned(), slot.clone())).map(|secret| secret.0)
    }

    pub(super) fn deliver(&mut self, task: &str, slot: &Slot, token: Option<&str>) {
        put(&mut self.delivered, (task.to_owned(), slot.clone()), token.map(|it| Secret(it.to_owned())));
    }
}

fn file(alloc: &Alloc) -> std::path::PathBuf {
    alloc.context.store.folder(alloc.id).join("tokens.json")
}

/// A file that cannot be read counts as empty: the ledger has its tokens, and revokes them once they are replaced.
pub(super) fn with<T>(alloc: &Alloc, look: impl FnOnce(&mut Wallet) -> T) -> T {
    let load =
        || if alloc.inherited { store::read(&file(alloc)).unwrap_or_default() } else { Wallet::default() };
    look(lock(&alloc.offers.wallet).get_or_insert_with(load))
}

/// Changes the wallet and writes it. If that fails, the next agent logs in again.
pub(super) async fn change(alloc: &Arc<Alloc>, edit: impl FnOnce(&mut Wallet)) {
    with(alloc, edit);
    let this = alloc.clone();
    let save = move || {
        let _turn = lock(&this.offers.saving);
        store::write(&file(&this), &with(&this, |wallet| wallet.clone()), Survives::AgentCrash)
    };
    match blocking(save).await {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            tracing::warn!(alloc = %alloc.id, "cannot save the allocation's tokens: {error}");
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_have_stored_is_read_whole() {
        yurta_testkit::samples::read_as_json::<Wallet>("wallet");
    }
}
