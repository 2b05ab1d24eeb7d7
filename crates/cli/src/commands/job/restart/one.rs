//! Restarts one allocation, and waits until it, or its replacement, runs.

use std::time::Duration;

use futures::future::try_join_all;
use serde::de::DeserializeOwned;
use yurta_client::{Call, Client};
use yurta_model::api::{AllocStub, EvaluateRequest, RestartRequest};
use yurta_model::{AllocId, Allocation, ClientStatus, EvalStatus};

use super::{Restart, is_chosen};
use crate::error::{Error, Result};

const WAIT: Duration = Duration::from_secs(60);

impl Restart {
    /// Gives the allocation that runs afterwards.
    pub(super) async fn restart_one(&self, client: &Client, alloc: &AllocStub) -> Result<AllocId> {
        if self.reschedule {
            return replace(client, alloc, self.no_shutdown_delay).await;
        }
        // Earlier batches took time, in which its tasks may have restarted by themselves.
        let before = client.allocation(alloc.id).await?.alloc;
        let names = match self.tasks.is_empty() {
            true => vec![String::new()],
            false => before.task_states.keys().filter(|task| self.tasks.contains(task)).cloned().collect(),
        };
        let requests =
            names.into_iter().map(|task_name| RestartRequest { task_name, all_tasks: self.all_tasks });
        try_join_all(requests.map(|request| client.restart_allocation(alloc.id, &request).into_future()))
            .await?;
        follow(|| client.allocation(alloc.id), |now| has_restarted(&before, &now.alloc, &self.tasks)).await?;
        Ok(alloc.id)
    }
}

/// `None` until each chosen task that was running has started anew.
fn has_restarted(before: &Allocation, now: &Allocation, tasks: &[String]) -> Option<Result<()>> {
    let chosen = before.task_states.iter().filter(|(name, _)| is_chosen(tasks, name));
    let mut were_running = chosen.filter(|(_, was)| was.state.as_str() == "running");
    let are_back = were_running.all(|(name, was)| {
        now.task_states
            .get(name)
            .is_some_and(|is| is.started_at != was.started_at && is.state.as_str() != "pending")
    });
    match now.client_status {
        ClientStatus::Running | ClientStatus::Complete if are_back => Some(Ok(())),
        ClientStatus::Running | ClientStatus::Pending => None,
        status => Some(Err(Error::refused(format!("it is {status}, and did not run again")))),
    }
}

async fn replace(client: &Client, old: &AllocStub, no_shutdown_delay: bool) -> Result<AllocId> {
    let stopped = client.stop_allocation(old.id, no_shutdown_delay).await?;
    let (mut eval, is_per_node) = (stopped.eval_id, old.job_type == "system");
    if is_per_node {
        // Nomad places such an allocation again only when it next looks at the job.
        follow(|| client.allocation(old.id), |now| now.alloc.client_status.is_terminal().then_some(Ok(())))
            .await?;
        let request = EvaluateRequest { job_id: old.job_id.clone(), ..EvaluateRequest::default() };
        eval = client.evaluate_job(&request).await?.eval_id.unwrap_or(eval);
    }
    let eval = follow(
        || client.evaluation(eval),
        |now| (now.eval.status != EvalStatus::Pending).then_some(Ok(now.eval)),
    );
    let eval = eval.await?;
    let is_heir = |new: &&AllocStub| {
        new.name == old.name
            && new.create_index > stopped.index
            && (!is_per_node || new.node_id == old.node_id)
    };
    let verdict =
        |allocs: Vec<AllocStub>| match allocs.iter().filter(is_heir).max_by_key(|it| it.create_index) {
            Some(new) => has_started(new),
            None => eval.failed_tg_allocs.contains_key(&old.task_group).then(|| {
                Err(Error::refused(format!(
                    "it is stopped, and no node has room for another: see `eval status {}`",
                    eval.id
                )))
            }),
        };
    follow(|| client.job_allocations(&old.job_id, false), verdict).await
}

fn has_started(new: &AllocStub) -> Option<Result<AllocId>> {
    match new.client_status {
        ClientStatus::Pending => None,
        ClientStatus::Running | ClientStatus::Complete => Some(Ok(new.id)),
        status => Some(Err(Error::refused(format!("its replacement \"{}\" is {status}", new.id.short())))),
    }
}

/// Reads a route after each change, until there is a `verdict`.
async fn follow<T: DeserializeOwned + 'static, V>(
    call: impl Fn() -> Call<T>,
    verdict: impl Fn(T) -> Option<Result<V>>,
) -> Result<V> {
    let mut index = 0;
    loop {
        let reply = call().after(index, WAIT).reply().await?;
        index = reply.index;
        if let Some(verdict) = verdict(reply.value) {
            return verdict;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn alloc(status: &str, tasks: [(&str, u8); 2]) -> Allocation {
        let [a, b] =
            tasks.map(|(state, at)| json!({"State": state, "StartedAt": format!("2020-01-01T00:00:0{at}Z")}));
        serde_json::from_value(json!({"ClientStatus": status, "TaskStates": {"a": a, "b": b}})).unwrap()
    }

    #[test]
    fn a_restart_is_over_when_each_chosen_task_has_started_anew() {
        let before = alloc("running", [("running", 1), ("running", 1)]);
        let verdict =
            |now: &Allocation, tasks: &[String]| has_restarted(&before, now, tasks).map(|it| it.is_ok());
        let half = alloc("running", [("running", 2), ("running", 1)]);
        assert_eq!(
            [verdict(&before, &[]), verdict(&half, &[]), verdict(&half, &["a".into()])],
            [None, None, Some(true)]
        );
        assert_eq!(verdict(&alloc("failed", [("dead", 2), ("dead", 2)]), &[]), Some(false));
    }
}
