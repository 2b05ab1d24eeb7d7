//! Following an evaluation, and the deployment that it starts, until they end.

use std::collections::BTreeSet;
use std::io::{IsTerminal, stdout};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use yurta_client::Client;
use yurta_model::api::JobWriteReply;
use yurta_model::{
    Deployment, DeploymentId, DeploymentStatus, EvalId, EvalStatus, Evaluation, Index, Timestamp,
};

use crate::console::{self, say};
use crate::error::{Exit, Result};
use crate::exit;
use crate::flags::Detail;
use crate::render::{self, View};

/// How long one blocking query waits. Proxies tend to drop a connection that is idle for a minute.
const WAIT: Duration = Duration::from_secs(50);

#[derive(Debug, clap::Args)]
pub(crate) struct Follow {
    /// Print the evaluation's ID and return, without waiting for the outcome
    #[arg(long)]
    pub(crate) detach: bool,
    #[command(flatten)]
    pub(crate) detail: Detail,
}

impl Follow {
    /// Follows the evaluation that a write made, if it made one, and then its deployment.
    pub(crate) async fn rollout(&self, client: &Client, eval: Option<EvalId>) -> Exit {
        match self.attach(client, eval)? {
            Some((monitor, eval)) => monitor.rollout(eval).await,
            None => Ok(exit::SUCCESS),
        }
    }

    /// The same after a job was changed, with the agent's warnings first.
    pub(crate) async fn job_write(&self, client: &Client, reply: &JobWriteReply) -> Exit {
        note_warnings(&reply.warnings);
        self.rollout(client, reply.eval_id).await
    }

    /// Follows only the evaluation, after a write that ends a deployment on purpose.
    pub(crate) async fn evaluation(&self, client: &Client, eval: Option<EvalId>) -> Exit {
        match self.attach(client, eval)? {
            Some((monitor, eval)) => Ok(monitor.evaluations(eval).await?.0),
            None => Ok(exit::SUCCESS),
        }
    }

    fn attach<'a>(&self, client: &'a Client, eval: Option<EvalId>) -> Result<Option<(Monitor<'a>, EvalId)>> {
        match eval {
            Some(eval) if self.detach => say(format_args!("Evaluation ID: {eval}")).map(|()| None),
            _ => Ok(eval.map(|eval| (Monitor::new(client, self.detail), eval))),
        }
    }
}

pub(crate) fn note_warnings(warnings: &str) {
    if !warnings.trim().is_empty() {
        console::note(format_args!("Job Warnings:\n{warnings}"));
    }
}

pub(crate) struct Monitor<'a> {
    client: &'a Client,
    view: View,
    /// The longest wait for a change before asking again.
    pub(crate) wait: Duration,
    /// Whether a deployment is redrawn in place.
    live: bool,
    print: fn(String) -> Result<()>,
}

impl<'a> Monitor<'a> {
    pub(crate) fn new(client: &'a Client, detail: Detail) -> Self {
        Self { client, view: detail.view(), wait: WAIT, live: stdout().is_terminal(), print: say }
    }

    /// Follows an evaluation and its deployment. A deployment has the last word, since it may yet place what the
    /// evaluation could not.
    pub(crate) async fn rollout(&self, eval: EvalId) -> Exit {
        match self.evaluations(eval).await? {
            (exit::SUCCESS | exit::UNPLACED, Some(deployment)) => self.deployment(deployment).await,
            (code, _) => Ok(code),
        }
    }

    /// Follows a chain of evaluations, and gives the exit code that it earned and the deployment that it is in.
    async fn evaluations(&self, first: EvalId) -> Result<(u8, Option<DeploymentId>)> {
        let (mut code, mut deployment) = (exit::SUCCESS, None);
        let (mut next, mut seen) = (Some(first), BTreeSet::new());
        while let Some(id) = next.filter(|id| seen.insert(*id)) {
            let eval = self.evaluation(id).await?;
            if eval.status == EvalStatus::Failed {
                return Ok((exit::FAILURE, None));
            }
            if !eval.failed_tg_allocs.is_empty() {
                code = exit::UNPLACED;
            }
            (next, deployment) = (eval.next_eval, eval.deployment_id.or(deployment));
        }
        Ok((code, deployment))
    }

