//! What regions ask of each other.
//!
//! The authoritative region's leader feeds the others with the objects that all share, and steers each rollout
//! over several regions. Every call is answered by the leader of the region that it goes to.

mod part;
mod replication;
mod steering;
mod submission;
#[cfg(test)]
mod tests;

use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use yurta_model::{Index, JobKey, Secret, Timestamp};
use yurta_rpc::{Channel, Error, Fault, FaultKind, Reply};
use yurta_state::{Applied, Command, Offer, Op, Refusal, Report, State};

use self::part::Errand;
pub(crate) use self::replication::Upstream;
use crate::peers::{ClusterCall, Onward, PeerCall, internal, unavailable};
use crate::{Server, WriteError};

/// Longer than any call is meant to take, the wait for a write included.
const CALL_TIMEOUT: Duration = Duration::from_secs(25);
/// A submission makes calls of its own.
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(55);
/// How long a deletion waits for a region to say whether it uses the thing.
const OBJECTION_WAIT: Duration = Duration::from_secs(3);

/// A namespace or a node pool, by name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Scope {
    Namespace(String),
    NodePool(String),
}

/// The first frame that a region's leader gets from another region.
#[derive(Serialize, Deserialize)]
enum RegionCall {
    /// Answered with a stream of updates. The token is the caller's `replication_token`.
    Replicate {
        token: Secret,
    },
    Ask(Box<Question>),
}

/// A call with one answer: a `Reply<Report>`.
#[derive(Serialize, Deserialize)]
enum Question {
    /// To the authoritative region. Answered once every region has registered the job.
    Submit {
        token: Secret,
        rollout: yurta_model::RolloutId,
        job: JobKey,
        block: Box<yurta_job::Multiregion>,
        offer: Offer,
    },
    /// Whether the region would register the job. Nothing is written.
    Check {
        authority: String,
        as_of: Index,
        job: JobKey,
        offer: std::sync::Arc<Offer>,
    },
    Errand(Errand),
    /// Whether the region could do without it.
    Spare {
        authority: String,
        scope: Scope,
    },
}

/// The leader's loops.
pub(crate) async fn run(server: &Server) {
    tokio::join!(replication::follow(server), steering::run(server));
}

/// Serves a [`PeerCall::Region`], or passes its bytes to the leader and back.
pub(crate) async fn relay(server: &Server, mut channel: Channel) -> Result<(), Error> {
    match server.reach_leader(|| ClusterCall::Region).await {
        Ok(Onward::Here) => serve(server, channel).await,
        Ok(Onward::There(reign, leader)) => {
            channel.send(&Reply::Ok(())).await?;
            let (mut caller, mut leader) = (channel.into_tunnel(), leader.into_tunnel());
            tokio::select! {
                copied = tokio::io::copy_bidirectional(&mut caller, &mut leader) => Ok(copied.map(drop)?),
                () = server.0.consensus.end_of(reign) => Ok(()),
            }
        }
        Err(fault) => channel.send(&Reply::<()>::Err(fault)).await,
    }
}

/// Serves a call for as long as this server leads.
pub(crate) async fn serve(server: &Server, mut channel: Channel) -> Result<(), Error> {
    let consensus = &server.0.consensus;
    let confirmed = consensus.confirm_lead().await;
    channel.send(&confirmed).await?;
    let Some(reign) = consensus.reign().filter(|_| confirmed.is_ok()) else { return Ok(()) };
    let served = async {
        match timeout(CALL_TIMEOUT, channel.receive()).await.map_err(|_| Error::Closed)?? {
            Some(RegionCall::Replicate { token }) => replication::feed(server, &token, &mut channel).await,
            Some(RegionCall::Ask(question)) => channel.send(&answer(server, *question).await).await,
            None => Ok(()),
        }
    };
    tokio::select! {
        outcome = served => outcome,
        () = consensus.end_of(reign) => Ok(()),
    }
}

