//! Raft, the keyring and the leader's loops.
//!
//! A [`Server`] turns each write into a command in a replicated log, applies the log to a
//! [`State`](yurta_state::State), and publishes that state to readers. While it leads, its loops carry out what
//! the scheduler decides. They keep nothing that the state cannot give back, so a restart or a new leader is the
//! ordinary path.

pub mod admission;
mod ambient;
mod authority;
mod autopilot;
mod backup;
mod consensus;
mod error;
mod events;
mod keyring;
mod leader;
mod ledger;
mod members;
mod nodes;
mod peers;
mod regions;
mod server;
#[cfg(test)]
mod simulation;
mod storage;
#[cfg(test)]
mod tests;
mod topic;
mod variables;
mod view;
mod workloads;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use authority::{AuthError, Identity, Principal};
pub use backup::BackupError;
pub use error::{Fatal, StartError, StorageError, WriteError};
pub use events::{Event, EventError, EventFilter, Events, Row, Subscription};
pub use keyring::KeyringError;
pub use members::Joined;
pub use regions::Scope;
pub use server::{Server, TunnelKind};
pub use topic::Topic;
pub use variables::VariableError;
pub use view::Watch;
pub use workloads::IdentityError;

/// Nothing here leaves its data half changed under a lock, so a panic elsewhere need not spread through one.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs work that blocks or takes long, without holding up the async threads. A panic becomes an error.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> std::io::Result<T> {
    #[cfg(test)]
    if simulation::is_running() {
        return Ok(work());
    }
    Ok(tokio::task::spawn_blocking(work).await?)
}
