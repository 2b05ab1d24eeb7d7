//! Scaling policies. They are the `scaling` blocks of jobs, and are not stored apart from them.

use uuid::Uuid;
use yurta_acl::Namespace::{self, ListJobs, ListScalingPolicies, ReadScalingPolicy};
use yurta_job::ScalingPolicy;
use yurta_model::JobVersion;
use yurta_model::api::ScalingPolicyReply as Policy;
use yurta_server::Topic;
use yurta_state::State;

use crate::call::{Call, Reply};
use crate::error::ApiError;
use crate::paging::{Page, Sieve};

/// Its ID is derived from what it scales, so it is the same in every version of the job.
fn describe(job: &JobVersion, block: &ScalingPolicy) -> Policy {
    let name = serde_json::json!([job.create_index, block.kind, block.target]).to_string();
    Policy {
        id: Uuid::new_v5(&Uuid::nil(), name.as_bytes()).to_string(),
        kind: block.kind.clone(),
        enabled: block.enabled && !job.spec.stop,
        target: block.target.clone(),
        min: block.min,
        max: block.max,
        policy: Some(block.policy.clone()),
        create_index: job.create_index,
        modify_index: job.index,
    }
}

fn policies(job: &JobVersion) -> impl Iterator<Item = Policy> {
    let groups = &job.spec.task_groups;
    let of_tasks = groups.iter().flat_map(|group| &group.tasks).flat_map(|task| &task.scaling_policies);
    groups.iter().flat_map(|group| &group.scaling).chain(of_tasks).map(|block| describe(job, block))
}

fn jobs(state: &State) -> impl Iterator<Item = &JobVersion> {
    state.jobs().values().map(|job| &*job.current)
}

/// Whoever may list and read jobs sees their `scaling` blocks anyway, and needs no `capability` for them.
fn may_see(call: &Call, job: &JobVersion, capability: Namespace) -> bool {
    let has = |capability| call.permissions().in_namespace(&job.spec.namespace, capability);
    has(capability) || (has(ListJobs) && call.reads(&job.spec.namespace))
}

pub(crate) async fn list(call: Call) -> Reply {
    let reply = |call: &Call, state: &State| {
        let (query, sieve) = (&call.query, Sieve::of::<Policy>(&call.query)?);
        let wanted = |job: &&JobVersion| {
            may_see(call, job, ListScalingPolicies)
                && query.one_namespace().is_none_or(|asked| asked == job.spec.namespace)
                && query.text("job").is_none_or(|id| id == job.spec.id)
        };
        let rows = jobs(state).filter(wanted).flat_map(policies).map(|row| Policy { policy: None, ..row });
        let rows = rows.filter(|row| row.id.starts_with(query.prefix()));
        let mut rows: Vec<_> =
            rows.filter(|row| row.kind.starts_with(query.text("type").unwrap_or_default())).collect();
        rows.sort_by(|one, other| one.id.cmp(&other.id));
        Page::cut(query, rows.iter().collect(), |row| row.id.clone(), |row| sieve.passes(|| row))?
            .reply(call, |row| row)
    };
    call.read_many([Topic::Jobs], |state| state.jobs().index().into(), reply).await
}

pub(crate) async fn read(call: Call) -> Reply {
    let reply =
        |call: &Call, state: &State| {
            let found = jobs(state)
                .filter(|job| may_see(call, job, ReadScalingPolicy))
                .flat_map(policies)
                .find(|policy| policy.id == call.name());
            call.json(&found.ok_or_else(|| {
                ApiError::not_found("policy", format_args!("scaling policy {:?}", call.name()))
            })?)
        };
    call.read_many([Topic::Jobs], |state| state.jobs().index().into(), reply).await
}
