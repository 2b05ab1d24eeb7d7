//! `yurta job action`.

use yurta_client::Client;
use yurta_model::api::FullAllocation;

use super::exec::Terminal;
use super::target;
use crate::error::{Error, Exit, Result};
use crate::lookup;

#[derive(Debug, clap::Args)]
pub(crate) struct Action {
    /// The action's name
    action: String,
    /// The job that defines it
    #[arg(long)]
    job: String,
    /// The allocation to run it in; without one, any of the job's that is running
    #[arg(long, value_name = "ALLOCATION")]
    alloc: Option<String>,
    /// The group of that allocation
    #[arg(long)]
    group: Option<String>,
    /// The task, if more than one has the action
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    terminal: Terminal,
}

impl Action {
    pub(crate) async fn run(self, client: &Client) -> Exit {
        let (tty, (client, job)) = (self.terminal.is_wanted()?, lookup::job(client, &self.job).await?);
        let full = self.allocation(&client, &job).await?;
        let (_, task) = self.only_place(&full.job.spec, Some(&full.alloc.task_group))?;
        let session = client.run_action(&job, full.alloc.id, task, &self.action, tty).await?;
        self.terminal.attach(session, tty).await
    }

    async fn allocation(&self, client: &Client, job: &str) -> Result<FullAllocation> {
        let Some(prefix) = &self.alloc else {
            let spec = client.job(job).await?.spec;
            let (group, task) = self.only_place(&spec, self.group.as_deref())?;
            return Ok(target::of_job(client, job, Some(group), Some(task)).await?.1);
        };
        let (_, full) = lookup::allocation(client, prefix).await?;
        let (alloc, group) = (&full.alloc, &full.alloc.task_group);
        if alloc.job_id != job || self.group.as_ref().is_some_and(|asked| asked != group) {
            let (id, owner) = (alloc.id.short(), &alloc.job_id);
            return Err(Error::refused(format!(
                "allocation \"{id}\" belongs to group {group:?} of job {owner:?}"
            )));
        }
        Ok(full)
    }

    /// The one group and task, of those that were asked for, that has the action.
    fn only_place<'a>(&self, job: &'a yurta_job::Job, group: Option<&str>) -> Result<(&'a str, &'a str)> {
        let groups = job.task_groups.iter().filter(|it| group.is_none_or(|name| it.name == name));
        let mut places = groups
            .flat_map(|group| group.tasks.iter().map(move |task| (group, task)))
            .filter(|(_, task)| self.task.as_ref().is_none_or(|name| task.name == *name))
            .filter(|(_, task)| task.actions.iter().any(|action| action.name == self.action));
        let (job, action) = (&job.id, &self.action);
        match (places.next(), places.next()) {
            (Some((group, task)), None) => Ok((&group.name, &task.name)),
            (None, _) => {
                Err(Error::refused(format!("no chosen task of job {job:?} has an action {action:?}")))
            }
            _ => {
                Err(Error::refused(format!("several tasks have an action {action:?}: give -group and -task")))
            }
        }
    }
}
