//! Showing and following a job in all of its regions.

use std::time::Duration;

use futures::future::join_all;
use yurta_client::Client;
use yurta_job::{Context, Job, JobDraft, MultiregionStrategy};
use yurta_model::{Deployment, DeploymentStatus, EvalStatus, Evaluation, Index, Timestamp};

use crate::console::{note, say};
use crate::error::{Exit, Result};
use crate::exit;
use crate::render::deployment::{self as render, InRegion};
use crate::render::{View, eval};

const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// A region that takes longer is shown as one that does not answer, so that the others are still shown.
const PATIENCE: Duration = Duration::from_secs(8);

/// The way to each region that a job goes to. One without a `multiregion` block goes to one, which has no name here.
pub(crate) fn destinations(job: &JobDraft, client: &Client) -> Vec<(Option<String>, Client)> {
    match job.rollout_regions() {
        regions if regions.is_empty() => vec![(None, client.clone())],
        regions => regions.into_iter().map(|name| (Some(name.clone()), client.in_region(name))).collect(),
    }
}

/// The job's latest deployment in each of its regions.
async fn survey(client: &Client, job: &Job) -> Vec<InRegion> {
    let latest =
        |region| look(region, None, async move { client.in_region(region).job_deployment(&job.id).await });
    join_all(job.regions().map(latest)).await
}

async fn look(
    region: &str,
    known: Option<&Deployment>,
    read: impl Future<Output = yurta_client::Result<Option<Deployment>>>,
) -> InRegion {
    let (mut is_refused, mut trouble) = (false, None);
    let deployment = match tokio::time::timeout(PATIENCE, read).await {
        Ok(Ok(found)) => found,
        failure => {
            let error = failure.ok().and_then(std::result::Result::err);
            is_refused = error.as_ref().and_then(|it| it.status()).is_some_and(|it| it.is_client_error());
            trouble = Some(error.map_or_else(|| "it does not answer".to_owned(), |error| error.to_string()));
            known.cloned()
        }
    };
    InRegion { region: region.to_owned(), deployment, trouble, is_refused }
}

/// A table of how the job stands in each of its regions, if it has any.
pub(crate) async fn overview(client: &Client, job: &Job, view: &View) -> Option<String> {
    render::regions(&survey(client, job).await, view)
}

/// The same for the job of a deployment that spans regions.
pub(crate) async fn around(client: &Client, deployment: &Deployment, view: &View) -> Result<Option<String>> {
    if !deployment.is_multiregion {
        return Ok(None);
    }
    let Some(job) = client.job(&deployment.job_id).found().await? else { return Ok(None) };
    Ok(overview(client, &job.spec, view).await)
}

/// A job's way through its regions.
pub(crate) struct Rollout {
    id: String,
    strategy: MultiregionStrategy,
    legs: Vec<Leg>,
}

/// One region of a [`Rollout`].
struct Leg {
    region: String,
    client: Client,
    /// Where the region's deployments ended before the submission, if that is known.
    since: Option<Index>,
    deployment: Option<Deployment>,
    /// What the scheduler could not place, once it has had its first try.
    unplaced: Option<Option<Evaluation>>,
}

impl Rollout {
    /// The one that submitting `job` is about to begin, if it has regions. A region may fail and revert before it is
    /// first looked at, so its latest deployment need not be the one to follow.
    pub(crate) async fn ahead(client: &Client, job: &JobDraft) -> Option<Self> {
        job.rollout_regions().first()?;
        let job = yurta_job::resolve(job.clone(), &Context::default()).ok()?;
        let mut rollout = Self::of(client, &job);
        let mark = async |leg: &mut Leg| {
            let latest = tokio::time::timeout(PATIENCE, leg.client.job_deployment(&job.id).found()).await;
            let latest = latest.ok().and_then(std::result::Result::ok);
            leg.since = latest.map(|found| found.flatten().map_or(0, |it| it.create_index));
        };
        join_all(rollout.legs.iter_mut().map(mark)).await;
        Some(rollout)
    }

    /// The latest one of a stored job.
    pub(crate) fn of(client: &Client, job: &Job) -> Self {
        let leg = |region: &str| Leg {
            region: region.to_owned(),
            client: client.in_region(region),
            since: None,
            deployment: None,
            unplaced: None,
        };
        let strategy = job.multiregion.clone().unwrap_or_default().strategy;
        Self { id: job.id.clone(), strategy, legs: job.regions().map(leg).collect() }
    }