/// Boxed, since answering a submission asks further questions.
fn answer(server: &Server, question: Question) -> BoxFuture<'_, Reply<Report>> {
    Box::pin(async move {
        match question {
            Question::Submit { token, rollout, job, block, offer } => {
                server.check_follower(&token)?;
                submission::take_on(server, rollout, job, *block, offer).await
            }
            Question::Check { authority, as_of, job, offer } => {
                part::check(server, &authority, as_of, job, offer).await
            }
            Question::Errand(errand) => part::carry_out(server, errand).await,
            Question::Spare { authority, scope } => {
                if authority == server.0.config.authoritative_region() {
                    let op = match scope {
                        Scope::Namespace(name) => Op::DeleteNamespace(name),
                        Scope::NodePool(name) => Op::DeleteNodePool(name),
                    };
                    if let Err(Refusal::Invalid(reason)) = rehearse(&server.snapshot(), op) {
                        return Err(Fault::new(FaultKind::Conflict, reason));
                    }
                }
                Ok(Report::default())
            }
        }
    })
}

/// Asks the leader of `region`. For its own region, this server must be that.
async fn ask(server: &Server, region: &str, question: Question) -> Reply<Report> {
    if region == server.0.config.region {
        return answer(server, question).await;
    }
    let limit = if matches!(question, Question::Submit { .. }) { SUBMIT_TIMEOUT } else { CALL_TIMEOUT };
    let mut channel = server.reach_region(region, &PeerCall::Region).await?;
    let exchange = async {
        channel.send(&RegionCall::Ask(question.into())).await?;
        channel.receive::<Reply<Report>>().await?.ok_or(Error::Closed)
    };
    // Not `Unavailable`, which would say that nothing was done.
    let unknown = |why: &dyn std::fmt::Display| {
        internal(format_args!("region {region:?} may or may not have carried out the request: {why}"))
    };
    timeout(limit, exchange)
        .await
        .map_err(|_| unknown(&"it does not answer"))?
        .map_err(|error| unknown(&error))?
}

/// What `op` would do, tried on a copy.
fn rehearse(state: &State, op: Op) -> Result<(State, Applied), Refusal> {
    let mut copy = state.clone();
    let applied = yurta_state::apply(&mut copy, Command { now: Timestamp::now(), entropy: [0; 2], op })?;
    Ok((copy, applied))
}

fn fault_of(error: WriteError) -> Fault {
    match error {
        WriteError::Refused(Refusal::Conflict(reason)) => Fault::new(FaultKind::Conflict, reason),
        WriteError::Refused(refusal) => Fault::new(FaultKind::Invalid, refusal.to_string()),
        WriteError::Unavailable(_) => unavailable(error),
        WriteError::Unknown(_) => internal(error),
    }
}

impl Server {
    /// Whether this region holds the objects that all share.
    pub fn is_authoritative(&self) -> bool {
        self.0.config.authoritative_region() == self.0.config.region
    }

    /// Why another region cannot do without `scope`. One that does not answer keeps its copy while it needs it.
    pub async fn objection_to_deleting(&self, scope: Scope) -> Option<Refusal> {
        let authority = &self.0.config.region;
        let scope = &scope;
        let objection = |region: String| async move {
            let question = Question::Spare { authority: authority.clone(), scope: scope.clone() };
            let fault = timeout(OBJECTION_WAIT, ask(self, &region, question)).await.ok()?.err()?;
            (fault.kind == FaultKind::Conflict)
                .then(|| Refusal::Invalid(format!("in region {region:?}: {fault}")))
        };
        let asked: Vec<_> =
            self.regions().into_iter().filter(|region| region != authority).map(objection).collect();
        join_all(asked).await.into_iter().flatten().next()
    }

    /// What this server shows the authoritative region.
    fn replication_token(&self) -> Secret {
        Secret(self.0.config.acl.replication_token.as_ref().map(|token| token.0.clone()).unwrap_or_default())
    }

    /// Refuses another region unless this one is the authoritative one, and `token` lets the other act for it.
    fn check_follower(&self, token: &Secret) -> Reply<()> {
        let (region, authority) = (&self.0.config.region, self.0.config.authoritative_region());
        if !self.is_authoritative() {
            return Err(disagreement(region, authority, region));
        }
        if self.authenticate(token).is_ok_and(|it| it.permissions.is_management()) {
            return Ok(());
        }
        let reason = format!(
            "Permission denied: `acl.replication_token` must be a management token of the authoritative region, {region:?}"
        );
        Err(Fault::new(FaultKind::Forbidden, reason))
    }
}

fn disagreement(region: &str, its_choice: &str, expected: &str) -> Fault {
    let reason = format!(
        "region {region:?} takes {its_choice:?} as authoritative, and not {expected:?}: give all servers the same \
         `server.authoritative_region`"
    );
    Fault::new(FaultKind::Invalid, reason)
}
