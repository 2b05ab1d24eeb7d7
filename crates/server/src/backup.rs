//! Saves the state and its keys as a file for operators, and restores such a file through the log.

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use yurta_backup::{Meta, Origin};
use yurta_model::{Index, Timestamp};
use yurta_state::{ClusterOp, Op, Refusal, State};

use crate::keyring::{KeyBundle, Keyring};
use crate::{KeyringError, Server, WriteError, off_thread};

/// Small enough for one entry to commit well within a write's deadline.
const PART_BYTES: usize = 1 << 20;
/// A restore whose caller hangs up ends without a word, so its parts have to be looked for.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

type Contents = yurta_backup::Contents<KeyBundle>;

/// Why a snapshot was not saved or restored.
#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Keyring(#[from] KeyringError),
    #[error("the snapshot could not be processed: {0}")]
    Failed(String),
}

fn failed(cause: impl Display) -> BackupError {
    BackupError::Failed(cause.to_string())
}

fn refused(reason: impl Display) -> BackupError {
    WriteError::Refused(Refusal::Invalid(reason.to_string())).into()
}

impl Server {
    /// The whole state as a file, and the index that it is of. The file holds every secret of the cluster.
    pub async fn save_snapshot(&self) -> Result<(Vec<u8>, Index), BackupError> {
        let (state, now, term) = (self.snapshot(), Timestamp::now(), self.0.consensus.term());
        // After the state, so that no key which it needs is missing.
        let keys = self.0.keyring.bundle(&state).without_removals();
        let origin = Origin {
            format: yurta_backup::FORMAT,
            build: env!("CARGO_PKG_VERSION").into(),
            region: self.0.config.region.clone(),
            create_time: now,
            counts: counts(&state).map(|(kind, count)| (kind.to_owned(), count)).into(),
            redacted: false,
        };
        let save = move || {
            let (index, mut encoded) = (state.index(), Vec::new());
            state.encode(&mut encoded).map_err(failed)?;
            let contents = rmp_serde::to_vec_named(&Contents { keys: Some(keys), state: encoded.into() })
                .map_err(failed)?;
            if contents.len() >= yurta_backup::MAX_BYTES - PART_BYTES {
                return Err(failed("the state is too large to be restored: run `system gc` first"));
            }
            let id = format!("{term}-{index}-{}", now.0 / 1_000_000);
            let meta = Meta { version: 1, id, index, term, size: contents.len(), yurta: Some(origin) };
            Ok((yurta_backup::pack(&meta, &contents).map_err(failed)?, index))
        };
        off_thread(save).await.map_err(failed)?
    }

    /// On the leader, replaces the state of every server with that of a file, in one step at the end. The
    /// servers, their keys and the revocation ledger's entries stay.
    pub async fn restore_snapshot(&self, file: Bytes) -> Result<Index, BackupError> {
        let (region, keyring) = (self.0.config.region.clone(), self.0.keyring.clone());
        let Contents { keys, state } =
            off_thread(move || read(&file, &region, &keyring)).await.map_err(failed)??;
        if let Some(keys) = keys {
            let absorb = |keyring: &Keyring| keyring.absorb(keys.without_removals(), false);
            self.with_keyring(|keyring| {
                absorb(keyring).map_err(|error| KeyringError::Failed(error.to_string()))
            })
            .await?;
        }
        let _restoring = self.0.restoring.lock().await;
        let (upload, parts) = (rand::random(), state.len().div_ceil(PART_BYTES));
        for (part, bytes) in state.chunks(PART_BYTES).map(|chunk| state.slice_ref(chunk)).enumerate() {
            self.write(Op::Cluster(ClusterOp::Upload { upload, part, bytes })).await?;
        }
        let index = self.write(Op::Cluster(ClusterOp::Restore { upload, parts })).await?.index;
        self.0.consensus.review_reign();
        tracing::warn!(index, "restored a snapshot");
        Ok(index)
    }

    /// Takes the parts of an interrupted restore out of the state, by means of an empty first part.
    pub(crate) async fn discard_abandoned_upload(&self) -> Result<(), WriteError> {
        let _restoring = self.0.restoring.lock().await;
        if self.snapshot().has_upload() {
            self.write(Op::Cluster(ClusterOp::Upload { upload: 0, part: 0, bytes: Bytes::new() })).await?;
        }
        Ok(())
    }
}

/// The leader's loop that keeps abandoned parts out of every server's memory and snapshots.
pub(crate) async fn sweep_uploads(server: &Server) {
    loop {
        if let Err(error) = server.discard_abandoned_upload().await {
            tracing::debug!(%error, "the parts of an interrupted restore could not be discarded");
        }
        tokio::time::sleep(SWEEP_INTERVAL).await;
    }
}

/// Checks all that can be checked before anything is written.
fn read(file: &[u8], region: &str, keyring: &Keyring) -> Result<Contents, BackupError> {
    let (meta, contents) = yurta_backup::unpack(file).map_err(refused)?;
    let saved_in = &meta.readable().map_err(refused)?.region;
    if saved_in != region {
        return Err(refused(format_args!(
            "the snapshot is of region {saved_in:?}, and this cluster of {region:?}"
        )));
    }
    let contents = Contents::decode(&contents).map_err(refused)?;
    let state = State::decode(&mut &*contents.state).map_err(|_| refused(yurta_backup::Error::Unreadable))?;
    if contents.keys.is_none()
        && let Some(variable) = state.variables().values().find(|variable| !keyring.has(&variable.key_id))
    {
        return Err(refused(format_args!(
            "the snapshot is redacted, and its variables need the key {}, which this cluster lacks: \
             restore a snapshot that has its keys",
            variable.key_id
        )));
    }
    Ok(contents)
}

fn counts(state: &State) -> [(&'static str, usize); 12] {
    [
        ("Job", state.jobs().len()),
        ("Alloc", state.allocs().len()),
        ("Eval", state.evals().len()),
        ("Deployment", state.deployments().len()),
        ("Node", state.nodes().len()),
        ("NodePool", state.node_pools().len()),
        ("Namespace", state.namespaces().len()),
        ("Variable", state.variables().len()),
        ("ServiceRegistration", state.services().len()),
        ("ACLPolicy", state.acl().policies.len()),
        ("ACLToken", state.acl().tokens.len()),
        ("Revocation", state.credentials().len()),
    ]
}