    /// Follows the deployments of all regions, until they have ended or only a person can move them on.
    pub(crate) async fn follow(mut self, view: &View) -> Exit {
        let names = self.legs.iter().map(|leg| leg.region.as_str()).collect::<Vec<_>>().join(", ");
        say(format_args!("==> {}: Monitoring the rollout in {names}", view.time(Timestamp::now())))?;
        let mut shown = Vec::new();
        loop {
            let regions = join_all(self.legs.iter_mut().map(|leg| leg.look(&self.id))).await;
            let mut lines: Vec<_> = regions.iter().flat_map(|it| render::progress_in(it, view)).collect();
            for (leg, unplaced) in self.legs.iter().filter_map(|leg| Some((leg, leg.unplaced()?))) {
                lines.push(format!("Region {:?}: {}", leg.region, eval::verdict(unplaced, view)));
            }
            for line in lines.iter().filter(|line| !shown.contains(*line)) {
                say(format_args!("    {}: {line}", view.time(Timestamp::now())))?;
            }
            shown = lines;
            match verdict(&regions, &self.strategy) {
                Some(exit::SUCCESS) if self.legs.iter().any(|leg| leg.unplaced.is_none()) => {}
                Some(code) => return self.conclude(code, &regions, view).await,
                None => {}
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn conclude(&self, code: u8, regions: &[InRegion], view: &View) -> Exit {
        say(format_args!("\n{}", render::regions(regions, view).unwrap_or_default()))?;
        if regions.iter().any(|region| region.is_refused) {
            note(
                "The rollout cannot be followed any further. That does not stop it: see `yurta job status`.",
            );
            return Ok(code);
        }
        for (leg, region) in self.legs.iter().zip(regions) {
            explain(&leg.client, region, view).await?;
        }
        // A deployment waits only for the groups that roll out.
        let is_short = self.legs.iter().any(|leg| {
            let mut groups = leg.unplaced().into_iter().flat_map(|eval| eval.failed_tg_allocs.keys());
            groups.any(|group| leg.deployment.iter().all(|it| !it.task_groups.contains_key(group)))
        });
        Ok(if code == exit::SUCCESS && is_short { exit::UNPLACED } else { code })
    }
}

impl Leg {
    async fn look(&mut self, job: &str) -> InRegion {
        let (client, known) = (&self.client, self.deployment.as_ref());
        let read = async {
            match known {
                Some(known) => client.deployment(known.id).await.map(Some),
                None => Ok(begun_since(client.job_deployments(job, false).await?, self.since)),
            }
        };
        let seen = look(&self.region, known, read).await;
        self.deployment.clone_from(&seen.deployment);
        if self.unplaced.is_none() && seen.trouble.is_none() {
            self.unplaced = self.first_try(job).await;
        }
        seen
    }

    /// `None` until the scheduler has had the version.
    async fn first_try(&self, job: &str) -> Option<Option<Evaluation>> {
        let is_new = |it: &&Deployment| self.since.is_none_or(|since| it.create_index > since);
        let Some(deployment) = self.deployment.as_ref().filter(is_new) else { return Some(None) };
        if deployment.status == DeploymentStatus::Pending {
            return None;
        }
        let evals = tokio::time::timeout(PATIENCE, self.client.job_evaluations(job).into_future()).await;
        let mut evals = evals.ok()?.ok()?;
        evals.retain(|eval| eval.create_index > deployment.create_index && eval.wait_until.is_none());
        let is_due = evals.iter().any(|eval| eval.status == EvalStatus::Pending);
        evals.retain(|eval| eval.status == EvalStatus::Complete && !eval.failed_tg_allocs.is_empty());
        (!is_due).then(|| evals.into_iter().max_by_key(|eval| eval.create_index))
    }

    fn unplaced(&self) -> Option<&Evaluation> {
        self.unplaced.as_ref()?.as_ref()
    }
}

/// The deployment that a submission made after the index `since`. If it changed nothing here, the latest stands in,
/// unless that is of a version which has been left behind.
fn begun_since(mut all: Vec<Deployment>, since: Option<Index>) -> Option<Deployment> {
    all.sort_by_key(|it| it.create_index);
    let is_ours = |it: &&Deployment| it.is_multiregion && since.is_some_and(|since| it.create_index > since);
    let latest = all.last().filter(|it| since.is_none() || it.status != DeploymentStatus::Cancelled);
    all.iter().find(is_ours).or(latest).cloned()
}

async fn explain(client: &Client, InRegion { region, deployment, .. }: &InRegion, view: &View) -> Result<()> {
    match deployment {
        Some(failed) if failed.status == DeploymentStatus::Failed => {
            let allocs = client.deployment_allocations(failed.id).await.unwrap_or_default();
            render::unhealthy(&allocs, view)
                .map_or(Ok(()), |table| say(format_args!("\nRegion {region:?}: {table}")))
        }
        Some(blocked) if blocked.status == DeploymentStatus::Blocked => say(format_args!(
            "\nTo accept region {region:?} as it is: yurta deployment unblock -region={region} {}",
            view.id(blocked.id)
        )),
        _ => Ok(()),
    }
}

/// The exit code, once there is nothing left to wait for.
fn verdict(regions: &[InRegion], strategy: &MultiregionStrategy) -> Option<u8> {
    use DeploymentStatus::{Blocked, Cancelled, Failed, Successful};
    if regions.iter().any(|region| region.is_refused) {
        return Some(exit::FAILURE);
    }
    let statuses = regions.iter().map(|region| match &region.deployment {
        Some(deployment) => Some(deployment.status),
        None => region.trouble.is_none().then_some(Successful),
    });
    let statuses: Vec<_> = statuses.collect::<Option<_>>()?;
    let failed: Vec<_> =
        (0..statuses.len()).filter(|place| matches!(statuses[*place], Failed | Cancelled)).collect();
    let is_stuck =
        |place| !failed.is_empty() && !failed.iter().any(|at| strategy.spreads_failure(*at, place));
    let mut places = statuses.iter().enumerate();
    let is_over = places.all(|(place, status)| !status.is_active() || *status == Blocked && is_stuck(place));
    is_over.then_some(if failed.is_empty() { exit::SUCCESS } else { exit::FAILURE })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deployment_to_follow_is_the_submissions_own_even_if_it_has_been_reverted() {
        let deployment = |(create_index, is_multiregion, status)| Deployment {
            create_index,
            is_multiregion,
            status,
            ..Deployment::default()
        };
        let all = [
            (30, false, DeploymentStatus::Successful),
            (20, true, DeploymentStatus::Failed),
            (10, true, DeploymentStatus::Successful),
        ];
        let found = |since| begun_since(all.map(deployment).into(), since).map(|it| it.create_index);
        assert_eq!([found(Some(10)), found(Some(30)), found(None)], [Some(20), Some(30), Some(30)]);
    }
}
