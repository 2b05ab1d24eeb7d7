//! `yurta acl`, and what its subcommands share.

mod auth;
mod login;
mod policy;
mod role;
mod token;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use yurta_client::{AclObject, Client};

pub(super) use self::login::Login;
use crate::console::finish;
use crate::error::{Exit, Result};
use crate::flags::{Format, Session};
use crate::{input, render};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Make the first management token
    Bootstrap {
        /// A file that holds the secret to use, or - for standard input [default: a random secret]
        path: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Manage policies
    #[command(subcommand)]
    Policy(policy::Command),
    /// Manage tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Manage roles
    #[command(subcommand)]
    Role(role::Command),
    /// Manage the ways to log in
    #[command(subcommand)]
    AuthMethod(auth::MethodCommand),
    /// Manage what a login gives
    #[command(subcommand)]
    BindingRule(auth::RuleCommand),
}

impl Command {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let client = &session.client;
        match self {
            Self::Bootstrap { path, format } => {
                let secret = path.as_deref().map(input::read_secret).transpose()?.unwrap_or_default();
                format.show(client.bootstrap_acl(&secret), render::acl::token).await
            }
            Self::Policy(command) => command.run(client).await,
            Self::Token(command) => command.run(client).await,
            Self::Role(command) => command.run(client).await,
            Self::AuthMethod(command) => command.run(client).await,
            Self::BindingRule(command) => command.run(client).await,
        }
    }
}

/// One object, and how to print it.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Info {
    /// The name of a policy or auth method, the accessor of a token, or the ID of a role or binding rule
    key: String,
    #[command(flatten)]
    format: Format,
}

/// One object to delete.
#[derive(Debug, clap::Args)]
pub(super) struct Delete {
    /// The name of a policy or auth method, the accessor of a token, or the ID of a role or binding rule
    key: String,
}

impl Delete {
    async fn run<T: AclObject>(&self, client: &Client) -> Exit {
        client.acl_delete::<T>(&self.key).await?;
        finish(format_args!("Successfully deleted {} {:?}!", T::ONE, self.key))
    }
}

/// The fields that flags have set. They are laid over an object's JSON, so that no other field is lost.
#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn set(mut self, name: &str, value: Option<impl Into<Value>>) -> Self {
        self.0.extend(value.map(|value| (name.to_owned(), value.into())));
        self
    }

    /// Sets a list, unless its flag was not given.
    fn set_list(self, name: &str, items: impl IntoIterator<Item: Into<Value>>) -> Self {
        self.set(
            name,
            Some(items.into_iter().map(Into::into).collect::<Vec<Value>>()).filter(|all| !all.is_empty()),
        )
    }

    fn over(self, mut object: Value) -> Value {
        if let Some(members) = object.as_object_mut() {
            members.extend(self.0);
        }
        object
    }

    async fn create<T: AclObject + DeserializeOwned + 'static>(
        self,
        client: &Client,
        format: &Format,
        describe: fn(T) -> String,
    ) -> Exit {
        format.show(client.acl_create(&self.0), describe).await
    }

    async fn update<T: AclObject + DeserializeOwned + 'static>(
        self,
        client: &Client,
        Info { key, format }: &Info,
        describe: fn(T) -> String,
    ) -> Exit {
        let changed = self.over(current::<T>(client, key).await?);
        format.show(client.acl_update(key, &changed), describe).await
    }
}

async fn current<T: AclObject>(client: &Client, key: &str) -> Result<Value> {
    Ok(client.acl_read::<T>(key).raw().await?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_flags_that_were_given_change_an_object() {
        let fields = Fields::default()
            .set("Name", Some("new"))
            .set("Type", None::<&str>)
            .set_list("Policies", [""; 0]);
        let changed = fields.over(json!({"Name": "old", "Type": "client", "Policies": ["p"], "Newer": 1}));
        assert_eq!(changed, json!({"Name": "new", "Type": "client", "Policies": ["p"], "Newer": 1}));
    }
}
