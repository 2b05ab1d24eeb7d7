//! Decides whether a job must be written, and says what will come of that.

use serde_json::Value as Json;
use yurta_model::api::PlanReply;

use super::effects::{self, Cluster};
use super::record::{Record, modify_index};
use super::register::is_realized;
use super::remote::{Place, Remote, finds_change};
use super::snapshot::{Snapshot, preserving};
use super::{arguments, facts, regions, wanted};
use crate::diagnostic::{Diagnostic, Result};
use crate::resource::{Change, Context, State};
use crate::schema::Presence;
use crate::value::Value;

/// The arguments without which nothing can be said of the job.
const INPUTS: [&str; 6] =
    ["jobspec", "json", "hcl2", "preserve_counts", "preserve_resources", "rerun_if_dead"];
/// The attributes that follow from the jobspec alone.
const DECLARED: [&str; 7] = ["id", "name", "namespace", "type", "datacenters", "task_groups", "stop"];
/// The attributes in which a server has a say. They are known only if they stay as they are.
const NEGOTIATED: [&str; 6] =
    ["priority", "parent_id", "all_at_once", "constraints", "update_strategy", "periodic_config"];

/// Whether a job that stays in its place must be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Keep,
    Write,
    /// There is no baseline to compare with.
    AskServer,
}

/// Compares like with like: the configuration with the last one applied, and the live job with its baseline.
pub(super) fn verdict(record: &Record, prior: &Value, config: &Value, wanted: &Json) -> Verdict {
    let preserve = arguments::preserve(config);
    let reconfigured = record.is_reconfigured(wanted, preserve);
    let is_revived = record.live().is_some_and(|live| live["Stop"] == true && wanted["Stop"] != true);
    let is_due = reconfigured == Some(true)
        || record.has_drifted(preserve)
        || record.reclaims(arguments::preserve(prior), preserve)
        || record.is_unsettled()
        || is_revived
        || is_rerun(prior, config);
    match is_due {
        true => Verdict::Write,
        false if reconfigured.is_some() && (record.baseline.is_some() || record.collected) => Verdict::Keep,
        false if record.collected => Verdict::Write,
        // Nomad's plan calls a few jobs edited when they are compared with themselves.
        false if record.live().is_some_and(|live| is_realized(wanted, live, preserve)) => Verdict::Keep,
        false => Verdict::AskServer,
    }
}

pub(super) fn is_rerun(prior: &Value, config: &Value) -> bool {
    config["rerun_if_dead"].is_true() && prior["status"].text() == "dead"
}

pub(super) async fn plan(context: &Context, mut change: Change) -> Result<State> {
    take_hcl2_as_configured(&mut change);
    let mut record = Record::from_private(&change.private);
    if !INPUTS.iter().all(|name| change.config[name].is_known()) {
        return Ok(State { value: all_unknown(&change), private: change.private });
    }
    let reading = wanted::as_before(context, &change, &record).await?;
    let place = Place::of_job(&reading.job, &change.prior);
    let stays = !change.prior.is_null() && place == Place::of_state(&change.prior);
    let (preserve, overrides) =
        (arguments::preserve(&change.config), change.config["policy_override"].is_true());
    let (mut reply, is_unread) = (None, record.live().is_none());
    if stays {
        if is_unread && !record.collected {
            record.seen = Remote::new(context, place.clone())?.get().await?;
        }
        let mut verdict = verdict(&record, &change.prior, &change.config, &reading.job);
        if verdict == Verdict::AskServer {
            let job = preserving(&reading.job, record.live().unwrap_or_default(), preserve);
            let answer = reply.insert(Remote::new(context, place.clone())?.plan(&job, overrides).await?);
            verdict = if finds_change(answer) { Verdict::Write } else { Verdict::Keep };
        }
        if verdict == Verdict::Keep && !regions::is_due(context, &change, &record, &reading.job).await? {
            return Ok(State { value: unwritten(context, &change, &record), private: change.private });
        }
    }

    if !reading.warnings.is_empty() {
        context.warn(Diagnostic::new("The jobspec has warnings", &reading.warnings).at("jobspec"));
    }
    let draws = match reading.is_random && record.is_reconfigured(&reading.job, preserve) != Some(false) {
        true => [
            wanted::with_seed(context, &change, [1; 16]).await?,
            wanted::with_seed(context, &change, [2; 16]).await?,
        ],
        false => [reading.job.clone(), reading.job],
    };
    let mut value = written(context, &change, &record, &draws, stays);
    let [job, other] = &draws;
    let is_placed = place == Place::of_job(other, &change.prior);
    if let Some(remote) = Remote::new(context, place).ok().filter(|_| is_placed) {
        wanted::check(&remote, job).await?;
        let effects = match stays && !record.collected {
            true => effects_of_update(context, &remote, &change, &record, job, reply).await,
            false => effects_of_arrival(context, &remote, &change, &mut record).await,
        };
        value.set("effects", effects.map_or(Value::Unknown, Value::from_iter));
    }
    // A read made here is made again at apply, so the index to enforce must be the one in the state.
    record.seen.take_if(|_| is_unread);
    Ok(State { value, private: record.to_private() })
}

/// `vars` is computed, so Terraform proposes the prior ones where the configuration has none.
fn take_hcl2_as_configured(change: &mut Change) {
    if let [configured] = change.config["hcl2"].items() {
        let mut block = change.planned["hcl2"].first().clone();
        block.set("vars", configured["vars"].clone());
        change.planned.set("hcl2", Value::List(vec![block]));
    }
}

