//! What a job must pass to be stored. Validating, planning and registering all decide it here.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::StatusCode;
use yurta_config::{AgentConfig, IdentityConfig};
use yurta_job::{Context, Duration, Identity, Job, JobDraft, Unsupported, unsupported};
use yurta_model::NamespaceCapabilities;
use yurta_state::State;

use crate::call::{Call, given};
use crate::error::{ApiError, Result};
use crate::router::check_region;

/// The region of a job that names none, which stands for that of whichever agent is asked.
const ANY_REGION: &str = "global";

/// The job of a request, put in its namespace and region. The query wins over the fields beside the job,
/// which win over the job's own.
pub(super) fn locate(
    call: &Call,
    draft: Option<JobDraft>,
    namespace: String,
    region: String,
) -> Result<JobDraft> {
    let mut draft = draft.ok_or_else(|| ApiError::invalid("Job must be specified: send {\"Job\": {...}}"))?;
    call.check_same("Job ID", draft.id.as_ref())?;
    let asked = |name| call.query.text(name).map(str::to_owned);
    draft.namespace = asked("namespace").or(given(namespace)).or(draft.namespace.and_then(given));
    let in_job = draft.region.and_then(given).filter(|region| region != ANY_REGION);
    let own = &call.config().region;
    check_region(own, asked("region").or(given(region)).or(in_job).as_deref())?;
    draft.region = Some(own.clone());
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
    let is_exempt = call.caller.token().is_some() && call.permissions().is_management();
    if call.server()?.snapshot().scheduler_settings().reject_job_registration && !is_exempt {
        let reason = "job registration and scaling are disabled by the scheduler's `reject_job_registration`";
        return Err(ApiError::new(StatusCode::FORBIDDEN, reason));
    }
    Ok(())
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

fn context(config: &AgentConfig) -> Context {
    let priority = |priority: i64| priority.try_into().unwrap_or(i32::MAX);
    let (server, consul, vault) = (&config.server, &config.consul, &config.vault);
    Context {
        region: config.region.clone(),
        default_priority: priority(server.job_default_priority),
        max_priority: priority(server.job_max_priority),
        max_count: server.job_max_count,
        vault_identities: vault
            .all()
            .flat_map(|it| identities(&it.name, it.default_identity.as_ref()))
            .collect(),
        consul_service_identities: consul
            .iter()
            .flat_map(|it| identities(&it.name, it.service_identity.as_ref()))
            .collect(),
        consul_task_identities: consul
            .iter()
            .flat_map(|it| identities(&it.name, it.task_identity.as_ref()))
            .collect(),
    }
}

fn identities(cluster: &str, pattern: Option<&IdentityConfig>) -> BTreeMap<String, Identity> {
    let identity = |pattern: &IdentityConfig| Identity {
        audience: pattern.aud.clone(),
        env: pattern.env,
        file: pattern.file,
        ttl: Duration::from_nanos(pattern.ttl.unwrap_or_default().as_nanos().try_into().unwrap_or(i64::MAX)),
        ..Identity::default()
    };
    pattern.map(|pattern| (cluster.to_owned(), identity(pattern))).into_iter().collect()
}

/// Each driver and network mode that the job uses and its namespace does not allow.
pub(super) fn forbidden(state: &State, job: &Job) -> Vec<String> {
    let namespace = state.namespaces().get(&job.namespace);
    let Some(allowed) = namespace.and_then(|namespace| namespace.capabilities.as_ref()) else {
        return Vec::new();
    };
    let NamespaceCapabilities {
        enabled_task_drivers,
        disabled_task_drivers,
        enabled_network_modes,
        disabled_network_modes,
    } = allowed;
    let groups = job.task_groups.iter();
    let drivers = groups.clone().flat_map(|group| &group.tasks).map(|task| task.driver.as_str());
    let networks = groups.flat_map(|group| &group.networks);
    let modes = networks.map(|network| if network.is_host() { "host" } else { network.mode.as_str() });
    let drivers =
        outside(drivers, enabled_task_drivers, disabled_task_drivers).map(|name| ("task driver", name));
    let modes =
        outside(modes, enabled_network_modes, disabled_network_modes).map(|name| ("network mode", name));
    let explain = |(noun, name)| {
        let namespace = &job.namespace;
        format!("used {noun} {name:?} is not allowed in namespace {namespace:?}: see its `capabilities`")
    };
    drivers.chain(modes).map(explain).collect()
}

fn outside<'a>(
    used: impl Iterator<Item = &'a str>,
    enabled: &[String],
    disabled: &[String],
) -> impl Iterator<Item = &'a str> {
    let lists = |list: &[String], name: &str| list.iter().any(|listed| listed == name);
    let used: BTreeSet<_> = used.collect();
    used.into_iter()
        .filter(move |name| lists(disabled, name) || !(enabled.is_empty() || lists(enabled, name)))
}
