//! Counts the open connections of the API, by address and in all.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};

use rustix::process::{Resource, getrlimit};

const MAX_BEING_REFUSED: usize = 128;

/// The connections of all listeners.
pub(crate) struct Clients {
    each: usize,
    in_all: usize,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    /// Those that are being refused count under `None`.
    by_address: HashMap<Option<IpAddr>, usize>,
    in_all: usize,
}

/// One counted connection.
pub(crate) struct Seat(Arc<Clients>, Option<IpAddr>);

/// Why a connection gets no seat.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Full {
    #[error(
        "the address has too many connections open: close some, or raise limits.http_max_conns_per_client"
    )]
    Address,
    #[error(
        "connections take half of the files that the agent may open: raise its LimitNOFILE or `ulimit -Hn`"
    )]
    Agent,
}

impl Clients {
    /// With a `limit` for each address, all together get half of the process's files. Its log and tasks need the rest.
    pub(crate) fn new(limit: Option<usize>) -> Arc<Self> {
        let files = limit.and(getrlimit(Resource::Nofile).current);
        Self::within(limit, files.and_then(|files| usize::try_from(files / 2).ok()))
    }

    fn within(each: Option<usize>, in_all: Option<usize>) -> Arc<Self> {
        let [each, in_all] = [each, in_all].map(|limit| limit.unwrap_or(usize::MAX));
        Arc::new(Self { each, in_all, open: Mutex::default() })
    }

    pub(crate) fn seat(self: &Arc<Self>, client: IpAddr) -> Result<Seat, Full> {
        self.take(Some(client), self.each, self.in_all)
    }

    pub(crate) fn seat_for_refusal(self: &Arc<Self>) -> Result<Seat, Full> {
        self.take(None, MAX_BEING_REFUSED, usize::MAX)
    }

    fn take(self: &Arc<Self>, client: Option<IpAddr>, each: usize, in_all: usize) -> Result<Seat, Full> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if open.in_all >= in_all {
            return Err(Full::Agent);
        }
        *Some(open.by_address.entry(client).or_default())
            .filter(|count| **count < each)
            .ok_or(Full::Address)? += 1;
        open.in_all += 1;
        Ok(Seat(Arc::clone(self), client))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut open = self.0.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.in_all -= 1;
        if let Some(count) = open.by_address.remove(&self.1).filter(|count| *count > 1) {
            open.by_address.insert(self.1, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_addresses_together_are_limited_too() {
        let clients = Clients::within(Some(1), Some(2));
        let seat = |last| clients.seat(IpAddr::from([127, 0, 0, last]));
        let first = seat(1).unwrap();
        assert_eq!(seat(1).err(), Some(Full::Address));
        let _second = seat(2).unwrap();
        assert_eq!(seat(3).err(), Some(Full::Agent));
        assert!(clients.seat_for_refusal().is_ok());
        drop(first);
        assert!(seat(3).is_ok());
    }
}
