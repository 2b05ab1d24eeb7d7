//! Moves variables off the keys that a full rotation has superseded.
//!
//! What is left to do follows from the keyring and the state, so after a crash it simply goes on.

use std::collections::BTreeSet;

use yurta_state::{Op, SealedVariable};

use super::{RETRY_DELAY, variable_of};
use crate::keyring::Keyring;
use crate::{KeyringError, Server};

/// A variable has up to 64 KiB, so one write stays within a few megabytes.
const BATCH: usize = 64;

pub(super) async fn run(server: &Server) {
    // A write that was sealed just before a rotation may commit after the sweep.
    let written = server.0.view.feed(variable_of);
    let mut only = None;
    loop {
        if let Err(error) = reseal(server, only.take()).await {
            tracing::warn!(%error, "variables could not be moved to the active key");
            tokio::time::sleep(RETRY_DELAY.to_std()).await;
            continue;
        }
        tokio::select! {
            () = server.0.keyring.rotated.notified() => {}
            () = written.changed() => only = Some(written.take()),
        }
    }
}

async fn reseal(server: &Server, only: Option<BTreeSet<(String, String)>>) -> Result<(), KeyringError> {
    let superseded = server.0.keyring.superseded();
    if superseded.is_empty() {
        return Ok(());
    }
    if only.is_none() {
        crate::ledger::reseal(server).await?;
    }
    let state = server.snapshot();
    let mut stale: Vec<_> = match only {
        Some(keys) => keys.iter().filter_map(|key| state.variables().get(key)).cloned().collect(),
        None => state.variables().values().cloned().collect(),
    };
    stale.retain(|sealed| superseded.contains(&sealed.key_id));
    for batch in stale.chunks(BATCH).map(<[_]>::to_vec) {
        let moved =
            server.with_keyring(move |keys| Ok(batch.iter().filter_map(|old| moved(keys, old)).collect()));
        server.write(Op::ResealVariables(moved.await?)).await?;
    }
    Ok(())
}

/// One damaged variable must not hold up the rest.
fn moved(keyring: &Keyring, sealed: &SealedVariable) -> Option<SealedVariable> {
    let moved = keyring.open(sealed).and_then(|variable| keyring.seal(&variable));
    moved.inspect_err(|error| tracing::warn!(%error, "a variable stays under its old key")).ok()
}
