//! `yurta ui`.

use std::process::{Command, Stdio};

use serde_json::json;
use yurta_client::Client;
use yurta_model::api::{SearchContext, SearchRequest};

use crate::error::{Error, Exit, Result};
use crate::flags::Session;
use crate::{console, lookup};

#[derive(Debug, clap::Args)]
pub(super) struct Ui {
    /// The ID of a job, allocation, node, evaluation or deployment, or a prefix of it
    id: Option<String>,
    /// Sign the browser in with your token, through a link that works once
    #[arg(long)]
    authenticate: bool,
    /// Print the address, and open no browser
    #[arg(long)]
    show_url: bool,
}

impl Ui {
    pub(super) async fn run(self, Session { client, config, .. }: &Session) -> Exit {
        let (path, mut query) = match &self.id {
            Some(prefix) => page_of(client, prefix).await?,
            None => {
                let namespace = client.chosen_namespace().map(|name| ("namespace", name.to_owned()));
                (vec!["jobs".to_owned()], namespace.into_iter().collect())
            }
        };
        query.extend(config.region.clone().map(|region| ("region", region)));
        let mut url = client.url("/ui");
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.extend(path);
        }
        // The address may hold a proxy's password, which belongs neither on a screen nor in a browser's history.
        let _ = (url.set_username(""), url.set_password(None));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let public = url.to_string();
        if self.authenticate {
            url.query_pairs_mut().append_pair("ott", &one_time_secret(client).await?);
        }
        if self.show_url {
            return console::finish(format!("URL for web UI: {url}"));
        }
        open_in_browser(url.as_str()).map_err(|error| {
            Error::refused(format!(
                "cannot run xdg-open ({error}): pass -show-url, and open the address yourself"
            ))
        })?;
        let how = if self.authenticate { " with one-time token" } else { "" };
        console::finish(format!("Opening URL {public:?}{how}"))
    }
}

/// The segments after `/ui`, and the query, of the page about the object that `prefix` means.
async fn page_of(client: &Client, prefix: &str) -> Result<(Vec<String>, Vec<(&'static str, String)>)> {
    let found =
        client.search(&SearchRequest { prefix: prefix.to_owned(), context: SearchContext::All }).await?;
    let page = |list: &str, name| (vec![list.to_owned(), name], Vec::new());
    let of_job = |namespace: &str, id: &str| page("jobs", format!("{id}@{namespace}"));
    Ok(match super::status::meant(&found, prefix)? {
        (SearchContext::Allocs, id) => page("allocations", id),
        (SearchContext::Nodes, id) => page("clients", id),
        (SearchContext::Evals, id) => (vec!["evaluations".to_owned()], vec![("currentEval", id)]),
        (SearchContext::Deployments, id) => {
            let (_, deployment) = lookup::deployment(client, &id).await?;
            let (mut path, query) = of_job(&deployment.namespace, &deployment.job_id);
            path.push("deployments".to_owned());
            (path, query)
        }
        (_, id) => {
            let (client, id) = lookup::job(client, &id).await?;
            of_job(client.chosen_namespace().unwrap_or(yurta_model::DEFAULT_NAMESPACE), &id)
        }
    })
}

async fn one_time_secret(client: &Client) -> Result<String> {
    let reply = client.put_json(&["acl", "token", "onetime"], &json!({})).await?;
    let secret = reply["OneTimeToken"]["OneTimeSecretID"].as_str().map(str::to_owned);
    secret.ok_or_else(|| Error::refused("the agent gave no one-time token"))
}

/// Asks the desktop to open `url`, and does not wait for it.
pub(super) fn open_in_browser(url: &str) -> std::io::Result<()> {
    let mut command = Command::new("xdg-open");
    command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}
