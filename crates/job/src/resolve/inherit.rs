//! The defaults that depend on another field: on the job's type, or on a block further out.

use crate::schema::{Node, copy};
use crate::{
    ArtifactDraft, CheckRestartDraft, Context, DelayFunction, Duration, Findings, JobDraft, JobKind, Path,
    Problem, Rejected, ReschedulePolicy, RestartPolicy, ServiceDraft, TaskDraft, TaskGroupDraft,
    UpdateStrategyDraft,
};

/// Names and words are copied into other fields, so long ones could multiply a job's size.
const MAX_NAME: usize = 1024;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn check_names(job: &JobDraft) -> Result<(), Rejected> {
    let mut names = vec![&job.id, &job.name, &job.namespace];
    names.extend(job.update.as_ref().map(|update| &update.health_check));
    names.extend(job.migrate.as_ref().map(|migrate| &migrate.health_check));
    names.extend(job.reschedule.as_ref().map(|policy| &policy.delay_function));
    for group in job.task_groups.iter().flatten() {
        let tasks = || group.tasks.iter().flatten();
        let services = group.services.iter().chain(tasks().flat_map(|task| &task.services)).flatten();
        names.push(&group.name);
        names.extend(group.restart_policy.as_ref().map(|policy| &policy.mode));
        names.extend(tasks().map(|task| &task.name));
        names.extend(services.flat_map(|service| [&service.name, &service.task_name, &service.on_update]));
    }
    let Some(name) = names.into_iter().flatten().find(|name| name.len() > MAX_NAME) else { return Ok(()) };
    let message = format!("has a name past the limit of {MAX_NAME} bytes: {}", crate::path::quoted(name));
    Err(Findings { errors: vec![Problem::new(Path::default(), message)], warnings: vec![] }.described(job))
}

/// Text that is given and not empty.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn default_to(text: &mut Option<String>, default: &str) {
    if given(text).is_none() {
        *text = Some(default.to_owned());
    }
}

/// Merges blocks field by field. Later ones win, and the result is absent if all of them are.
fn layered<T: Node + Default>(layers: &[&dyn Node]) -> Option<T> {
    let mut merged = None;
    layers.iter().for_each(|layer| copy(*layer, &mut merged));
    merged
}

/// What a service's name may refer to.
#[derive(Clone, Copy)]
struct Names<'a> {
    job: &'a str,
    group: &'a str,
    task: Option<&'a str>,
}

pub(super) fn inherit(job: &mut JobDraft, context: &Context) {
    if matches!(given(&job.region), None | Some("global")) {
        job.region = Some(context.region.clone());
    }
    default_to(&mut job.name, job.id.as_deref().unwrap_or_default());
    job.priority = job.priority.filter(|priority| *priority != 0).or(Some(context.default_priority.into()));

    let kind: JobKind = given(&job.kind).and_then(|kind| kind.parse().ok()).unwrap_or_default();
    if !kind.is_batch() {
        job.update.get_or_insert_default();
    }
    let update = heritable_update(job.update.as_ref());
    for group in job.task_groups.iter_mut().flatten() {
        group.update = layered(&[&update, &group.update]);
        group.migrate = layered(&[&job.migrate, &group.migrate]);
        group.reschedule_policy =
            layered(&[&default_reschedule(kind), &job.reschedule, &group.reschedule_policy]);
        group.restart_policy = layered(&[&default_restart(kind), &group.restart_policy]);
        if !kind.is_batch() {
            group.update.get_or_insert_default();
        }
        if kind == JobKind::Service {
            group.migrate.get_or_insert_default();
        }
        inherit_in_group(group, job.name.as_deref().unwrap_or_default());
    }
}

/// A stored job's `update` is a summary, known by its empty health check. Its zeros are no settings.
fn heritable_update(update: Option<&UpdateStrategyDraft>) -> Option<UpdateStrategyDraft> {
    let update = update?;
    if update.health_check.as_deref() != Some("") {
        return Some(update.clone());
    }
    let (stagger, max_parallel) = (update.stagger.filter(|time| !time.is_zero()), update.max_parallel);
    max_parallel.filter(|count| *count != 0)?;
    Some(UpdateStrategyDraft { stagger, max_parallel, ..Default::default() })
}

/// Once the groups have their copies, the job keeps only the pace, and only if it rolls at all.
pub(super) fn summarize_update(job: &mut JobDraft) {
    let rolling = job.update.take().filter(|update| update.max_parallel.is_none_or(|count| count > 0));
    let idle = (Some(Duration::ZERO), Some(0));
    let (stagger, max_parallel) = rolling.map_or(idle, |update| (update.stagger, update.max_parallel));
    job.update = Some(UpdateStrategyDraft { stagger, max_parallel, ..Default::default() });
}

fn default_restart(kind: JobKind) -> RestartPolicy {
    let service = RestartPolicy::default();
    if kind.is_batch() { RestartPolicy { attempts: 3, interval: DAY, ..service } } else { service }
}

