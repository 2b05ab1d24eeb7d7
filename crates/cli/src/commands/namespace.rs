//! `yurta namespace`.

use std::path::Path;

use serde_json::{Map, Value};

use crate::console::finish;
use crate::error::{Error, Exit, Result};
use crate::flags::{Format, Session};
use crate::spec::{self, Key, Shape};
use crate::{input, lookup, render};

const CAPABILITIES: &[Key] = &[
    Key("enabled_task_drivers", "EnabledTaskDrivers", Shape::Texts),
    Key("disabled_task_drivers", "DisabledTaskDrivers", Shape::Texts),
    Key("enabled_network_modes", "EnabledNetworkModes", Shape::Texts),
    Key("disabled_network_modes", "DisabledNetworkModes", Shape::Texts),
];
const CHOICE: &[Key] = &[
    Key("default", "Default", Shape::Text),
    Key("allowed", "Allowed", Shape::Texts),
    Key("denied", "Denied", Shape::Texts),
];
const FILE: &[Key] = &[
    Key("name", "Name", Shape::Text),
    Key("description", "Description", Shape::Text),
    Key("quota", "Quota", Shape::Text),
    Key("meta", "Meta", Shape::Map),
    Key("capabilities", "Capabilities", Shape::Block(CAPABILITIES)),
    Key("node_pool_config", "NodePoolConfiguration", Shape::Block(CHOICE)),
    Key("vault", "VaultConfiguration", Shape::Block(CHOICE)),
    Key("consul", "ConsulConfiguration", Shape::Block(CHOICE)),
];

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// List namespaces
    List(Format),
    /// Describe a namespace
    Status(Named),
    /// Print a namespace as JSON
    Inspect(Named),
    /// Create or update a namespace
    Apply(Apply),
    /// Delete a namespace that has no jobs
    Delete {
        /// The namespace's name
        name: String,
    },
}

#[derive(Debug, clap::Args)]
pub(super) struct Named {
    /// The namespace's name or a prefix of it
    name: String,
    #[command(flatten)]
    format: Format,
}

impl Command {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let client = &session.client;
        let read = async |prefix| {
            lookup::by_name(client.namespaces(), prefix).await.map(|found| client.namespace(&found.name))
        };
        match &self {
            Self::List(format) => format.show(client.namespaces(), render::scope::namespaces).await,
            Self::Status(Named { name, format }) => {
                format.show(read(name).await?, render::scope::namespace).await
            }
            Self::Inspect(Named { name, format }) => format.print(&read(name).await?.raw().await?),
            Self::Apply(args) => args.run(session).await,
            Self::Delete { name } => {
                client.delete_namespace(name).await?;
                finish(format_args!("Successfully deleted namespace {name:?}!"))
            }
        }
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Apply {
    /// A name, a file that describes the namespace, or - for standard input
    input: String,
    /// What the namespace is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The quota to attach, on an agent that has quotas
    #[arg(long)]
    quota: Option<String>,
    /// Read the file as JSON
    #[arg(long)]
    json: bool,
}

impl Apply {
    async fn run(&self, session: &Session) -> Exit {
        let mut namespace = self.base(session).await?;
        for (key, flag) in [("Description", &self.description), ("Quota", &self.quota)] {
            namespace.extend(flag.as_deref().map(|value| (key.into(), value.into())));
        }
        session.client.put_namespace(&namespace).await?;
        finish(format_args!("Successfully applied namespace {}!", Value::from(namespace)["Name"]))
    }

    /// The namespace that the flags amend: the file's, or the one of that name as it is now.
    async fn base(&self, session: &Session) -> Result<Map<String, Value>> {
        let input = self.input.as_str();
        if input == "-" || self.json || Path::new(input).is_file() {
            let text = input::read_text(input)?;
            return match self.json {
                true => spec::from_json(input, &text),
                false => spec::from_hcl(input, &text, FILE, session.colours.diagnostics()),
            };
        }
        if input.contains(['.', '/']) {
            return Err(Error::refused(format!("{input:?} is neither a file nor a name for a namespace")));
        }
        Ok(match session.client.namespace(input).raw().found().await? {
            Some(Value::Object(current)) => current,
            _ => Map::from_iter([("Name".into(), input.into())]),
        })
    }
}
