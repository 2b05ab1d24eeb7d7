//! `yurta pack plan` and `yurta pack run`.

use std::io::{IsTerminal, stdin, stdout};

use yurta_model::JobSource;
use yurta_model::api::{DeregisterOptions, JobWriteReply, RegisterRequest};
use yurta_pack::{Deployment, Role};

use super::changes::{self, Changes, Options, Pair};
use super::source::{Output, Source};
use crate::arguments::boolean;
use crate::console::{confirm_unless, note, say};
use crate::error::{Error, Exit, Result};
use crate::flags::{Detail, Session};
use crate::monitor::{Follow, note_warnings};
use crate::render::diff::DiffStyle;
use crate::{exit, regions, render};

async fn prepare(
    source: &Source,
    options: &Options,
    session: &Session,
) -> Result<(Output, Deployment, Changes)> {
    let mut output = source.render(session, &[Role::Job, Role::Outputs], false).await?;
    let jobs = output.jobs()?;
    jobs.iter().for_each(|job| note(&job.warnings));
    let mut deployment = source.deployment(Some(&output))?;
    let pairs = changes::pair(jobs, &mut deployment, &session.client).await?;
    let changes = Changes::find(pairs, &deployment, options, &session.client).await?;
    if changes.is_empty() && changes.unchanged.is_empty() {
        return Err(Error::refused("the pack gives no job; a job's template is templates/NAME.nomad.tpl"));
    }
    changes.unchanged.iter().try_for_each(|job| say(format_args!("Job {job} is unchanged")))?;
    Ok((output, deployment, changes))
}

#[derive(Debug, clap::Args)]
pub(crate) struct Plan {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    options: Options,
    /// Show what differs from the jobs that are running [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    diff: Option<bool>,
    #[command(flatten)]
    detail: Detail,
    /// The exit code if nothing would change
    #[arg(long, value_name = "CODE", default_value_t = exit::SUCCESS)]
    exit_code_no_changes: u8,
    /// The exit code if a job would be submitted or stopped
    #[arg(long, value_name = "CODE", default_value_t = exit::PLAN_CHANGES)]
    exit_code_makes_changes: u8,
    /// The exit code of an error
    #[arg(long, value_name = "CODE", default_value_t = exit::PLAN_FAILED)]
    pub(super) exit_code_error: u8,
}

impl Plan {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let (_, deployment, mut changes) = prepare(&self.source, &self.options, session).await?;
        let style = DiffStyle { verbose: self.detail.verbose, coloured: session.colours.suit(&stdout()) };
        changes
            .stop
            .iter()
            .try_for_each(|job| say(format_args!("Job {job} would be stopped: it has left the pack")))?;
        for (Pair { address, job, parts, .. }, plans) in &mut changes.submit {
            say(format_args!("Job {address} would be submitted, from {}\n", job.template))?;
            for (part, plan) in parts.iter().zip(plans) {
                part.region.iter().try_for_each(|region| say(format_args!("Region: {region:?}")))?;
                plan.diff.take_if(|_| self.diff == Some(false));
                say(format_args!("{}\n", render::plan::outlook(plan, style, &self.detail.view())))?;
            }
        }
        say(format_args!(
            "Deployment {:?}: {} to submit, {} to stop, {} unchanged",
            deployment.stamp.deployment,
            changes.submit.len(),
            changes.stop.len(),
            changes.unchanged.len()
        ))?;
        Ok(if changes.is_empty() { self.exit_code_no_changes } else { self.exit_code_makes_changes })
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Exits as `job run` does, with the worst outcome of the jobs that it submitted.")]
pub(crate) struct Run {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    options: Options,
    /// On a terminal, do not ask before stopping the jobs that have left the pack
    #[arg(long, visible_alias = "y")]
    auto_approve: bool,
    #[command(flatten)]
    follow: Follow,
}

impl Run {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let (output, deployment, changes) = prepare(&self.source, &self.options, session).await?;
        if !changes.stop.is_empty() && !self.auto_approve && stdin().is_terminal() {
            let names = changes.stop.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            confirm_unless("-auto-approve", format_args!("No longer in the pack: {names}. Stop them?"))?;
        }
        let mut replies = Vec::new();
        for (pair, _) in &changes.submit {
            let rollout = match self.follow.detach {
                true => None,
                false => regions::Rollout::ahead(&pair.address.client, &pair.job.draft).await,
            };
            let reply = self.submit(pair).await.inspect_err(|_| {
                note(format_args!(
                    "Job {} could not be submitted. Run again to do what is left.",
                    pair.address
                ));
            })?;
            say(format_args!("Job {} was submitted", pair.address))?;
            replies.push((&pair.address, reply, rollout));
        }
        // Before the rollouts are awaited, since a job that was renamed may hold a port that its successor needs.
        for job in &changes.stop {
            let everywhere = DeregisterOptions { global: true, ..DeregisterOptions::default() };
            job.client.deregister_job(&job.id, &everywhere).await?;
            say(format_args!("Job {job} was stopped: it has left the pack"))?;
        }
        let mut codes = Vec::new();
        for (job, reply, rollout) in replies {
            if let Some(rollout) = rollout {
                note_warnings(&reply.warnings);
                codes.push(rollout.follow(&self.follow.detail.view()).await?);
                continue;
            }
            note(reply.yurta.as_ref().map(render::effects::forecast).unwrap_or_default());
            codes.push(self.follow.job_write(&job.client, &reply).await?);
        }
        if let Some(worst) = codes.into_iter().filter(|code| *code != exit::SUCCESS).min() {
            return Ok(worst);
        }
        let state = if self.follow.detach && !changes.is_empty() { "was submitted" } else { "is up to date" };
        say(format_args!("Deployment {:?} {state}", deployment.stamp.deployment))?;
        match output.outputs {
            Ok(files) => files.iter().try_for_each(|file| say(format_args!("\n{}", file.text().trim())))?,
            Err(error) => {
                note(format_args!("The pack's closing message cannot be shown:\n{}", error.report()))
            }
        }
        Ok(exit::SUCCESS)
    }

    /// Fails if somebody has changed the job since it was compared.
    async fn submit(&self, pair: &Pair) -> Result<JobWriteReply> {
        let Pair { address, job, preserve, .. } = pair;
        let request = RegisterRequest {
            job: Some(job.draft.clone()),
            submission: Some(JobSource {
                source: job.source.clone(),
                format: "hcl2".into(),
                ..JobSource::default()
            }),
            enforce_index: true,
            job_modify_index: pair
                .live()
                .and_then(|live| live["JobModifyIndex"].as_u64())
                .unwrap_or_default(),
            policy_override: self.options.policy_override,
            preserve_counts: preserve.counts,
            preserve_resources: preserve.resources,
            ..RegisterRequest::default()
        };
        Ok(address.client.register_job(&request).await?)
    }
}
