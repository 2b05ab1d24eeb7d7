//! Routes that act on a stored job.

use yurta_acl::Namespace;
use yurta_job::warnings_text;
use yurta_model::VersionTag;
use yurta_model::api::{
    EvaluateRequest, RevertRequest, StabilityReply, StabilityRequest, TagReply, TagRequest,
};
use yurta_state::Op;

use super::{admission, find, multiregion, permit, reply_to_write};
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};

const MAX_TAG_BYTES: usize = 128;
const MAX_TAG_DESCRIPTION_BYTES: usize = 1000;

pub(crate) async fn stop(call: Call) -> Reply {
    let query = &call.query;
    if query.flag("purge")? {
        call.require_in(query.namespace(), Namespace::PurgeJob)?;
    }
    let (job, no_shutdown_delay) = (call.job_key(), query.flag("no_shutdown_delay")?);
    let eval_priority = admission::eval_priority(call.config(), query.number("eval_priority")?.unwrap_or(0))?;
    let (is_global, record) = (query.flag("global")?, find(&call.server()?.snapshot(), &job)?.clone());
    let failures = if is_global { multiregion::stop_elsewhere(&call, &record).await? } else { Vec::new() };
    // This region's copy is what says where else the job is, so it stays until the others have stopped.
    let purge = query.flag("purge")? && failures.is_empty();
    let op = Op::StopJob { job, purge, no_shutdown_delay, eval_priority, accessor: call.accessor() };
    let applied = call.write(op).await?;
    if !failures.is_empty() {
        let failures = failures.join("\n");
        return Err(ApiError::unavailable(format_args!(
            "the job is stopped except in these regions, so stop it again once they can answer:\n{failures}"
        )));
    }
    reply_to_write(&call, &applied, String::new())
}

pub(crate) async fn revert(call: Call) -> Reply {
    let request: RevertRequest = call.body().await?;
    call.check_same("JobID", Some(&request.job_id))?;
    admission::check_open(&call)?;
    let (job, version, state) = (call.job_key(), request.job_version, call.server()?.snapshot());
    let mut warnings = String::new();
    // The namespace may have been narrowed since the version was admitted.
    if let Some(target) = find(&state, &job)?.version(version) {
        let errors = yurta_server::admission::forbidden(&state, &target.spec);
        if !errors.is_empty() {
            return Err(admission::refuse(errors));
        }
        permit::attachments(&call, &target.spec)?;
        warnings = warnings_text(admission::lacking(&state, &target.spec));
    }
    let op = Op::RevertJob {
        job,
        version,
        expect_version: request.enforce_prior_version,
        accessor: call.accessor(),
    };
    reply_to_write(&call, &call.write(op).await?, warnings)
}

pub(crate) async fn mark_stable(call: Call) -> Reply {
    let StabilityRequest { job_id, job_version: version, stable } = call.body().await?;
    call.check_same("JobID", Some(job_id))?;
    let applied = call.write(Op::MarkStable { job: call.job_key(), version, stable }).await?;
    call.written(
        applied.index,
        &StabilityReply { job_modify_index: applied.job_modify_index, index: applied.index },
    )
}

pub(crate) async fn evaluate(call: Call) -> Reply {
    let request: EvaluateRequest = call.body().await?;
    call.check_same("JobID", Some(request.job_id))?;
    let op = Op::EvaluateJob { job: call.job_key(), force_reschedule: request.eval_options.force_reschedule };
    reply_to_write(&call, &call.write(op).await?, String::new())
}

pub(crate) async fn tag(call: Call) -> Reply {
    let TagRequest { version, description } = call.body().await?;
    let (job, name) = (call.job_key(), tag_name(&call)?);
    if description.len() > MAX_TAG_DESCRIPTION_BYTES {
        return Err(ApiError::invalid(format!(
            "a tag's description may have {MAX_TAG_DESCRIPTION_BYTES} bytes"
        )));
    }
    let asked = VersionTag { name: name.clone(), description: description.clone(), ..VersionTag::default() };
    let index = call.write(Op::TagVersion { job: job.clone(), version, name, description }).await?.index;
    let state = call.server()?.snapshot();
    let stored = state.jobs().get(&job).and_then(|job| job.tagged(&asked.name)?.tag.clone());
    call.written(index, &TagReply { tag: stored.unwrap_or(asked), index })
}

pub(crate) async fn untag(call: Call) -> Reply {
    let index = call.write(Op::UntagVersion { job: call.job_key(), name: tag_name(&call)? }).await?.index;
    call.written(index, &TagReply { tag: VersionTag::default(), index })
}

fn tag_name(call: &Call) -> Result<String> {
    let name = call.captures.last().filter(|name| name.len() <= MAX_TAG_BYTES).cloned();
    name.ok_or_else(|| ApiError::invalid(format!("a tag's name may have {MAX_TAG_BYTES} bytes")))
}
