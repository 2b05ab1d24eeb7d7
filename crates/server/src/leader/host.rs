//! All that a loop needs of the server that it runs on.

use std::sync::Arc;

use futures::future::BoxFuture;
use yurta_config::ServerConfig;
use yurta_state::{Applied, Credential, Op, State};

use super::Heartbeats;
use crate::consensus::Proposal;
use crate::ledger::Answer;
use crate::view::View;
use crate::{Server, WriteError};

/// A [`Server`], or the simulation's stand-in for one.
pub(crate) trait Host: Sync {
    fn config(&self) -> &ServerConfig;

    /// As [`Server::is_authoritative`].
    fn is_authoritative(&self) -> bool;

    fn view(&self) -> &Arc<View>;

    fn heartbeats(&self) -> &Heartbeats;

    /// Commits and applies proposals in order. It waits for as long as this server leads.
    fn propose(&self, proposals: Vec<Proposal>) -> BoxFuture<'_, Vec<Result<Applied, WriteError>>>;

    /// As [`Server::write`].
    fn write(&self, op: Op) -> BoxFuture<'_, Result<Applied, WriteError>>;

    /// Asks a token's issuer to revoke it.
    fn revoke<'a>(&'a self, credential: &'a Credential) -> BoxFuture<'a, Answer>;

    fn snapshot(&self) -> Arc<State> {
        self.view().state()
    }
}

impl Host for Server {
    fn config(&self) -> &ServerConfig {
        &self.0.config.server
    }

    fn is_authoritative(&self) -> bool {
        Server::is_authoritative(self)
    }

    fn view(&self) -> &Arc<View> {
        &self.0.view
    }

    fn heartbeats(&self) -> &Heartbeats {
        &self.0.heartbeats
    }

    fn propose(&self, proposals: Vec<Proposal>) -> BoxFuture<'_, Vec<Result<Applied, WriteError>>> {
        Box::pin(self.0.consensus.propose(proposals))
    }

    fn write(&self, op: Op) -> BoxFuture<'_, Result<Applied, WriteError>> {
        Box::pin(Server::write(self, op))
    }

    fn revoke<'a>(&'a self, credential: &'a Credential) -> BoxFuture<'a, Answer> {
        Box::pin(self.0.issuers.revoke(self, credential))
    }
}
