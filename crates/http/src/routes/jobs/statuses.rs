//! Jobs together with their allocations and rollouts, for dashboards.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use yurta_acl::Namespace;
use yurta_model::api::FlatJob;
use yurta_model::{Allocation, DEFAULT_NAMESPACE, Deployment, JobKey};
use yurta_server::Topic;
use yurta_state::{JobRecord, State};

use super::flat;
use super::read::with_prefix;
use crate::call::{Call, Reply};
use crate::paging::{Page, Sieve};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Request {
    /// Only these, in place of those in the query's namespace.
    jobs: Vec<NamedJob>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct NamedJob {
    #[serde(rename = "ID", alias = "id")]
    id: String,
    #[serde(rename = "Namespace", alias = "namespace")]
    namespace: Option<String>,
}

/// Lists the most recently changed job first.
pub(crate) async fn list(call: Call) -> Reply {
    let key = |job: NamedJob| JobKey::new(job.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE), job.id);
    let named: BTreeSet<_> = call.body::<Request>().await?.jobs.into_iter().map(key).collect();
    let stamp = |state: &State| {
        state.jobs().index().max(state.allocs().index()).max(state.deployments().index()).into()
    };
    let reply = move |call: &Call, state: &State| {
        let query = &call.query;
        let (sieve, with_children) = (Sieve::of::<FlatJob>(query)?, query.flag("include_children")?);
        let asked = call.namespaces(Namespace::ReadJob);
        let namespaces = if named.is_empty() { asked } else { asked.regardless_of_query() };
        let mut jobs = with_prefix(state, namespaces, query.prefix());
        jobs.retain(|job| named.is_empty() || named.contains(&JobKey::of(&job.current.spec)));
        jobs.retain(|job| with_children || job.current.spec.parent_id.is_empty());
        // One write can change several jobs, but creates at most one.
        let position = |job: &&Arc<JobRecord>| {
            !(u128::from(job.modify_index) << 64 | u128::from(job.current.create_index))
        };
        jobs.sort_unstable_by_key(position);
        Page::cut(query, jobs, position, |job| sieve.passes(|| flat(job)))?
            .reply(call, |job| entry(state, job))
    };
    call.read_many([Topic::Jobs, Topic::Allocs, Topic::Deployments], stamp, reply).await
}

fn entry(state: &State, job: &JobRecord) -> Value {
    let (version, spec) = (&job.current, &job.current.spec);
    let key = JobKey::of(spec);
    let allocs = state.allocs_of_job(&key).filter(|alloc| job.owns(alloc)).map(|alloc| alloc_entry(alloc));
    let deployment =
        state.latest_deployment(&key).filter(|latest| latest.job_create_index == version.create_index);
    json!({
        "ID": spec.id,
        "Namespace": spec.namespace,
        "Name": spec.name,
        "ParentID": spec.parent_id,
        "Type": spec.kind.to_string(),
        "NodePool": spec.node_pool,
        "Datacenters": spec.datacenters,
        "Priority": spec.priority,
        "Stop": spec.stop,
        "Status": job.status,
        "Version": version.version,
        "SubmitTime": version.submission.time,
        "ModifyIndex": job.modify_index,
        "IsPack": spec.meta.contains_key("pack.name"),
        "GroupCountSum": spec.task_groups.iter().map(|group| u64::from(group.count)).sum::<u64>(),
        "ChildStatuses": (spec.is_periodic() || spec.is_parameterized()).then(|| state.children_of(&key).map(|child| child.status).collect::<Vec<_>>()),
        "Allocs": allocs.collect::<Vec<_>>(),
        "LatestDeployment": deployment.map(|deployment| deployment_entry(deployment)),
    })
}

fn alloc_entry(alloc: &Allocation) -> Value {
    json!({
        "ID": alloc.id,
        "Group": alloc.task_group,
        "NodeID": alloc.node_id,
        "JobVersion": alloc.spec.job_version,
        "ClientStatus": alloc.client_status,
        "DeploymentStatus": {"Canary": alloc.is_canary(), "Healthy": alloc.healthy()},
        "FollowupEvalID": alloc.followup_eval_id.map(|id| id.to_string()).unwrap_or_default(),
        "HasPausedTask": false,
    })
}

fn deployment_entry(deployment: &Deployment) -> Value {
    let groups = || deployment.task_groups.values();
    json!({
        "ID": deployment.id,
        "JobVersion": deployment.job_version,
        "Status": deployment.status,
        "StatusDescription": deployment.status_description,
        "IsActive": deployment.status.is_active(),
        "AllAutoPromote": groups().all(|group| group.auto_promote),
        "RequiresPromotion": groups().any(|group| group.awaits_promotion()),
    })
}
