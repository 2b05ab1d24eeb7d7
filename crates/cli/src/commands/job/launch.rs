//! The commands that make a periodic or parameterized job launch a child.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use yurta_client::Client;
use yurta_model::api::DispatchRequest;

use crate::console::say;
use crate::error::{Error, Exit, Result};
use crate::monitor::Follow;
use crate::{input, lookup};

#[derive(Debug, clap::Args)]
pub(crate) struct Dispatch {
    /// The parameterized job's ID or a prefix of it
    job: String,
    /// The file that holds the payload, or - for standard input
    payload: Option<String>,
    /// Set a key of the child's meta; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    meta: Vec<String>,
    /// Launch nothing if a child that was dispatched with this token is still stored
    #[arg(long, value_name = "TOKEN")]
    idempotency_token: Option<String>,
    /// Put this text in the child's ID
    #[arg(long, value_name = "TEXT")]
    id_prefix_template: Option<String>,
    /// Give the child another priority than its parent's
    #[arg(long)]
    priority: Option<i32>,
    #[command(flatten)]
    follow: Follow,
}

impl Dispatch {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let meta = pairs(&self.meta)?;
        let payload = self.payload.as_deref().map(input::read_bytes).transpose()?.unwrap_or_default();
        let (client, job_id) = lookup::job_where(client, &self.job, Some(r#"ParentID == """#)).await?;
        let request = DispatchRequest {
            job_id,
            payload: STANDARD.encode(payload),
            meta,
            id_prefix_template: self.id_prefix_template.unwrap_or_default(),
            priority: self.priority.unwrap_or_default(),
        };
        let reply = client.dispatch_job(&request).maybe("idempotency_token", self.idempotency_token).await?;
        say(format_args!("Dispatched Job ID = {}", reply.dispatched_job_id))?;
        if let Some(eval) = reply.eval_id {
            say(format_args!("Evaluation ID     = {}", self.follow.detail.view().id(eval)))?;
        }
        self.follow.evaluation(&client, reply.eval_id.filter(|_| !self.follow.detach)).await
    }
}

fn pairs(given: &[String]) -> Result<BTreeMap<String, String>> {
    let pair = |text: &String| match text.split_once('=') {
        Some((key, value)) => Ok((key.to_owned(), value.to_owned())),
        None => Err(Error::refused(format!("-meta takes KEY=VALUE, but was given {text:?}"))),
    };
    given.iter().map(pair).collect()
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Periodic {
    /// Launch a child now, even if `prohibit_overlap` would prevent it
    Force {
        /// The periodic job's ID or a prefix of it
        job: String,
        #[command(flatten)]
        follow: Follow,
    },
}

impl Periodic {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let Self::Force { job, follow } = self;
        let not_launched = r#"ID not matches "/periodic-[0-9]+$""#;
        let (client, id) = lookup::job_where(client, &job, Some(not_launched)).await?;
        let reply = client.force_periodic_job(&id).await?;
        if follow.detach {
            say("Force periodic successful")?;
        }
        follow.evaluation(&client, reply.eval_id).await
    }
}
