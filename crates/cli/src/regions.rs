//! Showing and following a job in all of its regions.

use std::time::Duration;

use futures::future::join_all;
use yurta_client::Client;
use yurta_job::{Job, MultiregionStrategy};
use yurta_model::{Deployment, DeploymentStatus, Timestamp};

use crate::console::say;
use crate::error::{Exit, Result};
use crate::exit;
use crate::render::View;
use crate::render::deployment::{self as render, InRegion};

const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// A region that takes longer is shown as one that does not answer, so that the others are still shown.
const PATIENCE: Duration = Duration::from_secs(8);

/// The job's latest deployment in each of its regions.
async fn survey(client: &Client, job: &Job) -> Vec<InRegion> {
    join_all(job.regions().map(|region| look(client, region, &job.id, None))).await
}

async fn look(client: &Client, region: &str, job: &str, known: Option<&Deployment>) -> InRegion {
    let client = client.in_region(region);
    let read = async {
        match known {
            Some(known) => client.deployment(known.id).await.map(Some),
            None => client.job_deployment(job).await,
        }
    };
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

/// Follows the job's deployments in all of its regions, until they have ended or only a person can move them on.
pub(crate) async fn follow(client: &Client, id: &str, view: &View) -> Exit {
    let job = client.job(id).await?.spec;
    let strategy = job.multiregion.clone().unwrap_or_default().strategy;
    let names: Vec<_> = job.regions().collect();
    say(format_args!("==> {}: Monitoring the rollout in {}", view.time(Timestamp::now()), names.join(", ")))?;
    let (mut regions, mut shown) = (survey(client, &job).await, Vec::new());
    loop {
        let lines: Vec<_> = regions.iter().flat_map(|region| render::progress_in(region, view)).collect();
        for line in lines.iter().filter(|line| !shown.contains(*line)) {
            say(format_args!("    {}: {line}", view.time(Timestamp::now())))?;
        }
        shown = lines;
        if let Some(code) = verdict(&regions, &strategy) {
            say(format_args!("\n{}", render::regions(&regions, view).unwrap_or_default()))?;
            for region in &regions {
                explain(client, region, view).await?;
            }
            return Ok(code);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
        regions =
            join_all(regions.iter().map(|it| look(client, &it.region, id, it.deployment.as_ref()))).await;
    }
}

async fn explain(client: &Client, InRegion { region, deployment, .. }: &InRegion, view: &View) -> Result<()> {
    match deployment {
        Some(failed) if failed.status == DeploymentStatus::Failed => {
            let allocs = client.in_region(region).deployment_allocations(failed.id).await.unwrap_or_default();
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
