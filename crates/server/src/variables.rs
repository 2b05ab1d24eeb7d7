//! Writes to variables, and their locks.

use tokio::time::Instant;
use uuid::Uuid;
use yurta_job::Duration;
use yurta_model::{Index, Variable, VariableLock, VariableMeta};
use yurta_state::{Op, Refusal};

use crate::{KeyringError, Server, WriteError};

const DEFAULT_LOCK_TIME: Duration = Duration::from_secs(15);
const SHORTEST_TTL: Duration = Duration::from_secs(10);
const LONGEST_LOCK_TIME: Duration = Duration::from_secs(24 * 3600);

/// Why a variable was not written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VariableError {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Keyring(#[from] KeyringError),
}

impl From<Refusal> for VariableError {
    fn from(refusal: Refusal) -> Self {
        Self::Write(refusal.into())
    }
}

impl Server {
    /// Stores a variable and returns it as stored. If it is locked, `variable` must bring the lock's ID.
    pub async fn put_variable(
        &self,
        variable: &Variable,
        cas: Option<Index>,
    ) -> Result<Variable, VariableError> {
        self.store(Op::PutVariable { variable: self.seal(variable)?.into(), expect_index: cas }).await
    }

    /// Removes a variable, if there is one. If it is locked, that takes the lock's ID.
    pub async fn delete_variable(
        &self,
        namespace: &str,
        path: &str,
        cas: Option<Index>,
        lock_id: Option<&str>,
    ) -> Result<Index, VariableError> {
        let (namespace, path, lock_id) = (namespace.into(), path.into(), lock_id.map(Into::into));
        Ok(self.write(Op::DeleteVariable { namespace, path, expect_index: cas, lock_id }).await?.index)
    }

    /// Locks a variable, making it if need be. Without items it keeps those that it has. For the lock's holder
    /// this is a write and a renewal.
    pub async fn acquire_lock(
        &self,
        variable: &Variable,
        cas: Option<Index>,
    ) -> Result<Variable, VariableError> {
        let mut sealed = self.seal(variable)?;
        let (key, wanted) = (sealed.key(), variable.meta.lock.clone().unwrap_or_default());
        sealed.meta.lock = Some(match self.snapshot().held_lock(&key, &wanted.id) {
            Ok(held) => {
                check_unchanged(held, &wanted)?;
                self.0.leases.renew(&key, held, Instant::now())?;
                held.clone()
            }
            Err(_) => new_lock(&wanted)?,
        });
        let keep_items = variable.items.is_empty();
        self.store(Op::AcquireLock { variable: sealed.into(), expect_index: cas, keep_items }).await
    }

    /// Starts a lock's TTL again, unless it has run out.
    pub fn renew_lock(
        &self,
        namespace: &str,
        path: &str,
        lock_id: &str,
    ) -> Result<VariableMeta, VariableError> {
        let (key, state) = ((namespace.to_owned(), path.to_owned()), self.snapshot());
        self.0.leases.renew(&key, state.held_lock(&key, lock_id)?, Instant::now())?;
        Ok(state.variables().get(&key).map(|variable| variable.meta.clone()).unwrap_or_default())
    }

    /// Unlocks a variable at once, and keeps its items.
    pub async fn release_lock(
        &self,
        namespace: &str,
        path: &str,
        lock_id: &str,
    ) -> Result<Variable, VariableError> {
        self.store(Op::ReleaseLock {
            namespace: namespace.into(),
            path: path.into(),
            lock_id: lock_id.into(),
        })
        .await
    }

    async fn store(&self, op: Op) -> Result<Variable, VariableError> {
        let stored = self.write(op).await?.variable;
        Ok(self.open(&*stored.ok_or_else(|| WriteError::Unknown("it stored no variable".into()))?)?)
    }
}

/// The ID is always the server's choice, so that nobody can guess one.
fn new_lock(wanted: &VariableLock) -> Result<VariableLock, Refusal> {
    let checked = |name: &str, given: Duration, least: Duration| match given {
        _ if given == Duration::default() => Ok(DEFAULT_LOCK_TIME),
        _ if (least..=LONGEST_LOCK_TIME).contains(&given) => Ok(given),
        _ => Err(Refusal::Invalid(format!(
            "a lock's {name} must be between {least} and {LONGEST_LOCK_TIME}, not {given}"
        ))),
    };
    Ok(VariableLock {
        id: Uuid::new_v4().to_string(),
        ttl: checked("TTL", wanted.ttl, SHORTEST_TTL)?,
        lock_delay: checked("LockDelay", wanted.lock_delay, Duration::default())?,
    })
}

fn check_unchanged(held: &VariableLock, wanted: &VariableLock) -> Result<(), Refusal> {
    let same = |held, wanted| wanted == Duration::default() || wanted == held;
    if same(held.ttl, wanted.ttl) && same(held.lock_delay, wanted.lock_delay) {
        return Ok(());
    }
    Err(Refusal::Invalid(
        "a lock's TTL and LockDelay cannot change while it is held: release it first".into(),
    ))
}
