//! Replies that go on until the caller leaves.

use std::time::Duration;

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};

use crate::call::Call;

/// Keeps proxies from closing a stream that is only quiet, and lets the agent see that a caller has gone.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);

impl Call {
    /// A body of `chunks`, which ends when the agent stops. A `heartbeat` opens it and fills each silence. An
    /// error breaks it off, which no client mistakes for its end.
    pub(crate) fn endless(
        &self,
        chunks: impl Stream<Item = Result<Bytes, BoxError>> + Send + 'static,
        heartbeat: &'static str,
    ) -> Body {
        let beat = move || Ok(Bytes::from_static(heartbeat.as_bytes()));
        let filled = stream::unfold(Box::pin(chunks), move |mut chunks| async move {
            let chunk = tokio::time::timeout(HEARTBEAT_INTERVAL, chunks.next()).await;
            Some((chunk.unwrap_or_else(|_| Some(beat()))?, chunks))
        });
        let stopped = self.api.shutdown.clone().cancelled_owned();
        Body::from_stream(stream::iter([beat()]).chain(filled).take_until(stopped))
    }
}
