//! Holds a page back until it has changed.
//!
//! A page carries a stamp of what it has read. Its script asks for the page again with that stamp, and the answer
//! waits on blocking queries for the same things.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use yurta_model::Index;

use crate::layout::Outcome;
use crate::link::Link;
use crate::routes;
use crate::visit::Visit;

const STAMP_HEADER: &str = "x-yurta-stamp";
/// Below the idle limit of common proxies. It also keeps ages such as "2 min ago" true.
const LONGEST_WAIT: Duration = Duration::from_secs(25);
/// For a page that has read something which no query can wait for.
const POLL: Duration = Duration::from_secs(3);

/// The routes that a page has read, each with its index if it has one.
#[derive(Default)]
pub(crate) struct Watches(Mutex<Vec<(Link, Option<Index>)>>);

impl Watches {
    pub(crate) fn add(&self, route: Link, index: Option<Index>) {
        self.lock().push((route, index));
    }

    /// Has the page read again every few seconds.
    pub(crate) fn poll(&self) {
        self.add(Link::default(), None);
    }

    /// Keeps the page as it is.
    pub(crate) fn clear(&self) {
        self.lock().clear();
    }

    /// `None` for a page that does not follow anything.
    pub(crate) fn stamp(&self) -> Option<String> {
        let mut read: Vec<_> = self.lock().iter().map(|(route, index)| (route.to_string(), *index)).collect();
        read.sort();
        let mut hasher = DefaultHasher::new();
        read.hash(&mut hasher);
        (!read.is_empty()).then(|| format!("{:x}", hasher.finish()))
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(Link, Option<Index>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) async fn answer(visit: &Visit) -> Outcome {
    let outcome = routes::answer(visit).await;
    let seen = visit.head.headers.get(STAMP_HEADER).filter(|_| !visit.is_post() && outcome.is_ok());
    if seen.zip(visit.api.watches.stamp()).is_none_or(|(seen, stamp)| *seen != stamp) {
        return outcome;
    }
    drop(outcome);
    let watches = std::mem::take(&mut *visit.api.watches.lock());
    let wait = |(route, index): (Link, Option<Index>)| async move {
        match index {
            // If it fails, so will the page.
            Some(index) => drop(visit.api.open(&route.with("index", index)).await),
            None => tokio::time::sleep(POLL).await,
        }
    };
    let mut changes: FuturesUnordered<_> = watches.into_iter().map(wait).collect();
    let _ = tokio::time::timeout(LONGEST_WAIT, changes.next()).await;
    drop(changes);
    routes::answer(visit).await
}
