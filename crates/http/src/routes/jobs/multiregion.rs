//! Jobs that belong to another region, or to several.

use axum::http::StatusCode;
use futures::future::join_all;
use yurta_job::{Job, JobDraft};
use yurta_model::JobKey;
use yurta_state::{Applied, JobRecord, Offer, Registration};

use super::admission;
use crate::call::Call;
use crate::error::{ApiError, Result};
use crate::{body, regions};

/// The region of a job that names none, which stands for that of whichever agent is asked.
const ANY_REGION: &str = "global";

/// The region that has to take a request with this job, if that is another. The query wins over the field beside
/// the job, which wins over the job's own. A job with regions that this is not among goes to the first of them.
pub(super) fn elsewhere(call: &Call, job: Option<&JobDraft>, beside: &str) -> Option<String> {
    let (own, job) = (&call.config().region, job?);
    let in_job = job.region.as_deref().filter(|region| !["", ANY_REGION].contains(region));
    let named = call.query.text("region").or(Some(beside).filter(|region| !region.is_empty())).or(in_job);
    if let Some(region) = named.filter(|region| region != own) {
        return Some(region.to_owned());
    }
    let listed = job.rollout_regions();
    listed.first().filter(|first| !first.is_empty() && !listed.contains(own)).cloned()
}

/// The job as each of its regions is to get it, if it rolls out to several.
pub(super) fn draft_to_send(draft: &JobDraft) -> Result<Option<String>> {
    let text = (!draft.rollout_regions().is_empty()).then(|| serde_json::to_string(draft));
    text.transpose().map_err(ApiError::internal)
}

/// Says so if a job has regions and yet goes to this one alone.
pub(super) fn copy_warning(job: &Job, is_rolled_out: bool) -> Option<String> {
    (!is_rolled_out && job.regions().next().is_some()).then(|| {
        format!(
            "this is the part that region {:?} has of a multi-region job, so only that region takes it: to change \
             all regions, run the job's file",
            job.region
        )
    })
}

/// Has all of a job's regions register it, and says what that did in this one, whose part is `registration`.
/// What the others warn of is added to `warnings`.
pub(super) async fn roll_out(
    call: &Call,
    draft: String,
    registration: Registration,
    warnings: &mut Vec<String>,
) -> Result<Applied> {
    call.require_global_token()?;
    let offer = Offer {
        draft,
        submission: registration.submission,
        origin: call.config().region.clone(),
        expect_index: registration.expect_index,
        preserve_counts: registration.preserve_counts,
        preserve_resources: registration.preserve_resources,
        eval_priority: registration.eval_priority,
        is_exempt: admission::is_exempt(call),
        only_launches: registration.job.is_periodic() || registration.job.is_parameterized(),
    };
    let (key, block) =
        (JobKey::of(&registration.job), registration.job.multiregion.clone().unwrap_or_default());
    let (part, of_others) = call.server()?.roll_out(key, block, offer).await?;
    warnings.extend(of_others);
    let (index, job_modify_index) = (part.index, part.job_modify_index);
    Ok(Applied { index, job_modify_index, evals: part.eval.into_iter().collect(), ..Applied::default() })
}

/// Repeats a request to stop `job` in each of its other regions, and gives what went wrong in any.
pub(super) async fn stop_elsewhere(call: &Call, job: &JobRecord) -> Result<Vec<String>> {
    let mut stops = Vec::new();
    for region in job.regions() {
        if region != call.config().region {
            call.require_global_token()?;
            stops.push(async move {
                stop_in(call, region).await.err().map(|error| format!("region {region:?}: {error}"))
            });
        }
    }
    Ok(join_all(stops).await.into_iter().flatten().collect())
}

async fn stop_in(call: &Call, region: &str) -> Result<()> {
    let mut request = call.again();
    *request.uri_mut() = regions::with_parameter(request.uri(), "global", "false")?;
    let (head, reply) = regions::pass_on(call.server()?, region, request).await?.into_parts();
    if head.status.is_success() || head.status == StatusCode::NOT_FOUND {
        return Ok(());
    }
    Err(ApiError::new(head.status, String::from_utf8_lossy(&body::read(reply).await?)))
}
