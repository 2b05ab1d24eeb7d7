//! `yurta acl auth-method` and `yurta acl binding-rule`.

use yurta_client::Client;
use yurta_job::Duration;
use yurta_model::{AuthMethod, BindingRule};

use super::{Delete, Fields, Info};
use crate::arguments::boolean;
use crate::error::{Exit, Result};
use crate::flags::Format;
use crate::render::acl::{method, methods, rule, rules};
use crate::{input, spec};

#[derive(Debug, clap::Subcommand)]
pub(in crate::commands) enum MethodCommand {
    /// Create an auth method
    #[command(mut_arg("kind", required), mut_arg("config", required))]
    Create {
        /// The method's name
        #[arg(long)]
        name: String,
        #[command(flatten)]
        settings: MethodSettings,
        #[command(flatten)]
        format: Format,
    },
    /// Change an auth method
    Update {
        #[command(flatten)]
        settings: MethodSettings,
        #[command(flatten)]
        info: Info,
    },
    /// Show an auth method
    Info(Info),
    /// List auth methods
    List(Format),
    /// Delete an auth method and its binding rules
    Delete(Delete),
}

fn required(flag: clap::Arg) -> clap::Arg {
    flag.required(true)
}

#[derive(Debug, clap::Args)]
pub(in crate::commands) struct MethodSettings {
    /// How people prove who they are
    #[arg(long = "type", value_parser = ["OIDC", "JWT"], ignore_case = true)]
    kind: Option<String>,
    /// How long its tokens last
    #[arg(long, value_name = "DURATION")]
    max_token_ttl: Option<Duration>,
    /// Whether its tokens are valid in all regions
    #[arg(long, value_parser = ["local", "global"])]
    token_locality: Option<String>,
    /// The name of its tokens, which may hold ${value.NAME}
    #[arg(long, value_name = "FORMAT")]
    token_name_format: Option<String>,
    /// Use it when a login names no method
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    default: Option<bool>,
    /// Its settings, as JSON or as @FILE
    #[arg(long, value_name = "JSON")]
    config: Option<String>,
}

impl MethodCommand {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Create { name, settings, format } => {
                settings.fields()?.set("Name", Some(name)).create(client, &format, method).await
            }
            Self::Update { settings, info } => settings.fields()?.update(client, &info, method).await,
            Self::Info(Info { key, format }) => format.show(client.acl_read(&key), method).await,
            Self::List(format) => format.show(client.acl_list(), methods).await,
            Self::Delete(args) => args.run::<AuthMethod>(client).await,
        }
    }
}

impl MethodSettings {
    fn fields(self) -> Result<Fields> {
        let read = |given: String| match given.strip_prefix('@') {
            Some(path) => spec::from_json(path, &input::read_text(path)?),
            None => spec::from_json("-config", &given),
        };
        Ok(Fields::default()
            .set("Type", self.kind.map(|kind| kind.to_uppercase()))
            .set("MaxTokenTTL", self.max_token_ttl.map(|ttl| ttl.to_string()))
            .set("TokenLocality", self.token_locality)
            .set("TokenNameFormat", self.token_name_format)
            .set("Default", self.default)
            .set("Config", self.config.map(read).transpose()?))
    }
}

#[derive(Debug, clap::Subcommand)]
pub(in crate::commands) enum RuleCommand {
    /// Create a binding rule
    #[command(mut_arg("auth_method", required), mut_arg("bind_type", required))]
    Create {
        #[command(flatten)]
        settings: RuleSettings,
        #[command(flatten)]
        format: Format,
    },
    /// Change a binding rule
    Update {
        #[command(flatten)]
        settings: RuleSettings,
        #[command(flatten)]
        info: Info,
    },
    /// Show a binding rule
    Info(Info),
    /// List binding rules
    List(Format),
    /// Delete a binding rule
    Delete(Delete),
}

#[derive(Debug, clap::Args)]
pub(in crate::commands) struct RuleSettings {
    /// What the rule is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The method whose logins it applies to
    #[arg(long, value_name = "NAME")]
    auth_method: Option<String>,
    /// Whom it applies to, such as 'ops in list.groups' [default: everybody]
    #[arg(long, value_name = "EXPRESSION")]
    selector: Option<String>,
    /// What it gives
    #[arg(long, value_parser = ["role", "policy", "management"])]
    bind_type: Option<String>,
    /// The role or policy, which may hold ${value.NAME}
    #[arg(long, value_name = "NAME")]
    bind_name: Option<String>,
}

impl RuleCommand {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Create { settings, format } => settings.fields().create(client, &format, rule).await,
            Self::Update { settings, info } => settings.fields().update(client, &info, rule).await,
            Self::Info(Info { key, format }) => format.show(client.acl_read(&key), rule).await,
            Self::List(format) => format.show(client.acl_list(), rules).await,
            Self::Delete(args) => args.run::<BindingRule>(client).await,
        }
    }
}

impl RuleSettings {
    fn fields(self) -> Fields {
        Fields::default()
            .set("Description", self.description)
            .set("AuthMethod", self.auth_method)
            .set("Selector", self.selector)
            .set("BindType", self.bind_type)
            .set("BindName", self.bind_name)
    }
}
