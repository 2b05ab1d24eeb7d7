//! The commands that take a job file.

use std::io::stdout;

use yurta_client::Client;
use yurta_job::JobDraft;
use yurta_model::api::{PlanReply, PlanRequest, RegisterRequest, ValidateRequest};
use yurta_model::{DesiredUpdates, Index};

use crate::arguments::boolean;
use crate::commands::shell_word;
use crate::console::{finish, note, say};
use crate::error::{Error, Exit, Result};
use crate::flags::{Detail, Format, Session};
use crate::monitor::{Follow, note_warnings};
use crate::render::diff::DiffStyle;
use crate::{JobFile, JobFileArgs, exit, render};

#[derive(Debug, clap::Args)]
struct Source {
    #[command(flatten)]
    file: JobFileArgs,
    /// Store this Vault namespace in the job
    #[arg(long, value_name = "NAME")]
    vault_namespace: Option<String>,
}

impl Source {
    /// The file, and the job to send.
    async fn load(&self, session: &Session) -> Result<(JobFile, JobDraft)> {
        let file = self.file.load(session.colours.diagnostics()).await?;
        let mut job = file.draft().clone();
        job.vault_namespace = self.vault_namespace.clone().or(job.vault_namespace);
        Ok((file, job))
    }
}

/// Checks the file, and warns of what no agent can see in the job that it is sent: the agent warns of the rest.
fn check(file: &JobFile) -> Result<()> {
    let warnings = file.validate()?;
    // Keys of a JSON file that mean nothing are not sent on, so only this side can name them.
    note(if file.source.format == "json" { warnings } else { file.warnings() });
    Ok(())
}

/// A job's own region and namespace come before those of the command line.
fn client_for(job: &JobDraft, client: &Client) -> Client {
    let given = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
    let client =
        given(&job.namespace).map_or_else(|| client.clone(), |namespace| client.in_namespace(namespace));
    // `global` is also what a job says when it has no region in mind.
    match given(&job.region).filter(|region| region != "global") {
        Some(region) => client.in_region(region),
        None => client,
    }
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exits 0 once the job is placed and any deployment has succeeded, 2 if part of it could not be\n\
                        placed, and 1 on any other failure. Interrupting it leaves the rollout running."
)]
pub(crate) struct Run {
    #[command(flatten)]
    source: Source,
    /// Submit only if the job's modify index is still this; 0 means that it must not exist
    #[arg(long, value_name = "INDEX")]
    check_index: Option<Index>,
    /// Print the job as JSON and do not submit it
    #[arg(long)]
    output: bool,
    /// Keep the counts of the groups that already exist
    #[arg(long)]
    preserve_counts: bool,
    /// Keep the resources of the tasks that already exist
    #[arg(long)]
    preserve_resources: bool,
    /// Schedule this change with another priority than the job's
    #[arg(long, value_name = "PRIORITY")]
    eval_priority: Option<i32>,
    /// Override soft Sentinel policies, on an agent that has them
    #[arg(long)]
    policy_override: bool,
    /// Store this Consul namespace in the job
    #[arg(long, value_name = "NAME")]
    consul_namespace: Option<String>,
    #[command(flatten)]
    follow: Follow,
}

