//! Routes that read jobs.

use std::sync::Arc;

use serde_json::{Value, json};
use yurta_acl::Namespace;
use yurta_job::JobDiff;
use yurta_model::api::{FlatJob, JobStub, JobSummary, SubmissionReply, VersionsReply};
use yurta_model::{Index, JobKey, JobVersion};
use yurta_server::Topic;
use yurta_state::{JobRecord, State};

use super::{find, flat};
use crate::access::Namespaces;
use crate::blocking::Stamp;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::paging::{Page, Pair, Sieve};
use crate::query::Query;
use crate::routes::scopes::find_pool;

/// The jobs whose IDs start with `prefix`, by namespace and then ID.
pub(crate) fn with_prefix<'a>(
    state: &'a State,
    namespaces: Namespaces<'_>,
    prefix: &str,
) -> Vec<&'a Arc<JobRecord>> {
    let Some(namespace) = namespaces.asked else {
        let is_wanted =
            |spec: &yurta_job::Job| spec.id.starts_with(prefix) && namespaces.include(&spec.namespace);
        return state.jobs().values().filter(|job| is_wanted(&job.current.spec)).collect();
    };
    let (rows, is_visible) =
        (state.jobs().range(Arc::new(JobKey::new(namespace, prefix))..), namespaces.include(namespace));
    rows.take_while(|(key, _)| is_visible && key.namespace == namespace && key.id.starts_with(prefix))
        .map(|(_, job)| job)
        .collect()
}

pub(crate) async fn list(call: Call) -> Reply {
    call.read_many([Topic::Jobs], |state| state.jobs().index().into(), |call, state| page(call, state, None))
        .await
}

pub(crate) async fn in_pool(call: Call) -> Reply {
    let reply = |call: &Call, state: &State| page(call, state, Some(&find_pool(state, call.name())?.name));
    call.read_many([Topic::Jobs], |state| state.jobs().index().into(), reply).await
}

fn page(call: &Call, state: &State, pool: Option<&str>) -> Reply {
    let query = &call.query;
    let (sieve, with_meta) = (Sieve::of::<FlatJob>(query)?, query.flag("meta")?);
    let capability = if pool.is_some() { Namespace::ReadJob } else { Namespace::ListJobs };
    let mut jobs = with_prefix(state, call.namespaces(capability), query.prefix());
    jobs.retain(|job| pool.is_none_or(|pool| job.current.spec.node_pool == pool));
    let position =
        |job: &&Arc<JobRecord>| Pair(job.current.spec.namespace.clone(), job.current.spec.id.clone());
    let is_brief = sieve.reads_only(&BRIEF_FIELDS);
    let passes = |job: &&Arc<JobRecord>| match is_brief {
        true => sieve.passes(|| brief(job)),
        false if call.reads(&job.current.spec.namespace) => sieve.passes(|| flat(job)),
        false => sieve.passes(|| as_listed(job)),
    };
    Page::cut(query, jobs, position, passes)?.reply(call, |job| JobStub {
        meta: with_meta.then(|| job.current.spec.meta.clone()),
        ..JobStub::new(&flat(job), summarize(job))
    })
}

const BRIEF_FIELDS: [&str; 7] = ["ID", "Name", "Namespace", "ParentID", "Type", "Status", "Stop"];

/// The fields that searches go by. Encoding the whole of each job would take most of a search's time.
fn brief(job: &JobRecord) -> Value {
    let spec = &job.current.spec;
    json!({
        "ID": spec.id, "Name": spec.name, "Namespace": spec.namespace, "ParentID": spec.parent_id,
        "Type": spec.kind.to_string(), "Status": job.status, "Stop": spec.stop,
    })
}

/// The job with only the fields that a list shows, and the rest blank. A filter over the whole of it would let
/// somebody who may not read it find out what it holds, guess by guess.
fn as_listed(job: &JobRecord) -> Value {
    let stub =
        JobStub { meta: Some(job.current.spec.meta.clone()), ..JobStub::new(&flat(job), summarize(job)) };
    let (mut blank, stub) = (json!(FlatJob::default()), json!(stub));
    for (name, value) in blank.as_object_mut().into_iter().flatten() {
        if let Some(listed) = stub.get(name).filter(|listed| listed.is_boolean() == value.is_boolean()) {
            value.clone_from(listed);
        }
    }
    blank
}

