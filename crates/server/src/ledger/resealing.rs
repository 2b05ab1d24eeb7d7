//! Encrypts the tokens that the ledger holds, and moves them off keys that a full rotation has superseded.

use yurta_model::{CredentialId, Variable, VariableMeta};
use yurta_state::{Credential, LedgerOp, Op, SealedVariable};

use crate::{KeyringError, Server};

const ITEM: &str = "token";
const BATCH: usize = 512;

/// No variable has an empty namespace, so a token cannot be opened as one.
pub(super) fn seal(server: &Server, id: CredentialId, token: String) -> Result<SealedVariable, KeyringError> {
    let meta = VariableMeta { path: format!("ledger/{id}"), ..VariableMeta::default() };
    server.seal(&Variable { meta, items: [(ITEM.to_owned(), token)].into() })
}

pub(super) fn open(server: &Server, sealed: &SealedVariable) -> Result<String, KeyringError> {
    server
        .open(sealed)?
        .items
        .remove(ITEM)
        .ok_or_else(|| KeyringError::Undecipherable(sealed.meta.path.clone()))
}

/// A token that cannot be opened stays as it is. Its revocation will be parked, and say why.
pub(crate) async fn reseal(server: &Server) -> Result<(), KeyringError> {
    let (superseded, state) = (server.0.keyring.superseded(), server.snapshot());
    let moved = |credential: &Credential| {
        let old = credential.secret.as_ref().filter(|secret| superseded.contains(&secret.key_id))?;
        Some((credential.key(), seal(server, credential.id, open(server, old).ok()?).ok()?))
    };
    let all: Vec<_> = state.credentials().values().filter_map(|credential| moved(credential)).collect();
    for batch in all.chunks(BATCH) {
        server.write(Op::Ledger(LedgerOp::Reseal(batch.to_vec()))).await?;
    }
    Ok(())
}
