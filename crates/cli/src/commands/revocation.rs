//! `yurta operator revocation`.

use yurta_client::Client;
use yurta_model::Revocation;

use crate::console::{confirm, finish};
use crate::error::{Exit, Result};
use crate::flags::Listing;
use crate::{lookup, render};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// List the Consul and Vault tokens that have yet to be revoked
    List {
        /// Also list the tokens that tasks are using
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Attempt a revocation now, even if it is parked
    Retry {
        /// An entry's ID or a prefix of it
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        entry: Option<String>,
        /// Attempt every one that is owed
        #[arg(long)]
        all: bool,
    },
    /// Drop an entry without revoking its token
    Forget {
        /// An entry's ID or a prefix of it
        entry: String,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

async fn find(client: &Client, prefix: &str) -> Result<Revocation> {
    lookup::by_name(client.revocations(true), &prefix.to_lowercase()).await
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::List { all, listing } => {
                listing.show(client.revocations(all), render::revocation::list).await
            }
            Self::Retry { entry, all: _ } => {
                let id = match entry {
                    Some(prefix) => Some(find(client, &prefix).await?.id),
                    None => None,
                };
                finish(render::revocation::retried(client.retry_revocations(id).await?.count))
            }
            Self::Forget { entry, yes } => {
                let Revocation { id, issuer, accessor, .. } = find(client, &entry).await?;
                if !yes {
                    confirm(format_args!(
                        "The {issuer} token with the accessor {accessor} may still work, and nothing will revoke it. \
                         Forget it?"
                    ))?;
                }
                client.forget_revocation(id).await?;
                finish(format_args!(
                    "Forgot revocation {id} of the {issuer} token with the accessor {accessor}"
                ))
            }
        }
    }
}
