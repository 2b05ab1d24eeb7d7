//! A region's side of a rollout: it makes its own part of the job, and does with it as it is told.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use yurta_job::JobDraft;
use yurta_model::{Index, JobKey, RolloutId, Secret, Timestamp};
use yurta_rpc::{Fault, FaultKind, Reply};
use yurta_state::{DeploymentAction, Offer, Op, Order, RegionOp, Registration, Report, Rollout, Standing};

use super::{disagreement, fault_of, rehearse};
use crate::peers::{internal, unavailable};
use crate::{Server, Topic, WriteError, admission, off_thread};

/// How long a region that has no news waits before it says so.
const WATCH: Duration = Duration::from_secs(15);

/// An order, or without one a request for news.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Errand {
    pub rollout: RolloutId,
    pub job: JobKey,
    pub secret: Secret,
    pub begun: Timestamp,
    /// The write that issued the credential.
    pub as_of: Index,
    /// What the region was last heard to be doing.
    pub known: Standing,
    pub order: Option<Order>,
    /// Sent only with [`Order::Register`].
    pub offer: Arc<Offer>,
}

impl Errand {
    pub(super) fn new(rollout: &Rollout, known: Standing, order: Option<Order>) -> Self {
        Self {
            rollout: rollout.id,
            job: rollout.job.clone(),
            secret: rollout.secret.clone(),
            begun: rollout.begun,
            as_of: rollout.index,
            known,
            offer: if order == Some(Order::Register) { rollout.offer.clone() } else { Arc::default() },
            order,
        }
    }
}

/// Says whether this region would register the job, and could be steered by `authority`.
pub(super) async fn check(
    server: &Server,
    authority: &str,
    as_of: Index,
    job: JobKey,
    offer: Arc<Offer>,
) -> Reply<Report> {
    let config = &server.0.config;
    let follows = config.authoritative_region() == authority;
    let is_in_step = follows && server.await_replication(as_of).await;
    // With ACLs, the rollout's credential has to arrive by replication.
    if config.acl.enabled && !follows {
        return Err(disagreement(&config.region, config.authoritative_region(), authority));
    }
    if config.acl.enabled && !is_in_step {
        return Err(unavailable(format_args!(
            "it does not replicate from region {authority:?}: check its `acl.replication_token` and its log"
        )));
    }
    // The region that received the job has warned of its own part.
    let is_origin = offer.origin == config.region;
    let registration = admit(server, job.clone(), offer).await?;
    let (state, on_change) = (server.snapshot(), config.server.on_change);
    let try_out = move || {
        let (state, _) = rehearse(&state, Op::RegisterJob(registration.into()))
            .map_err(|refusal| fault_of(refusal.into()))?;
        let forecast =
            || yurta_scheduler::forecast(&state, &job, on_change, Timestamp::now(), &mut rand::rng());
        let warning = if is_origin { None } else { admission::meta_warning(&forecast()) };
        Ok(Report { warnings: warning.into_iter().collect(), ..Report::default() })
    };
    off_thread(try_out).await.map_err(internal)?
}

/// This region's part of the job, by this region's defaults and limits.
async fn admit(server: &Server, key: JobKey, offer: Arc<Offer>) -> Reply<Registration> {
    let (server, state) = (server.clone(), server.snapshot());
    let invalid = |reason: String| Fault::new(FaultKind::Invalid, reason);
    let judge = move || {
        let config = &server.0.config;
        if state.scheduler_settings().reject_job_registration && !offer.is_exempt {
            return Err(invalid(admission::CLOSED.to_owned()));
        }
        let draft: JobDraft =
            serde_json::from_str(&offer.draft).map_err(|error| invalid(error.to_string()))?;
        let draft = JobDraft { region: Some(config.region.clone()), ..draft };
        let admitted = yurta_job::admit(draft, &admission::context(config));
        let job = admitted.map_err(|rejected| invalid(rejected.to_string()))?.job;
        let forbidden = admission::forbidden(&state, &job);
        if !forbidden.is_empty() {
            return Err(invalid(forbidden.join("; ")));
        }
        if JobKey::of(&job) != key {
            return Err(invalid(format!("the job that was sent is not {key}")));
        }
        Ok(Registration {
            job: job.into(),
            submission: offer.submission.clone(),
            expect_index: offer.expect_index.filter(|_| offer.origin == config.region),
            preserve_counts: offer.preserve_counts,
            preserve_resources: offer.preserve_resources,
            eval_priority: offer.eval_priority,
            tracked_versions: Some(config.server.job_tracked_versions),
        })
    };
    off_thread(judge).await.map_err(internal)?
}

