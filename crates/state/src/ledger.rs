//! The revocation ledger: every credential that was made for a task, until its issuer says that it is gone.
//!
//! These types are stored. They may gain variants and optional fields, and must not change otherwise.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use yurta_model::{
    AllocId, CredentialId, Holder, Index, Issuer, JobKey, NodeId, NodeStatus, Revocation, RevocationStatus,
    Timestamp,
};

use crate::{SealedVariable, State, Table};

/// Keys sort by allocation, so that one's credentials are found without an index.
pub type CredentialKey = (AllocId, CredentialId);

/// A token, and all that it takes to revoke it once its allocation and its node are forgotten.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credential {
    pub id: CredentialId,
    pub alloc: AllocId,
    pub job: JobKey,
    pub node: NodeId,
    pub holder: Holder,
    pub issuer: Issuer,
    pub cluster: String,
    /// Where the node reached the issuer, for servers that are not told themselves.
    pub address: String,
    /// The issuer's namespace.
    pub namespace: String,
    pub accessor: String,
    /// A token from a login revokes itself. One that a server made is deleted by its accessor, and has none.
    pub secret: Option<SealedVariable>,
    /// Whether it was replaced, or given up before its allocation's end.
    pub released: bool,
    pub debt: Debt,
    pub create_time: Timestamp,
    pub modify_index: Index,
}

/// How revoking a credential has gone so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Debt {
    /// All that have failed.
    pub attempts: u32,
    /// Those since an operator last asked for a retry.
    pub streak: u32,
    /// When the first of the streak failed.
    pub failing_since: Option<Timestamp>,
    pub last_error: String,
    /// `None` is at once, unless it is parked.
    pub next_attempt: Option<Timestamp>,
    pub parked: bool,
}

/// A write to the ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LedgerOp {
    /// Stores a credential, and releases any other that its holder has from that issuer. If it is known, only
    /// its index moves, which voids the verdict of an attempt that is under way.
    Record(Box<Credential>),
    /// Its holder is done with it. With `gone`, the node has revoked it already.
    Release { key: CredentialKey, gone: bool },
    /// The leader's verdicts. Each counts only if its entry has not changed since `seen`.
    Attempted(Vec<Attempt>),
    /// Makes entries that are owed due at once, whether or not they are parked.
    Retry(Vec<CredentialKey>),
    /// Drops an entry that is owed, without revoking it.
    Forget(CredentialKey),
    /// Swaps in the same secrets under another key.
    Reseal(Vec<(CredentialKey, SealedVariable)>),
}

/// What came of one attempt to revoke.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub key: CredentialKey,
    pub seen: Index,
    /// `None` if the credential is gone.
    pub debt: Option<Debt>,
}

impl Credential {
    /// What it is stored under.
    pub fn key(&self) -> CredentialKey {
        (self.alloc, self.id)
    }
}

impl State {
    /// Every credential in the ledger, in use or owed.
    pub fn credentials(&self) -> &Table<CredentialKey, Credential> {
        &self.tables.credentials
    }

    /// Those of one allocation, which need not exist any more.
    pub fn credentials_of(&self, alloc: AllocId) -> impl Iterator<Item = &Arc<Credential>> {
        let all = (alloc, CredentialId::from_u128(0))..=(alloc, CredentialId::from_u128(u128::MAX));
        self.tables.credentials.range(all).map(|(_, credential)| credential)
    }

    /// Whether nothing may use the credential any more. A stopping allocation still may, while its node answers.
    pub fn is_owed(&self, credential: &Credential) -> bool {
        let (alloc, node) = (self.allocs().get(&credential.alloc), self.nodes().get(&credential.node));
        let Some((alloc, node)) = alloc.zip(node) else { return true };
        credential.released
            || alloc.client_status.is_terminal()
            || alloc.is_stopping() && node.status == NodeStatus::Down
    }

    /// A credential as operators see it.
    pub fn revocation(&self, credential: &Credential) -> Revocation {
        let debt = &credential.debt;
        let (task, service) = match credential.holder.clone() {
            Holder::Task(task) => (task, String::new()),
            Holder::Service(service) => (String::new(), service),
        };
        Revocation {
            id: credential.id,
            issuer: credential.issuer,
            cluster: credential.cluster.clone(),
            accessor: credential.accessor.clone(),
            namespace: credential.job.namespace.clone(),
            job_id: credential.job.id.clone(),
            alloc_id: credential.alloc,
            node_id: credential.node,
            task,
            service,
            status: match (self.is_owed(credential), debt.parked) {
                (false, _) => RevocationStatus::InUse,
                (true, false) => RevocationStatus::Owed,
                (true, true) => RevocationStatus::Parked,
            },
            attempts: debt.attempts,
            last_error: debt.last_error.clone(),
            next_attempt: debt.next_attempt,
            parked: debt.parked,
            create_time: credential.create_time,
            modify_index: credential.modify_index,
        }
    }

    /// Carries the ledger of `current` into this state, which was read from a snapshot to take its place.
    ///
    /// A restore takes back no token, so it must lose no entry. What was owed stays owed, and an entry whose
    /// allocation the snapshot lacks becomes so. The keyring must keep the keys of `current`.
    pub(crate) fn keep_ledger_of(&mut self, current: &State) {
        let index = self.index().max(current.credentials().index());
        for known in current.credentials().values() {
            if let Some(secret) = &known.secret {
                self.tables.retired_keys.remove(&secret.key_id, index);
            }
            let kept = Credential { released: current.is_owed(known), ..Credential::clone(known) };
            self.tables.credentials.put(kept.key(), kept.into(), index);
        }
    }
}
