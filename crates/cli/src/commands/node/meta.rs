//! `yurta node meta`.

use yurta_client::Client;
use yurta_model::NodeId;
use yurta_model::api::{NodeMeta, NodeMetaRequest};

use crate::console::finish;
use crate::error::{Exit, Result};
use crate::flags::Format;
use crate::job_file::assignment;
use crate::{exit, lookup, render};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Set or unset keys; the change outlasts restarts
    Apply {
        #[command(flatten)]
        target: Target,
        /// Keys to unset, separated by commas
        #[arg(long, value_name = "KEYS", value_delimiter = ',')]
        unset: Vec<String>,
        /// Keys to set
        #[arg(value_name = "KEY=VALUE", value_parser = assignment, required_unless_present = "unset")]
        set: Vec<(String, String)>,
    },
    /// Show what is configured, what was changed, and the result
    Read {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Debug, clap::Args)]
pub(crate) struct Target {
    /// The node's ID or a prefix of it [default: the node of the agent that answers]
    #[arg(long, value_name = "ID")]
    node_id: Option<String>,
}

impl Target {
    async fn find(self, client: &Client) -> Result<Option<NodeId>> {
        match self.node_id.filter(|prefix| !prefix.is_empty()) {
            Some(prefix) => lookup::node(client, Some(&prefix)).await.map(Some),
            None => Ok(None),
        }
    }
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Apply { target, unset, set } => {
                let unset = unset.into_iter().filter(|key| !key.is_empty()).map(|key| (key, None));
                let meta = set.into_iter().map(|(key, value)| (key, Some(value))).chain(unset).collect();
                client
                    .apply_node_meta(&NodeMetaRequest { node_id: target.find(client).await?, meta })
                    .await?;
                Ok(exit::SUCCESS)
            }
            Self::Read { target, format } => {
                let meta = with_unset(client.node_meta(target.find(client).await?).await?);
                if format.is_data() { format.print(&meta) } else { finish(render::node::meta(&meta)) }
            }
        }
    }
}

/// Decoding drops nulls, which here stand for the configured keys that are unset.
fn with_unset(mut meta: NodeMeta) -> NodeMeta {
    let unset = meta.configured.keys().filter(|key| !meta.meta.contains_key(*key));
    meta.dynamic.extend(unset.map(|key| (key.clone(), None)));
    meta
}
