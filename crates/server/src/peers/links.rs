//! The connections that this server has dialled to others.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use yurta_rpc::{Channel, Connection, Error, Fault, FaultKind, Regions, Reply};
use yurta_tls::Tls;

use super::{PeerCall, unavailable};
use crate::lock;

const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(8);
/// Bounds a dial to an address that swallows packets, so that the next one is made soon after it is back.
const DIAL_TIMEOUT: Duration = Duration::from_secs(4);

/// Each has a connection of its own, so that no large transfer or flood of requests delays a heartbeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    /// Heartbeats, votes and gossip.
    Control,
    /// Entries and snapshots.
    Log,
    /// What is passed on for users and nodes.
    Requests,
}

#[derive(Clone)]
pub(crate) struct Link {
    pub connection: Connection,
    pub regions: Regions,
}

/// Callers share one attempt, which goes on when they give up: a heartbeat is less patient than a handshake.
type Attempt = Shared<BoxFuture<'static, Reply<Link>>>;

pub(crate) struct Links {
    tls: Option<Tls>,
    attempts: Mutex<HashMap<(String, Lane), Attempt>>,
    closed: CancellationToken,
}

impl Links {
    pub(crate) fn new(tls: Option<Tls>) -> Self {
        Self { tls, attempts: Mutex::default(), closed: CancellationToken::new() }
    }

    /// The open connection to `address`, or a new one.
    pub(crate) async fn to(&self, address: &str, lane: Lane) -> Reply<Link> {
        let attempt = {
            let mut attempts = lock(&self.attempts);
            attempts.retain(|_, attempt| match attempt.peek() {
                Some(outcome) => outcome.as_ref().is_ok_and(|link| !link.connection.is_closed()),
                None => true,
            });
            attempts
                .entry((address.to_owned(), lane))
                .or_insert_with(|| self.dial(address.to_owned()))
                .clone()
        };
        attempt.await
    }

    /// Makes a call of a server that must be of `region`.
    pub(crate) async fn open(
        &self,
        address: &str,
        region: &str,
        lane: Lane,
        call: &PeerCall,
    ) -> Reply<Channel> {
        let link = self.to(address, lane).await?;
        if !link.regions.include(region) {
            let reason = format!("the certificate of {address} is not that of a server of region {region:?}");
            return Err(Fault::new(FaultKind::Forbidden, reason));
        }
        let opened = link.connection.open(call).await;
        if matches!(opened, Err(Error::Busy)) {
            // The full connection lives on for its channels, and the next call dials another.
            lock(&self.attempts).remove(&(address.to_owned(), lane));
        }
        Ok(opened?)
    }

    /// Ends all connections.
    pub(crate) fn close(&self) {
        self.closed.cancel();
    }

    fn dial(&self, address: String) -> Attempt {
        let (tls, (tell, told)) = (self.tls.clone(), oneshot::channel());
        let attempt = told.map(|told| told.unwrap_or_else(|_| Err(Error::Closed.into()))).boxed().shared();
        let outcome = attempt.clone();
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(async move {
            let (link, _keeps_it_open) =
                match timeout(DIAL_TIMEOUT, yurta_rpc::dial_peer(&address, tls.as_ref())).await {
                    Ok(Ok((connection, incoming, regions))) => {
                        (Ok(Link { connection, regions }), Some(incoming))
                    }
                    Ok(Err(error)) => (Err(error.into()), None),
                    Err(_) => (Err(unavailable("it does not answer")), None),
                };
            drop(tell.send(link));
            if let Ok(link) = outcome.await {
                while_it_answers(&link.connection).await;
            }
        }));
        attempt
    }
}

/// Nothing else would notice that the machine at the other end has vanished.
async fn while_it_answers(connection: &Connection) {
    let ping = || async {
        match connection.open(&PeerCall::Ping).await {
            Ok(mut channel) => channel.reply::<()>().await.is_ok(),
            Err(error) => matches!(error, Error::Busy),
        }
    };
    while timeout(PING_TIMEOUT, ping()).await == Ok(true) {
        sleep(PING_INTERVAL).await;
    }
}
