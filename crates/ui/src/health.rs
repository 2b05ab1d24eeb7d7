//! How a job is doing, in a word.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;
use yurta_model::api::JobStub;
use yurta_model::{ClientStatus, DeploymentStatus, GroupSummary, JobStatus};

use crate::failure::{Optional, Result};
use crate::show::{Badge, Bar, Tone};
use crate::visit::Visit;

/// An entry of `/v1/jobs/statuses`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Details {
    #[serde(rename = "ID")]
    id: String,
    namespace: String,
    version: u64,
    group_count_sum: u32,
    allocs: Vec<Alloc>,
    latest_deployment: Option<Rollout>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Alloc {
    group: String,
    #[serde(rename = "NodeID")]
    node_id: String,
    job_version: u64,
    client_status: ClientStatus,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Rollout {
    job_version: u64,
    status: DeploymentStatus,
    all_auto_promote: bool,
    requires_promotion: bool,
}

pub(crate) struct Health {
    pub badge: Badge,
    pub bar: Bar,
    /// The bar in words.
    pub count: String,
}

impl Health {
    /// The health of each of `jobs`. Whoever may list a job and not read it gets what the list alone tells.
    pub(crate) async fn of_all(v: &Visit, jobs: &[JobStub]) -> Result<Vec<Self>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let named: Vec<_> =
            jobs.iter().map(|job| json!({"ID": job.id, "Namespace": job.namespace})).collect();
        let route = v.v1("jobs/statuses").with("include_children", true);
        let all: Vec<Details> =
            v.api.put(route, json!({"Jobs": named})).await.optional()?.unwrap_or_default();
        let details = |job: &JobStub| all.iter().find(|it| it.id == job.id && it.namespace == job.namespace);
        Ok(jobs.iter().map(|job| Self::of(job, details(job))).collect())
    }

    fn of(job: &JobStub, details: Option<&Details>) -> Self {
        let total =
            |count: fn(&GroupSummary) -> u32| job.job_summary.summary.values().map(count).sum::<u32>();
        let (running, starting, queued) =
            (total(|it| it.running), total(|it| it.starting), total(|it| it.queued));
        let is_batch = job.kind.ends_with("batch");
        let current = |status| {
            let details = details.filter(|details| !details.allocs.is_empty())?;
            let allocs = details.allocs.iter().filter(|alloc| alloc.job_version == details.version);
            Some(allocs.filter(|alloc| alloc.client_status == status).count() as u32)
        };
        let complete = current(ClientStatus::Complete).unwrap_or_else(|| total(|it| it.complete));
        let complete = if is_batch { complete } else { 0 };
        let wanted = match details {
            _ if job.stop => 0,
            Some(details) if job.kind.starts_with("sys") => seats(details, is_batch) + queued,
            Some(details) => details.group_count_sum,
            None => running + starting + queued + complete,
        };
        let has_failed = current(ClientStatus::Failed).unwrap_or_else(|| total(|it| it.failed)) > 0;
        let (tone, word) = match details.and_then(rollout) {
            _ if job.stop => (Tone::Quiet, "stopped"),
            _ if job.parameterized_job => (Tone::Quiet, "on demand"),
            _ if job.periodic => (Tone::Quiet, "scheduled"),
            _ if queued > 0 => (Tone::Warn, "unplaced"),
            Some(verdict) => verdict,
            None if is_batch && job.status == JobStatus::Dead => match complete < wanted.max(1) {
                true if has_failed => (Tone::Bad, "failed"),
                _ => (Tone::Quiet, "complete"),
            },
            None if running > 0 && (is_batch || details.is_none()) => (Tone::Busy, "running"),
            None if details.is_none() || is_batch => (Tone::Quiet, job.status.as_str()),
            None if wanted == 0 => (Tone::Quiet, "idle"),
            None if running >= wanted => (Tone::Good, "healthy"),
            None if running + starting >= wanted => (Tone::Busy, "starting"),
            None if running == 0 => (Tone::Bad, "down"),
            None => (Tone::Warn, "degraded"),
        };
        let counts = [
            (Tone::Quiet, "complete", complete),
            (Tone::Good, "running", running),
            (Tone::Busy, "starting", starting),
            (Tone::Warn, "unplaced", queued),
        ];
        let count = match job.periodic || job.parameterized_job {
            true => format!("{} running", job.job_summary.children.running),
            false if job.stop => format!("{running} running"),
            false if is_batch => format!("{complete} of {wanted} done"),
            false if running > wanted => format!("{running} running, {wanted} wanted"),
            false => format!("{running} of {wanted} running"),
        };
        Self { badge: tone.says(word), bar: Bar::of_counts(wanted, &counts), count }
    }
}

