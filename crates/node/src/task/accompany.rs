//! All that goes on while a task runs.

use std::convert::Infallible;

use yurta_driver::RunningTask;

use super::runner::Runner;
use super::{Environment, launch};
use crate::alloc::{Record, RestartCause, TaskRecord, TaskSpec};
use crate::credentials::Delivery;
use crate::templates::Demand;

impl Runner {
    /// It is dropped when the run ends or is told to.
    pub(super) async fn while_running(&self, run: &dyn RunningTask, recovered: bool) -> Infallible {
        let demand = tokio::select! {
            never = self.follow_log_limits(run, recovered) => match never {},
            never = self.follow_cores(run) => match never {},
            demand = self.follow_identities() => demand,
            demand = self.follow_templates(run) => demand,
        };
        match demand {
            Demand::Restart(event) => self.handle.request_restart(event, RestartCause::Asked),
            Demand::Fail(event) => self.handle.fail(event),
            Demand::Unrenderable(error) => self.handle.fail(error.event()),
        }
        std::future::pending().await
    }

    /// What templates read, and what `user` is filled in from.
    fn template_environment(&self, spec: &TaskSpec) -> Result<Environment, Demand> {
        let mut given = self.identities.env(spec);
        given.extend(Delivery::new(&self.handle, spec).env());
        given.extend(self.templates.secrets(spec));
        Environment::of_task(&self.alloc, spec, &given)
            .map_err(|error| Demand::Unrenderable(std::io::Error::other(error).into()))
    }

    async fn follow_identities(&self) -> Demand {
        let spec = self.spec();
        let user = self.template_environment(&spec).ok().and_then(|env| launch::user(&spec, &env));
        let tokens = Delivery::new(&self.handle, &spec);
        tokio::select! {
            demand = self.identities.follow(&spec, user.as_deref()) => demand,
            demand = tokens.follow(|| self.identities.access(&spec, user.as_deref())) => demand,
        }
    }

    /// Keeps the task's files in step with their data, and with edits of the job.
    async fn follow_templates(&self, run: &dyn RunningTask) -> Demand {
        loop {
            let spec = self.rendered_spec();
            let follow = async {
                match self.template_environment(&spec) {
                    Ok(env) => self.templates.follow(&spec, &env.vars, run).await,
                    Err(demand) => demand,
                }
            };
            tokio::select! {
                biased;
                () = self.alloc.when(|record| self.holds(record, TaskRecord::needs_reload)) => {}
                demand = follow => return demand,
            }
            if let Err(demand) = self.reload(run).await {
                return demand;
            }
        }
    }

    fn rendered_spec(&self) -> TaskSpec {
        let record = self.alloc.read();
        let task = record.tasks.get(self.name());
        let rendered = task.and_then(|task| record.task_at(task.rendered_with(), self.name()));
        rendered.unwrap_or_else(|| self.spec_in(&record))
    }

    /// Carries the latest spec to the running task, unless a newer one comes first.
    async fn reload(&self, run: &dyn RunningTask) -> Result<(), Demand> {
        let Some(spec) = self.alloc.update(|record| record.begin_reload(self.name())) else { return Ok(()) };
        let reload = async {
            self.alloc.try_save().await;
            self.templates.reload(&spec, &self.template_environment(&spec)?.vars, run).await
        };
        let outcome = tokio::select! {
            biased;
            () = self.alloc.when(|record| record.spec.index != spec.spec.index) => return Ok(()),
            outcome = reload => outcome,
        };
        let failure = match outcome {
            // The process is as sound as it was. It is the edit that is at fault.
            Err(Demand::Unrenderable(error)) => Some(error.to_string()),
            other => other.map(|()| None)?,
        };
        self.alloc.update(|record| record.note_reload(&spec, failure));
        Ok(())
    }

    async fn follow_log_limits(&self, run: &dyn RunningTask, recovered: bool) -> Infallible {
        let spec = self.spec();
        let is_current = !recovered && self.task().started_with == spec.spec.index;
        let mut applied = is_current.then(|| launch::log_limits(&spec));
        loop {
            let changed = |record: &Record| {
                Some(launch::log_limits(&self.spec_in(record))).filter(|it| Some(*it) != applied)
            };
            let limits = self.alloc.until(changed).await;
            self.warn_unless_ended("change the log limits of", run.set_log_limits(limits).await);
            applied = Some(limits);
        }
    }
}
