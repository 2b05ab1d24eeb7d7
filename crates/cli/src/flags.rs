//! Flags that many commands share.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use yurta_client::{Call, Client, Config, Page, TlsConfig};

use crate::console::{self, Colours};
use crate::error::{Exit, Result};
use crate::render::View;

/// A command with the general options.
#[derive(Debug, Args)]
pub(crate) struct Leaf<A: Args> {
    #[command(flatten)]
    pub(crate) args: A,
    #[command(flatten)]
    pub(crate) general: General,
}

/// A group of commands with the general options.
#[derive(Debug, Args)]
pub(crate) struct Group<C: Subcommand> {
    #[command(subcommand)]
    pub(crate) command: C,
    #[command(flatten)]
    pub(crate) general: General,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "General options")]
pub(crate) struct General {
    /// The agent's address [env: NOMAD_ADDR] [default: http://127.0.0.1:4646]
    #[arg(long, global = true, value_name = "URL")]
    address: Option<String>,
    /// The region to forward to [env: NOMAD_REGION]
    #[arg(long, global = true)]
    region: Option<String>,
    /// The namespace, or * for all of them [env: NOMAD_NAMESPACE]
    #[arg(long, global = true)]
    namespace: Option<String>,
    /// The secret of an ACL token [env: NOMAD_TOKEN]
    #[arg(long, global = true)]
    token: Option<String>,
    /// A PEM file of authorities to verify the agent with [env: NOMAD_CACERT]
    #[arg(long, global = true, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// A folder of such files [env: NOMAD_CAPATH]
    #[arg(long, global = true, value_name = "FOLDER")]
    ca_path: Option<PathBuf>,
    /// A PEM certificate to show to the agent [env: NOMAD_CLIENT_CERT]
    #[arg(long, global = true, value_name = "FILE")]
    client_cert: Option<PathBuf>,
    /// That certificate's key [env: NOMAD_CLIENT_KEY]
    #[arg(long, global = true, value_name = "FILE")]
    client_key: Option<PathBuf>,
    /// The name that the agent's certificate must have [env: NOMAD_TLS_SERVER_NAME]
    #[arg(long, global = true, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Trust any certificate [env: NOMAD_SKIP_VERIFY]
    #[arg(long, global = true)]
    tls_skip_verify: bool,
    /// Never use colours [env: NOMAD_CLI_NO_COLOR, NO_COLOR]
    #[arg(long, global = true)]
    no_color: bool,
    /// Use colours even without a terminal [env: NOMAD_CLI_FORCE_COLOR]
    #[arg(long, global = true)]
    force_color: bool,
}

/// What every command works with.
pub(crate) struct Session {
    pub(crate) config: Config,
    pub(crate) client: Client,
    pub(crate) colours: Colours,
}

impl General {
    pub(crate) fn colours(&self) -> Colours {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        if self.no_color || is_set("NOMAD_CLI_NO_COLOR") {
            Colours::Never
        } else if self.force_color || is_set("NOMAD_CLI_FORCE_COLOR") {
            Colours::Always
        } else if is_set("NO_COLOR") {
            Colours::Never
        } else {
            Colours::OnTerminals
        }
    }

    pub(crate) fn session(self) -> Result<Session> {
        let colours = self.colours();
        let config = self.over(Config::from_env());
        Ok(Session { client: Client::new(&config)?, config, colours })
    }

    /// These flags, with `fallback` for those that are absent or empty.
    fn over(self, fallback: Config) -> Config {
        let or = |flag: Option<String>, fallback| flag.filter(|value| !value.is_empty()).or(fallback);
        let tls = fallback.tls;
        Config {
            address: or(self.address, fallback.address),
            region: or(self.region, fallback.region),
            namespace: or(self.namespace, fallback.namespace),
            token: or(self.token, fallback.token),
            http_auth: fallback.http_auth,
            tls: TlsConfig {
                ca_cert: self.ca_cert.or(tls.ca_cert.filter(|_| self.ca_path.is_none())),
                ca_path: self.ca_path.or(tls.ca_path),
                client_cert: self.client_cert.or(tls.client_cert),
                client_key: self.client_key.or(tls.client_key),
                server_name: or(self.tls_server_name, tls.server_name),
                skip_verify: self.tls_skip_verify || tls.skip_verify,
            },
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Args)]
pub(crate) struct Detail {
    /// Show whole IDs, exact times and more detail
    #[arg(long)]
    pub(crate) verbose: bool,
}

impl Detail {
    pub(crate) fn view(self) -> View {
        View::current(self.verbose)
    }
}

#[derive(Debug, Default, Args)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long, conflicts_with = "template")]
    pub(crate) json: bool,
    /// Print the JSON through a Go template
    #[arg(long = "t", value_name = "TEMPLATE")]
    pub(crate) template: Option<String>,
}

