//! Decides what follows an attempt to revoke.

use yurta_job::Duration;
use yurta_model::Timestamp;
use yurta_state::Debt;

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
const GIVE_UP_AFTER: Duration = Duration::from_secs(24 * 3600);
/// The most that jitter adds to a wait, as a share of it.
const JITTER: f64 = 0.25;

/// What an issuer's reply to a revocation means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Gone,
    /// The same request may succeed later.
    Unavailable(String),
    /// It needs a person.
    Refused(String),
}

/// The debt that is left after an answer, if any. `jitter` is from 0 to 1.
pub(super) fn next_step(debt: &Debt, answer: Answer, now: Timestamp, jitter: f64) -> Option<Debt> {
    let since = debt.failing_since.unwrap_or(now);
    let (last_error, next_attempt) = match answer {
        Answer::Gone => return None,
        Answer::Unavailable(reason) if now - since < GIVE_UP_AFTER => {
            (reason, Some(now + wait(debt, jitter)))
        }
        Answer::Unavailable(reason) | Answer::Refused(reason) => (reason, None),
    };
    Some(Debt {
        attempts: debt.attempts.saturating_add(1),
        streak: debt.streak.saturating_add(1),
        failing_since: Some(since),
        last_error,
        next_attempt,
        parked: next_attempt.is_none(),
    })
}

fn wait(debt: &Debt, jitter: f64) -> Duration {
    let doubled = FIRST_WAIT.to_std().saturating_mul(2_u32.saturating_pow(debt.streak));
    doubled.min(LONGEST_WAIT.to_std()).mul_f64(1.0 + JITTER * jitter).into()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn outage() -> Answer {
        Answer::Unavailable("No cluster leader".into())
    }

    #[test]
    fn a_token_that_is_gone_is_settled_and_a_refusal_is_parked_at_once() {
        let after = |answer| next_step(&Debt::default(), answer, Timestamp(0), 0.0);
        assert_eq!(after(Answer::Gone), None);
        let debt = after(Answer::Refused("denied".into())).unwrap();
        assert_eq!(
            (debt.parked, debt.attempts, debt.next_attempt, &*debt.last_error),
            (true, 1, None, "denied")
        );
    }

    #[test]
    fn waits_double_from_a_second_to_an_hour() {
        let seconds = |streak| wait(&Debt { streak, ..Debt::default() }, 0.0).to_std().as_secs();
        assert_eq!([0, 1, 2, 11, 12, u32::MAX].map(seconds), [1, 2, 4, 2048, 3600, 3600]);
    }

    #[test]
    fn any_outage_is_parked_after_a_day_and_few_attempts() {
        for seed in 0..200 {
            let mut rng = StdRng::seed_from_u64(seed);
            let start = Timestamp(rng.random_range(0..i64::MAX / 2));
            let (mut now, mut debt) = (start, Debt::default());
            while !debt.parked {
                debt = next_step(&debt, outage(), now, rng.random()).unwrap();
                assert!(
                    debt.attempts <= 36 && debt.next_attempt.is_none_or(|next| next > now),
                    "seed {seed}"
                );
                now = debt.next_attempt.unwrap_or(now);
            }
            assert!(
                now - start >= GIVE_UP_AFTER && now - start < Duration::from_secs(26 * 3600),
                "seed {seed}"
            );
        }
    }
}
