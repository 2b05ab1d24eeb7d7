//! Deployments, which pages call rollouts.

use askama::Template;
use askama::filters::HtmlSafe;
use serde_json::json;
use yurta_acl::Namespace::{FailDeployment, PauseDeployment, PromoteDeployment, UnblockDeployment};
use yurta_model::api::{FlatJob, VersionsReply};
use yurta_model::{Deployment, DeploymentStatus, GroupRollout, JobKey};

use super::job::Heading;
use super::versions;
use crate::action::Action;
use crate::api::Pager;
use crate::failure::{Failure, Result};
use crate::layout::{Outcome, done, go_to, page};
use crate::link::Link;
use crate::show::{Bar, Status, Time, Tone};
use crate::visit::Visit;

const PER_PAGE: usize = 15;

#[derive(Template)]
#[template(path = "parts/rollout.html")]
pub(super) struct Rollout<'a> {
    v: &'a Visit,
    deployment: Deployment,
    /// The last stable version, and the page that shows what going back to it does.
    way_back: Option<(u64, Link)>,
}

impl HtmlSafe for Rollout<'_> {}

impl<'a> Rollout<'a> {
    pub(super) async fn with_way_back(v: &'a Visit, deployment: Deployment, job: &FlatJob) -> Result<Self> {
        let (key, mut way_back) = (deployment.job_key(), None);
        if deployment.job_version == job.version && deployment.status != DeploymentStatus::Successful {
            let reply: VersionsReply = v.api.get(v.v1_job(&key).then("versions")).await?;
            let stable =
                reply.versions.iter().find(|it| it.version < job.version && it.stable && !it.spec.stop);
            way_back =
                stable.map(|it| (it.version, versions::between(&v.job_at(&key), job.version, it.version)));
        }
        Ok(Self { v, deployment, way_back })
    }

    fn actions(&self) -> Vec<Action> {
        let Self { v, deployment, .. } = self;
        if !deployment.status.is_active() {
            return Vec::new();
        }
        let action = |verb, label, needs| {
            let lack = v.visitor.lacks(&deployment.namespace, needs);
            Action::new(v.ui("deployments").then(deployment.id), verb, label, lack)
        };
        let groups = || deployment.task_groups.values();
        let promote = groups().any(GroupRollout::awaits_promotion).then(|| {
            action("promote", "Promote", PromoteDeployment)
                .primary()
                .asking("Promote the canaries?", "The rest of the allocations then take the new version.")
        });
        let pause = match deployment.status {
            DeploymentStatus::Paused => Some(action("resume", "Resume", PauseDeployment)),
            DeploymentStatus::Running => Some(action("pause", "Pause", PauseDeployment)),
            DeploymentStatus::Blocked => Some(action("unblock", "Unblock", UnblockDeployment).asking(
                "Unblock this rollout?",
                "It counts as successful here, whatever comes of the other regions.",
            )),
            _ => None,
        };
        let consequence = match groups().any(|group| group.auto_revert) {
            true => "It ends here, and the job goes back to its last stable version, if it has one.",
            false => "It ends here. Allocations that have taken the new version keep it.",
        };
        let fail =
            action("fail", "Fail", FailDeployment).dangerous().asking("Fail this rollout?", consequence);
        promote.into_iter().chain(pause).chain([fail]).collect()
    }
}

/// How many of a group's allocations have no verdict yet.
fn unjudged(group: &GroupRollout) -> u32 {
    group.placed_allocs.saturating_sub(group.healthy_allocs).saturating_sub(group.unhealthy_allocs)
}

fn progress(group: &GroupRollout) -> Bar {
    let counts = [
        (Tone::Good, "healthy", group.healthy_allocs),
        (Tone::Bad, "unhealthy", group.unhealthy_allocs),
        (Tone::Busy, "not yet healthy", unjudged(group)),
    ];
    Bar::of_counts(group.desired_total, &counts)
}

#[derive(Template)]
#[template(path = "job_rollouts.html")]
struct History<'a> {
    heading: Heading<'a>,
    rollouts: Vec<Rollout<'a>>,
    pager: Pager,
}

pub(crate) async fn history(v: &Visit, key: &JobKey) -> Outcome {
    let heading = Heading::read(v, key, "deployments").await?;
    let (deployments, pager) =
        v.list(v.v1_job(key).then("deployments").with("reverse", true), PER_PAGE).await?;
    let rollouts =
        deployments.into_iter().map(|deployment| Rollout { v, deployment, way_back: None }).collect();
    page(heading.title(), &History { heading, rollouts, pager })
}

async fn job_of(v: &Visit, id: &str) -> Result<Link> {
    Ok(v.job_at(&v.api.get::<Deployment>(v.v1("deployment").then(id)).await?.job_key()))
}

pub(crate) async fn find(v: &Visit, id: &str) -> Outcome {
    go_to(job_of(v, id).await?.then("deployments"))
}

pub(crate) async fn act(v: &Visit, id: &str) -> Outcome {
    let (route, request) = match v.form.text("do") {
        "promote" => ("deployment/promote", json!({"All": true})),
        "pause" => ("deployment/pause", json!({"Pause": true})),
        "resume" => ("deployment/pause", json!({"Pause": false})),
        "unblock" => ("deployment/unblock", json!({})),
        "fail" => ("deployment/fail", json!({})),
        _ => return Err(Failure::unknown_action()),
    };
    let job = job_of(v, id).await?;
    v.api.write(v.v1(route).then(id), request).await?;
    done(v, job)
}
