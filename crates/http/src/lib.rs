//! The HTTP API: Nomad's `/v1` routes.
//!
//! Every route is one line of the table in `routes`. `router` matches a request with its line, and either
//! has `access` check the line's rule and runs the handler with a `Call` or, on an agent that is not the leader, has
//! `forward` pass it on.

mod access;
mod audit;
mod blocking;
mod body;
mod call;
mod clients;
mod error;
mod filter;
mod forward;
mod identity;
mod listen;
mod log_feed;
mod log_file;
mod paging;
mod patience;
mod query;
mod regions;
mod router;
mod routes;
mod streaming;
#[cfg(test)]
mod tests;
mod throttle;
mod workers;

use std::sync::Arc;

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use futures::future::{BoxFuture, OptionFuture, join_all, join3};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use yurta_config::AgentConfig;
use yurta_login::Logins;
use yurta_model::NodeId;
use yurta_model::api::NodeReadings;
use yurta_rpc::Connection;
use yurta_server::Server;
use yurta_tls::Tls;

use crate::audit::AuditLog;
use crate::clients::Clients;
use crate::listen::Acceptor;
pub use crate::log_feed::{LineFormat, LogFeed};
pub use crate::log_file::LogFile;
use crate::routes::acl::one_time::OneTimeSecrets;
use crate::throttle::Throttle;
use crate::workers::Workers;

/// The parts of the agent that the API speaks for.
pub struct Agent {
    /// Its `endpoints` must be the addresses that were bound.
    pub config: Arc<AgentConfig>,
    /// Present if the agent is a server.
    pub server: Option<Server>,
    /// Present if the agent runs tasks.
    pub node: Option<LocalNode>,
    /// The agent's log, for those who ask to watch it.
    pub log: LogFeed,
}

/// The node in the agent's own process.
pub struct LocalNode {
    /// The node that `/v1/client/*` is about, unless a request names another.
    pub id: NodeId,
    /// Its connection to a server, while it has one.
    pub connection: watch::Receiver<Option<Connection>>,
    /// The servers that it may dial, unless the agent is a server itself.
    pub servers: Option<yurta_rpc::ServerList>,
    /// Takes the readings that the node's metrics are made from.
    pub measure: Measure,
}

/// Reads a node. Its arguments ask for what the machine uses, and for what the tasks use.
pub type Measure = Box<dyn Fn(bool, bool) -> BoxFuture<'static, NodeReadings> + Send + Sync>;

impl LocalNode {
    fn is_connected(&self) -> bool {
        self.connection.borrow().as_ref().is_some_and(|connection| !connection.is_closed())
    }
}

/// Serves the API on `listeners`, and on a server's tunnels, until `shutdown`. Blocking queries then return
/// at once, and other requests have two seconds to finish. With `tls`, the listeners speak HTTPS.
///
/// `front` is given the API, and makes what the listeners serve. Tunnels have the API alone.
pub async fn serve(
    listeners: Vec<TcpListener>,
    tls: Option<Tls>,
    agent: Agent,
    front: impl FnOnce(axum::Router) -> axum::Router,
    shutdown: CancellationToken,
) {
    let api = Api::new(agent, shutdown.clone());
    let acceptor = Acceptor {
        router: router::router(Arc::clone(&api)),
        clients: Clients::new(api.agent.config.limits.http_max_conns_per_client),
        tls,
        handshake_timeout: api.agent.config.limits.https_handshake_timeout,
        tasks: TaskTracker::new(),
        shutdown: shutdown.clone(),
    };
    let public = Acceptor { router: front(acceptor.router.clone()), ..acceptor.clone() };
    let listening = join_all(listeners.into_iter().map(|listener| public.listen(listener)));
    let tunnels = OptionFuture::from(api.agent.server.as_ref().map(|server| acceptor.serve_tunnels(server)));
    shutdown.run_until_cancelled(join3(listening, tunnels, routes::metrics::push::run(&api))).await;
    acceptor.tasks.close();
    acceptor.tasks.wait().await;
}

/// What all requests share.
struct Api {
    agent: Agent,
    workers: Workers,
    throttle: Throttle,
    audit: Option<Arc<AuditLog>>,
    logins: Logins,
    one_time_secrets: OneTimeSecrets,
    response_headers: HeaderMap,
    shutdown: CancellationToken,
}

impl Api {
    fn new(agent: Agent, shutdown: CancellationToken) -> Arc<Self> {
        let mut response_headers = HeaderMap::new();
        for (name, value) in &agent.config.http_api_response_headers {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
                response_headers.insert(name, value);
            } else {
                tracing::warn!(name, "http_api_response_headers has an invalid header, which is left out");
            }
        }
        Arc::new(Self {
            audit: AuditLog::of(&agent.config),
            agent,
            workers: Workers::new(),
            throttle: Throttle::default(),
            logins: Logins::default(),
            one_time_secrets: OneTimeSecrets::default(),
            response_headers,
            shutdown,
        })
    }
}
