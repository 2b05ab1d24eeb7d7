//! Makes a planned change, and stores only what the cluster has confirmed.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value as Json;
use yurta_model::Index;
use yurta_model::api::RegisterRequest;

use super::record::{Record, has_changed, modify_index};
use super::register::{is_realized, read_back, register};
use super::remote::{Place, Remote};
use super::{arguments, facts, plan, refresh, regions, rollout, wanted};
use crate::diagnostic::{Diagnostic, Result};
use crate::resource::{Change, Context, Failure, State};
use crate::value::Value;

/// How long a read that follows a write may take. These reads go on when Terraform is interrupted.
const READ_BACK_DEADLINE: Duration = Duration::from_secs(20);

pub(super) async fn apply(context: &Context, change: Change) -> std::result::Result<State, Failure> {
    let record = Record::from_private(&change.private);
    if change.planned.is_null() {
        if change.prior["deregister_on_destroy"].is_true() {
            context.unless_stopped(stop_prior(context, &change.prior, &record, None)).await??;
        }
        return Ok(State::default());
    }
    if change.planned["modify_index"].is_known() {
        return Ok(State { value: change.planned, private: change.private });
    }
    let write = context.unless_stopped(Write::prepare(context, &change, record)).await??;
    let index = write.send().await?;
    write.conclude(index).await
}

/// Stops the job in all of its regions, unless its `successor` is the same job with another home.
async fn stop_prior(
    context: &Context,
    prior: &Value,
    record: &Record,
    successor: Option<&Place>,
) -> Result<()> {
    let place = Place::of_state(prior);
    let lives_on = successor.is_some_and(|new| (&new.id, &new.namespace) == (&place.id, &place.namespace));
    let is_multiregion = !lives_on && record.live().is_some_and(regions::spans);
    Remote::new(context, place)?.stop(prior["purge_on_destroy"].is_true(), is_multiregion).await
}

/// Whether the job is still the one that the plan was made against. What an autoscaler owns may have moved on.
pub(super) fn plan_holds(record: &Record, change: &Change, stays: bool, live: Option<&Json>) -> bool {
    let index = live.map_or(0, modify_index);
    if !stays || record.collected {
        return record.takes_over.is_none_or(|planned| planned == index);
    }
    match (record.live(), live) {
        (Some(planned), Some(live)) => !has_changed(planned, live, arguments::preserve(&change.config)),
        (None, _) => change.prior["modify_index"].text() == index.to_string(),
        // Whoever purged it may have meant to.
        (Some(_), None) => false,
    }
}

pub(super) fn out_of_date(place: &Place) -> Diagnostic {
    let detail = format!(
        "The {place} was changed after this plan was made, so nothing was written. Plan again to see the change."
    );
    Diagnostic::new("The plan is out of date", detail)
}

/// A write that has been checked against the cluster.
struct Write<'a> {
    context: &'a Context,
    change: &'a Change,
    remote: Remote,
    /// Whether it is to the job of the prior state.
    stays: bool,
    /// The job that it replaces.
    live: Option<Json>,
    /// The index of that in each other region.
    elsewhere: BTreeMap<String, Index>,
    job: Json,
    /// What to remember if it fails.
    before: Record,
    /// What to remember if it succeeds.
    after: Record,
}

impl<'a> Write<'a> {
    async fn prepare(context: &'a Context, change: &'a Change, before: Record) -> Result<Self> {
        let reading = wanted::as_before(context, change, &before).await?;
        let is_edited =
            before.is_reconfigured(&reading.job, arguments::preserve(&change.config)) != Some(false);
        let (job, seed) = match reading.is_random && is_edited {
            true => {
                let seed = rand::random();
                (wanted::with_seed(context, change, seed).await?, seed)
            }
            false => (reading.job, before.seed),
        };
        let remote = Remote::new(context, Place::of_job(&job, &change.prior))?;
        let stays = !change.prior.is_null() && remote.place == Place::of_state(&change.prior);
        let live = remote.get().await?;
        if !plan_holds(&before, change, stays, live.as_ref()) {
            return Err(out_of_date(&remote.place));
        }
        let elsewhere =
            regions::check_plan(context, &job, &before, arguments::preserve(&change.config)).await?;
        let after = Record { applied: Some(job.clone()), seed, ..Record::default() };
        Ok(Self { context, change, remote, stays, live, elsewhere, job, before, after })
    }

    /// Registers the job, unless it is there already, and gives the index at which it was written.
    async fn send(&self) -> Result<Index> {
        let (config, preserve) = (&self.change.config, arguments::preserve(&self.change.config));
        let mut request = RegisterRequest {
            job: Some(self.job.clone()),
            submission: Some(arguments::jobspec(config).source()),
            enforce_index: true,
            job_modify_index: self.live.as_ref().map_or(0, modify_index),
            policy_override: config["policy_override"].is_true(),
            preserve_counts: preserve.counts,
            preserve_resources: preserve.resources,
            ..RegisterRequest::default()
        };
        let is_there = self.live.as_ref().is_some_and(|live| is_realized(&self.job, live, preserve));
        let is_unchanged = is_there || self.before.is_reconfigured(&self.job, preserve) == Some(false);
        if self.stays
            && is_unchanged
            && plan::is_rerun(&self.change.prior, config)
            && !self.change.prior["stop"].is_true()
        {
            // Finished work runs again only for a new version, which stopping makes.
            let mut stopping = request.clone();
            stopping.job.iter_mut().filter_map(Json::as_object_mut).for_each(|job| {
                job.insert("Stop".to_owned(), true.into());
            });
            request.job_modify_index = register(self.context, &self.remote, &stopping).await?;
        } else if is_there && !regions::spans(&self.job) {
            return Ok(request.job_modify_index);
        }
        register(self.context, &self.remote, &request).await
    }

