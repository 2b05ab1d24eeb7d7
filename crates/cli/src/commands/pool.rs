//! `yurta node pool`.

use serde_json::{Value, json};
use yurta_client::ALL_NAMESPACES;

use crate::console::finish;
use crate::error::{Error, Exit, Result};
use crate::flags::{Format, Listing, Paging, Session};
use crate::spec::{self, Key, Shape};
use crate::{exit, input, lookup, render};

const SCHEDULER: &[Key] = &[
    Key("scheduler_algorithm", "SchedulerAlgorithm", Shape::Text),
    Key("memory_oversubscription_enabled", "MemoryOversubscriptionEnabled", Shape::Bool),
];
const POOL: &[Key] = &[
    Key("description", "Description", Shape::Text),
    Key("meta", "Meta", Shape::Map),
    Key("node_identity_ttl", "NodeIdentityTTL", Shape::Text),
    Key("scheduler_config", "SchedulerConfiguration", Shape::Block(SCHEDULER)),
];
const FILE: &[Key] = &[Key("node_pool", "NodePool", Shape::Named(POOL))];

const EXAMPLE: &str = r#"# Create it with `yurta node pool apply`. A node joins with `node_pool = "example"`
# in its `client` block, and a job asks for it with the same line.
node_pool "example" {
  description = "Nodes set aside for one purpose"

  meta {
    owner = "operations"
  }
}
"#;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// List node pools
    List {
        #[command(flatten)]
        paging: Paging,
        #[command(flatten)]
        format: Format,
    },
    /// Describe a node pool
    Info {
        /// The pool's name or a prefix of it
        pool: String,
        #[command(flatten)]
        format: Format,
    },
    /// Create or update a node pool
    Apply {
        /// The file that describes it, or - for standard input
        file: String,
        /// Read the file as JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete a node pool that has no nodes or jobs
    Delete {
        /// The pool's name
        pool: String,
    },
    /// List a pool's nodes
    Nodes {
        /// The pool's name or a prefix of it
        pool: String,
        #[command(flatten)]
        listing: Listing,
    },
    /// List a pool's jobs
    Jobs {
        /// The pool's name or a prefix of it
        pool: String,
        #[command(flatten)]
        listing: Listing,
    },
    /// Write an example node pool file
    Init {
        /// The file to create [default: pool.nomad.hcl or pool.nomad.json]
        file: Option<String>,
        /// The file's format
        #[arg(long, default_value = "hcl", value_parser = ["hcl", "json"])]
        out: String,
        /// Print nothing
        #[arg(long)]
        quiet: bool,
    },
}

impl Command {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let client = &session.client;
        let name_of =
            async |prefix: &str| lookup::by_name(client.node_pools(), prefix).await.map(|pool| pool.name);
        match self {
            Self::List { paging, format } => {
                format.show(client.node_pools().page(&paging.page()), render::scope::pools).await
            }
            Self::Info { pool, format } => {
                format.show(client.node_pool(&name_of(&pool).await?), render::scope::pool).await
            }
            Self::Apply { file, json } => {
                let pool = read(&file, &input::read_text(&file)?, json, session.colours.diagnostics())?;
                client.put_node_pool(&pool).await?;
                finish(format_args!("Successfully applied node pool {}!", pool["Name"]))
            }
            Self::Delete { pool } => {
                client.delete_node_pool(&pool).await?;
                finish(format_args!("Successfully deleted node pool {pool:?}!"))
            }
            Self::Nodes { pool, listing } => {
                let list = client.node_pool_nodes(&name_of(&pool).await?);
                listing.show(list, |nodes, view| render::node::list(&nodes, false, None, view)).await
            }
            Self::Jobs { pool, listing } => {
                let list = client.node_pool_jobs(&name_of(&pool).await?);
                let with_namespaces = client.chosen_namespace() == Some(ALL_NAMESPACES);
                listing.show(list, |jobs, view| render::job::list(jobs, with_namespaces, view)).await
            }
            Self::Init { file, out, quiet } => {
                let file = file.unwrap_or_else(|| format!("pool.nomad.{out}"));
                let json =
                    || read("-", EXAMPLE, false, yurta_hcl::Style::Plain).map(|pool| format!("{pool:#}\n"));
                input::create(&file, &if out == "json" { json()? } else { EXAMPLE.to_owned() })?;
                if quiet {
                    Ok(exit::SUCCESS)
                } else {
                    finish(format_args!("Example node pool written to {file}"))
                }
            }
        }
    }
}

fn read(path: &str, text: &str, json: bool, style: yurta_hcl::Style) -> Result<Value> {
    if json {
        return Ok(json!(spec::from_json(path, text)?));
    }
    let pool = spec::from_hcl(path, text, FILE, style)?.remove("NodePool");
    pool.ok_or_else(|| Error::refused(format!("{} has no `node_pool` block", input::display_name(path))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_is_a_pool_and_an_empty_file_is_not() {
        let pool = read("-", EXAMPLE, false, yurta_hcl::Style::Plain).unwrap();
        assert_eq!((&pool["Name"], &pool["Meta"]), (&json!("example"), &json!({"owner": "operations"})));
        assert!(matches!(read("-", "", false, yurta_hcl::Style::Plain), Err(Error::Refused(_))));
    }
}
