//! Jobs.

pub(super) mod actions;
mod admission;
pub(super) mod change;
mod effects;
pub(super) mod launch;
mod multiregion;
mod permit;
pub(super) mod read;
pub(super) mod scale;
pub(super) mod statuses;
pub(super) mod submit;

use std::sync::Arc;

use yurta_model::JobKey;
use yurta_model::api::{FlatJob, JobWriteReply};
use yurta_state::{Applied, JobRecord, State};

use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};

pub(super) fn find<'a>(state: &'a State, key: &JobKey) -> Result<&'a Arc<JobRecord>> {
    state.jobs().get(key).ok_or_else(|| ApiError::not_found("job", key))
}

pub(super) fn flat(job: &JobRecord) -> FlatJob {
    FlatJob::new(&job.current, job.status, job.modify_index)
}

fn reply_to_write(call: &Call, applied: &Applied, warnings: String) -> Reply {
    call.written(applied.index, &write_reply(applied, warnings))
}

fn write_reply(applied: &Applied, warnings: String) -> JobWriteReply {
    let (eval_id, index) = (applied.evals.first().copied(), applied.index);
    let eval_create_index = eval_id.map_or(0, |_| index);
    let job_modify_index = applied.job_modify_index;
    JobWriteReply { eval_id, eval_create_index, job_modify_index, warnings, index, yurta: None }
}
