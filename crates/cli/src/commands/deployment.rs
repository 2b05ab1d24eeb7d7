//! `yurta deployment`.

use yurta_client::Client;
use yurta_job::Duration;
use yurta_model::DeploymentId;

use crate::console::{finish, say};
use crate::error::Exit;
use crate::flags::{Detail, Format, Listing};
use crate::monitor::{Follow, Monitor};
use crate::{lookup, regions, render};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// List deployments
    List(Listing),
    /// Describe a deployment, or follow it
    Status(Status),
    /// Promote a deployment's canaries
    Promote {
        /// The deployment's ID or a prefix of it
        deployment: String,
        #[command(flatten)]
        promotion: Promotion,
    },
    /// Fail a deployment, which reverts the job if it has `auto_revert`
    Fail(Steer),
    /// Hold a deployment where it is
    Pause {
        /// The deployment's ID or a prefix of it
        deployment: String,
        #[command(flatten)]
        detail: Detail,
    },
    /// Let a paused deployment go on
    Resume(Steer),
    /// Mark as successful a deployment that is complete and waits for other regions
    Unblock(Steer),
}

#[derive(Debug, clap::Args)]
pub(super) struct Steer {
    /// The deployment's ID or a prefix of it
    deployment: String,
    #[command(flatten)]
    follow: Follow,
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::List(listing) => listing.show(client.deployments(), render::deployment::list).await,
            Self::Status(args) => args.run(client).await,
            Self::Promote { deployment, promotion } => {
                let (client, deployment) = lookup::deployment(client, &deployment).await?;
                promotion.run(&client, deployment.id).await
            }
            Self::Fail(Steer { deployment, follow }) => {
                let (client, deployment) = lookup::deployment(client, &deployment).await?;
                let reply = client.fail_deployment(deployment.id).await?;
                let reverted =
                    reply.reverted_job_version.map(|version| format!(". Reverted to job version {version}"));
                say(format_args!("Deployment \"{}\" failed{}", deployment.id, reverted.unwrap_or_default()))?;
                match reply.reverted_job_version {
                    Some(_) => follow.rollout(&client, reply.eval_id).await,
                    None => follow.evaluation(&client, reply.eval_id).await,
                }
            }
            Self::Pause { deployment, detail } => {
                let (client, deployment) = lookup::deployment(client, &deployment).await?;
                client.pause_deployment(deployment.id, true).await?;
                finish(format_args!("Deployment \"{}\" paused", detail.view().id(deployment.id)))
            }
            Self::Unblock(Steer { deployment, follow }) => {
                let (client, deployment) = lookup::deployment(client, &deployment).await?;
                let reply = client.unblock_deployment(deployment.id).await?;
                say(format_args!("Deployment \"{}\" unblocked", deployment.id))?;
                follow.evaluation(&client, reply.eval_id).await
            }
            Self::Resume(Steer { deployment, follow }) => {
                let (client, deployment) = lookup::deployment(client, &deployment).await?;
                let reply = client.pause_deployment(deployment.id, false).await?;
                say(format_args!("Deployment \"{}\" resumed", deployment.id))?;
                follow.rollout(&client, reply.eval_id).await
            }
        }
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Promotion {
    /// Promote only this group; may be repeated
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    #[command(flatten)]
    follow: Follow,
}

impl Promotion {
    pub(super) async fn run(self, client: &Client, id: DeploymentId) -> Exit {
        let reply = client.promote_deployment(id, &self.groups).await?;
        self.follow.rollout(client, reply.eval_id).await
    }
}

#[derive(Debug, Default, clap::Args)]
pub(super) struct Status {
    /// The deployment's ID or a prefix of it; without one, list them
    deployment: Option<String>,
    /// Follow it until it ends, and exit 1 unless it succeeds
    #[arg(long, requires = "deployment", conflicts_with = "Format")]
    monitor: bool,
    /// With -monitor, the longest time between two queries
    #[arg(long, value_name = "DURATION", requires = "monitor")]
    wait: Option<Duration>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    detail: Detail,
}

impl Status {
    /// The command with no other flags.
    pub(super) fn of(deployment: String, detail: Detail) -> Self {
        Self { deployment: Some(deployment), detail, ..Self::default() }
    }

    pub(super) async fn run(self, client: &Client) -> Exit {
        let view = self.detail.view();
        let Some(prefix) = &self.deployment else {
            return self.format.show(client.deployments(), |all| render::deployment::list(all, &view)).await;
        };
        let (client, deployment) = lookup::deployment(client, prefix).await?;
        if !self.monitor {
            let call = client.deployment(deployment.id);
            let regions =
                regions::around(&client, &deployment, &view).await?.map(|table| format!("\n\n{table}"));
            let describe = |deployment| {
                render::deployment::describe(&deployment, &view) + regions.as_deref().unwrap_or("")
            };
            return self.format.show(call, describe).await;
        }
        let mut monitor = Monitor::new(&client, self.detail);
        monitor.wait = self.wait.map_or(monitor.wait, Duration::to_std);
        monitor.deployment(deployment.id).await
    }
}
