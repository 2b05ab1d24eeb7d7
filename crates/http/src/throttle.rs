//! Keeps one client from taking all of what is costly: logins, and the parsing of job files.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use tokio::sync::OwnedMutexGuard;

use crate::error::{ApiError, Result};

const MINUTE: Duration = Duration::from_secs(60);

/// The address that a request came from. All tasks' sockets count as one client, which has none.
type Client = Option<IpAddr>;

/// What each client has used lately.
#[derive(Default)]
pub(crate) struct Throttle(Mutex<Table>);

#[derive(Default)]
struct Table {
    clients: HashMap<Client, Usage>,
    sweep_at: usize,
}

struct Usage {
    /// Each login moves this on by its share of a minute. It may be a minute ahead at most.
    paid_until: Instant,
    parsing: Arc<tokio::sync::Mutex<()>>,
}

impl Throttle {
    /// Counts a login. A client may make `per_minute` at once, and regains them evenly over a minute.
    pub(crate) fn count_login(&self, client: Client, per_minute: u32, now: Instant) -> Result<()> {
        let mut table = self.lock();
        let usage = table.usage(client, now);
        let paid_until = usage.paid_until.max(now) + MINUTE / per_minute.max(1);
        let wait = paid_until.saturating_duration_since(now + MINUTE);
        if wait.is_zero() {
            usage.paid_until = paid_until;
            return Ok(());
        }
        let message = format!(
            "too many attempts to log in from your address: try again in {} s, or raise \
             limits.logins_per_minute_per_client, which is {per_minute}",
            wait.as_millis().div_ceil(1000)
        );
        Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, message))
    }

    /// Waits until the client's earlier parses have ended, so that it never occupies more than one worker.
    pub(crate) async fn turn_to_parse(&self, client: Client) -> OwnedMutexGuard<()> {
        let parsing = Arc::clone(&self.lock().usage(client, Instant::now()).parsing);
        parsing.lock_owned().await
    }

    fn lock(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    /// Forgets the clients that owe nothing whenever the table has doubled.
    fn usage(&mut self, client: Client, now: Instant) -> &mut Usage {
        if self.clients.len() >= self.sweep_at {
            self.clients.retain(|_, usage| usage.paid_until > now || Arc::strong_count(&usage.parsing) > 1);
            self.sweep_at = 2 * self.clients.len() + 64;
        }
        self.clients.entry(client).or_insert_with(|| Usage { paid_until: now, parsing: Arc::default() })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn client(number: u32) -> Client {
        Some(IpAddr::from(number.to_be_bytes()))
    }

    #[test]
    fn logins_are_regained_evenly_and_refusals_cost_nothing() {
        let (throttle, start) = (Throttle::default(), Instant::now());
        let admitted = |number, second| {
            let now = start + Duration::from_secs(second);
            (0..10).filter(|_| throttle.count_login(client(number), 3, now).is_ok()).count()
        };
        assert_eq!([0, 19, 20, 60, 1000].map(|second| admitted(1, second)), [3, 0, 1, 2, 3]);
        assert_eq!(admitted(2, 1000), 3);
    }

    #[test]
    fn parses_take_turns_and_only_idle_clients_are_forgotten() {
        let (throttle, start) = (Throttle::default(), Instant::now());
        let turn = |number| throttle.turn_to_parse(client(number)).now_or_never();
        let held = turn(0).unwrap();
        for number in 1..1000 {
            throttle.count_login(client(number), 1, start + number * MINUTE).unwrap();
        }
        assert!(throttle.lock().clients.len() < 100);
        assert!(turn(0).is_none() && turn(1).is_some());
        drop(held);
        assert!(turn(0).is_some());
    }
}
