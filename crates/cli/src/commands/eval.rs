//! `yurta eval`.

use yurta_client::Client;
use yurta_model::api::EvalDeleteRequest;

use crate::console::{confirm, finish};
use crate::error::Exit;
use crate::flags::{Detail, Format, Listing};
use crate::monitor::Monitor;
use crate::{lookup, render};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// List evaluations
    List {
        /// List only those of this job
        #[arg(long)]
        job: Option<String>,
        /// List only those with this status
        #[arg(long, value_parser = ["pending", "blocked", "complete", "failed", "canceled"])]
        status: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Describe an evaluation, or follow it
    Status(Status),
    /// Delete evaluations, to recover from a backlog
    Delete {
        /// An evaluation's ID or a prefix of it
        #[arg(required_unless_present = "filter", conflicts_with = "filter")]
        evaluation: Option<String>,
        /// Delete all that satisfy this expression
        #[arg(long, value_name = "EXPRESSION", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        filter: Option<String>,
        /// Do not ask before deleting by -filter
        #[arg(long)]
        yes: bool,
    },
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::List { job, status, listing } => {
                let list = client.evaluations().maybe("job", job).maybe("status", status);
                listing.show(list, render::eval::list).await
            }
            Self::Status(args) => args.run(client).await,
            Self::Delete { evaluation, filter, yes } => {
                let mut request =
                    EvalDeleteRequest { eval_ids: Vec::new(), filter: filter.unwrap_or_default() };
                if let Some(prefix) = evaluation {
                    request.eval_ids.push(lookup::evaluation(client, &prefix).await?.1.id);
                } else if !yes {
                    let count = client.count_evaluations().param("filter", &request.filter).await?.count;
                    confirm(format_args!("Delete {count} evaluations?"))?;
                }
                // Nomad counts only what it deletes by a filter.
                let count =
                    client.delete_evaluations(&request).await?.count.max(request.eval_ids.len() as u64);
                finish(format_args!(
                    "Successfully deleted {count} evaluation{}",
                    if count == 1 { "" } else { "s" }
                ))
            }
        }
    }
}

#[derive(Debug, Default, clap::Args)]
pub(super) struct Status {
    /// The evaluation's ID or a prefix of it
    evaluation: String,
    /// Follow it and its deployment until they end
    #[arg(long, conflicts_with = "Format")]
    monitor: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    detail: Detail,
}

impl Status {
    /// The command with no other flags.
    pub(super) fn of(evaluation: String, detail: Detail) -> Self {
        Self { evaluation, detail, ..Self::default() }
    }

    pub(super) async fn run(self, client: &Client) -> Exit {
        let (client, eval) = lookup::evaluation(client, &self.evaluation).await?;
        if self.monitor {
            return Monitor::new(&client, self.detail).rollout(eval.id).await;
        }
        let call = client.evaluation(eval.id).param("related", true);
        if self.format.is_data() {
            return self.format.print(&call.raw().await?);
        }
        finish(render::eval::status(
            call.await?,
            client.evaluation_allocations(eval.id).await?,
            &self.detail.view(),
        ))
    }
}
