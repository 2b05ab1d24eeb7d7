//! All that comes before each start of a task.
//!
//! It may be dropped at any point, by a stop, an edit or a crash, and then runs again from the top.

use std::fmt::Display;
use std::io;

use yurta_driver::TaskLaunch;
use yurta_model::Timestamp;

use super::events::Event;
use super::restart::Outcome;
use super::runner::{Failure, Runner};
use super::variables::Variables;
use super::{Environment, group_environment, launch};
use crate::alloc::TaskSpec;
use crate::alloc::folder::Folder;
use crate::attachments::{self, Attached};
use crate::connect;
use crate::credentials::Delivery;
use crate::os::blocking;

fn unprepared(error: impl Display) -> Failure {
    Failure::new(Event::SetupFailure(error.to_string()), true)
}

fn unattached(error: attachments::Error) -> Failure {
    Failure::new(Event::SetupFailure(error.to_string()), error.is_retryable())
}

fn invalid(reason: impl Display) -> Failure {
    Failure::new(Event::FailedValidation(reason.to_string()), false)
}

impl Runner {
    pub(super) async fn prepare(&self, spec: &TaskSpec) -> Result<TaskLaunch, Failure> {
        self.make_folder(spec).await?;
        let attached = self.attach(spec).await?;
        let env = self.environment(spec, &Variables::new())?;
        let user = self.allowed_user(spec, &env)?;
        let mut given = self.identities.provide(spec, user.as_deref()).await.map_err(unprepared)?;
        let access = || self.identities.access(spec, user.as_deref());
        given.extend(Delivery::new(&self.handle, spec).provide(access).await.map_err(unprepared)?);
        let env = self.environment(spec, &given)?;
        let secrets = self.templates.read_secrets(spec, &env).await;
        given.extend(secrets.map_err(|error| Failure(error.event().into(), Outcome::Hopeless))?);
        let env = if spec.secrets.is_empty() { env } else { self.environment(spec, &given)? };
        self.fetch_artifacts(spec, &env, user.as_deref()).await?;
        given.extend(connect::provide(&self.handle, spec, &env, access()).await.map_err(unprepared)?);
        if spec.restart_policy.render_templates {
            self.templates.release().await;
        }
        let rendered = self.templates.render(spec, &env.vars).await;
        given.extend(rendered.map_err(|error| Failure(error.event().into(), Outcome::Hopeless))?);
        let env = self.environment(spec, &given)?;
        self.alloc.update(|record| record.given_env.insert(spec.name.clone(), given));
        let mut launch = launch::describe(&self.alloc, spec, &env).map_err(invalid)?;
        connect::choose_image(&mut launch);
        let allocation = self.alloc.read().allocation.clone();
        attached
            .apply(&mut launch, &self.alloc.context, &allocation, spec, &|text| env.fill(text))
            .map_err(unattached)?;
        // The next agent has to know what a run that it finds was started with.
        self.alloc.save().await.map_err(unprepared)?;
        Ok(launch)
    }

    /// Makes sure of the group's network, which may have gone with the machine since the previous start.
    pub(super) async fn attach(&self, spec: &TaskSpec) -> Result<Attached, Failure> {
        let (allocation, env) =
            (self.alloc.read().allocation.clone(), group_environment(&self.alloc, &spec.spec));
        let (fill, progress) = (|text: &str| env.fill(text), self.progress());
        let attached =
            attachments::set_up(&self.alloc.context, &allocation, &spec.spec, &fill, &progress).await;
        let attached = attached.map_err(unattached)?;
        self.alloc.update(|record| {
            (record.network, record.network_env) = (attached.status(), attached.env(&allocation));
            record.attached_at.get_or_insert_with(Timestamp::now);
        });
        Ok(attached)
    }

    fn environment(&self, spec: &TaskSpec, given: &Variables) -> Result<Environment, Failure> {
        Environment::of_task(&self.alloc, spec, given).map_err(invalid)
    }

    fn allowed_user(&self, spec: &TaskSpec, env: &Environment) -> Result<Option<String>, Failure> {
        match launch::user(spec, env) {
            Some(user) if !self.alloc.context.config.options.allows_user(&spec.driver, &user) => {
                Err(invalid(format!("this node's user.denylist forbids running as {user:?}")))
            }
            user => Ok(user),
        }
    }

    async fn make_folder(&self, spec: &TaskSpec) -> Result<(), Failure> {
        if self.task().folder_is_stale {
            self.empty_folder(spec).await?;
        }
        let secrets_mb = self.alloc.context.host.is_root.then_some(spec.resources.secrets_mb);
        let payload = spec.dispatch_payload.clone().zip(spec.spec.job().payload.clone());
        self.in_folder(move |folder, name| {
            folder.make_task(name, secrets_mb)?;
            payload.map_or(Ok(()), |(to, payload)| folder.write_payload(name, &to.file, &payload.0))
        })
        .await
    }

    async fn in_folder(
        &self,
        work: impl FnOnce(&Folder, &str) -> io::Result<()> + Send + 'static,
    ) -> Result<(), Failure> {
        let (folder, name) = (self.alloc.folder.clone(), self.name().to_owned());
        let turn = self.folder_work.clone().lock_owned().await;
        let work = move || {
            let _turn = turn;
            work(&folder, &name)
        };
        blocking(work).await.map_err(unprepared)
    }

    /// Leaves the task what it would find in a new allocation on this node.
    async fn empty_folder(&self, spec: &TaskSpec) -> Result<(), Failure> {
        // Nothing of an earlier run may still be writing there.
        if let Some(run) = self.recover().await {
            run.destroy().await.map_err(unprepared)?;
        }
        let disk = &spec.spec.group().ephemeral_disk;
        let keep_local = disk.sticky || disk.migrate;
        self.in_folder(move |folder, name| folder.empty_task(name, keep_local)).await?;
        self.templates.release().await;
        self.update(|task| task.folder_is_stale = false);
        // Otherwise the next agent would empty the folder again, with what the new run has written.
        self.alloc.save().await.map_err(unprepared)
    }
}