    async fn evaluation(&self, id: EvalId) -> Result<Evaluation> {
        self.headline(format!("Monitoring evaluation \"{}\"", self.view.id(id)))?;
        let mut index = 0;
        let eval = loop {
            let reply = self.client.evaluation(id).after(index, self.wait).reply().await?;
            if reply.value.eval.status.is_terminal() {
                break reply.value.eval;
            }
            index = advance(index, reply.index).await;
        };
        for line in render::eval::events(&eval, &self.client.evaluation_allocations(id).await?, &self.view) {
            self.event(&line)?;
        }
        self.headline(render::eval::verdict(&eval, &self.view))?;
        Ok(eval)
    }

    /// Follows a deployment, and the one that rolls it back if it fails.
    pub(crate) async fn deployment(&self, id: DeploymentId) -> Exit {
        let deployment = self.watch(id).await?;
        if deployment.status.is_active() {
            let job = self.client.job(&deployment.job_id).await?.spec;
            return crate::regions::Rollout::of(self.client, &job).follow(&self.view).await;
        }
        if deployment.status == DeploymentStatus::Successful {
            return Ok(exit::SUCCESS);
        }
        if deployment.status == DeploymentStatus::Failed {
            let allocs = self.client.deployment_allocations(id).await?;
            if let Some(unhealthy) = render::deployment::unhealthy(&allocs, &self.view) {
                (self.print)(format!("\n{unhealthy}"))?;
            }
            if let Some(rollback) = self.rollback(&deployment).await? {
                (self.print)(String::new())?;
                self.watch(rollback).await?;
            }
        }
        Ok(exit::FAILURE)
    }

    /// The deployment that `auto_revert` started after `failed`, if it did.
    async fn rollback(&self, failed: &Deployment) -> Result<Option<DeploymentId>> {
        // The write that fails a deployment also makes the reverted version, and its deployment soon follows.
        const SCHEDULING: Duration = Duration::from_secs(5);
        let job = &failed.job_id;
        if !failed.task_groups.values().any(|group| group.auto_revert)
            || self.client.job(job).await?.version <= failed.job_version
        {
            return Ok(None);
        }
        let latest = self.client.job_deployment(job).reply().await?;
        let latest = match latest.value.filter(|latest| latest.id != failed.id) {
            Some(next) => Some(next),
            None => self.client.job_deployment(job).after(latest.index, SCHEDULING).await?,
        };
        Ok(latest.map(|latest| latest.id).filter(|id| *id != failed.id))
    }

    /// Returns once it has ended, or at once if it spans regions.
    async fn watch(&self, id: DeploymentId) -> Result<Deployment> {
        self.headline(format!("Monitoring deployment \"{}\"", self.view.id(id)))?;
        let mut progress = Progress::new(self.live);
        let mut index = 0;
        loop {
            let reply = self.client.deployment(id).after(index, self.wait).reply().await?;
            let deployment = reply.value;
            if !deployment.status.is_active() {
                drop(progress);
                self.headline(format!("Deployment \"{}\" {}", self.view.id(id), deployment.status))?;
                (self.print)(format!("\n{}", render::deployment::describe(&deployment, &self.view)))?;
                return Ok(deployment);
            }
            if deployment.is_multiregion {
                return Ok(deployment);
            }
            for line in progress.update(&deployment, &self.view) {
                self.event(&line)?;
            }
            index = advance(index, reply.index).await;
        }
    }

    fn headline(&self, text: String) -> Result<()> {
        (self.print)(format!("==> {}: {text}", self.view.time(Timestamp::now())))
    }

    fn event(&self, text: &str) -> Result<()> {
        (self.print)(format!("    {}: {text}", self.view.time(Timestamp::now())))
    }
}

