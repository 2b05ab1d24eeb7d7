//! `yurta acl token`.

use serde_json::json;
use yurta_client::Client;
use yurta_job::Duration;
use yurta_model::{AclPolicy, AclToken};

use super::{Delete, Fields, Info};
use crate::console::note;
use crate::error::Exit;
use crate::flags::Format;
use crate::render::acl::{token, tokens};

#[derive(Debug, clap::Subcommand)]
pub(in crate::commands) enum Command {
    /// Create a token
    Create {
        #[command(flatten)]
        settings: Settings,
        /// Make it valid in all regions
        #[arg(long)]
        global: bool,
        /// How long it lasts, such as 8h [default: for ever]
        #[arg(long, value_name = "DURATION")]
        ttl: Option<Duration>,
        #[command(flatten)]
        format: Format,
    },
    /// Change a token's name, type, policies or roles
    Update {
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        info: Info,
    },
    /// Show a token
    Info(Info),
    /// Show the token in use
    #[command(name = "self")]
    Own(Format),
    /// List tokens, without their secrets
    List(Format),
    /// Delete a token
    Delete(Delete),
}

#[derive(Debug, clap::Args)]
pub(in crate::commands) struct Settings {
    /// What the token is for
    #[arg(long)]
    name: Option<String>,
    /// client, or management for one that may do anything [default: client]
    #[arg(long = "type", value_parser = ["client", "management"])]
    kind: Option<String>,
    /// A policy that it has; may be repeated
    #[arg(long = "policy", value_name = "NAME")]
    policies: Vec<String>,
    /// A role that it has; may be repeated
    #[arg(long = "role-id", value_name = "ID")]
    role_ids: Vec<String>,
    /// A role that it has; may be repeated
    #[arg(long = "role-name", value_name = "NAME")]
    role_names: Vec<String>,
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Create { settings, global, ttl, format } => {
                let defaults = Fields::default().set("Type", Some("client")).set("Global", Some(global));
                let fields = settings.over(defaults, client).await;
                fields
                    .set("ExpirationTTL", ttl.map(|ttl| ttl.to_string()))
                    .create(client, &format, token)
                    .await
            }
            Self::Update { settings, info } => {
                settings.over(Fields::default(), client).await.update(client, &info, token).await
            }
            Self::Info(Info { key, format }) => format.show(client.acl_read(&key), token).await,
            Self::Own(format) => format.show(client.acl_read("self"), token).await,
            Self::List(format) => format.show(client.acl_list(), tokens).await,
            Self::Delete(args) => args.run::<AclToken>(client).await,
        }
    }
}

impl Settings {
    /// A policy may be written after its token, so a missing one only gets a warning.
    async fn over(self, fields: Fields, client: &Client) -> Fields {
        for name in &self.policies {
            if let Ok(None) = client.acl_read::<AclPolicy>(name).raw().found().await {
                note(format_args!("warning: there is no policy {name:?}, so it gives the token nothing yet"));
            }
        }
        let by_id = self.role_ids.iter().map(|id| json!({"ID": id}));
        let roles = by_id.chain(self.role_names.iter().map(|name| json!({"Name": name})));
        let emptied = self.kind.as_deref().filter(|kind| *kind == "management").map(|_| json!([]));
        let fields = fields.set("Policies", emptied.clone()).set("Roles", emptied);
        fields
            .set("Name", self.name)
            .set("Type", self.kind)
            .set_list("Policies", self.policies)
            .set_list("Roles", roles)
    }
}