fn summarize(job: &JobRecord) -> JobSummary {
    JobSummary {
        job_id: job.current.spec.id.clone(),
        namespace: job.current.spec.namespace.clone(),
        summary: job.summary.clone(),
        create_index: job.current.create_index,
        modify_index: job.summary_index,
        children: job.children.clone(),
    }
}

/// Answers about the job in the path. `index` is its last write that the answer depends on.
pub(super) async fn about(
    call: Call,
    index: fn(&JobRecord) -> Index,
    reply: impl FnOnce(&Call, &JobRecord) -> Reply,
) -> Reply {
    let key = call.job_key();
    let stamp = |state: &State| Stamp::of(state.jobs().get(&key).map(|job| index(job)), state.jobs().index());
    call.read([Topic::Job(key.clone())], stamp, |call, state| reply(call, find(state, &key)?)).await
}

pub(crate) async fn job(call: Call) -> Reply {
    about(call, |job| job.modify_index, |call, job| call.json(&flat(job))).await
}

pub(crate) async fn summary(call: Call) -> Reply {
    about(call, |job| job.summary_index, |call, job| call.json(&summarize(job))).await
}

pub(crate) async fn submission(call: Call) -> Reply {
    call.query.required("version")?;
    let number = call.query.number("version")?.unwrap_or_default();
    let reply = |call: &Call, job: &JobRecord| {
        let missing = || ApiError::not_found("job source", format_args!("source kept for version {number}"));
        call.json(&job.version(number).and_then(|version| SubmissionReply::new(version)).ok_or_else(missing)?)
    };
    about(call, |job| job.modify_index, reply).await
}

pub(crate) async fn versions(call: Call) -> Reply {
    let reply = |call: &Call, job: &JobRecord| {
        let earlier = job.earlier.iter().map(|version| FlatJob::new(version, job.status, version.index));
        let versions = std::iter::once(flat(job)).chain(earlier).collect();
        let wanted = call.query.flag("effects")?.then(|| super::effects::Telling::of(call)).transpose()?;
        let base = call.query.number("effects_version")?;
        if let Some(number) = base.filter(|number| job.version(*number).is_none()) {
            return Err(ApiError::not_found("version", format_args!("version {number}")));
        }
        let yurta = wanted.map(|telling| telling.history(job, base));
        call.json(&VersionsReply {
            versions,
            diffs: diffs(&call.query, job)?,
            yurta,
            index: job.modify_index,
        })
    };
    about(call, |job| job.modify_index, reply).await
}

/// How each version differs from the one that the query names, or else from the one before it.
fn diffs(query: &Query, job: &JobRecord) -> Result<Option<Vec<JobDiff>>> {
    if !query.flag("diffs")? {
        return Ok(None);
    }
    let between =
        |old: &JobVersion, new: &JobVersion| JobDiff::between(Some(&old.spec), Some(&new.spec), true);
    Ok(match base_version(query, job)? {
        Some(base) => Some(job.versions().map(|new| between(base, new)).collect()),
        None if !job.earlier.is_empty() => {
            Some(job.earlier.iter().zip(job.versions()).map(|(old, new)| between(old, new)).collect())
        }
        None => None,
    })
}

fn base_version<'a>(query: &Query, job: &'a JobRecord) -> Result<Option<&'a Arc<JobVersion>>> {
    let missing = |which: String| ApiError::not_found("version", which);
    match (query.text("diff_tag"), query.number("diff_version")?) {
        (Some(_), Some(_)) => Err(ApiError::invalid("give diff_tag or diff_version, but not both")),
        (Some(tag), None) => {
            job.tagged(tag).map(Some).ok_or_else(|| missing(format!("version tagged {tag:?}")))
        }
        (None, Some(number)) => {
            job.version(number).map(Some).ok_or_else(|| missing(format!("version {number}")))
        }
        (None, None) => Ok(None),
    }
}