fn default_reschedule(kind: JobKind) -> Option<ReschedulePolicy> {
    match kind {
        JobKind::Service => Some(ReschedulePolicy::default()),
        JobKind::Batch => Some(ReschedulePolicy {
            attempts: 1,
            interval: DAY,
            delay: Duration::from_secs(5),
            delay_function: DelayFunction::Constant,
            max_delay: Duration::ZERO,
            unlimited: false,
        }),
        JobKind::System | JobKind::Sysbatch => None,
    }
}

fn inherit_in_group(group: &mut TaskGroupDraft, job: &str) {
    if let Some(scaling) = &mut group.scaling {
        let count = *group.count.get_or_insert(scaling.min.unwrap_or(1));
        scaling.min.get_or_insert(count);
    }
    let names = Names { job, group: group.name.as_deref().unwrap_or_default(), task: None };
    group.services.iter_mut().flatten().for_each(|service| inherit_in_service(service, names));
    for task in group.tasks.iter_mut().flatten() {
        task.restart_policy = layered(&[&group.restart_policy, &task.restart_policy]);
        let names = Names { task: Some(task.name.as_deref().unwrap_or_default()), ..names };
        task.services.iter_mut().flatten().for_each(|service| inherit_in_service(service, names));
        inherit_in_task(task);
    }
}

fn inherit_in_task(task: &mut TaskDraft) {
    task.kill_timeout.take_if(|timeout| timeout.is_zero());
    if let Some(resources) = task.resources.as_mut().filter(|resources| resources.cores.is_some()) {
        resources.cpu.get_or_insert(0);
    }
    task.artifacts.iter_mut().flatten().for_each(default_destination);
    for template in task.templates.iter_mut().flatten() {
        if given(&template.change_mode) == Some("signal") {
            default_to(&mut template.change_signal, "SIGHUP");
        }
    }
    let templates = task.templates.iter_mut().flatten().map(|template| &mut template.change_signal);
    let identities = task.identities.iter_mut().flatten().chain(&mut task.identity);
    let signals = templates
        .chain(identities.map(|identity| &mut identity.change_signal))
        .chain(task.vault.as_mut().map(|vault| &mut vault.change_signal));
    signals.flatten().for_each(|signal| signal.make_ascii_uppercase());
}

fn default_destination(artifact: &mut ArtifactDraft) {
    let source = artifact.getter_source.as_deref().unwrap_or_default().trim_end_matches('/');
    let file = match given(&artifact.getter_mode) {
        Some("file") => source.rsplit('/').next().unwrap_or_default(),
        _ => "",
    };
    default_to(&mut artifact.relative_dest, &format!("local/{file}"));
}

fn inherit_in_service(service: &mut ServiceDraft, names: Names<'_>) {
    let name = service_name(given(&service.name), names);
    if let Some(task) = names.task {
        default_to(&mut service.task_name, task);
    }
    for check in service.checks.iter_mut().flatten() {
        default_to(&mut check.name, &format!("service: {name:?} check"));
        default_to(&mut check.on_update, given(&service.on_update).unwrap_or_default());
        default_to(&mut check.task_name, given(&service.task_name).unwrap_or_default());
        check.kind.iter_mut().for_each(|kind| kind.make_ascii_lowercase());
        let own = check.check_restart.take().map(|own| CheckRestartDraft {
            limit: own.limit.filter(|limit| *limit != 0),
            ignore_warnings: own.ignore_warnings.filter(|ignore| *ignore),
            ..own
        });
        check.check_restart = layered(&[&service.check_restart, &own]);
    }
    service.name = Some(name);
    let proxy = service.connect.as_mut().and_then(|connect| connect.sidecar_service.as_mut()?.proxy.as_mut());
    if let Some(proxy) = proxy {
        proxy.expose = proxy.expose.take().or(proxy.expose_config.take());
        proxy.expose.iter_mut().for_each(|expose| expose.paths = expose.paths.take().or(expose.path.take()));
    }
}

fn service_name(pattern: Option<&str>, Names { job, group, task }: Names<'_>) -> String {
    let base = format!("{job}-{group}-{}", task.unwrap_or("group"));
    let Some(pattern) = pattern else {
        return if task.is_some() { base } else { format!("{job}-{group}") };
    };
    let words =
        [("${JOB}", job), ("${TASKGROUP}", group), ("${TASK}", task.unwrap_or("group")), ("${BASE}", &base)];
    substitute(pattern, &words)
}

/// A result that would be far too long for a name is cut, and is still too long to pass validation.
pub(super) fn substitute(pattern: &str, words: &[(&str, &str)]) -> String {
    words.iter().fold(pattern.to_owned(), |text, (word, value)| {
        let mut text = text.replace(word, value);
        text.truncate(text.floor_char_boundary(MAX_NAME));
        text.shrink_to_fit();
        text
    })
}
