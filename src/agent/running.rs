//! Joins a server, a node and the API into one agent, and takes them apart in order.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use yurta_config::AgentConfig;
use yurta_http::{LocalNode, LogFeed};
use yurta_node::Node;
use yurta_rpc::{Dial, ServerList};
use yurta_server::{Fatal, Server};
use yurta_tls::Tls;

use super::consul::Presence;
use super::listeners::Listeners;
use crate::error::Error;
use crate::signals::{Request, Signals};

pub(crate) struct Agent {
    config: Arc<AgentConfig>,
    server: Option<Server>,
    node: Option<Node>,
    tls: Option<Tls>,
    consul: Presence,
    api: JoinHandle<()>,
    stop_api: CancellationToken,
    /// The data folder, if it is to go with the agent.
    temporary: Option<TempDir>,
}

impl Agent {
    pub(crate) async fn start(mut config: AgentConfig, log: LogFeed) -> Result<Self, Error> {
        let tls = Tls::load(&config)?;
        let [http_tls, rpc_tls] =
            [config.tls.http, config.tls.rpc].map(|is_on| tls.clone().filter(|_| is_on));
        let listeners = Listeners::bind(&mut config)?;
        let temporary = config.data_dir.as_os_str().is_empty().then(temporary_folder).transpose()?;
        if let Some(folder) = &temporary {
            config.data_dir = folder.path().to_owned();
        }
        let config = Arc::new(config);
        let mut consul = Presence::new(&config)?;
        let server = if config.server.enabled {
            Some(start_server(&config, listeners.rpc, rpc_tls.clone()).await?)
        } else {
            None
        };
        let servers = ServerList::new(config.client.server_addresses(), rpc_tls);
        let node = if config.client.enabled {
            Some(start_node(&config, server.as_ref(), servers.clone()).await?)
        } else {
            None
        };
        if let Some(node) = &node {
            let log = log.clone();
            node.serve_log(move |query, channel| log.clone().serve(query, channel));
        }
        discover(&mut consul, &config, server.as_ref(), node.as_ref(), &servers);
        let parts = yurta_http::Agent {
            config: Arc::clone(&config),
            server: server.clone(),
            node: node.as_ref().map(|node| local(node, server.is_none().then_some(servers))),
            log,
        };
        let stop_api = CancellationToken::new();
        let pages = yurta_ui::Site::new(Arc::clone(&config));
        let front = |api| pages.in_front_of(api);
        let api = tokio::spawn(yurta_http::serve(listeners.http, http_tls, parts, front, stop_api.clone()));
        consul.advertise();
        Ok(Self { config, server, node, tls, consul, api, stop_api, temporary })
    }

    /// The configuration, with the ports and the data folder that are really in use.
    pub(crate) fn config(&self) -> &AgentConfig {
        &self.config
    }

    /// Its certificate and authorities, if it uses TLS.
    pub(crate) fn tls(&self) -> Option<&Tls> {
        self.tls.as_ref()
    }

    pub(crate) fn server(&self) -> Option<&Server> {
        self.server.as_ref()
    }

    /// Returns only if the server can no longer store anything.
    pub(crate) async fn failed(&self) -> Fatal {
        match &self.server {
            Some(server) => server.failed().await,
            None => std::future::pending().await,
        }
    }

    /// Stops the agent, and in development mode its tasks. Another request to stop cuts that short.
    pub(crate) async fn stop(self, signals: &mut Signals) {
        let Self { config, server, node, consul, api, stop_api, temporary, .. } = self;
        let leaves = signals.leaves(&config);
        let in_order = async {
            consul.withdraw().await;
            if let Some(node) = node {
                if leaves {
                    node.drain().await;
                }
                node.shutdown(config.dev_mode).await;
            }
            if let Some(server) = &server {
                server.step_down(leaves).await;
            }
            stop_api.cancel();
            if let Err(error) = api.await {
                tracing::error!(%error, "the API failed");
            }
            if let Some(server) = server {
                server.shutdown().await;
            }
        };
        tokio::select! {
            () = in_order => {}
            () = async { while signals.next().await != Request::Stop {} } => {
                let kept = temporary.map_or_else(|| config.data_dir.clone(), TempDir::keep);
                tracing::warn!("stopping at once: tasks may still be running, and their data is in {}", kept.display());
            }
        }
    }
}

async fn start_server(
    config: &AgentConfig,
    listeners: Vec<TcpListener>,
    tls: Option<Tls>,
) -> Result<Server, Error> {
    let server = Server::start_with(config, tls.clone()).await?;
    listeners.into_iter().for_each(|listener| server.listen(listener, tls.clone()));
    let joined = server.join(&config.server.joining().start_join).await;
    if joined.count == 0 && !joined.errors.is_empty() {
        server.shutdown().await;
        return Err(Error::Join(joined.errors.join("; ")));
    }
    Ok(server)
}

async fn start_node(
    config: &AgentConfig,
    server: Option<&Server>,
    servers: ServerList,
) -> Result<Node, Error> {
    let dial: Arc<dyn Dial> = match server {
        Some(server) => Arc::new(server.dialer()),
        None => Arc::new(servers),
    };
    Ok(Node::start(config, config.endpoints.advertise_http.to_string(), dial).await?)
}

/// Has a server without a leader, or a node without a server, look for servers in Consul.
fn discover(
    consul: &mut Presence,
    config: &AgentConfig,
    server: Option<&Server>,
    node: Option<&Node>,
    servers: &ServerList,
) {
    match (server.cloned(), node, &config.consul.default) {
        (Some(server), _, block) if block.server_auto_join => {
            let watched = server.clone();
            consul.discover(
                move || watched.leader().is_none(),
                move |found| {
                    let server = server.clone();
                    async move { drop(server.join(&found).await) }
                },
            );
        }
        (None, Some(node), block) if block.client_auto_join => {
            let (connection, servers) = (node.connection(), servers.clone());
            consul.discover(
                move || connection.borrow().is_none(),
                move |found| {
                    servers.add(found);
                    std::future::ready(())
                },
            );
        }
        _ => {}
    }
}

/// The node as the API sees it.
fn local(node: &Node, servers: Option<ServerList>) -> LocalNode {
    let meter = node.meter();
    LocalNode {
        id: node.id(),
        connection: node.connection(),
        servers,
        measure: Box::new(move |host, tasks| {
            let meter = meter.clone();
            Box::pin(async move { meter.read(host, tasks).await })
        }),
    }
}

/// Others may pass through it, since tasks can run as other users.
fn temporary_folder() -> Result<TempDir, Error> {
    let made = tempfile::Builder::new().prefix("yurta-").permissions(Permissions::from_mode(0o711)).tempdir();
    made.map_err(Error::TemporaryFolder)
}