/// The index to wait on next. It pauses if that is no news, lest an agent that never blocks be asked without end.
async fn advance(asked: Index, answered: Index) -> Index {
    if answered <= asked {
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    answered
}

/// Where a running deployment is shown.
enum Progress {
    /// A table that is redrawn in place.
    Live(ProgressBar),
    /// A line for each change. These are the lines that describe the state last shown.
    Lines(Vec<String>),
}

impl Progress {
    fn new(live: bool) -> Self {
        let target = ProgressDrawTarget::stdout();
        match ProgressStyle::with_template("{spinner} {elapsed} {msg}") {
            Ok(style) if live && !target.is_hidden() => {
                let bar = ProgressBar::with_draw_target(None, target).with_style(style);
                bar.enable_steady_tick(Duration::from_millis(100));
                Self::Live(bar)
            }
            _ => Self::Lines(Vec::new()),
        }
    }

    /// Takes in a new state, and gives the lines to print for it.
    fn update(&mut self, deployment: &Deployment, view: &View) -> Vec<String> {
        match self {
            Self::Live(bar) => {
                bar.set_message(render::deployment::live(deployment, view));
                Vec::new()
            }
            Self::Lines(shown) => {
                let before = std::mem::replace(shown, render::deployment::progress(deployment, view));
                shown.iter().filter(|line| !before.contains(line)).cloned().collect()
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Self::Live(bar) = self {
            bar.finish_and_clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::sync::{Arc, Mutex};

    use axum::http::Uri;
    use serde_json::{Value, json};
    use yurta_client::Config;

    use super::*;

    const FIRST: DeploymentId = DeploymentId::from_u128(1);
    const SECOND: DeploymentId = DeploymentId::from_u128(2);

    /// The exit code of a rollout, and the requests made, when an agent gives these replies in turn.
    async fn rollout(replies: Value) -> (u8, Vec<String>) {
        let replies: VecDeque<Value> = serde_json::from_value(replies).unwrap();
        let script = Arc::new(Mutex::new((replies, Vec::new())));
        let shared = script.clone();
        let answer = move |uri: Uri| {
            let (replies, asked) = &mut *shared.lock().unwrap();
            asked.push(uri.to_string());
            std::future::ready((
                [("X-Nomad-Index", asked.len() * 10)],
                replies.pop_front().unwrap().to_string(),
            ))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = Some(format!("http://{}", listener.local_addr().unwrap()));
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let client = Client::new(&Config { address, ..Config::default() }).unwrap();
        let monitor =
            Monitor { client: &client, view: View::fixed(), wait: WAIT, live: false, print: |_| Ok(()) };
        let code = monitor.rollout(EvalId::default()).await.unwrap();
        let (unused, asked) = script.lock().unwrap().clone();
        assert_eq!(unused, VecDeque::<Value>::new());
        (code, asked)
    }

    #[tokio::test]
    async fn it_waits_on_the_index_of_the_last_reply() {
        let (code, asked) = rollout(json!([{"Status": "pending"}, {"Status": "complete"}, []])).await;
        assert_eq!(code, exit::SUCCESS);
        assert!(asked[1].ends_with("?index=10&wait=50000ms"), "{asked:?}");
    }

    #[tokio::test]
    async fn a_failed_evaluation_is_a_failure() {
        assert_eq!(rollout(json!([{"Status": "failed", "DeploymentID": FIRST}, []])).await.0, exit::FAILURE);
    }

    #[tokio::test]
    async fn a_deployment_has_the_last_word_on_what_could_not_be_placed() {
        let mut eval = json!({"Status": "complete", "FailedTGAllocs": {"web": {}}});
        assert_eq!(rollout(json!([eval, []])).await.0, exit::UNPLACED);
        eval["DeploymentID"] = json!(FIRST);
        let running = json!({"Status": "running"});
        assert_eq!(rollout(json!([eval, [], running, {"Status": "successful"}])).await.0, exit::SUCCESS);
        assert_eq!(rollout(json!([eval, [], running, {"Status": "cancelled"}])).await.0, exit::FAILURE);
    }

    #[tokio::test]
    async fn a_rollback_is_followed_and_is_still_a_failure() {
        let eval = json!({"Status": "complete", "DeploymentID": FIRST});
        let failed = json!({"ID": FIRST, "JobID": "web", "Status": "failed", "TaskGroups": {"web": {"AutoRevert": true}}});
        let job = yurta_model::api::FlatJob { version: 1, ..Default::default() };
        let rollback = json!({"ID": SECOND, "Status": "successful"});
        let (code, asked) = rollout(json!([eval, [], failed, [], job, failed, rollback, rollback])).await;
        assert_eq!(code, exit::FAILURE);
        assert!(asked[7].starts_with(&format!("/v1/deployment/{SECOND}")), "{asked:?}");
    }

    #[test]
    fn without_a_terminal_only_changes_are_printed() {
        let mut progress = Progress::new(false);
        let mut printed = |healthy_allocs| {
            let group = yurta_model::GroupRollout { healthy_allocs, ..Default::default() };
            let deployment =
                Deployment { task_groups: [("web".into(), group)].into(), ..Deployment::default() };
            progress.update(&deployment, &View::fixed()).len()
        };
        assert_eq!([printed(0), printed(0), printed(1)], [2, 0, 1]);
    }
}