/// While ACLs are off nobody needs a credential, and regions need not even share an authoritative one.
async fn authorize(server: &Server, errand: &Errand) -> Reply<()> {
    let config = &server.0.config;
    let draft = (errand.order == Some(Order::Register)).then_some(errand.offer.draft.as_str());
    let is_allowed = || {
        let state = server.snapshot();
        state
            .grant(errand.rollout)
            .is_some_and(|grant| grant.allows(&errand.secret, &errand.job, &config.region, draft))
    };
    if !config.acl.enabled || is_allowed() || server.await_replication(errand.as_of).await && is_allowed() {
        return Ok(());
    }
    let reason =
        format!("Permission denied: no rollout of {} that is under way has this credential", errand.job);
    Err(Fault::new(FaultKind::Forbidden, reason))
}

/// Carries out an order, which may have been carried out before, and says how the part stands afterwards.
pub(super) async fn carry_out(server: &Server, errand: Errand) -> Reply<Report> {
    authorize(server, &errand).await?;
    let Errand { rollout, job, begun, known, order, offer, .. } = errand;
    let mut watch = server.watch([Topic::Job(job.clone()), Topic::JobDeployments(job.clone())]);
    let standing = || match server.snapshot().standing(&job, rollout) {
        Standing::Unregistered if known != Standing::Unregistered => Standing::Failed,
        standing => standing,
    };
    let steer = |action| {
        let deployment = server.snapshot().part(&job, rollout)?.deployment?;
        Some(Op::UpdateDeployment { deployment, action })
    };
    let op = match order {
        None => {
            let news = async {
                while standing() == known {
                    watch.changed().await;
                }
            };
            drop(timeout(WATCH, news).await);
            None
        }
        Some(Order::Register) if standing() != Standing::Unregistered => None,
        Some(Order::Register) => match admit(server, job.clone(), offer).await {
            Ok(registration) => Some(Op::Regions(RegionOp::Register { rollout, begun, registration }.into())),
            Err(fault) => return refuse(server, &job, begun, fault.message).await,
        },
        Some(Order::Start) => Some(Op::Regions(RegionOp::Start { job: job.clone(), rollout }.into())),
        Some(Order::Unblock) => steer(DeploymentAction::Unblock),
        Some(Order::Fail(_)) if standing() == Standing::Unregistered => {
            return refuse(server, &job, begun, String::new()).await;
        }
        Some(Order::Fail(description)) => steer(DeploymentAction::Fail { description }),
    };
    if let Some(op) = op {
        match server.write(op).await {
            Err(WriteError::Refused(refusal)) if standing() == Standing::Unregistered => {
                return refuse(server, &job, begun, refusal.to_string()).await;
            }
            // The deployment has moved on, and the answer says where to.
            Ok(_) | Err(WriteError::Refused(_)) => {}
            Err(error) => return Err(fault_of(error)),
        }
    }
    Ok(Report { standing: standing(), ..Report::default() })
}

/// Turns down the rollout that began at `begun`. Nobody steers the one that it has superseded, so a part of that one
/// which waits for its turn is failed.
async fn refuse(server: &Server, job: &JobKey, begun: Timestamp, reason: String) -> Reply<Report> {
    let stranded = server.snapshot().pending_before(job, begun);
    if let Some(deployment) = stranded {
        let description = "Failed because a later rollout took its place and was not accepted".to_owned();
        let action = DeploymentAction::Fail { description };
        match server.write(Op::UpdateDeployment { deployment, action }).await {
            Ok(_) | Err(WriteError::Refused(_)) => {}
            Err(error) => return Err(fault_of(error)),
        }
    }
    Ok(Report { standing: Standing::Refused, reason, ..Report::default() })
}
