//! When a secret from Vault is renewed, and when it is fetched anew.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use yurta_model::Timestamp;

/// Ten years. It keeps sums of times far from their limits.
const LONGEST: u64 = 315_360_000;

/// How a secret stands in time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Term {
    /// When it stops working, if it does.
    pub(super) expiry: Option<Timestamp>,
    pub(super) replace_at: Timestamp,
    /// Always before `replace_at`.
    pub(super) renew_at: Option<Timestamp>,
}

fn span(seconds: u64) -> yurta_job::Duration {
    Duration::from_secs(seconds.min(LONGEST)).into()
}

fn part(whole: yurta_job::Duration, share: f64) -> yurta_job::Duration {
    whole.to_std().mul_f64(share).into()
}

/// The part of a reply that holds its lease, if it has one. A token's lease is beside the token.
pub(super) fn lease_in(reply: &Value) -> Option<&Value> {
    let is_leased = reply["lease_id"].as_str().is_some_and(|id| !id.is_empty());
    Some(&reply["auth"]).filter(|auth| auth.is_object()).or(is_leased.then_some(reply))
}

impl Term {
    /// For stored keys and values, which only a person changes. KV v1 may ask for an earlier look.
    pub(super) fn of_stored(reply: &Value, now: Timestamp, refresh: Duration) -> Self {
        let asked = reply["lease_duration"].as_u64().filter(|seconds| *seconds > 0);
        Self::until(now + asked.map_or(refresh, |it| Duration::from_secs(it).min(refresh)).into())
    }

    /// For whatever else Vault makes. `jitter`, from 0 to 1, keeps allocations from all changing at once.
    pub(super) fn of_issued(reply: &Value, now: Timestamp, refresh: Duration, jitter: f64) -> Self {
        let seconds = |json: &Value| json.as_u64().filter(|seconds| *seconds > 0);
        let (lease, data) = (lease_in(reply), &reply["data"]);
        let certified = data["expiration"].as_i64().filter(|_| data["certificate"].is_string());
        let certified =
            certified.map(|end| end.saturating_sub(now.to_jiff().as_second()).max(1).unsigned_abs());
        let life = seconds(&lease.unwrap_or(reply)["lease_duration"]).or(certified);
        let is_rotated = data.get("rotation_period").or(data.get("rotation_schedule")).is_some();
        match (life, data["ttl"].as_u64()) {
            // The password of a static role changes at a time of Vault's choosing, and is read just after.
            (None, Some(left)) if is_rotated => Self::until(now + span(left.saturating_add(1))),
            (None, _) => Self::until(now + refresh.into()),
            (Some(life), _) => {
                let is_renewable = lease.is_some_and(|lease| lease["renewable"] == true);
                Self::leased(now, span(life), part(span(life), 0.1 + 0.1 * jitter), is_renewable)
            }
        }
    }

    /// After a renewal. Once renewals no longer move the expiry, the time to replace it draws near by itself.
    pub(super) fn renewed(self, now: Timestamp, life: Duration, is_renewable: bool) -> Self {
        let margin = self.expiry.unwrap_or(self.replace_at) - self.replace_at;
        Self::leased(now, span(life.as_secs()), margin, is_renewable)
    }

    fn leased(
        now: Timestamp,
        life: yurta_job::Duration,
        margin: yurta_job::Duration,
        is_renewable: bool,
    ) -> Self {
        let (replace_at, halfway) = (now + life - margin, now + part(life, 0.5));
        let renew_at = (is_renewable && halfway < replace_at).then_some(halfway);
        Self { expiry: Some(now + life), replace_at, renew_at }
    }

    fn until(replace_at: Timestamp) -> Self {
        Self { expiry: None, replace_at, renew_at: None }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const REFRESH: Duration = Duration::from_secs(300);

    fn at(second: u64) -> Timestamp {
        Timestamp(0) + span(second)
    }

    #[test]
    fn a_secret_is_replaced_before_it_stops_working() {
        for (reply, replace_at, renew_at) in [
            (json!({"lease_id": "a", "lease_duration": 100, "renewable": true}), 90, Some(50)),
            (json!({"lease_id": "a", "lease_duration": 100}), 90, None),
            (json!({"auth": {"lease_duration": 10, "renewable": true}}), 9, Some(5)),
            (json!({"data": {"certificate": "c", "expiration": 1000}}), 900, None),
            (json!({"data": {"rotation_period": 60, "ttl": 7}}), 8, None),
            (json!({"data": {"ttl": 7}}), 300, None),
            (Value::Null, 300, None),
        ] {
            let term = Term::of_issued(&reply, at(0), REFRESH, 0.0);
            assert_eq!((term.replace_at, term.renew_at), (at(replace_at), renew_at.map(at)), "{reply}");
        }
    }

    #[test]
    fn a_lease_at_its_greatest_age_is_renewed_no_further() {
        let reply = json!({"lease_id": "a", "lease_duration": 100, "renewable": true});
        let (mut term, mut renewals) = (Term::of_issued(&reply, at(0), REFRESH, 0.0), 0);
        while let Some(now) = term.renew_at {
            (term, renewals) =
                (term.renewed(now, (at(180) - now).min(span(100)).to_std(), true), renewals + 1);
        }
        assert_eq!((term.replace_at, term.expiry, renewals), (at(170), Some(at(180)), 4));
    }

    #[test]
    fn a_stored_secret_is_read_again_within_the_refresh_time() {
        let next = |lease: u64| Term::of_stored(&json!({"lease_duration": lease}), at(0), REFRESH).replace_at;
        assert_eq!([0, 10, u64::MAX].map(next), [at(300), at(10), at(300)]);
    }
}
