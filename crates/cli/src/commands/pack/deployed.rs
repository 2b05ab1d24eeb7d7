//! The commands about what a pack has deployed.

use std::collections::BTreeSet;

use yurta_client::{ALL_NAMESPACES, Client};
use yurta_model::api::DeregisterOptions;
use yurta_pack::Role;

use super::changes::{self, Place};
use super::source::Source;
use crate::console::{finish, note, say};
use crate::error::{Error, Exit};
use crate::flags::Session;
use crate::{exit, render};

#[derive(Debug, clap::Args)]
pub(crate) struct Status {
    /// The name of a pack
    pack: Option<String>,
    /// Only this deployment
    #[arg(long)]
    name: Option<String>,
    /// Only what came from this registry
    #[arg(long, value_name = "NAME")]
    registry: Option<String>,
    /// Only what was last submitted from this ref
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
}

impl Status {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let mut jobs =
            changes::stamped(&client.in_namespace(client.chosen_namespace().unwrap_or(ALL_NAMESPACES)))
                .await?;
        jobs.retain(|(it, _)| {
            let filters = [
                (&self.pack, &it.pack),
                (&self.name, &it.deployment),
                (&self.registry, &it.registry),
                (&self.reference, &it.version),
            ];
            filters.iter().all(|(wanted, value)| wanted.as_ref().is_none_or(|wanted| wanted == *value))
        });
        finish(if self.pack.is_some() || self.name.is_some() {
            render::pack::jobs(&jobs)
        } else {
            render::pack::deployments(&jobs)
        })
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Stop {
    #[command(flatten)]
    pub(super) removal: Removal,
    /// Also purge the jobs, as `destroy` does
    #[arg(long)]
    pub(super) purge: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Removal {
    #[command(flatten)]
    source: Source,
    /// Stop a multi-region job in all of its regions
    #[arg(long)]
    global: bool,
    /// For scripts written for nomad-pack; this command never asks
    #[arg(long, visible_alias = "y")]
    auto_approve: bool,
}

impl Removal {
    /// The jobs are found by their `meta`. The pack only says in which namespaces and regions to look.
    pub(super) async fn run(self, session: &Session, purge: bool) -> Exit {
        let client = &session.client;
        let rendered = self.source.render(session, &[Role::Job], true).await;
        let (jobs, output) = match rendered.and_then(|mut output| Ok((output.jobs()?, output))) {
            Ok((jobs, output)) => (jobs, Some(output)),
            // A guess at the namespace could stop production in place of staging.
            Err(error) if client.chosen_namespace().is_none() => {
                note(error.report());
                return Err(Error::refused("the pack cannot say where its jobs are, so -namespace must"));
            }
            // They may have been meant to name another namespace.
            Err(error) if self.source.sets_variables() => {
                note(error.report());
                return Err(Error::refused(
                    "the variables could not be used; mend that, or leave them out to go by -namespace alone",
                ));
            }
            Err(_) => (Vec::new(), None),
        };
        let mut deployment = self.source.deployment(output.as_ref())?;
        let pairs = changes::pair(jobs, &mut deployment, client).await?;
        let mut places: BTreeSet<_> = pairs.iter().map(|pair| pair.place.clone()).collect();
        match client.chosen_namespace() {
            Some(ALL_NAMESPACES) if places.is_empty() => {
                return Err(Error::refused(
                    "the pack does not say where its jobs are, so -namespace must name one",
                ));
            }
            _ if places.is_empty() => places.extend([Place::of(client)]),
            // The jobs' own namespace wins, as it does in `run`. But if the deployment is in both, either may be meant.
            Some(chosen)
                if chosen != ALL_NAMESPACES && places.iter().all(|place| place.namespace != chosen) =>
            {
                let there =
                    changes::members(&deployment, &[], BTreeSet::from([Place::of(client)]), client).await?;
                if !there.is_empty() {
                    return Err(Error::refused(format!(
                        "the pack puts its jobs in another namespace than {chosen:?}, where the deployment also has some\n\
                         help: make the pack's variables and -namespace or NOMAD_NAMESPACE agree"
                    )));
                }
            }
            _ => {}
        }
        let members = changes::members(&deployment, &pairs, places, client).await?;
        if members.is_empty() {
            return Err(Error::refused(format!(
                "found no job of the deployment {:?}\nhelp: `yurta pack status` shows what to give as -name and -namespace",
                deployment.stamp.deployment
            )));
        }
        for (job, stopped) in members {
            if purge || self.global || !stopped {
                let options =
                    DeregisterOptions { purge, global: self.global, ..DeregisterOptions::default() };
                job.client.deregister_job(&job.id, &options).await?;
            }
            say(format_args!("Job {job} is {}", if purge { "destroyed" } else { "stopped" }))?;
        }
        Ok(exit::SUCCESS)
    }
}
