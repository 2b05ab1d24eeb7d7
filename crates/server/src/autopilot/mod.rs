//! Keeps the servers in Raft in step with the list of members, and judges their health.

mod operate;
mod plan;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;
use yurta_model::Timestamp;
use yurta_model::api::{AutopilotSettings, ServerHealth};
use yurta_rpc::Reply;

use self::plan::{Candidate, Seat, Step, next_step};
use crate::consensus::{Progress, ServerId, id_text};
use crate::members::{Departure, Status};
use crate::{Server, lock};

/// Silence shows only as time passes.
const SURVEY_INTERVAL: Duration = Duration::from_millis(250);

/// Whether each server is healthy, and since when.
#[derive(Default)]
pub(crate) struct Stability(Mutex<HashMap<ServerId, (bool, Instant)>>);

/// Runs while this server leads.
pub(crate) async fn run(server: &Server) {
    lock(&server.0.stability.0).clear();
    let (mut changes, mut logged) = (server.0.peers.members.changes(), None);
    loop {
        let members = candidates(server);
        let (seats, _) = survey(server);
        let step = next_step(server.0.consensus.id, &seats, &members, &server.autopilot());
        let is_due = step.is_some();
        match take(server, step).await {
            Ok(()) if is_due => continue,
            Ok(()) => logged = None,
            Err(error) if logged.as_ref() == Some(&error) => {}
            Err(error) => tracing::warn!("autopilot cannot change the servers yet: {}", logged.insert(error)),
        }
        tokio::select! {
            _ = changes.changed() => {}
            () = tokio::time::sleep(SURVEY_INTERVAL), if seats.len().max(members.len()) > 1 => {}
        }
    }
}

async fn take(server: &Server, step: Option<Step>) -> Reply<()> {
    let consensus = &server.0.consensus;
    consensus.finish_change().await?;
    let (id, done) = match step {
        None => return Ok(()),
        Some(Step::Add(id, peer)) => {
            (id, consensus.put_peer(id, peer).await.map(|()| "added a server, without a vote")?)
        }
        Some(Step::Update(id, peer)) => {
            (id, consensus.put_peer(id, peer).await.map(|()| "noted a server's new address")?)
        }
        Some(Step::Promote(id)) => (id, consensus.promote(id).await.map(|()| "gave a server a vote")?),
        Some(Step::Remove(id)) => {
            consensus.remove(id).await?;
            let now = Timestamp::now();
            let depart = server.0.peers.members.edit(|roster| {
                if roster.all(now).any(|(card, status)| card.id == id && matches!(status, Status::Failed(_)))
                {
                    roster.depart(id, Departure { pruned: false, at: now });
                }
            });
            (id, depart.await.map(|()| "removed a server").map_err(crate::peers::internal)?)
        }
    };
    tracing::info!(server = id_text(id), "autopilot {done}");
    Ok(())
}

fn candidates(server: &Server) -> Vec<Candidate> {
    let roster = server.0.peers.members.roster();
    let own = roster.own();
    let ours = roster.all(Timestamp::now()).filter(|(card, _)| {
        card.region == own.region && (card.cluster.is_none() || card.cluster == own.cluster)
    });
    ours.map(|(card, status)| Candidate { id: card.id, peer: card.peer(), status, non_voter: card.non_voter })
        .collect()
}

/// The servers in Raft, once for deciding and once for telling.
fn survey(server: &Server) -> (Vec<Seat>, Vec<ServerHealth>) {
    let (consensus, settings, now) = (&server.0.consensus, server.autopilot(), Timestamp::now());
    let progress = consensus.progress();
    let roster = server.0.peers.members.roster();
    let mut stability = lock(&server.0.stability.0);
    stability.retain(|id, _| progress.iter().any(|known| known.id == *id));
    let judge = |Progress { id, peer, voter, silence, matched, behind }| {
        let member = roster.all(now).find(|(card, _)| card.id == id);
        // Up to a heartbeat of any silence is the leader's own.
        let late = silence.map(|silence: Duration| silence.saturating_sub(consensus.timing.heartbeat));
        let healthy = member.is_some_and(|(_, status)| status == Status::Alive)
            && late.is_some_and(|late| late <= settings.last_contact_threshold.to_std())
            && matched.is_some()
            && behind <= settings.max_trailing_logs;
        let stable = stability.entry(id).or_insert((healthy, Instant::now()));
        if stable.0 != healthy {
            *stable = (healthy, Instant::now());
        }
        let stable_for = stable.1.elapsed();
        let health = ServerHealth {
            id: id_text(id),
            name: peer.name.clone(),
            address: peer.address.clone(),
            serf_status: member.map_or("none", |(_, status)| status.word()).into(),
            version: member.map(|(card, _)| card.build.clone()).unwrap_or_default(),
            leader: id == consensus.id,
            last_contact: late.unwrap_or(stable_for).into(),
            last_term: matched.map_or(0, |last| last.leader_id.term),
            last_index: matched.map_or(0, |last| last.index),
            healthy,
            voter: voter && !consensus.awaits_vote(id),
            stable_since: Some(now - yurta_job::Duration::from(stable_for)),
        };
        let answers = silence.is_some_and(|silence| silence < consensus.timing.lost_after);
        (Seat { id, peer, voter, answers, healthy_for: healthy.then_some(stable_for) }, health)
    };
    progress.into_iter().map(judge).unzip()
}

impl Server {
    /// Autopilot's settings: those that an operator has stored, or else those of this server's configuration.
    pub fn autopilot(&self) -> AutopilotSettings {
        let given = &self.0.config.autopilot;
        self.snapshot().autopilot().cloned().unwrap_or_else(|| AutopilotSettings {
            cleanup_dead_servers: given.cleanup_dead_servers,
            last_contact_threshold: given.last_contact_threshold.into(),
            max_trailing_logs: given.max_trailing_logs,
            min_quorum: given.min_quorum,
            server_stabilization_time: given.server_stabilization_time.into(),
            ..AutopilotSettings::default()
        })
    }
}