impl Run {
    pub(crate) async fn run(self, session: &Session) -> Exit {
        let (file, mut job) = self.source.load(session).await?;
        job.consul_namespace = self.consul_namespace.or(job.consul_namespace);
        if self.output {
            note(file.warnings());
            return Format::default().print(&ValidateRequest { job: Some(job) });
        }
        check(&file)?;
        let client = client_for(&job, &session.client);
        let request = RegisterRequest {
            job: Some(job),
            submission: Some(file.source),
            enforce_index: self.check_index.is_some(),
            job_modify_index: self.check_index.unwrap_or_default(),
            policy_override: self.policy_override,
            preserve_counts: self.preserve_counts,
            preserve_resources: self.preserve_resources,
            eval_priority: self.eval_priority.unwrap_or_default(),
            ..RegisterRequest::default()
        };
        let reply = client.register_job(&request).await?;
        if self.follow.detach || reply.eval_id.is_none() {
            say("Job registration successful")?;
        }
        self.follow.job_write(&client, &reply).await
    }
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exits 0 if no allocation would be created or destroyed, 1 if some would, and 255 on an error."
)]
pub(crate) struct Plan {
    #[command(flatten)]
    source: Source,
    /// Show what differs from the job that is running [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    diff: Option<bool>,
    /// Override soft Sentinel policies, on an agent that has them
    #[arg(long)]
    policy_override: bool,
    #[command(flatten)]
    detail: Detail,
}

impl Plan {
    pub(crate) async fn run(self, session: &Session) -> Exit {
        let (file, job) = self.source.load(session).await?;
        check(&file)?;
        let client = client_for(&job, &session.client);
        let id = job.id.clone().or(job.name.clone()).unwrap_or_default();
        let (diff, policy_override) = (self.diff.unwrap_or(true), self.policy_override);
        let request = PlanRequest { job: Some(job), diff, policy_override, ..PlanRequest::default() };
        let plan = client.plan_job(&id, &request).await?;
        let style = DiffStyle { verbose: self.detail.verbose, coloured: session.colours.suit(&stdout()) };
        say(render::plan::describe(&plan, &self.run_with(session), style, &self.detail.view()))?;
        Ok(if disturbs(&plan) { exit::PLAN_CHANGES } else { exit::SUCCESS })
    }

    /// The arguments with which `job run` submits what was planned.
    fn run_with(&self, session: &Session) -> String {
        let flags = [
            ("region", &session.config.region),
            ("namespace", &session.config.namespace),
            ("vault-namespace", &self.source.vault_namespace),
        ];
        let flags =
            flags.into_iter().filter_map(|(name, value)| Some(format!("-{name}={}", value.as_ref()?)));
        flags.chain(self.source.file.arguments()).map(|word| shell_word(&word)).collect::<Vec<_>>().join(" ")
    }
}

/// Whether a plan creates or destroys any allocation.
fn disturbs(plan: &PlanReply) -> bool {
    plan.annotations.desired_tg_updates.values().any(|updates| {
        let DesiredUpdates { place, stop, migrate, destructive_update, canary, .. } = *updates;
        [place, stop, migrate, destructive_update, canary] != [0; 5]
    })
}

#[derive(Debug, clap::Args)]
pub(crate) struct Validate {
    #[command(flatten)]
    source: Source,
}

impl Validate {
    pub(crate) async fn run(self, session: &Session) -> Exit {
        let (file, job) = self.source.load(session).await?;
        let warnings = file.validate()?;
        let client = client_for(&job, &session.client);
        match client.validate_job(&ValidateRequest { job: Some(job) }).await {
            Ok(verdict) => {
                check(&file)?;
                note_warnings(&verdict.warnings);
                if !verdict.error.is_empty() {
                    return Err(Error::refused(format!(
                        "the agent finds the job invalid: {}",
                        verdict.error.trim()
                    )));
                }
            }
            Err(unreachable @ yurta_client::Error::Unreachable { .. }) => {
                note(warnings);
                note(format_args!("The job was checked only on this machine: {unreachable}"));
            }
            Err(error) => return Err(error.into()),
        }
        finish("Job validation successful")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_in_place_disturbs_nothing() {
        let disturbed = |updates| {
            let mut plan = PlanReply::default();
            plan.annotations.desired_tg_updates.insert("web".into(), updates);
            disturbs(&plan)
        };
        assert!(!disturbed(DesiredUpdates { ignore: 1, in_place_update: 2, ..DesiredUpdates::default() }));
        assert!(disturbed(DesiredUpdates { canary: 1, ..DesiredUpdates::default() }));
    }
}