    async fn conclude(mut self, index: Index) -> std::result::Result<State, Failure> {
        let mut results = Value::Null;
        match self.follow(index, &mut results).await {
            Ok(()) => Ok(self.state(&results)),
            Err(error) => {
                Err(Failure { error, state: Some(Box::new(self.state_after_failure(index, &results).await)) })
            }
        }
    }

    /// All that comes after the write. `results` gets the attributes as they become known.
    async fn follow(&mut self, index: Index, results: &mut Value) -> Result<()> {
        let Change { prior, planned, config, .. } = self.change;
        // The write is confirmed, so an interruption does not keep it from being recorded.
        let written = tokio::time::timeout(READ_BACK_DEADLINE, read_back(&self.remote, index)).await;
        let written =
            written.unwrap_or_else(|_| Err(Diagnostic::new("Cannot read the job back", "No reply came.")));
        if let Ok(job) = &written {
            facts::fill(results, job);
            self.after.baseline = Some(job.clone());
        }
        let elsewhere =
            regions::read_back(self.context, &self.job, &self.elsewhere, arguments::preserve(config));
        let elsewhere = tokio::time::timeout(READ_BACK_DEADLINE, elsewhere).await;
        self.after.elsewhere = elsewhere.unwrap_or_else(|_| Ok(Default::default()))?;
        if !prior.is_null() && !self.stays && planned["deregister_on_id_change"].is_true() {
            self.context
                .unless_stopped(stop_prior(self.context, prior, &self.before, Some(&self.remote.place)))
                .await??;
        }
        let job = match written {
            Err(error) if planned["detach"].is_true() => {
                self.context.warn(error);
                return Ok(());
            }
            written => written?,
        };
        if planned["detach"].is_true() {
            self.after.watched =
                job["Version"].as_u64().filter(|_| job["Type"] == "service" || job["Type"] == "system");
            for there in self.after.elsewhere.values_mut() {
                there.watched = there.baseline.as_ref().and_then(|job| job["Version"].as_u64());
            }
        } else {
            let limit = arguments::timeout(config, if prior.is_null() { "create" } else { "update" })?;
            let everywhere = futures::future::try_join(
                rollout::wait(&self.remote, &job, limit),
                regions::wait(self.context, &self.job, &self.after, limit),
            );
            let outcome = self.context.unless_stopped(everywhere).await?;
            let (deployment, ()) = outcome.map_err(|reason| {
                let detail = format!("The job was written, but {reason}\n\nThe change stays planned.");
                Diagnostic::new(format!("The rollout of {} did not succeed", self.remote.place), detail)
            })?;
            if let Ok(Ok(Some(now))) = self.context.unless_stopped(self.remote.get()).await {
                facts::fill(results, &now);
                self.after.observe(&now);
            }
            results.set("deployment_id", deployment.as_ref().map(|it| it.id.to_string()).unwrap_or_default());
            results.set("deployment_status", deployment.map(|it| it.status.to_string()).unwrap_or_default());
        }
        match self.context.unless_stopped(self.remote.allocation_ids(planned)).await.flatten() {
            Ok(ids) => results.set("allocation_ids", ids),
            Err(error) => self.context.warn(error),
        }
        Ok(())
    }

    /// The plan, with `results` in the place of what it left unknown.
    fn state(&self, results: &Value) -> State {
        let planned = &self.change.planned;
        let mut results = results.clone();
        results.set("id", self.remote.place.id.as_str());
        results.set("namespace", self.remote.place.namespace.as_str());
        results.set("effects", Value::List(vec![]));
        results
            .set("spec", refresh::spec(self.context, planned, &Record { seen: None, ..self.after.clone() }));
        State { value: resolve(planned, &results), private: self.after.to_private() }
    }

    /// A new resource is stored, and Terraform marks it as tainted. Any other keeps its prior arguments, so that
    /// the change stays planned, and shows the job as it is now.
    async fn state_after_failure(&self, index: Index, results: &Value) -> State {
        if self.change.prior.is_null() {
            return self.state(results);
        }
        let (mut value, mut record) = (self.change.prior.clone(), self.before.clone());
        if self.stays {
            record.unsettled = Some(index);
            let read = tokio::time::timeout(READ_BACK_DEADLINE, self.remote.get()).await;
            if let Some(live) =
                read.ok().and_then(Result::ok).flatten().or_else(|| self.after.baseline.clone())
            {
                refresh::show(self.context, &mut value, &mut record, &live);
            }
        }
        State { value, private: record.to_private() }
    }
}

/// `planned`, with each unknown value taken from the same place in `results`.
fn resolve(planned: &Value, results: &Value) -> Value {
    match planned {
        Value::Unknown => results.clone(),
        Value::Map(entries) => {
            Value::object(entries.iter().map(|(key, value)| (key, resolve(value, &results[key]))))
        }
        known => known.clone(),
    }
}
