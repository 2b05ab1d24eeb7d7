//! `yurta acl role`.

use std::collections::BTreeSet;

use serde_json::json;
use yurta_client::Client;
use yurta_model::AclRole;

use super::{Delete, Fields, Info};
use crate::error::Exit;
use crate::flags::Format;
use crate::render::acl::{role, roles};

#[derive(Debug, clap::Subcommand)]
pub(in crate::commands) enum Command {
    /// Create a role
    Create {
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        format: Format,
    },
    /// Change a role
    Update {
        #[command(flatten)]
        settings: Settings,
        /// Replace its policies and description, instead of adding to them
        #[arg(long, requires = "policies")]
        no_merge: bool,
        #[command(flatten)]
        info: Info,
    },
    /// Show a role
    Info {
        /// Find it by its name
        #[arg(long)]
        by_name: bool,
        #[command(flatten)]
        info: Info,
    },
    /// List roles
    List(Format),
    /// Delete a role
    Delete(Delete),
}

#[derive(Debug, clap::Args)]
pub(in crate::commands) struct Settings {
    /// The role's name
    #[arg(long)]
    name: Option<String>,
    /// What the role is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// A policy that it has; may be repeated
    #[arg(long = "policy", value_name = "NAME")]
    policies: Vec<String>,
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Create { settings, format } => settings.fields().create(client, &format, role).await,
            Self::Update { mut settings, no_merge, info } => {
                if no_merge {
                    settings.description.get_or_insert_default();
                } else {
                    let known: AclRole = client.acl_read(&info.key).await?;
                    settings.policies.extend(known.policies.into_iter().map(|link| link.name));
                }
                settings.fields().update(client, &info, role).await
            }
            Self::Info { by_name, info: Info { key, format } } => {
                format
                    .show(if by_name { client.acl_role_named(&key) } else { client.acl_read(&key) }, role)
                    .await
            }
            Self::List(format) => format.show(client.acl_list(), roles).await,
            Self::Delete(args) => args.run::<AclRole>(client).await,
        }
    }
}

impl Settings {
    fn fields(self) -> Fields {
        let links = BTreeSet::from_iter(self.policies).into_iter().map(|name| json!({"Name": name}));
        Fields::default()
            .set("Name", self.name)
            .set("Description", self.description)
            .set_list("Policies", links)
    }
}
