//! Writes to the revocation ledger.

use super::Write;
use crate::{Attempt, Change, Credential, CredentialKey, Debt, LedgerOp, Refusal};

impl Write<'_> {
    pub(super) fn apply_ledger(&mut self, op: LedgerOp) -> Result<(), Refusal> {
        match op {
            LedgerOp::Record(credential) => self.record_credential(*credential)?,
            LedgerOp::Release { key, gone: true } => self.drop_credential(key),
            LedgerOp::Release { key, gone: false } => self.edit_credential(key, |it| it.released = true),
            LedgerOp::Attempted(attempts) => attempts.into_iter().for_each(|it| self.note_attempt(it)),
            LedgerOp::Retry(keys) => keys.into_iter().for_each(|key| {
                self.edit_credential(key, |Credential { debt, released, .. }| {
                    *released = true;
                    let last_error = std::mem::take(&mut debt.last_error);
                    *debt = Debt { attempts: debt.attempts, last_error, ..Debt::default() };
                });
            }),
            LedgerOp::Forget(key) => self.forget_credential(key)?,
            LedgerOp::Reseal(secrets) => {
                secrets.iter().try_for_each(|(_, secret)| self.check_key(&secret.key_id))?;
                for (key, secret) in secrets {
                    self.edit_credential(key, |credential| credential.secret = Some(secret));
                }
            }
        }
        Ok(())
    }

    /// It takes a credential whose allocation has ended too, as that one needs revoking most of all.
    fn record_credential(&mut self, mut credential: Credential) -> Result<(), Refusal> {
        let key = credential.key();
        if self.state.credentials().get(&key).is_some() {
            self.edit_credential(key, |_| {});
            return Ok(());
        }
        credential.secret.iter().try_for_each(|secret| self.check_key(&secret.key_id))?;
        let siblings = self.state.credentials_of(credential.alloc).filter(|other| !other.released);
        let replaced: Vec<_> = siblings
            .filter(|other| (other.issuer, &other.holder) == (credential.issuer, &credential.holder))
            .map(|other| other.key())
            .collect();
        for key in replaced.into_iter().filter(|_| !credential.released) {
            self.edit_credential(key, |other| other.released = true);
        }
        (credential.create_time, credential.modify_index) = (self.now, self.index);
        self.state.tables.credentials.put(key, credential.into(), self.index);
        self.applied.changes.push(Change::Ledger(key.0));
        Ok(())
    }

    fn note_attempt(&mut self, Attempt { key, seen, debt }: Attempt) {
        if self.state.credentials().get(&key).is_some_and(|known| known.modify_index == seen) {
            match debt {
                // A token that may be half revoked is of no use, even if its allocation comes back.
                Some(debt) => self.edit_credential(key, |it| (it.debt, it.released) = (debt, true)),
                None => self.drop_credential(key),
            }
        }
    }

    fn forget_credential(&mut self, key: CredentialKey) -> Result<(), Refusal> {
        let (alloc, id) = key;
        let known = self.state.credentials().get(&key);
        if !self.state.is_owed(known.ok_or_else(|| Refusal::NotFound(format!("revocation {id}")))?) {
            let reason = format!("the token of entry {id} is in use: stop allocation {alloc} first");
            return Err(Refusal::Invalid(reason));
        }
        self.drop_credential(key);
        Ok(())
    }

    fn edit_credential(&mut self, key: CredentialKey, edit: impl FnOnce(&mut Credential)) {
        if let Some(credential) = self.state.tables.credentials.get_mut(&key, self.index) {
            edit(credential);
            credential.modify_index = self.index;
            self.applied.changes.push(Change::Ledger(key.0));
        }
    }

    fn drop_credential(&mut self, key: CredentialKey) {
        if self.state.tables.credentials.remove(&key, self.index).is_some() {
            self.applied.changes.push(Change::Ledger(key.0));
        }
    }

    /// Refuses to retire a key that a revocation needs.
    pub(super) fn check_ledger_spares(&self, key_id: &str) -> Result<(), Refusal> {
        let mut all = self.state.credentials().values();
        match all.find(|credential| credential.secret.as_ref().is_some_and(|it| it.key_id == key_id)) {
            Some(it) => {
                Err(Refusal::Conflict(format!("the token of ledger entry {} is encrypted with it", it.id)))
            }
            None => Ok(()),
        }
    }
}
