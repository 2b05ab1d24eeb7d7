//! Reads of the cluster's state, which wait for a change when given an `index`.

use std::sync::Arc;

use axum::http::HeaderValue;
use axum::response::IntoResponse;
use yurta_model::Index;
use yurta_server::Topic;
use yurta_state::State;

use crate::call::{Call, Reply, with_index};
use crate::error::Result;

/// Sums up what a route reads, far more cheaply than its reply could be made.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    index: Index,
    /// Removing a row leaves no index behind, so it shows only here.
    rows: usize,
}

impl Stamp {
    /// The stamp of rows with these modify indexes. With no rows, the table's index says when one was last
    /// removed.
    pub(crate) fn of(indexes: impl IntoIterator<Item = Index>, table: Index) -> Self {
        let (latest, rows) =
            indexes.into_iter().fold((None, 0), |(max, rows), at| (max.max(Some(at)), rows + 1));
        Self { index: latest.unwrap_or(table), rows }
    }
}

/// The stamp of a whole table.
impl From<Index> for Stamp {
    fn from(index: Index) -> Self {
        Self { index, rows: 0 }
    }
}

impl Call {
    /// Answers with `reply`, once `stamp` is past the request's `index`. Only `topics` wake it.
    pub(crate) async fn read(
        mut self,
        topics: impl IntoIterator<Item = Topic>,
        stamp: impl Fn(&State) -> Stamp,
        reply: impl FnOnce(&Call, &State) -> Reply,
    ) -> Reply {
        let (state, index) = self.wait(topics, stamp).await?;
        self.stamped(reply(&self, &state), index)
    }

    /// As [`read`](Self::read), for a reply that grows with the cluster.
    pub(crate) async fn read_many(
        mut self,
        topics: impl IntoIterator<Item = Topic>,
        stamp: impl Fn(&State) -> Stamp,
        reply: impl FnOnce(&Call, &State) -> Reply + Send + 'static,
    ) -> Reply {
        let (state, index) = self.wait(topics, stamp).await?;
        let api = Arc::clone(&self.api);
        api.workers.for_list(move || self.stamped(reply(&self, &state), index)).await
    }

    async fn wait(
        &mut self,
        topics: impl IntoIterator<Item = Topic>,
        stamp: impl Fn(&State) -> Stamp,
    ) -> Result<(Arc<State>, Index)> {
        let server = self.server()?.clone();
        let (seen, wait) = (self.query.number::<Index>("index")?.unwrap_or(0), self.query.wait()?);
        let mut watch = (seen > 0).then(|| server.watch(topics));
        // Jitter spreads out the return of queries that began together.
        let deadline = tokio::time::Instant::now() + wait + (wait / 16).mul_f64(rand::random());
        // A leader that is cut off sees no more changes, so its callers had better ask again.
        let mut deposed = std::pin::pin!(server.end_of_lead());
        let mut rows_at_first = None;
        loop {
            let state = server.snapshot();
            let Stamp { index, rows } = stamp(&state);
            let index = if *rows_at_first.get_or_insert(rows) > rows {
                state.index()
            } else {
                index.max(state.restored_index()).max(1)
            };
            let Some(changes) = watch.as_mut().filter(|_| index <= seen) else { return Ok((state, index)) };
            // A snapshot held through the wait would keep alive all that later writes replace.
            drop(state);
            let changed = tokio::select! {
                _ = changes.changed() => true,
                () = self.caller.outdated() => true,
                () = tokio::time::sleep_until(deadline) => false,
                () = &mut deposed => false,
                () = self.api.shutdown.cancelled() => false,
            };
            self.readmit()?;
            if !changed {
                watch = None;
            }
        }
    }

    /// Even a 404 carries an index, so that a caller can wait for the object to appear.
    pub(crate) fn stamped(&self, reply: Reply, index: Index) -> Reply {
        let mut response = with_index(reply.into_response(), index);
        let known_leader = if self.server()?.leader().is_some() { "true" } else { "false" };
        response.headers_mut().insert("x-nomad-knownleader", HeaderValue::from_static(known_leader));
        let last_contact = u64::try_from(self.server()?.last_contact().as_millis()).unwrap_or(u64::MAX);
        response.headers_mut().insert("x-nomad-lastcontact", last_contact.into());
        Ok(response)
    }
}
