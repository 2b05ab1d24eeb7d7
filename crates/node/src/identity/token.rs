//! A signed identity, and when to replace it.

use serde::{Deserialize, Serialize};
use yurta_job::Duration;
use yurta_model::Timestamp;

/// Keeps a very short `ttl` from flooding the servers.
const SHORTEST_USE: Duration = Duration::from_millis(500);

/// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Token {
    pub(super) jwt: String,
    pub(super) expires: Option<Timestamp>,
    pub(super) renew_at: Option<Timestamp>,
    /// Whether the running task has yet to learn of it.
    pub(super) owed: bool,
}

impl Token {
    /// It is renewed after 45 to 55% of its life, by `jitter` from 0 to 1. Its life is counted on this
    /// machine's clock, which may differ from the server's.
    pub(super) fn new(jwt: String, ttl: Duration, now: Timestamp, jitter: f64) -> Self {
        let ttl = Some(ttl).filter(|ttl| !ttl.is_zero());
        let used =
            |ttl: Duration| Duration::from(ttl.to_std().mul_f64(0.45 + 0.1 * jitter)).max(SHORTEST_USE);
        Self { jwt, expires: ttl.map(|ttl| now + ttl), renew_at: ttl.map(|ttl| now + used(ttl)), owed: false }
    }

    pub(super) fn is_fresh(&self, now: Timestamp) -> bool {
        self.renew_at.is_none_or(|due| now < due)
    }

    pub(super) fn is_valid(&self, now: Timestamp) -> bool {
        self.expires.is_none_or(|end| now < end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_renewed_about_half_way() {
        let at = |second| Timestamp(0) + Duration::from_secs(second);
        for jitter in [0.0, 0.5, 1.0] {
            let token = Token::new(String::new(), Duration::from_secs(100), at(0), jitter);
            assert!(token.is_fresh(at(44)) && !token.is_fresh(at(56)));
            assert!(token.is_valid(at(99)) && !token.is_valid(at(100)));
        }
        assert!(Token::new(String::new(), Duration::ZERO, at(0), 0.0).is_fresh(at(1 << 30)));
    }

    #[test]
    fn what_releases_have_stored_is_read_whole() {
        yurta_testkit::samples::read_as_json::<std::collections::BTreeMap<String, Token>>("identities");
    }
}
