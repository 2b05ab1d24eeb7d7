//! Routes that take a whole job.

use std::collections::BTreeMap;
use std::sync::Arc;

use yurta_config::ServerConfig;
use yurta_hcl::{Inputs, Sandbox, Sources, Style};
use yurta_job::{Job, JobDiff, JobDraft, warnings_text};
use yurta_model::api::{
    ParseRequest, PlanAnnotations, PlanReply, PlanRequest, RegisterRequest, ValidateReply, ValidateRequest,
};
use yurta_model::{DesiredUpdates, JobKey, JobSource, Submission, Timestamp};
use yurta_state::{Command, Op, Registration, State};

use super::admission::{self, Verdict};
use super::reply_to_write;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};

pub(crate) async fn parse(call: Call) -> Reply {
    let request: ParseRequest = call.body().await?;
    let api = Arc::clone(&call.api);
    api.workers.for_input(move || call.json(&read_hcl(request)?)).await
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
    call.api.workers.for_input(move || Ok(admission::judge(&config, &state, draft))).await
}

pub(crate) async fn validate(call: Call) -> Reply {
    let request: ValidateRequest = call.body().await?;
    let draft = admission::locate(&call, request.job, String::new(), String::new())?;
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
    let draft = admission::locate(&call, request.job, request.namespace, request.region)?;
    admission::check_open(config)?;
    let eval_priority = admission::eval_priority(config, request.eval_priority)?;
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
    let applied = call.write(Op::RegisterJob(registration.into())).await?;
    reply_to_write(&call, &applied, warnings_text(warnings))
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
    let draft = admission::locate(&call, request.job, request.namespace, request.region)?;
    let Verdict { job, warnings } = judge(&call, draft).await?;
    let (job, state) = (job.map_err(admission::refuse)?, call.server()?.snapshot());
    let api = Arc::clone(&call.api);
    let answer = move || {
        let reply = rehearse(&state, job.into(), request.diff)?;
        call.written(reply.index, &PlanReply { warnings: warnings_text(warnings), ..reply })
    };
    api.workers.for_input(answer).await
}

/// Registers and schedules `job` in a copy of the state, with the same code that would do so for real.
fn rehearse(state: &State, job: Arc<Job>, with_diff: bool) -> Result<PlanReply> {
    let current = state.jobs().get(&JobKey::of(&job)).map(|record| &record.current);
    let mut reply = PlanReply {
        job_modify_index: current.map_or(0, |current| current.index),
        diff: with_diff.then(|| JobDiff::for_plan(current.map(|current| &*current.spec), &job)),
        index: state.index(),
        ..PlanReply::default()
    };
    let (mut trial, now) = (state.clone(), Timestamp::now());
    let op = Op::RegisterJob(Registration { job, ..Registration::default() }.into());
    let applied = yurta_state::apply(&mut trial, Command { now, entropy: rand::random(), op })?;
    let Some(eval) = applied.evals.first().and_then(|id| trial.evals().get(id)) else { return Ok(reply) };
    let decision = yurta_scheduler::schedule(&trial, eval, now, &mut rand::rng());

    let mut evals = decision.plan.evals.into_iter();
    reply.failed_tg_allocs = evals.next().map(|planned| planned.failed_tg_allocs).unwrap_or_default();
    reply.created_evals = evals.filter(|eval| trial.evals().get(&eval.id).is_none()).collect();
    for group in reply.diff.iter_mut().flat_map(|diff| &mut diff.task_groups) {
        group.updates = decision.updates.get(&group.name).map(update_counts).unwrap_or_default();
    }
    reply.annotations =
        PlanAnnotations { desired_tg_updates: decision.updates, preempted_allocs: Vec::new() };
    Ok(reply)
}

/// The counts beside a group's name in a plan, under the words that the CLI prints.
fn update_counts(updates: &DesiredUpdates) -> BTreeMap<String, u64> {
    let counts = [
        ("ignore", updates.ignore),
        ("create", updates.place),
        ("migrate", updates.migrate),
        ("destroy", updates.stop),
        ("in-place update", updates.in_place_update),
        ("create/destroy update", updates.destructive_update),
        ("canary", updates.canary),
    ];
    counts
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(word, count)| (word.into(), count.into()))
        .collect()
}
