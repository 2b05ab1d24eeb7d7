//! The commands that take a job file.

use std::io::stdout;

use yurta_client::{Call, Client};
use yurta_job::{DiffKind, Job, JobDraft};
use yurta_model::api::{PlanReply, PlanRequest, RegisterRequest, ValidateRequest};
use yurta_model::{DesiredUpdates, Index};

use crate::arguments::boolean;
use crate::commands::shell_word;
use crate::console::{finish, note, say};
use crate::error::{Error, Exit, Result};
use crate::flags::{Detail, Format, Session};
use crate::monitor::{Follow, note_warnings};
use crate::render::diff::DiffStyle;
use crate::{JobFile, JobFileArgs, exit, regions, render};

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

#[derive(Clone, Copy, Debug, clap::Args)]
pub(super) struct Values {
    /// In the summary of effects, also show values that may hold secrets
    #[arg(long)]
    show_values: bool,
}

impl Values {
    pub(super) fn ask<T>(self, call: Call<T>) -> Call<T> {
        call.maybe("show_values", self.show_values.then_some(true))
    }
}

#[derive(Clone, Copy, Debug, clap::Args)]
struct Preserve {
    /// Keep the counts of the groups that already exist
    #[arg(long = "preserve-counts")]
    counts: bool,
    /// Keep the resources of the tasks that already exist
    #[arg(long = "preserve-resources")]
    resources: bool,
}

