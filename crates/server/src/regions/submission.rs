//! Takes a job from the region that has received it to all of its regions, or to none.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;
use yurta_job::Multiregion;
use yurta_model::{JobKey, RolloutId, Secret};
use yurta_rpc::{Fault, FaultKind, Reply};
use yurta_state::{Offer, Op, Part, RegionOp, Report, Rollout, Stage, Standing};

use super::{Question, ask, fault_of};
use crate::peers::internal;
use crate::{Server, Topic};

/// How long a submitter waits for regions that have accepted the job to store it.
const REGISTRATION_WAIT: Duration = Duration::from_secs(15);
/// How long the submitter of a job that only launches others waits for it to be in force everywhere.
const START_WAIT: Duration = Duration::from_secs(5);

impl Server {
    /// Begins the rollout of a job whose submitter has been checked, and returns this region's part and the others'
    /// warnings once all regions have stored theirs. This server must lead, and its region be one of them.
    pub async fn roll_out(
        &self,
        job: JobKey,
        block: Multiregion,
        offer: Offer,
    ) -> Reply<(Part, Vec<String>)> {
        let rollout = RolloutId::random(&mut rand::rng());
        let report = if self.is_authoritative() {
            take_on(self, rollout, job.clone(), block, offer).await?
        } else {
            let token = self.replication_token();
            let question = Question::Submit { token, rollout, job: job.clone(), block: block.into(), offer };
            ask(self, self.0.config.authoritative_region(), question).await?
        };
        let part = self.snapshot().part(&job, rollout).cloned().ok_or_else(|| overtaken(&job))?;
        Ok((part, report.warnings))
    }
}

fn overtaken(job: &JobKey) -> Fault {
    Fault::new(FaultKind::Conflict, format!("another write to {job} has overtaken this one"))
}

/// The authoritative region's side. Nothing is written anywhere until every region has tried the job on its state.
pub(super) async fn take_on(
    server: &Server,
    id: RolloutId,
    job: JobKey,
    block: Multiregion,
    offer: Offer,
) -> Reply<Report> {
    let authority = &server.0.config.region;
    let (offer, as_of) = (Arc::new(offer), server.snapshot().shared_index());
    let mut checks = Vec::new();
    for region in &block.regions {
        let check =
            Question::Check { authority: authority.clone(), as_of, job: job.clone(), offer: offer.clone() };
        checks.push(ask(server, &region.name, check));
    }
    let mut warnings = Vec::new();
    for (region, verdict) in block.regions.iter().zip(join_all(checks).await) {
        let report = verdict.map_err(|fault| match fault.kind {
            // The stock CLI knows a stale index by its first words.
            FaultKind::Conflict => fault,
            FaultKind::Internal => not_accepted(&region.name, FaultKind::Unavailable, &fault.message),
            kind => not_accepted(&region.name, kind, &fault.message),
        })?;
        warnings
            .extend(report.warnings.iter().map(|warning| format!("in region {:?}, {warning}", region.name)));
    }
    let only_launches = offer.only_launches;
    let rollout = Rollout {
        id,
        job: job.clone(),
        strategy: block.strategy,
        regions: block
            .regions
            .into_iter()
            .map(|region| Stage { name: region.name, ..Stage::default() })
            .collect(),
        offer,
        secret: Secret(uuid::Uuid::new_v4().to_string()),
        ..Rollout::default()
    };
    server.write(Op::Regions(RegionOp::Begin(rollout).into())).await.map_err(fault_of)?;
    until_registered(server, &job, id).await?;
    if only_launches {
        // A region that has gone away meanwhile only delays the rollout, which is under way all the same.
        drop(timeout(START_WAIT, until_ended(server, &job, id)).await);
    }
    Ok(Report { warnings, ..Report::default() })
}

async fn until_ended(server: &Server, job: &JobKey, id: RolloutId) {
    let mut watch = server.watch([Topic::Rollouts]);
    while server.snapshot().rollouts().get(job).is_some_and(|it| it.id == id && it.ended.is_none()) {
        watch.changed().await;
    }
}

fn not_accepted(region: &str, kind: FaultKind, why: &str) -> Fault {
    Fault::new(
        kind,
        format!("the job was started in no region, since region {region:?} did not accept it: {why}"),
    )
}

async fn until_registered(server: &Server, job: &JobKey, id: RolloutId) -> Reply<()> {
    let (mut watch, mut awaited) = (server.watch([Topic::Rollouts]), String::new());
    let registered = async {
        loop {
            let rollout = server.snapshot().rollouts().get(job).filter(|it| it.id == id).cloned();
            let rollout = rollout.ok_or_else(|| overtaken(job))?;
            let with = |standing| rollout.regions.iter().filter(move |region| region.standing == standing);
            if let Some(region) = with(Standing::Refused).max_by_key(|region| region.reason.len()) {
                return Err(not_accepted(&region.name, FaultKind::Invalid, &region.reason));
            }
            let Some(region) = with(Standing::Unregistered).next() else { return Ok(()) };
            awaited.clone_from(&region.name);
            watch.changed().await;
        }
    };
    let outcome = timeout(REGISTRATION_WAIT, registered).await;
    outcome.unwrap_or_else(|_| {
        Err(internal(format_args!(
            "region {awaited:?} accepted the job and has not stored it yet. The rollout starts as soon as it has: \
             to call it off, fail its pending deployment in another region"
        )))
    })
}
