//! What a job must pass to be stored. Validating, planning and registering all decide it here.

use axum::http::StatusCode;
use yurta_config::AgentConfig;
use yurta_job::{Job, JobDraft, Unsupported, unsupported};
use yurta_server::admission::{CLOSED, context, forbidden};
use yurta_state::State;

use crate::call::{Call, given};
use crate::error::{ApiError, Result};

/// The job of a request, put in its namespace and this region. The query wins over the field beside the job,
/// which wins over the job's own.
pub(super) fn locate(call: &Call, draft: Option<JobDraft>, namespace: String) -> Result<JobDraft> {
    let mut draft = draft.ok_or_else(|| ApiError::invalid("Job must be specified: send {\"Job\": {...}}"))?;
    call.check_same("Job ID", draft.id.as_ref())?;
    let asked = |name| call.query.text(name).map(str::to_owned);
    draft.namespace = asked("namespace").or(given(namespace)).or(draft.namespace.and_then(given));
    draft.region = Some(call.config().region.clone());
    // A job has the identity, variables and policies of its parent, so only the server may give it one.
    draft.parent_id = None;
    draft.dispatch_idempotency_token = None;
    super::permit::namespace(call, &draft)?;
    Ok(draft)
}

/// The outcome of admission.
pub(super) struct Verdict {
    /// The job with its defaults, or all that is wrong with it.
    pub job: Result<Job, Vec<String>>,
    pub warnings: Vec<String>,
}

/// Whether judging takes time in proportion to the job's length. Compiling a regular expression does not, nor
/// does loading a time zone.
pub(super) fn costs_its_length(draft: &JobDraft) -> bool {
    let groups = || draft.task_groups.iter().flatten();
    let tasks = || groups().flat_map(|group| group.tasks.iter().flatten());
    let mut rules = std::iter::once((&draft.constraints, &draft.affinities))
        .chain(groups().map(|group| (&group.constraints, &group.affinities)))
        .chain(tasks().map(|task| (&task.constraints, &task.affinities)))
        .flat_map(|(constraints, affinities)| {
            let operands = constraints.iter().flatten().map(|it| &it.operand);
            operands.chain(affinities.iter().flatten().map(|it| &it.operand))
        });
    // Devices have rules of their own.
    draft.periodic.is_none()
        && tasks().flat_map(|task| &task.resources).all(|it| it.devices.iter().flatten().next().is_none())
        && rules.all(|operand| operand.as_deref() != Some("regexp"))
}

pub(super) fn judge(config: &AgentConfig, state: &State, draft: JobDraft) -> Verdict {
    match yurta_job::admit(draft, &context(config)) {
        Err(rejected) => Verdict { job: Err(texts(&rejected.errors)), warnings: texts(&rejected.warnings) },
        Ok(admitted) => {
            let warnings = [
                texts(&admitted.warnings),
                texts(&lacking(state, &admitted.job)),
                yurta_driver::config_mistakes(&admitted.job),
            ]
            .concat();
            let errors = [forbidden(state, &admitted.job), only_for_dispatch(&admitted.job)].concat();
            Verdict { job: if errors.is_empty() { Ok(admitted.job) } else { Err(errors) }, warnings }
        }
    }
}

/// A submitted job may not pass for one that was dispatched.
fn only_for_dispatch(job: &Job) -> Vec<String> {
    let has_payload = job.payload.as_ref().is_some_and(|payload| !payload.0.is_empty());
    let set = [(job.dispatched, "'Dispatched' set"), (has_payload, "a payload")]
        .into_iter()
        .filter(|(set, _)| *set);
    set.map(|(_, what)| format!("job can't be submitted with {what}: dispatch its parent instead")).collect()
}

/// The features that the job uses and this cluster does not carry out.
pub(super) fn lacking(state: &State, job: &Job) -> Vec<Unsupported> {
    let oversubscribes = state.scheduler_settings().memory_oversubscription_enabled;
    unsupported(job)
        .into_iter()
        .filter(|used| !(oversubscribes && used.feature == Unsupported::MEMORY_MAX))
        .collect()
}

fn texts(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

/// Mistakes as one text, in the form that Nomad gives them.
pub(super) fn errors_text(errors: &[String]) -> String {
    let list: String = errors.iter().map(|error| format!("\n\t* {error}")).collect();
    format!("{} {} occurred:{list}\n", errors.len(), if errors.len() == 1 { "error" } else { "errors" })
}

pub(super) fn refuse(errors: Vec<String>) -> ApiError {
    ApiError::invalid(errors_text(&errors))
}

/// Refuses to make a version while the operator has closed the cluster to new work, except for a management token.
pub(super) fn check_open(call: &Call) -> Result<()> {
    if call.server()?.snapshot().scheduler_settings().reject_job_registration && !is_exempt(call) {
        return Err(ApiError::new(StatusCode::FORBIDDEN, CLOSED));
    }
    Ok(())
}

/// Whether the caller has a management token. While ACLs are off, everybody has its permissions and nobody has one.
pub(super) fn is_exempt(call: &Call) -> bool {
    call.caller.token().is_some() && call.permissions().is_management()
}

/// The priority that a request gives its evaluation, where zero leaves it the job's.
pub(super) fn eval_priority(config: &AgentConfig, priority: i32) -> Result<Option<i32>> {
    let most = config.server.job_max_priority;
    if !(0..=most).contains(&priority.into()) {
        return Err(ApiError::invalid(format!(
            "Eval priority must be between 1 and {most}, but is {priority}"
        )));
    }
    Ok(Some(priority).filter(|priority| *priority > 0))
}
