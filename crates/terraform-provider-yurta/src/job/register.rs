//! One write of a job, settled so that its outcome is known.

use std::time::Duration;

use serde_json::Value as Json;
use yurta_client::Error;
use yurta_model::Index;
use yurta_model::api::RegisterRequest;

use super::record::modify_index;
use super::remote::{Remote, finds_change};
use super::snapshot::{Preserve, Snapshot, items, preserving};
use crate::diagnostic::{Diagnostic, Result};
use crate::resource::Context;

/// How long a write may go unanswered before a read decides.
const REPLY_DEADLINE: Duration = Duration::from_secs(60);
/// How long to wait before each read that looks for a write, which may still be on its way.
const READ_PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(500), Duration::from_secs(2)];

/// Whether the stored job `live` is exactly what our model makes of `job`.
pub(super) fn is_realized(job: &Json, live: &Json, preserve: Preserve) -> bool {
    Snapshot::submitted(&preserving(job, live, preserve)).same_as(&Snapshot::stored(live))
}

/// Sends `request`, and gives the index of the write.
pub(super) async fn register(
    context: &Context,
    remote: &Remote,
    request: &RegisterRequest<Json>,
) -> Result<Index> {
    let reply = tokio::time::timeout(REPLY_DEADLINE, remote.client.register_job(request).into_future());
    let (error, reads) = match context.unless_stopped(reply).await {
        Ok(Ok(Ok(reply))) => {
            if !reply.warnings.is_empty() {
                context
                    .warn(Diagnostic::new(format!("The server warns of {}", remote.place), reply.warnings));
            }
            return Ok(reply.job_modify_index);
        }
        Ok(Ok(Err(error))) => (remote.failed("register", "submit-job", &error), reads_after(&error)),
        Ok(Err(_)) => (Diagnostic::new(format!("Cannot register {}", remote.place), "No reply came."), 1),
        Err(interrupted) => (interrupted, 1),
    };
    for pause in READ_PAUSES.into_iter().take(reads) {
        tokio::time::sleep(pause).await;
        if let Ok(Some(index)) = tokio::time::timeout(REPLY_DEADLINE / 6, find_write(remote, request)).await {
            return Ok(index);
        }
    }
    Err(error)
}

/// How many reads it takes to be sure that a failed request had no effect.
fn reads_after(error: &Error) -> usize {
    match (error, error.status().map(|status| status.as_u16())) {
        (Error::Interrupted { .. } | Error::Json { .. }, _) | (_, Some(408 | 502..)) => READ_PAUSES.len(),
        // Nomad gives this both for a refusal and for a leader that is lost during the write.
        (_, Some(500)) => 1,
        _ => 0,
    }
}

/// The index of the job, if it has been written since `request` was made and is now what that asked for.
async fn find_write(remote: &Remote, request: &RegisterRequest<Json>) -> Option<Index> {
    let live = remote.get().await.ok()?.filter(|live| modify_index(live) != request.job_modify_index)?;
    let job = request.job.as_ref()?;
    let preserve = Preserve { counts: request.preserve_counts, resources: request.preserve_resources };
    let took_effect = is_realized(job, &live, preserve)
        || !finds_change(
            &remote.plan(&preserving(job, &live, preserve), request.policy_override).await.ok()?,
        );
    took_effect.then(|| modify_index(&live))
}

/// The job as the write at `index` left it, even if another write has followed.
pub(super) async fn read_back(remote: &Remote, index: Index) -> Result<Json> {
    let mut read = remote.existing().await;
    for pause in READ_PAUSES.into_iter().skip(1) {
        if read.is_err() {
            tokio::time::sleep(pause).await;
            read = remote.existing().await;
        }
    }
    let live = read?;
    if modify_index(&live) == index {
        return Ok(live);
    }
    let history = remote.client.job_versions(&remote.place.id, false).raw().await;
    let history = history.map_err(|error| remote.failed("read the versions of", "read-job", &error))?;
    let until_ours = items(&history["Versions"]).iter().filter(|version| modify_index(version) <= index);
    until_ours.max_by_key(|version| modify_index(version)).cloned().ok_or_else(|| {
        Diagnostic::new(format!("Cannot read {} back", remote.place), "It has been written over since.")
    })
}