impl Format {
    /// Whether the output is for a program.
    pub(crate) fn is_data(&self) -> bool {
        self.json || self.template.is_some()
    }

    /// Prints `data` through the template, or else as JSON.
    pub(crate) fn print(&self, data: &impl Serialize) -> Exit {
        console::finish(self.render(data)?)
    }

    fn render(&self, data: &impl Serialize) -> Result<String> {
        if let Some(template) = &self.template {
            return crate::template::render(template, serde_json::to_value(data)?);
        }
        let mut json = Vec::new();
        let layout = serde_json::ser::PrettyFormatter::with_indent(b"    ");
        data.serialize(&mut serde_json::Serializer::with_formatter(&mut json, layout))?;
        Ok(String::from_utf8_lossy(&json).into_owned())
    }

    /// Prints the reply to `call` as data if that was asked for, and otherwise as `text` describes it.
    pub(crate) async fn show<T: DeserializeOwned + 'static>(
        &self,
        call: Call<T>,
        text: impl FnOnce(T) -> String,
    ) -> Exit {
        let reply = call.raw().reply().await?;
        let exit = match self.is_data() {
            true => self.print(&reply.value)?,
            false => console::finish(text(typed(reply.value)?))?,
        };
        note_next_page(reply.next_token);
        Ok(exit)
    }
}

/// Raw JSON as the type that its route gives.
pub(crate) fn typed<T: DeserializeOwned>(raw: Value) -> Result<T> {
    Ok(yurta_model::api::decode_value(raw)?)
}

pub(crate) fn note_next_page(token: Option<String>) {
    if let Some(token) = token {
        console::note(format_args!("\nThere are more results. For the next page, add: -page-token {token}"));
    }
}

#[derive(Debug, Default, Args)]
pub(crate) struct Paging {
    /// List only the entries that satisfy this expression
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// List at most this many entries
    #[arg(long, value_name = "COUNT")]
    per_page: Option<u32>,
    /// Start where an earlier page ended
    #[arg(long, value_name = "TOKEN")]
    page_token: Option<String>,
}

impl Paging {
    pub(crate) fn page(&self) -> Page {
        Page { filter: self.filter.clone(), per_page: self.per_page, token: self.page_token.clone() }
    }
}

/// The flags of a command that prints a list of things with IDs.
#[derive(Debug, Default, Args)]
pub(crate) struct Listing {
    #[command(flatten)]
    pub(crate) paging: Paging,
    #[command(flatten)]
    pub(crate) format: Format,
    #[command(flatten)]
    pub(crate) detail: Detail,
}

impl Listing {
    /// Prints the chosen page of `list` in the chosen format, which is `table` unless data was asked for.
    pub(crate) async fn show<T: DeserializeOwned + 'static>(
        &self,
        list: Call<T>,
        table: impl FnOnce(T, &View) -> String,
    ) -> Exit {
        self.format.show(list.page(&self.paging.page()), |entries| table(entries, &self.detail.view())).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flag_beats_the_environment_unless_it_is_empty() {
        let flags =
            General { namespace: Some("flag".into()), token: Some(String::new()), ..General::default() };
        let config = flags.over(Config {
            namespace: Some("env".into()),
            token: Some("env".into()),
            ..Config::default()
        });
        assert_eq!((config.namespace.as_deref(), config.token.as_deref()), (Some("flag"), Some("env")));
    }

    #[test]
    fn a_template_sees_the_json() {
        let template = Some(r#"{{range .}}{{if eq .Count 2}}{{printf "%s;" .ID}}{{end}}{{end}}"#.into());
        let data = json!([{"ID": "a", "Count": 1}, {"ID": "b", "Count": 2}]);
        assert_eq!(Format { json: false, template }.render(&data).unwrap(), "b;");
        assert!(Format { json: false, template: Some("{{".into()) }.render(&data).is_err());
    }
}
