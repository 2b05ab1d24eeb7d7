//! The commands that change a job without a job file.

use futures::future::join_all;
use serde_json::Value;
use yurta_client::Client;
use yurta_model::Index;
use yurta_model::api::{
    DeregisterOptions, EvalOptions, EvaluateRequest, RegisterRequest, RevertRequest, ScaleRequest,
    ScaleTarget,
};

use super::history::raw_versions;
use crate::commands::deployment::Promotion;
use crate::console::{confirm, note, say};
use crate::error::{Error, Exit, Result};
use crate::monitor::Follow;
use crate::{exit, lookup};

#[derive(Debug, clap::Args)]
pub(crate) struct Stop {
    /// Each job's ID or a prefix of it
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<String>,
    /// Also forget the job and its history
    #[arg(long)]
    purge: bool,
    /// Stop a multi-region job in every region
    #[arg(long)]
    global: bool,
    /// Do not wait out `shutdown_delay`
    #[arg(long)]
    no_shutdown_delay: bool,
    /// Schedule this change with another priority than the job's
    #[arg(long, value_name = "PRIORITY")]
    eval_priority: Option<i32>,
    /// Do not ask before stopping a job that was named only by a prefix
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    follow: Follow,
}

impl Stop {
    pub(crate) async fn run(self, client: &Client) -> Exit {
        // Every name is settled first, so that a slip in one leaves all the jobs running.
        let mut jobs = Vec::new();
        for prefix in &self.jobs {
            let (client, id) = lookup::job(client, prefix).await?;
            if id != *prefix && !self.yes {
                confirm(format_args!("Stop job {id:?}?"))?;
            }
            jobs.push((client, id));
        }
        all_of(jobs.iter().map(|(client, id)| self.stop(client, id))).await
    }

    async fn stop(&self, client: &Client, id: &str) -> Exit {
        let options = DeregisterOptions {
            purge: self.purge,
            global: self.global,
            eval_priority: self.eval_priority.unwrap_or_default(),
            no_shutdown_delay: self.no_shutdown_delay,
        };
        match client.deregister_job(id, &options).await?.eval_id {
            Some(eval) if self.follow.detach => say(eval).map(|()| exit::SUCCESS),
            eval => self.follow.evaluation(client, eval).await,
        }
    }
}

/// Acts on several jobs at once, reports each failure, and gives the highest exit code.
async fn all_of(actions: impl Iterator<Item = impl Future<Output = Exit>>) -> Exit {
    let mut highest = exit::SUCCESS;
    for outcome in join_all(actions).await {
        highest = highest.max(match outcome {
            Ok(code) => code,
            Err(error @ Error::Console(_)) => return Err(error),
            Err(error) => {
                note(error.report());
                exit::FAILURE
            }
        });
    }
    Ok(highest)
}

#[derive(Debug, clap::Args)]
pub(crate) struct Start {
    /// The job's ID or a prefix of it
    job: String,
    #[command(flatten)]
    follow: Follow,
}

impl Start {
    pub(crate) async fn run(self, client: &Client) -> Exit {
        let (client, id) = lookup::job(client, &self.job).await?;
        let mut job = client.job(&id).raw().await?;
        if job["Stop"] != true {
            return Err(Error::refused(format!("job {id:?} has not been stopped")));
        }
        let last_run = raw_versions(&client, &id).await?.into_iter().find(|version| version["Stop"] != true);
        let mut submission = None;
        for version in
            [Some(&job), last_run.as_ref()].into_iter().flatten().filter_map(|job| job["Version"].as_u64())
        {
            if submission.is_none() {
                submission = client.job_submission(&id, version).found().await?.map(|kept| kept.source);
            }
        }
        let job_modify_index = job["JobModifyIndex"].as_u64().unwrap_or_default();
        revive(&mut job, &last_run.unwrap_or_default());
        let request = RegisterRequest {
            job: Some(job),
            submission,
            enforce_index: true,
            job_modify_index,
            ..Default::default()
        };
        self.follow.job_write(&client, &client.register_job(&request).await?).await
    }
}

