//! `yurta operator root keyring`.

use yurta_client::Client;
use yurta_job::Duration;
use yurta_model::Timestamp;

use crate::console::finish;
use crate::error::Exit;
use crate::flags::Detail;
use crate::{lookup, render};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Root {
    /// Manage the keys that encrypt variables and sign workload identities
    #[command(subcommand)]
    Keyring(Keyring),
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum Keyring {
    /// List the keys
    List(Detail),
    /// Make a new key for all that is encrypted or signed from then on
    Rotate {
        /// Also encrypt all existing variables with it, in the background
        #[arg(long, conflicts_with = "prepublish")]
        full: bool,
        /// Use it at once
        #[arg(long, required_unless_present = "prepublish")]
        now: bool,
        /// Publish it now, and use it after this long
        #[arg(long, value_name = "DURATION", conflicts_with = "now")]
        prepublish: Option<Duration>,
        #[command(flatten)]
        detail: Detail,
    },
    /// Destroy a key that is no longer in use
    Remove {
        /// The key's ID or a prefix of it
        key: String,
        /// Do so even if it may have signed an identity that is in use
        #[arg(long)]
        force: bool,
    },
}

impl Root {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let Self::Keyring(command) = self;
        match command {
            Keyring::List(detail) => {
                finish(render::operating::keys(&client.root_keys().await?, &detail.view()))
            }
            Keyring::Rotate { full, now, prepublish, detail } => {
                let from = prepublish.filter(|_| !now).map(|wait| Timestamp::now() + wait);
                let key = client.rotate_root_key(full, from).await?.key;
                finish(render::operating::keys(&[key], &detail.view()))
            }
            Keyring::Remove { key, force } => {
                let id = lookup::by_name(client.root_keys(), &key).await?.key_id;
                client.remove_root_key(&id, force).await?;
                finish(format_args!("Removed encryption key {id}"))
            }
        }
    }
}
