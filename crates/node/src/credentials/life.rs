//! Decides when a Vault token is renewed, and when it is replaced.

use serde::{Deserialize, Serialize};
use yurta_job::Duration;
use yurta_model::Timestamp;

/// Vault counts in whole seconds, so two answers about the same end may differ by this much.
const SLACK: Duration = Duration::from_millis(1500);

/// How long a token that expires has left. Times are on this machine's clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Life {
    pub(super) expires: Timestamp,
    pub(super) plan: Plan,
    /// When the plan is carried out.
    pub(super) due: Timestamp,
    ttl: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Plan {
    Renew,
    /// It has reached the most that its role allows.
    Replace,
    /// It is left to expire, and only the task's next start gets another.
    Lapse,
}

impl Life {
    /// After a login that was sent at `now`. `jitter` is from 0 to 1.
    pub(super) fn new(ttl: Duration, is_renewed: bool, now: Timestamp, jitter: f64) -> Self {
        Self::with(if is_renewed { Plan::Renew } else { Plan::Lapse }, ttl, now, jitter)
    }

    /// After a renewal that was sent at `now`.
    pub(super) fn renewed(&self, ttl: Duration, now: Timestamp, jitter: f64) -> Self {
        let expires = now + ttl;
        let is_capped = ttl < self.ttl && expires.max(self.expires) - expires.min(self.expires) <= SLACK;
        Self::with(if is_capped { Plan::Replace } else { Plan::Renew }, ttl, now, jitter)
    }

    fn with(plan: Plan, ttl: Duration, now: Timestamp, jitter: f64) -> Self {
        let share = match plan {
            Plan::Renew => 0.4 + 0.1 * jitter,
            Plan::Replace => 0.7 + 0.1 * jitter,
            Plan::Lapse => 1.0,
        };
        Self { expires: now + ttl, plan, due: now + Duration::from(ttl.to_std().mul_f64(share)), ttl }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_token_is_replaced_before_its_limit_and_only_near_it() {
        for seed in 0..500 {
            let mut rng = StdRng::seed_from_u64(seed);
            let period = Duration::from_secs(rng.random_range(30..4000));
            let limit = Timestamp(0) + period + Duration::from_secs(rng.random_range(0..40_000));
            let mut life = Life::new(period, true, Timestamp(0), rng.random());
            while life.plan == Plan::Renew {
                assert!(life.due < life.expires, "seed {seed}");
                let whole_seconds = (limit - life.due).min(period).to_std().as_secs();
                life = life.renewed(Duration::from_secs(whole_seconds as _), life.due, rng.random());
            }
            assert!(life.due < limit && limit - life.due < period, "seed {seed}");
        }
    }

    #[test]
    fn a_role_that_is_given_a_shorter_period_replaces_nothing() {
        let life = Life::new(Duration::from_secs(3600), true, Timestamp(0), 0.0);
        assert_eq!(life.renewed(Duration::from_secs(60), life.due, 0.0).plan, Plan::Renew);
    }
}
