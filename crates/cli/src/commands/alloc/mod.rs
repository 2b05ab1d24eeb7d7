//! `yurta alloc`.

mod action;
mod exec;
mod files;
mod target;

pub(super) use action::Action;
pub(super) use exec::Exec;
pub(super) use files::{Fs, Logs};
use yurta_client::Client;
use yurta_model::ClientStatus;
use yurta_model::api::{FullAllocation, RestartRequest, SignalRequest};

use crate::console::{finish, note};
use crate::error::{Exit, Result};
use crate::flags::{Detail, Format};
use crate::monitor::Follow;
use crate::{lookup, render};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Describe an allocation and its tasks
    Status(Status),
    /// Show the latest result of each of an allocation's checks
    Checks {
        /// The allocation's ID or a prefix of it
        allocation: String,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        detail: Detail,
    },
    /// Print a task's logs
    Logs(Logs),
    /// List or print an allocation's files
    Fs(Fs),
    /// Run a command inside a task
    Exec(Exec),
    /// Stop an allocation, and have it replaced
    Stop {
        /// The allocation's ID or a prefix of it
        allocation: String,
        /// Do not wait out `shutdown_delay`
        #[arg(long)]
        no_shutdown_delay: bool,
        #[command(flatten)]
        follow: Follow,
    },
    /// Restart tasks where they are
    Restart {
        #[command(flatten)]
        tasks: Tasks,
        /// Also run the tasks that have finished
        #[arg(long, conflicts_with_all = ["task", "task_flag"])]
        all_tasks: bool,
    },
    /// Send a signal to tasks
    Signal {
        #[command(flatten)]
        tasks: Tasks,
        /// The signal
        #[arg(long = "s", default_value = "SIGKILL")]
        signal: String,
    },
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Status(args) => args.run(client).await,
            Self::Checks { allocation, format, detail } => {
                let checks = client.allocation_checks(lookup::allocation_id(client, &allocation).await?);
                format.show(checks, |checks| render::operating::checks(checks, &detail.view())).await
            }
            Self::Logs(args) => args.run(client).await,
            Self::Fs(args) => args.run(client).await,
            Self::Exec(args) => args.run(client).await,
            Self::Stop { allocation, no_shutdown_delay, follow } => {
                let (client, full) = lookup::allocation(client, &allocation).await?;
                let eval = client.stop_allocation(full.alloc.id, no_shutdown_delay).await?.eval_id;
                if follow.detach { finish(eval) } else { follow.rollout(&client, Some(eval)).await }
            }
            Self::Restart { tasks, all_tasks } => {
                let (client, id, task_name) = tasks.find(client).await?;
                client.restart_allocation(id, &RestartRequest { task_name, all_tasks }).await?;
                finish(format_args!("Restarting allocation \"{}\"", tasks.detail.view().id(id)))
            }
            Self::Signal { tasks, signal } => {
                let (client, id, task) = tasks.find(client).await?;
                client.signal_allocation(id, &SignalRequest { task, signal: signal.clone() }).await?;
                finish(format_args!("Sent {signal} to allocation \"{}\"", tasks.detail.view().id(id)))
            }
        }
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Tasks {
    /// The allocation's ID or a prefix of it
    allocation: String,
    /// The task; without one, every task that is running
    task: Option<String>,
    /// The task, as a flag
    #[arg(long = "task", value_name = "TASK")]
    task_flag: Option<String>,
    #[command(flatten)]
    detail: Detail,
}

impl Tasks {
    /// The allocation with the task's name, which is empty for all of them.
    async fn find(&self, client: &Client) -> Result<(Client, yurta_model::AllocId, String)> {
        let (client, full) = lookup::allocation(client, &self.allocation).await?;
        let task = self.task_flag.as_deref().or(self.task.as_deref());
        let task = task.map(|task| target::task(&full, Some(task))).transpose()?;
        Ok((client, full.alloc.id, task.unwrap_or_default()))
    }
}

#[derive(Debug, Default, clap::Args)]
pub(super) struct Status {
    /// The allocation's ID or a prefix of it
    #[arg(required_unless_present = "Format")]
    allocation: Option<String>,
    /// Show only each task's latest event
    #[arg(long, conflicts_with_all = ["stats", "Format"])]
    short: bool,
    /// Show each task's use of memory and CPU in detail
    #[arg(long, conflicts_with = "Format")]
    stats: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    detail: Detail,
}

impl Status {
    /// The command with no other flags.
    pub(super) fn of(allocation: String, detail: Detail) -> Self {
        Self { allocation: Some(allocation), detail, ..Self::default() }
    }

    pub(super) async fn run(self, client: &Client) -> Exit {
        let Some(prefix) = &self.allocation else {
            return self.format.print(&client.allocations().raw().await?);
        };
        if self.format.is_data() {
            return self
                .format
                .print(&client.allocation(lookup::allocation_id(client, prefix).await?).raw().await?);
        }
        let ((client, full), view) = (lookup::allocation(client, prefix).await?, self.detail.view());
        if self.short {
            return finish(render::alloc::short(&full, &view));
        }
        let (usage, services) = match full.alloc.client_status {
            ClientStatus::Running => {
                tokio::join!(measured(client.allocation_stats(full.alloc.id)), services(&client, &full))
            }
            _ => (None, None),
        };
        finish(render::alloc::status(&full, usage.as_ref(), services, self.stats, &view))
    }
}

/// The allocation's services and checks as text, if it has any.
async fn services(client: &Client, full: &FullAllocation) -> Option<String> {
    let group = full.job.spec.group(&full.alloc.task_group)?;
    if group.services.is_empty() && group.tasks.iter().all(|task| task.services.is_empty()) {
        return None;
    }
    let (instances, checks) = tokio::join!(
        if_answered("the list of services", client.allocation_services(full.alloc.id)),
        if_answered("the state of checks", client.allocation_checks(full.alloc.id)),
    );
    let text = render::operating::of_allocation(&instances.unwrap_or_default(), &checks.unwrap_or_default());
    Some(text).filter(|text| !text.is_empty())
}

/// What a node measures, if it answers soon. A status is most needed when the node is in trouble.
pub(super) async fn measured<T>(call: impl IntoFuture<Output = yurta_client::Result<T>>) -> Option<T> {
    if_answered("resource usage", call).await
}

async fn if_answered<T>(what: &str, call: impl IntoFuture<Output = yurta_client::Result<T>>) -> Option<T> {
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);
    match tokio::time::timeout(PATIENCE, call).await {
        Ok(Ok(answer)) => return Some(answer),
        Ok(Err(error)) => note(format_args!("warning: {what} is left out: {error}")),
        Err(_) => note(format_args!("warning: {what} is left out: no answer came in time")),
    }
    None
}
