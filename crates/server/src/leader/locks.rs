//! Releases locks that were not renewed. Renewals are not stored, so a new leader gives each lock a whole TTL.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::time::Instant;
use yurta_model::VariableLock;
use yurta_state::{Op, Refusal};

use super::{LONGEST_SLEEP, RETRY_DELAY, variable_of};
use crate::consensus::Proposal;
use crate::{Server, lock};

/// A namespace and a path.
type Key = (String, String);

/// The clock of each lock.
#[derive(Default)]
pub(crate) struct Leases(Mutex<HashMap<Key, Lease>>);

struct Lease {
    id: String,
    /// From then on it cannot be renewed.
    lapses: Instant,
    /// Until then nobody else gets it, so that its holder has time to notice and stop.
    frees: Instant,
}

impl Lease {
    fn new(held: &VariableLock, now: Instant) -> Self {
        let lapses = now + held.ttl.to_std();
        Self { id: held.id.clone(), lapses, frees: lapses + held.lock_delay.to_std() }
    }
}

impl Leases {
    /// Starts the lock's TTL again, unless it has run out.
    pub(crate) fn renew(&self, key: &Key, held: &VariableLock, now: Instant) -> Result<(), Refusal> {
        let mut leases = lock(&self.0);
        if leases.get(key).is_some_and(|lease| lease.id == held.id && lease.lapses <= now) {
            let reason = format!("the lock on variable {:?} has expired: acquire it after its delay", key.1);
            return Err(Refusal::Conflict(reason));
        }
        leases.insert(key.clone(), Lease::new(held, now));
        Ok(())
    }

    /// Another leader may renew a lock meanwhile, so no clock outlasts a reign.
    pub(super) fn forget(&self) {
        lock(&self.0).clear();
    }

    /// Follows the state: a new lock's clock starts, and a known one's runs on.
    fn follow(&self, key: Key, held: Option<&VariableLock>, now: Instant) {
        let mut leases = lock(&self.0);
        match held {
            Some(held) if leases.get(&key).is_some_and(|lease| lease.id == held.id) => {}
            Some(held) => drop(leases.insert(key, Lease::new(held, now))),
            None => drop(leases.remove(&key)),
        }
    }

    /// The releases that are due. Each falls due again shortly, unless the state shows that it took effect.
    fn due(&self, now: Instant) -> Vec<Op> {
        let mut leases = lock(&self.0);
        let due = leases.iter_mut().filter(|(_, lease)| lease.frees <= now).map(|(key, lease)| {
            lease.frees = now + RETRY_DELAY.to_std();
            Op::ReleaseLock { namespace: key.0.clone(), path: key.1.clone(), lock_id: lease.id.clone() }
        });
        due.collect()
    }
}

pub(super) async fn run(server: &Server) {
    let (leases, written) = (&server.0.leases, server.0.view.feed(variable_of));
    leases.forget();
    for variable in server.snapshot().variables().values().filter(|variable| variable.meta.lock.is_some()) {
        leases.follow(variable.key(), variable.meta.lock.as_ref(), Instant::now());
    }
    loop {
        let next = lock(&leases.0).values().map(|lease| lease.frees).min();
        tokio::select! {
            () = written.changed() => {}
            () = tokio::time::sleep_until(next.unwrap_or_else(|| Instant::now() + LONGEST_SLEEP)) => {}
        }
        let (mut keys, now) = (written.take(), Instant::now());
        // A renewal that raced with a release may have left the clock of a lock that is gone.
        keys.extend(
            lock(&leases.0).iter().filter(|(_, lease)| lease.frees <= now).map(|(key, _)| key.clone()),
        );
        let state = server.snapshot();
        for key in keys {
            let held = state.variables().get(&key).and_then(|variable| variable.meta.lock.as_ref());
            leases.follow(key, held, now);
        }
        let releases = leases.due(now).into_iter().map(Proposal::new).collect();
        for error in server.0.consensus.propose(releases).await.into_iter().filter_map(Result::err) {
            tracing::debug!(%error, "an expired lock could not be released");
        }
    }
}

#[cfg(test)]
mod tests {
    use yurta_job::Duration;

    use super::*;

    #[test]
    fn a_lock_lapses_after_its_ttl_and_is_freed_after_its_delay() {
        let (leases, key, start) = (Leases::default(), Key::default(), Instant::now());
        let at = |seconds| start + std::time::Duration::from_secs(seconds);
        let held =
            VariableLock { id: "a".into(), ttl: Duration::from_secs(10), lock_delay: Duration::from_secs(5) };
        leases.follow(key.clone(), Some(&held), at(0));
        assert_eq!(leases.renew(&key, &held, at(9)), Ok(()));
        leases.follow(key.clone(), Some(&held), at(18));
        assert!(leases.renew(&key, &held, at(19)).is_err());
        assert_eq!([23, 24, 24, 25].map(|time| leases.due(at(time)).len()), [0, 1, 0, 1]);
        leases.follow(key, None, at(25));
        assert!(leases.due(at(99)).is_empty());
    }
}
