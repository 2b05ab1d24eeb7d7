//! Meeting other servers: joining them, staying in touch, and founding a cluster with them.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{sleep, timeout};
use yurta_model::Timestamp;
use yurta_rpc::{Fault, FaultKind, Regions, Reply};

use super::{Card, Gossip};
use crate::consensus::ServerId;
use crate::peers::{Lane, PeerCall, internal, unavailable};
use crate::{Fatal, Server};

/// A cluster has tens of servers at most, so each can simply ask all the others.
const ROUND: Duration = Duration::from_secs(1);
/// Between rounds while a cluster is still to be founded, and between the first attempts to join.
const BRISK: Duration = Duration::from_millis(200);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const JOIN_TIMEOUT: Duration = Duration::from_secs(10);

/// What came of joining some addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Joined {
    /// How many answered.
    pub count: usize,
    /// One for each that did not.
    pub errors: Vec<String>,
}

impl Server {
    /// Exchanges lists with the servers at these addresses, of this region or of others. An address without a port
    /// has the usual `serf` port. Joining again does no harm.
    pub async fn join(&self, addresses: &[String]) -> Joined {
        let attempts = addresses.iter().map(|address| async move {
            let address = yurta_config::join_address(address);
            let met = timeout(JOIN_TIMEOUT, meet(self, &address, None)).await;
            met.unwrap_or_else(|_| Err(unavailable("it does not answer")))
                .map_err(|error| format!("{address}: {error}"))
        });
        let errors: Vec<_> = join_all(attempts).await.into_iter().filter_map(Result::err).collect();
        Joined { count: addresses.len() - errors.len(), errors }
    }
}

async fn meet(server: &Server, address: &str, to: Option<ServerId>) -> Reply<()> {
    let peers = &server.0.peers;
    let link = peers.links.to(address, Lane::Control).await?;
    let gossip = Box::new(peers.members.roster().gossip());
    let theirs = link.connection.open(&PeerCall::Meet { to, gossip }).await?.reply().await?;
    take_in(server, &link.regions, theirs).await
}

/// The other half of a meeting. A server that has only inherited another's address is not drawn in.
pub(crate) async fn answer(
    server: &Server,
    from: &Regions,
    to: Option<ServerId>,
    gossip: Gossip,
) -> Reply<Gossip> {
    if to.is_some_and(|id| id != server.0.consensus.id) {
        return Err(unavailable("another server has this address now"));
    }
    take_in(server, from, gossip).await?;
    Ok(server.0.peers.members.roster().gossip())
}

async fn take_in(server: &Server, from: &Regions, gossip: Gossip) -> Reply<()> {
    let sender = &gossip.from;
    if !from.include(&sender.region) {
        let reason = format!("the certificate of {} is not for its own region", sender.full_name());
        return Err(Fault::new(FaultKind::Forbidden, reason));
    }
    let own_address = server.0.config.endpoints.advertise_rpc;
    if sender.id == server.0.consensus.id && sender.rpc != own_address {
        let reason =
            "two servers have one ID, so the folder of one is a copy: give the new one an empty data_dir";
        return Err(Fault::new(FaultKind::Invalid, reason));
    }
    let merged = server.0.peers.members.edit(|roster| roster.merge(gossip, Timestamp::now())).await;
    merged.map_err(internal)?.map_err(|stranger| Fault::new(FaultKind::Invalid, stranger.to_string()))
}

/// Meets every server that has not left, and says whether there was any.
pub(crate) async fn tell_all(server: &Server) -> bool {
    let others: Vec<Card> = server.0.peers.members.roster().present().cloned().collect();
    let probes = others.iter().map(|card| async move {
        if let Ok(Err(error)) =
            timeout(PROBE_TIMEOUT, meet(server, &card.rpc.to_string(), Some(card.id))).await
        {
            tracing::debug!(server = card.full_name(), %error, "cannot reach a server");
        }
    });
    !join_all(probes).await.is_empty()
}

/// Runs until shutdown.
pub(crate) async fn keep_in_touch(server: Server) {
    let members = &server.0.peers.members;
    let (mut changes, mut warned_of) = (members.changes(), None);
    loop {
        let has_company = tell_all(&server).await;
        found_if_due(&server).await;
        let dissenter = members.roster().dissenter().map(Card::full_name);
        if let Some(name) = dissenter.as_ref().filter(|_| dissenter != warned_of) {
            tracing::error!(
                "no cluster is founded while {name} has another `bootstrap_expect`: give all the same"
            );
        }
        warned_of = dissenter;
        tokio::select! {
            _ = changes.changed() => {}
            () = sleep(if members.cluster().is_some() { ROUND } else { BRISK }), if has_company => {}
        }
    }
}

async fn found_if_due(server: &Server) {
    let voters = {
        let mut roster = server.0.peers.members.roster();
        let Some(voters) = roster.founders() else { return };
        roster.note_log();
        voters
    };
    tracing::info!(servers = voters.len(), "found the expected servers, and founding the cluster");
    if let Err(error) = server.0.consensus.found(voters).await {
        server.fail(Fatal(format!("the cluster could not be founded: {error}")));
    }
}

/// Tries the addresses of `retry_join` until all have answered, or this server is in a cluster with another.
pub(crate) async fn keep_joining(server: Server) {
    let (settings, members) = (server.0.config.server.joining(), &server.0.peers.members);
    // An operator who limits the attempts has reckoned with the whole interval.
    let mut pause = if settings.retry_max == 0 { BRISK } else { settings.retry_interval };
    let mut logged = Vec::new();
    for retries in 0.. {
        let Joined { count, errors } = server.join(&settings.retry_join).await;
        let has_company = count > 0 && members.roster().present().next().is_some();
        if errors.is_empty() || has_company && members.cluster().is_some() {
            return;
        }
        if !has_company && settings.retry_max > 0 && retries >= settings.retry_max {
            return server
                .fail(Fatal(format!("it joined no server within `retry_max`: {}", errors.join("; "))));
        }
        if errors != logged {
            tracing::warn!("cannot join every server yet, trying again: {}", errors.join("; "));
            logged = errors;
        }
        sleep(pause.min(settings.retry_interval)).await;
        pause = pause.saturating_mul(2);
    }
}