/// A system job wants one allocation of each group on each node where it has one that was not given up.
fn seats(details: &Details, is_batch: bool) -> u32 {
    let holds = |alloc: &&Alloc| match alloc.client_status {
        ClientStatus::Complete => is_batch && alloc.job_version == details.version,
        ClientStatus::Failed => alloc.job_version == details.version,
        status => !status.is_terminal(),
    };
    details.allocs.iter().filter(holds).map(|it| (&it.group, &it.node_id)).collect::<BTreeSet<_>>().len()
        as u32
}

/// What the current version's rollout says of the job, unless it is over and went well.
fn rollout(details: &Details) -> Option<(Tone, &'static str)> {
    let rollout = details.latest_deployment.as_ref().filter(|it| it.job_version == details.version)?;
    match rollout.status {
        DeploymentStatus::Failed => Some((Tone::Bad, "rollout failed")),
        DeploymentStatus::Paused => Some((Tone::Warn, "paused")),
        DeploymentStatus::Pending => Some((Tone::Busy, "awaits its turn")),
        DeploymentStatus::Blocked => Some((Tone::Warn, "awaits other regions")),
        status if !status.is_active() => None,
        _ if rollout.requires_promotion && !rollout.all_auto_promote => Some((Tone::Warn, "needs promotion")),
        _ => Some((Tone::Busy, "deploying")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;

    fn word(kind: &str, status: &str, summary: &Value, details: Value) -> String {
        let job = json!({"Type": kind, "Status": status, "JobSummary": {"Summary": {"app": summary}}});
        let details: Option<Details> = from_value(details).unwrap();
        Health::of(&from_value(job).unwrap(), details.as_ref()).badge.label
    }

    #[test]
    fn a_service_is_judged_by_what_runs_now() {
        let (two, failed) = (json!({"GroupCountSum": 2}), json!({"Status": "failed"}));
        for (summary, details, expected) in [
            (json!({"Running": 2, "Failed": 9}), two.clone(), "healthy"),
            (json!({"Running": 1}), two.clone(), "degraded"),
            (json!({"Running": 1, "Starting": 1}), two.clone(), "starting"),
            (json!({"Running": 1, "Queued": 1}), two.clone(), "unplaced"),
            (json!({"Failed": 2}), two, "down"),
            (
                json!({"Running": 2}),
                json!({"GroupCountSum": 2, "LatestDeployment": failed}),
                "rollout failed",
            ),
            (
                json!({"Running": 2}),
                json!({"GroupCountSum": 2, "Version": 1, "LatestDeployment": failed}),
                "healthy",
            ),
            (json!({"Running": 1}), Value::Null, "running"),
        ] {
            assert_eq!(word("service", "running", &summary, details), expected, "{summary}");
        }
    }

    #[test]
    fn an_earlier_success_does_not_hide_that_a_batch_job_has_failed() {
        let allocs = json!([{"ClientStatus": "complete"}, {"ClientStatus": "failed", "JobVersion": 1}]);
        let (summary, details) = (
            json!({"Complete": 1, "Failed": 1}),
            json!({"GroupCountSum": 1, "Version": 1, "Allocs": allocs}),
        );
        assert_eq!(word("batch", "dead", &summary, details), "failed");
    }

    #[test]
    fn a_system_job_is_degraded_by_a_node_where_it_has_failed() {
        let allocs =
            json!([{"ClientStatus": "running", "NodeID": "a"}, {"ClientStatus": "failed", "NodeID": "b"}]);
        assert_eq!(word("system", "running", &json!({"Running": 1}), json!({"Allocs": allocs})), "degraded");
    }
}
