//! `yurta job restart`.

mod batches;
mod one;

use std::io::{self, stderr};

use futures::future::join_all;
use yurta_client::Client;
use yurta_job::{Job, JobKind};
use yurta_model::api::AllocStub;
use yurta_model::{ClientStatus, DesiredStatus};

use self::batches::{BatchSize, Pause};
use crate::console::{self, finish, note, say};
use crate::error::{Error, Exit, Result};
use crate::flags::Detail;
use crate::lookup;

#[derive(Debug, clap::Args)]
pub(crate) struct Restart {
    /// The job's ID or a prefix of it
    job: String,
    /// Also run the tasks that have finished
    #[arg(long, conflicts_with_all = ["tasks", "reschedule"])]
    all_tasks: bool,
    /// How many allocations to restart at once, or a share of them such as 25%
    #[arg(long, value_name = "SIZE", default_value = "1")]
    batch_size: BatchSize,
    /// How long to wait between batches, or `ask`
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    batch_wait: Pause,
    /// Restart only this group; may be repeated
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// Restart only this task; may be repeated
    #[arg(long = "task", value_name = "TASK", conflicts_with = "reschedule")]
    tasks: Vec<String>,
    /// Replace the allocations, perhaps on other nodes
    #[arg(long)]
    reschedule: bool,
    /// With -reschedule, do not wait out `shutdown_delay`
    #[arg(long, requires = "reschedule")]
    no_shutdown_delay: bool,
    /// What to do after a batch with an error
    #[arg(long, value_name = "ACTION", default_value = "ask", value_parser = ["ask", "fail"])]
    on_error: String,
    /// Go on wherever a question would be asked
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    detail: Detail,
}

impl Restart {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let (client, id) = lookup::job(client, &self.job).await?;
        let job = client.job(&id).await?.spec;
        self.check(&job)?;
        let mut allocs = client.job_allocations(&id, false).await?;
        allocs.retain(|alloc| self.includes(alloc));
        allocs.sort_by(|a, b| a.name.cmp(&b.name));
        if allocs.is_empty() {
            return finish("No allocations to restart");
        }
        let batches = allocs.chunks(self.batch_size.of(allocs.len()));
        let (count, mut pause, mut done, mut failed) = (batches.len(), self.batch_wait, 0, 0);
        for (number, batch) in (1..).zip(batches) {
            say(format_args!("==> Restarting batch {number} of {count}"))?;
            let failures = self.restart_batch(&client, batch).await?;
            (done, failed) = (done + batch.len() - failures, failed + failures);
            if number < count && !self.goes_on(failures > 0, &mut pause).await? {
                break;
            }
        }
        match allocs.len() - done - failed {
            0 if failed == 0 => finish("Job restarted successfully!"),
            left => Err(Error::refused(format!(
                "of the allocations of job {id:?}, {done} restarted, {failed} failed and {left} were left alone"
            ))),
        }
    }

    /// Refuses a group or a task that the job lacks.
    fn check(&self, job: &Job) -> Result<()> {
        let refuse = |problem: String| Err(Error::refused(format!("job {:?} {problem}", job.id)));
        if self.reschedule && job.kind == JobKind::Sysbatch {
            return refuse(
                "is a sysbatch job, whose allocations are not replaced: leave out -reschedule".into(),
            );
        }
        if let Some(unknown) = self.groups.iter().find(|name| job.group(name).is_none()) {
            return refuse(format!("has no group {unknown:?}"));
        }
        let groups = || job.task_groups.iter().filter(|group| is_chosen(&self.groups, &group.name));
        match self.tasks.iter().find(|name| groups().all(|group| group.task(name).is_none())) {
            Some(unknown) => refuse(format!("has no task {unknown:?} in the chosen groups")),
            None => Ok(()),
        }
    }

    fn includes(&self, alloc: &AllocStub) -> bool {
        (alloc.client_status, alloc.desired_status) == (ClientStatus::Running, DesiredStatus::Run)
            && is_chosen(&self.groups, &alloc.task_group)
            && alloc.task_states.keys().any(|task| is_chosen(&self.tasks, task))
    }

    /// Returns once each allocation runs again or has failed to, with the number that failed.
    async fn restart_batch(&self, client: &Client, batch: &[AllocStub]) -> Result<usize> {
        let outcomes = join_all(batch.iter().map(|alloc| self.restart_one(client, alloc))).await;
        let (view, mut failures) = (self.detail.view(), 0);
        for (alloc, outcome) in batch.iter().zip(outcomes) {
            let name = format!("    Allocation \"{}\" of group {:?}", view.id(alloc.id), alloc.task_group);
            match outcome {
                Ok(id) if id == alloc.id => say(format_args!("{name} runs again"))?,
                Ok(id) => say(format_args!("{name} is replaced by \"{}\"", view.id(id)))?,
                Err(error) => {
                    note(format_args!("{name}: {error}"));
                    failures += 1;
                }
            }
        }
        Ok(failures)
    }

    /// Waits or asks between two batches. An answer may set the `pause` for the rest.
    async fn goes_on(&self, had_errors: bool, pause: &mut Pause) -> Result<bool> {
        if had_errors && self.on_error == "fail" {
            return Ok(false);
        }
        if !self.yes && (had_errors || *pause == Pause::Ask) {
            console::write(
                stderr(),
                b"Go on with the next batch? [y/N/a time to wait between all the rest] ",
            )?;
            let mut answer = String::new();
            io::stdin().read_line(&mut answer)?;
            match (answer.trim().to_lowercase().as_str(), answer.trim().parse()) {
                ("y" | "yes", _) => {}
                (_, Ok(wait)) => *pause = wait,
                _ => return Ok(false),
            }
        }
        if let Pause::For(wait) = *pause {
            tokio::time::sleep(wait).await;
        }
        Ok(true)
    }
}

/// Naming none chooses all.
fn is_chosen(chosen: &[String], name: &str) -> bool {
    chosen.is_empty() || chosen.iter().any(|it| it == name)
}
