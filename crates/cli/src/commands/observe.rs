//! `yurta monitor` and `yurta operator metrics`.

use std::io::stdout;

use futures::TryStreamExt;
use yurta_client::{Client, LogRequest};

use crate::console::{self, finish};
use crate::error::Exit;
use crate::flags::Format;
use crate::{exit, lookup};

#[derive(Debug, clap::Args)]
pub(super) struct Monitor {
    /// The lowest level to show: trace, debug, info, warn or error [default: info]
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<String>,
    /// Name the file and line that wrote each line
    #[arg(long)]
    log_include_location: bool,
    /// The node to watch, by its ID or a prefix of it
    #[arg(long, value_name = "NODE")]
    node_id: Option<String>,
    /// The server to watch, by its name or as `leader`
    #[arg(long, value_name = "SERVER", conflicts_with = "node_id")]
    server_id: Option<String>,
    /// Print each line as JSON
    #[arg(long)]
    json: bool,
}

impl Monitor {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let Self { log_level: level, log_include_location: located, node_id, server_id: server, json } = self;
        let node = match node_id {
            Some(prefix) => Some(lookup::node(client, Some(&prefix)).await?),
            None => None,
        };
        let mut log = client.agent_log(&LogRequest { level, json, located, node, server }).await?;
        while let Some(lines) = log.try_next().await? {
            console::write(stdout(), &lines)?;
        }
        Ok(exit::SUCCESS)
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Metrics {
    /// Indent the JSON
    #[arg(long, conflicts_with = "template")]
    pretty: bool,
    /// Print them as Prometheus reads them
    #[arg(long = "format", value_name = "FORMAT", value_parser = ["prometheus"], conflicts_with_all = ["Format", "pretty"])]
    exposition: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Metrics {
    pub(super) async fn run(self, client: &Client) -> Exit {
        if self.exposition.is_some() {
            return console::write(stdout(), &client.prometheus_metrics().await?).map(|()| exit::SUCCESS);
        }
        let metrics = client.metrics().await?;
        if self.pretty || self.format.is_data() { self.format.print(&metrics) } else { finish(metrics) }
    }
}
