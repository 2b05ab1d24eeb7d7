//! Choosing the allocation and the task that a command is about.

use rand::seq::IndexedRandom;
use yurta_client::Client;
use yurta_model::ClientStatus;
use yurta_model::api::{AllocStub, FullAllocation};

use crate::error::{Error, Result};
use crate::lookup;

#[derive(Debug, clap::Args)]
pub(super) struct Target {
    /// The allocation's ID or a prefix of it; with -job, the job's
    allocation: String,
    /// Pick one of a job's allocations
    #[arg(long)]
    job: bool,
    /// With -job, pick from this group
    #[arg(long, requires = "job")]
    group: Option<String>,
}

impl Target {
    /// A client in the allocation's namespace, and the allocation. One picked from a job has `task`, if it is given.
    pub(super) async fn find(&self, client: &Client, task: Option<&str>) -> Result<(Client, FullAllocation)> {
        if !self.job {
            return lookup::allocation(client, &self.allocation).await;
        }
        let (client, id) = lookup::job(client, &self.allocation).await?;
        of_job(&client, &id, self.group.as_deref(), task).await
    }
}

/// Picks one of a job's allocations at random.
pub(super) async fn of_job(
    client: &Client,
    id: &str,
    group: Option<&str>,
    task: Option<&str>,
) -> Result<(Client, FullAllocation)> {
    let allocs = client.job_allocations(id, false).await?;
    let picked = candidates(&allocs, group, task).choose(&mut rand::rng()).map(|alloc| alloc.id);
    let within = group.map(|group| format!(" in group {group:?}")).unwrap_or_default();
    let picked = picked.ok_or_else(|| Error::refused(format!("job {id:?} has no allocations{within}")))?;
    lookup::allocation(client, &picked.to_string()).await
}

/// The running allocations that suit, or else the newest one that does.
fn candidates<'a>(allocs: &'a [AllocStub], group: Option<&str>, task: Option<&str>) -> Vec<&'a AllocStub> {
    let mut suited: Vec<_> =
        allocs.iter().filter(|alloc| group.is_none_or(|group| alloc.task_group == group)).collect();
    let has_task = |alloc: &&AllocStub| task.is_some_and(|task| alloc.task_states.contains_key(task));
    if suited.iter().any(has_task) {
        suited.retain(has_task);
    }
    let newest = suited.iter().copied().max_by_key(|alloc| alloc.create_index);
    suited.retain(|alloc| alloc.client_status == ClientStatus::Running);
    if suited.is_empty() { newest.into_iter().collect() } else { suited }
}

/// The task that was named, if the allocation has it, or else its only one.
pub(super) fn task(full: &FullAllocation, named: Option<&str>) -> Result<String> {
    let tasks = full.job.spec.group(&full.alloc.task_group).into_iter().flat_map(|group| &group.tasks);
    let tasks: Vec<&str> = tasks.map(|task| task.name.as_str()).collect();
    let problem = match (named, &tasks[..]) {
        (Some(name), _) if tasks.contains(&name) => return Ok(name.into()),
        (None, [only]) => return Ok((*only).into()),
        (Some(name), _) => format!("has no task {name:?}"),
        (None, _) => "has several tasks".into(),
    };
    let id = full.alloc.id.short();
    Err(Error::refused(format!("allocation \"{id}\" {problem}; give -task one of: {}", tasks.join(", "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_allocations_come_before_the_newest_finished_one() {
        let alloc = |create_index, group: &str, client_status| AllocStub {
            create_index,
            task_group: group.into(),
            client_status,
            task_states: [(format!("{group}-task"), Default::default())].into(),
            ..AllocStub::default()
        };
        let allocs = [
            alloc(1, "web", ClientStatus::Running),
            alloc(3, "job", ClientStatus::Failed),
            alloc(2, "job", ClientStatus::Complete),
        ];
        let picked = |group, task| {
            candidates(&allocs, group, task).iter().map(|alloc| alloc.create_index).collect::<Vec<_>>()
        };
        assert_eq!(
            [picked(None, None), picked(Some("job"), None), picked(None, Some("job-task"))],
            [[1], [3], [3]]
        );
        assert!(picked(Some("other"), None).is_empty());
    }
}