fn all_unknown(change: &Change) -> Value {
    let mut value = change.planned.clone();
    let results = arguments::schema().attributes.into_iter().filter(|it| it.presence == Presence::Computed);
    results.for_each(|result| value.set(result.name, Value::Unknown));
    value
}

/// The plan for a job that needs no write. If only the spelling of its jobspec differs, that is the prior state.
fn unwritten(context: &Context, change: &Change, record: &Record) -> Value {
    let (prior, mut value) = (&change.prior, change.planned.clone());
    // Terraform takes a prior value for a configured one, but no null and no other number of blocks.
    let keeps_hcl2 = prior["hcl2"].items().len() == value["hcl2"].items().len()
        && (value["hcl2"].first()["vars"].is_null() || !prior["hcl2"].first()["vars"].is_null());
    let is_spelling = |name: &str| matches!(name, "jobspec" | "json" | "hcl2");
    if keeps_hcl2
        && value.entries().iter().all(|(name, planned)| is_spelling(name) || prior[name] == *planned)
    {
        return prior.clone();
    }
    if arguments::preserve(prior) != arguments::preserve(&value) {
        value.set("spec", super::refresh::spec(context, &change.planned, record));
    }
    value
}

/// The plan for a job that will be written, from two readings of its jobspec with different random values.
fn written(context: &Context, change: &Change, record: &Record, draws: &[Json; 2], stays: bool) -> Value {
    let (prior, view) = (&change.prior, arguments::view(context, &change.config));
    let mut value = all_unknown(change);
    let live = record.live().filter(|_| stays && !record.collected);
    let expected = draws.each_ref().map(|job| {
        let job = Snapshot::submitted(&preserving(job, live.unwrap_or_default(), view.preserve)).job?;
        Some(facts::of(&serde_json::to_value(job).ok()?))
    });
    if let [Some(facts), Some(other)] = &expected {
        // A job that is taken over has preserved counts that are not known here.
        let is_known = |name: &&str| *name != "task_groups" || live.is_some() || !view.preserve.counts;
        let unchanged = NEGOTIATED.into_iter().filter(|name| facts[name] == prior[name]);
        for name in
            DECLARED.into_iter().filter(is_known).chain(unchanged).filter(|name| facts[name] == other[name])
        {
            value.set(name, facts[name].clone());
        }
    }
    if live.is_some() {
        ["region", "create_index"].into_iter().for_each(|name| value.set(name, prior[name].clone()));
    }
    if change.planned["detach"].is_true() {
        ["deployment_id", "deployment_status"].into_iter().for_each(|name| value.set(name, ""));
    }
    if change.planned["read_allocation_ids"] == false.into() {
        value.set("allocation_ids", Value::List(vec![]));
    }
    if let Some(spec) = view.planned(record, &draws[0], &draws[1]) {
        let entries = spec.into_iter().map(|(path, text)| (path, text.map_or(Value::Unknown, Value::from)));
        value.set("spec", Value::object(entries));
    }
    value
}

/// The server's plan says what kind of cluster it is. Without it the effects stay unknown, so that a token that
/// can only read still shows the drift.
async fn effects_of_update(
    context: &Context,
    remote: &Remote,
    change: &Change,
    record: &Record,
    job: &Json,
    reply: Option<PlanReply>,
) -> Option<Vec<String>> {
    let preserve = arguments::preserve(&change.config);
    let reply = match reply {
        Some(reply) => Ok(reply),
        None => {
            remote
                .plan(&preserving(job, record.live()?, preserve), change.config["policy_override"].is_true())
                .await
        }
    };
    let reply = reply.map_err(|error| context.warn(error)).ok()?;
    let cluster = reply.yurta.map_or(Cluster::Nomad, |forecast| Cluster::Yurta(forecast.on_change));
    let mut lines = effects::of_update(record, job, preserve, cluster)?;
    if lines.is_empty() && is_rerun(&change.prior, &change.config) {
        lines.push("job: finished work runs again".to_owned());
    } else if lines.is_empty() && record.is_unsettled() {
        lines.push("job: already written, but its rollout has not been seen to succeed".to_owned());
    }
    regions::effects(lines, change, record, job, cluster)
}

/// For a job that is new in its place. The effects are known only if nothing runs there. So if something does by
/// the time of the apply, Terraform finds that the plan no longer holds, and nothing is overwritten.
async fn effects_of_arrival(
    context: &Context,
    remote: &Remote,
    change: &Change,
    record: &mut Record,
) -> Option<Vec<String>> {
    let found = remote.get().await.ok()?;
    record.takes_over = Some(found.as_ref().map_or(0, modify_index));
    if found.is_some_and(|job| job["Stop"] != true) {
        let detail = format!(
            "There already is a {}, which this resource would overwrite. To see what would change, import it. \
             If it is newer than the plan, Terraform calls the plan inconsistent and nothing is written.",
            remote.place
        );
        context.warn(Diagnostic::new("The job exists", detail));
        return None;
    }
    let mut lines = vec!["job: start".to_owned()];
    let old = Place::of_state(&change.prior);
    if !change.prior.is_null() && old != remote.place {
        let fate = match &change.planned["deregister_on_id_change"] {
            Value::Bool(true) => "stop",
            Value::Bool(false) => "keeps running, unmanaged",
            _ => return None,
        };
        lines.push(format!("job[{}@{}]: {fate}", old.id, old.namespace));
    }
    Some(lines)
}
