//! Routes that take a whole job.

use std::sync::Arc;

use yurta_config::ServerConfig;
use yurta_hcl::{Inputs, Sandbox, Sources, Style};
use yurta_job::{Job, JobDraft, warnings_text};
use yurta_model::api::{
    JobWriteReply, ParseRequest, PlanReply, PlanRequest, RegisterRequest, ValidateReply, ValidateRequest,
};
use yurta_model::{JobKey, JobSource, Submission};
use yurta_server::admission::meta_warning;
use yurta_state::{Op, Registration, State};

use super::admission::{self, Verdict};
use super::effects::Telling;
use super::{multiregion, write_reply};
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};

pub(crate) async fn parse(call: Call) -> Reply {
    let api = Arc::clone(&call.api);
    let turn = api.throttle.turn_to_parse(crate::identity::client(&call.head)).await;
    let work = move || {
        // The turn goes with the work, which carries on if the caller hangs up.
        let _turn = turn;
        call.json(&read_hcl(crate::body::decode(&call.body)?)?)
    };
    api.workers.for_input(work).await
}

fn read_hcl(request: ParseRequest) -> Result<JobDraft> {
    if request.job_hcl.is_empty() {
        return Err(ApiError::invalid("Job spec is empty: put the text of a job file in JobHCL"));
    }
    let (mut sources, mut inputs) = (Sources::new(), Inputs::default());
    let file = sources.add("input.hcl", &request.job_hcl);
    if !request.variables.is_empty() {
        inputs.var_files.push(sources.add("variables.hcl", &request.variables));
    }
    match yurta_job::parse_hcl(&sources, file, &inputs, &Sandbox { random: rand::random }) {
        Ok(parsed) if request.canonicalize => Ok(yurta_job::canonicalize(parsed.draft)),
        Ok(parsed) => Ok(parsed.draft),
        Err(mistakes) => Err(ApiError::invalid(format!(
            "Failed to parse job:\n{}",
            mistakes.render(&sources, Style::Plain)
        ))),
    }
}

async fn judge(call: &Call, draft: JobDraft) -> Result<Verdict> {
    let (config, state) = (Arc::clone(&call.api.agent.config), call.server()?.snapshot());
    let is_quick = call.has_small_body() && admission::costs_its_length(&draft);
    let judge = move || Ok(admission::judge(&config, &state, draft));
    let verdict = call.api.workers.unless_quick(is_quick, judge).await?;
    verdict.job.iter().try_for_each(|job| super::permit::attachments(call, job))?;
    Ok(verdict)
}

pub(crate) async fn validate(call: Call) -> Reply {
    let request: ValidateRequest = call.body().await?;
    if let Some(region) = multiregion::elsewhere(&call, request.job.as_ref(), "") {
        return call.pass_to(&region).await;
    }
    let draft = admission::locate(&call, request.job, String::new())?;
    let Verdict { job, warnings } = judge(&call, draft).await?;
    let validation_errors = job.err().unwrap_or_default();
    call.json(&ValidateReply {
        driver_config_validated: true,
        error: if validation_errors.is_empty() {
            String::new()
        } else {
            admission::errors_text(&validation_errors)
        },
        validation_errors,
        warnings: warnings_text(warnings),
    })
}