impl Preserve {
    /// Does to `job` what registering it would, for Nomad, which cannot be asked to do so in a plan.
    fn apply(self, job: &mut JobDraft, live: &Job) {
        let live = JobDraft::from(live).task_groups.unwrap_or_default();
        for group in job.task_groups.iter_mut().flatten() {
            let Some(old) = live.iter().find(|old| old.name == group.name) else { continue };
            group.count = if self.counts { old.count } else { group.count };
            for task in group.tasks.iter_mut().flatten().filter(|_| self.resources) {
                if let Some(old) = old.tasks.iter().flatten().find(|old| old.name == task.name) {
                    task.resources.clone_from(&old.resources);
                }
            }
        }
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
pub(crate) fn client_for(job: &JobDraft, client: &Client) -> Client {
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
    #[command(flatten)]
    preserve: Preserve,
    #[command(flatten)]
    values: Values,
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
        let (client, listed) = (client_for(&job, &session.client), job.rollout_regions());
        // Each region has its own modify index, so the command that a plan prints must reach the region it names.
        let client = match session.config.region.as_ref().filter(|region| listed.contains(region)) {
            Some(region) => client.in_region(region),
            None => client,
        };
        let spans_regions = !listed.is_empty();
        let rollout = if self.follow.detach { None } else { regions::Rollout::ahead(&client, &job).await };
        let request = RegisterRequest {
            job: Some(job),
            submission: Some(file.source),
            enforce_index: self.check_index.is_some(),
            job_modify_index: self.check_index.unwrap_or_default(),
            policy_override: self.policy_override,
            preserve_counts: self.preserve.counts,
            preserve_resources: self.preserve.resources,
            eval_priority: self.eval_priority.unwrap_or_default(),
            ..RegisterRequest::default()
        };
        let reply = self.values.ask(client.register_job(&request)).await?;
        if spans_regions {
            // The reply's forecast and evaluation are those of one region only.
            note_warnings(&reply.warnings);
            say("Job registration successful")?;
            return match rollout {
                Some(rollout) => rollout.follow(&self.follow.detail.view()).await,
                None => self.follow.rollout(&client, reply.eval_id).await,
            };
        }
        if let Some(text) = reply.yurta.as_ref().map(render::effects::forecast) {
            // Scripts read the output of -detach, so it stays as Nomad's.
            if self.follow.detach { note(text) } else { say(text)? }
        }
        if self.follow.detach || reply.eval_id.is_none() {
            say("Job registration successful")?;
        }
        let periodic = request
            .job
            .filter(|job| job.periodic.is_some())
            .and_then(|job| yurta_job::resolve(job, &Default::default()).ok());
        if let Some(next) = periodic.as_ref().and_then(render::job::next_launch) {
            say(format_args!("Approximate next launch time: {next}"))?;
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
    /// Exit 0 only if nothing at all would change, and 2 if something would without creating or destroying
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    preserve: Preserve,
    #[command(flatten)]
    values: Values,
    #[command(flatten)]
    detail: Detail,
}

impl Plan {
    pub(crate) async fn run(self, session: &Session) -> Exit {
        let (file, job) = self.source.load(session).await?;
        check(&file)?;
        let client = client_for(&job, &session.client);
        let regions = job.rollout_regions();
        if regions.is_empty() {
            let plan = self.ask(&client, job).await?;
            return self.show(plan, &session.config.region, session);
        }
        // All are asked first, so that a plan is never shown in part.
        let plans = regions.iter().map(|region| {
            let (client, job, this) = (client.in_region(region), job.clone(), &self);
            async move { this.ask(&client, job).await }
        });
        let (plans, mut codes) = (futures::future::try_join_all(plans).await?, Vec::new());
        for (region, plan) in regions.into_iter().zip(plans) {
            say(format_args!("{}Region: {region:?}", if codes.is_empty() { "" } else { "\n" }))?;
            codes.push(self.show(plan, &Some(region), session)?);
        }
        let gravest = [exit::PLAN_CHANGES, exit::PLAN_IN_PLACE].into_iter().find(|code| codes.contains(code));
        Ok(gravest.unwrap_or(exit::SUCCESS))
    }

    fn show(&self, mut plan: PlanReply, region: &Option<String>, session: &Session) -> Exit {
        let code = exit_code(&plan, self.detailed_exitcode);
        plan.diff = plan.diff.filter(|_| self.diff.unwrap_or(true));
        let style = DiffStyle { verbose: self.detail.verbose, coloured: session.colours.suit(&stdout()) };
        say(render::plan::describe(&plan, &self.run_with(region, session), style, &self.detail.view()))?;
        Ok(code)
    }

    async fn ask(&self, client: &Client, job: JobDraft) -> Result<PlanReply> {
        let id = job.id.clone().or(job.name.clone()).unwrap_or_default();
        let mut request = PlanRequest {
            job: Some(job),
            diff: self.diff.unwrap_or(true) || self.detailed_exitcode,
            preserve_counts: self.preserve.counts,
            preserve_resources: self.preserve.resources,
            policy_override: self.policy_override,
            ..PlanRequest::default()
        };
        let plan = self.values.ask(client.plan_job(&id, &request)).await?;
        if plan.yurta.is_some() || !(self.preserve.counts || self.preserve.resources) {
            return Ok(plan);
        }
        let Some(live) = client.job(&id).found().await? else { return Ok(plan) };
        request.job.iter_mut().for_each(|job| self.preserve.apply(job, &live.spec));
        Ok(client.plan_job(&id, &request).await?)
    }

    /// The arguments with which `job run` submits what was planned.
    fn run_with(&self, region: &Option<String>, session: &Session) -> String {
        let flags = [
            ("region", region),
            ("namespace", &session.config.namespace),
            ("vault-namespace", &self.source.vault_namespace),
        ];
        let flags =
            flags.into_iter().filter_map(|(name, value)| Some(format!("-{name}={}", value.as_ref()?)));
        let switches =
            [("-preserve-counts", self.preserve.counts), ("-preserve-resources", self.preserve.resources)];
        let switches = switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| name.to_owned());
        flags
            .chain(switches)
            .chain(self.source.file.arguments())
            .map(|word| shell_word(&word))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

fn exit_code(plan: &PlanReply, detailed: bool) -> u8 {
    match (disturbs(plan), detailed && changes_anything(plan)) {
        (true, _) => exit::PLAN_CHANGES,
        (false, true) => exit::PLAN_IN_PLACE,
        (false, false) => exit::SUCCESS,
    }
}

fn changes_anything(plan: &PlanReply) -> bool {
    let by_diff = || {
        plan.diff.as_ref().is_none_or(|diff| diff.kind != DiffKind::None)
            || plan.annotations.desired_tg_updates.values().any(|updates| updates.in_place_update > 0)
    };
    plan.yurta.as_ref().map_or_else(by_diff, |forecast| !forecast.is_empty())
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

    #[test]
    fn a_detailed_exit_code_is_zero_only_if_nothing_changes() {
        let codes = |plan| {
            let plan = serde_json::from_value(plan).unwrap();
            [false, true].map(|detailed| exit_code(&plan, detailed))
        };
        assert_eq!(codes(serde_json::json!({"Yurta": {}})), [0, 0]);
        assert_eq!(codes(serde_json::json!({"Yurta": {"NewVersion": 3}})), [0, 2]);
        assert_eq!(codes(serde_json::json!({"Diff": {"Type": "None"}})), [0, 0]);
        assert_eq!(codes(serde_json::json!({"Diff": {"Type": "Edited"}})), [0, 2]);
    }
}