/// Undoes a stop, which on Nomad also turns off the scaling policies that `last_run` had on.
fn revive(job: &mut Value, last_run: &Value) {
    job["Stop"] = false.into();
    let earlier = last_run["TaskGroups"].as_array().map_or(&[][..], Vec::as_slice);
    for group in job.get_mut("TaskGroups").and_then(Value::as_array_mut).into_iter().flatten() {
        let was_on =
            earlier.iter().any(|old| old["Name"] == group["Name"] && old["Scaling"]["Enabled"] == true);
        if let Some(enabled) = group.pointer_mut("/Scaling/Enabled").filter(|_| was_on) {
            *enabled = true.into();
        }
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Revert {
    /// The job's ID or a prefix of it
    job: String,
    /// A version's number or tag
    version: String,
    #[command(flatten)]
    follow: Follow,
}

impl Revert {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let (client, job_id) = lookup::job(client, &self.job).await?;
        let job_version = match self.version.parse() {
            Ok(number) => number,
            Err(_) => tagged(&client, &job_id, &self.version).await?,
        };
        let reply =
            client.revert_job(&RevertRequest { job_id, job_version, enforce_prior_version: None }).await?;
        self.follow.job_write(&client, &reply).await
    }
}

async fn tagged(client: &Client, id: &str, tag: &str) -> Result<u64> {
    let versions = raw_versions(client, id).await?;
    let found =
        versions.iter().find(|job| job["VersionTag"]["Name"] == tag).and_then(|job| job["Version"].as_u64());
    found.ok_or_else(|| Error::refused(format!("no version of job {id:?} is tagged {tag:?}")))
}

#[derive(Debug, clap::Args)]
#[command(allow_missing_positional = true)]
pub(crate) struct Scale {
    /// The job's ID or a prefix of it
    job: String,
    /// The group, if the job has more than one
    group: Option<String>,
    /// How many allocations it should have
    count: u32,
    /// Scale only if the job's modify index is still this; 0 means any
    #[arg(long, value_name = "INDEX")]
    check_index: Option<Index>,
    #[command(flatten)]
    follow: Follow,
}

impl Scale {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let (client, id) = lookup::job(client, &self.job).await?;
        let groups: Vec<String> = client.job_scale_status(&id).await?.task_groups.into_keys().collect();
        let group = match (self.group, &groups[..]) {
            (Some(group), _) if groups.contains(&group) => group,
            (None, [only]) => only.clone(),
            _ => {
                return Err(Error::refused(format!(
                    "name one of the groups of job {id:?}: {}",
                    groups.join(", ")
                )));
            }
        };
        let request = ScaleRequest {
            count: Some(self.count.into()),
            target: ScaleTarget { job: id.clone(), group },
            message: "submitted using the Yurta CLI".into(),
            job_modify_index: self.check_index.unwrap_or_default(),
            ..ScaleRequest::default()
        };
        self.follow.job_write(&client, &client.scale_job(&id, &request).await?).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Eval {
    /// The job's ID or a prefix of it
    job: String,
    /// Reschedule failed allocations now, whatever their policy says
    #[arg(long)]
    force_reschedule: bool,
    #[command(flatten)]
    follow: Follow,
}

impl Eval {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let (client, job_id) = lookup::job(client, &self.job).await?;
        let request =
            EvaluateRequest { job_id, eval_options: EvalOptions { force_reschedule: self.force_reschedule } };
        self.follow.job_write(&client, &client.evaluate_job(&request).await?).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Promote {
    /// The job's ID or a prefix of it
    job: String,
    #[command(flatten)]
    promotion: Promotion,
}

impl Promote {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let (client, id) = lookup::job(client, &self.job).await?;
        let latest = client.job_deployment(&id).await?;
        let latest =
            latest.ok_or_else(|| Error::refused(format!("job {id:?} has no deployment to promote")))?;
        self.promotion.run(&client, latest.id).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_revived_job_gets_back_only_the_policies_that_were_on() {
        let job = |stop, a, b| {
            let group = |name, enabled| json!({"Name": name, "Scaling": {"Enabled": enabled}});
            json!({"Stop": stop, "Novel": 1, "TaskGroups": [group("a", a), group("b", b), {"Name": "c", "Scaling": null}]})
        };
        let mut stopped = job(true, false, false);
        revive(&mut stopped, &job(false, true, false));
        assert_eq!(stopped, job(false, true, false));
    }
}
