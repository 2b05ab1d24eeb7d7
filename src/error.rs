//! Why an agent cannot start or go on, or a command of its own fails.

use std::io;
use std::net::SocketAddr;

use yurta_cli::Style;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Consul(#[from] yurta_consul::SetupError),
    #[error(transparent)]
    Config(#[from] yurta_config::ConfigError),
    #[error(transparent)]
    Job(#[from] yurta_cli::Error),
    #[error(
        "cannot listen on {address}: {source}; stop what is using it, or set `ports.{service}` or `bind_addr`"
    )]
    Listen { service: &'static str, address: SocketAddr, source: io::Error },
    #[error("cannot make a temporary data folder: {0}; set TMPDIR to a folder that you can write to")]
    TemporaryFolder(io::Error),
    #[error("cannot start the server: {0}")]
    Server(#[from] yurta_server::StartError),
    #[error("no server of `start_join` could be joined: {0}. `retry_join` would keep trying")]
    Join(String),
    #[error("cannot start the node: {0}")]
    Node(#[from] yurta_node::StartError),
    #[error(transparent)]
    Fatal(#[from] yurta_server::Fatal),
    #[error(transparent)]
    Tls(#[from] yurta_tls::Error),
    #[error("{0} exists already, and is never overwritten: move it away, or work in another folder")]
    Exists(String),
    #[error("cannot write {name}: {source}")]
    Write { name: String, source: io::Error },
    #[error("cannot simulate the nodes: {0}")]
    Simulation(String),
    #[error("the benchmark failed: {0}")]
    Bench(String),
    #[error("cannot set up threads and signals: {0}")]
    Runtime(io::Error),
}

impl Error {
    /// The whole text to show.
    pub(crate) fn report(&self, style: Style) -> String {
        match self {
            Self::Config(mistakes) => mistakes.render(style),
            Self::Job(error) => error.report(),
            _ => format!("error: {self}"),
        }
    }
}