pub(crate) async fn register(call: Call) -> Reply {
    let request: RegisterRequest = call.body().await?;
    let config = call.config();
    if let Some(region) = multiregion::elsewhere(&call, request.job.as_ref(), &request.region) {
        return call.pass_to(&region).await;
    }
    let draft = admission::locate(&call, request.job, request.namespace)?;
    admission::check_open(&call)?;
    let eval_priority = admission::eval_priority(config, request.eval_priority)?;
    let for_all_regions = multiregion::draft_to_send(&draft)?;
    let Verdict { job, mut warnings } = judge(&call, draft).await?;
    let source = request.submission.and_then(|source| keep_source(&config.server, source, &mut warnings));
    let registration = Registration {
        job: job.map_err(admission::refuse)?.into(),
        submission: Submission { accessor: call.accessor(), source, ..Submission::default() },
        expect_index: request.enforce_index.then_some(request.job_modify_index),
        preserve_counts: request.preserve_counts,
        preserve_resources: request.preserve_resources,
        eval_priority,
        tracked_versions: Some(config.server.job_tracked_versions),
    };
    let (telling, state) = (Telling::of(&call)?, call.server()?.snapshot());
    let key = JobKey::of(&registration.job);
    let rehearsed = Registration {
        submission: Submission::default(),
        job: Arc::clone(&registration.job),
        ..registration
    };
    warnings.extend(multiregion::copy_warning(&registration.job, for_all_regions.is_some()));
    let applied = match for_all_regions {
        Some(draft) => Box::pin(multiregion::roll_out(&call, draft, registration, &mut warnings)).await?,
        None => call.write(Op::RegisterJob(registration.into())).await?,
    };
    // The job is stored by now, so a forecast that fails, or that another write has overtaken, is only left out.
    let stored = call.server().ok().and_then(|it| Some(it.snapshot().jobs().get(&key)?.current.version));
    let known = state.jobs().get(&key).map(|job| job.current.version);
    let is_quick = call.has_small_body() && is_quick_to_forecast(&state, &key, &rehearsed.job);
    let forecast =
        call.api.workers.unless_quick(is_quick, move || telling.forecast(&state, rehearsed)).await.ok();
    let yurta = forecast.filter(|forecast| forecast.new_version.or(known) == stored);
    warnings.extend(yurta.as_ref().and_then(|forecast| meta_warning(&forecast.groups)));
    // A forecast shows what the job was before, as a plan does.
    let may_plan = call.permissions().in_namespace(&key.namespace, yurta_acl::Namespace::PlanJob);
    let yurta = yurta.filter(|_| may_plan || call.reads(&key.namespace));
    call.written(applied.index, &JobWriteReply { yurta, ..write_reply(&applied, warnings_text(warnings)) })
}

/// A forecast looks at each allocation that the job has or wants, and for a system job at each node.
fn is_quick_to_forecast(state: &State, key: &JobKey, job: &Job) -> bool {
    const FEW: u64 = 100;
    !job.kind.is_system()
        && !job.is_periodic()
        && job.task_groups.iter().map(|group| u64::from(group.count)).sum::<u64>() <= FEW
        && state.allocs_of_job(key).next().is_none()
}

fn keep_source(config: &ServerConfig, source: JobSource, warnings: &mut Vec<String>) -> Option<JobSource> {
    let flags: usize = source.variable_flags.iter().map(|(name, value)| name.len() + value.len()).sum();
    let (size, most) = (source.source.len() + source.variables.len() + flags, config.job_max_source_size);
    if size as u64 <= most {
        return Some(source).filter(|source| !source.source.is_empty());
    }
    // A limit of zero says that sources are not wanted, which calls for no warning.
    if most > 0 {
        warnings.push(format!(
            "the job's source is not kept: it has {size} bytes, and job_max_source_size is {most}"
        ));
    }
    None
}

pub(crate) async fn plan(call: Call) -> Reply {
    let request: PlanRequest = call.body().await?;
    if let Some(region) = multiregion::elsewhere(&call, request.job.as_ref(), &request.region) {
        return call.pass_to(&region).await;
    }
    let draft = admission::locate(&call, request.job, request.namespace)?;
    let Verdict { job, mut warnings } = judge(&call, draft).await?;
    let registration = Registration {
        job: job.map_err(admission::refuse)?.into(),
        preserve_counts: request.preserve_counts,
        preserve_resources: request.preserve_resources,
        ..Registration::default()
    };
    let (telling, state, api) = (Telling::of(&call)?, call.server()?.snapshot(), Arc::clone(&call.api));
    let answer = move || {
        let mut reply = telling.plan(&state, registration, request.diff)?;
        // Victims may be in any namespace. Those that the caller may not read are only counted.
        reply.annotations.preempted_allocs.retain(|victim| call.reads(&victim.namespace));
        warnings.extend(reply.yurta.as_ref().and_then(|forecast| meta_warning(&forecast.groups)));
        call.written(reply.index, &PlanReply { warnings: warnings_text(warnings), ..reply })
    };
    api.workers.for_input(answer).await
}
