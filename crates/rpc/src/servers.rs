//! The servers that a node knows, and its choice among them.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use yurta_tls::Tls;

use crate::{Connection, Dial, Error, Incoming, ServerCall, tcp};

/// How long an attempt has to itself before the next address is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
/// The most addresses that are kept from any one source.
const MOST: usize = 64;

/// Dials whichever server answers, and learns of the others from it. A clone is another handle to the same list.
#[derive(Clone)]
pub struct ServerList {
    known: Arc<Mutex<Known>>,
    tls: Option<Tls>,
}

/// Each address is `host:port`.
#[derive(Default)]
struct Known {
    /// These are never forgotten, since a name among them may outlast every server.
    given: Vec<String>,
    /// From the servers themselves.
    learned: Vec<String>,
    /// From elsewhere, the latest first.
    discovered: Vec<String>,
    last_used: Option<String>,
}

impl Known {
    fn all(&self) -> Vec<String> {
        let mut all = Vec::new();
        for address in self.given.iter().chain(&self.learned).chain(&self.discovered) {
            if !all.contains(address) {
                all.push(address.clone());
            }
        }
        all
    }

    /// The server that was just lost comes last: it may answer and yet be cut off from the rest.
    fn in_turn(&self) -> Vec<String> {
        let mut all = self.all();
        let last = all.iter().position(|address| Some(address) == self.last_used.as_ref());
        all.rotate_left(last.map_or(0, |at| at + 1));
        all
    }
}

impl ServerList {
    /// Starts from these addresses, each `host:port`.
    pub fn new(given: Vec<String>, tls: Option<Tls>) -> Self {
        Self { known: Arc::new(Mutex::new(Known { given, ..Known::default() })), tls }
    }

    /// Every address that would be tried.
    pub fn addresses(&self) -> Vec<String> {
        self.known().all()
    }

    /// Adds addresses that were discovered, each `host:port`.
    pub fn add(&self, mut addresses: Vec<String>) {
        let discovered = &mut self.known().discovered;
        discovered.retain(|known| !addresses.contains(known));
        addresses.append(discovered);
        addresses.truncate(MOST);
        *discovered = addresses;
    }

    /// Forgets all other addresses. A connection that is open stays so.
    pub fn replace(&self, given: Vec<String>) {
        *self.known() = Known { given, ..Known::default() };
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn attempt(&self, address: String) -> Result<(Connection, Incoming), Error> {
        match tcp::dial(&address, self.tls.as_ref()).await {
            Ok(connected) => {
                self.known().last_used = Some(address);
                tokio::spawn(self.clone().learn(connected.0.clone()));
                Ok(connected)
            }
            Err(error) => Err(Error::At { address, error: error.into() }),
        }
    }

    /// Ends with the connection.
    async fn learn(self, connection: Connection) {
        let Ok(mut channel) = connection.open(&ServerCall::Servers).await else { return };
        while let Ok(Some(mut addresses)) = channel.receive::<Vec<String>>().await {
            addresses.truncate(MOST);
            if !addresses.is_empty() {
                self.known().learned = addresses;
            }
        }
    }
}

impl Dial for ServerList {
    fn dial(&self) -> BoxFuture<'_, Result<(Connection, Incoming), Error>> {
        Box::pin(async {
            let mut failure = Error::Io(io::Error::other("no server's address is known"));
            let mut untried = self.known().in_turn().into_iter();
            let mut attempts = FuturesUnordered::new();
            loop {
                attempts.extend(untried.next().map(|address| self.attempt(address)));
                match tokio::time::timeout(HEAD_START, attempts.next()).await {
                    Ok(Some(Ok(connected))) => return Ok(connected),
                    Ok(Some(Err(error))) => failure = error,
                    Ok(None) => return Err(failure),
                    Err(_) => {}
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_server_is_tried_once_and_the_one_just_lost_last() {
        let list = ServerList::new(vec!["a".into(), "b".into()], None);
        list.add(vec!["b".into(), "c".into()]);
        assert_eq!(list.known().in_turn(), ["a", "b", "c"]);
        list.known().last_used = Some("a".into());
        assert_eq!(list.known().in_turn(), ["b", "c", "a"]);
    }
}
