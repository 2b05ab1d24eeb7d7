//! A job with a `multiregion` block. One of its regions is its home, which the attributes describe. Each of the
//! others has a record of its own, and is compared in the same way.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use serde_json::Value as Json;

use super::effects::{self, Cluster};
use super::plan::{self, Verdict};
use super::record::Record;
use super::remote::{Place, Remote, finds_change};
use super::snapshot::{items, preserving};
use super::{arguments, rollout};
use crate::diagnostic::{Diagnostic, Result};
use crate::resource::{Change, Context};
use crate::value::Value;

fn listed(job: &Json) -> impl Iterator<Item = &str> {
    items(&job["Multiregion"]["Regions"]).iter().filter_map(|region| region["Name"].as_str())
}

/// Whether `job` goes to the regions that it lists.
pub(super) fn spans(job: &Json) -> bool {
    listed(job).next().is_some()
}

fn in_region(job: &Json, region: &str) -> Json {
    let mut job = job.clone();
    job["Region"] = region.into();
    job
}

/// `job` in its home: the region that it names or was in if it lists that, and otherwise its first.
pub(super) fn at_home(job: Json, prior: &Value) -> Json {
    let wishes = [job["Region"].as_str(), prior["region"].given()].into_iter().flatten();
    let home = wishes.filter(|wish| listed(&job).any(|region| region == *wish)).chain(listed(&job)).next();
    home.map(|home| in_region(&job, home)).unwrap_or_else(|| job.clone())
}

/// The way to each other region of `job`, by name.
fn others(context: &Context, job: &Json) -> Result<Vec<(String, Remote)>> {
    let remote = |region: &str| {
        let place = Place { region: Some(region.to_owned()), ..Place::of_job(job, &Value::Null) };
        Ok((region.to_owned(), Remote::new(context, place)?))
    };
    listed(job).filter(|region| job["Region"] != *region).map(remote).collect()
}

fn of(region: &str, error: Diagnostic) -> Diagnostic {
    Diagnostic::new(format!("In region {region:?}: {}", error.summary), error.detail)
}

/// Reads the other regions of the job `live`. One that does not answer stays as it was last seen.
pub(super) async fn refresh(
    context: &Context,
    value: &Value,
    record: &mut Record,
    live: &Json,
) -> Result<()> {
    let preserve = arguments::preserve(value);
    for (region, remote) in others(context, live)? {
        let there = record.elsewhere.entry(region.clone()).or_default();
        match remote.get().await {
            Ok(Some(job)) => there.observe(&job),
            Ok(None) if there.may_be_collected(preserve) => there.collected = true,
            Ok(None) => *there = Record::default(),
            Err(error) => context.warn(of(&region, error)),
        }
    }
    Ok(())
}

/// Whether `job` must be written for the sake of another region than its home.
pub(super) async fn is_due(context: &Context, change: &Change, record: &Record, job: &Json) -> Result<bool> {
    let Change { prior, config, .. } = change;
    for (region, remote) in others(context, job)? {
        let (there, job) =
            (record.elsewhere.get(&region).cloned().unwrap_or_default(), in_region(job, &region));
        let is_due = match plan::verdict(&there, prior, config, &job) {
            Verdict::AskServer => {
                let job = preserving(&job, there.live().unwrap_or_default(), arguments::preserve(config));
                let reply = remote.plan(&job, config["policy_override"].is_true()).await;
                finds_change(&reply.map_err(|error| of(&region, error))?)
            }
            verdict => verdict == Verdict::Write,
        };
        if is_due {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Adds to the effects at home those in the other regions, and says of each line where it applies.
pub(super) fn effects(
    at_home: Vec<String>,
    change: &Change,
    record: &Record,
    job: &Json,
    cluster: Cluster,
) -> Option<Vec<String>> {
    if !spans(job) {
        return Some(at_home);
    }
    let mut all = Vec::new();
    for region in listed(job) {
        let lines =
            match record.elsewhere.get(region).filter(|there| there.live().is_some() && !there.collected) {
                _ if job["Region"] == region => at_home.clone(),
                Some(there) => effects::of_update(
                    there,
                    &in_region(job, region),
                    arguments::preserve(&change.config),
                    cluster,
                )?,
                None => vec!["job: start".to_owned()],
            };
        all.extend(lines.iter().map(|line| format!("region[{region}].{line}")));
    }
    Some(all)
}

/// What the other regions have made of `job`, which has just been written. Where that cannot be read, the next
/// plan asks the server.
pub(super) async fn read_back(context: &Context, job: &Json) -> Result<BTreeMap<String, Record>> {
    let mut records = BTreeMap::new();
    for (region, remote) in others(context, job)? {
        let baseline = remote.existing().await.map_err(|error| context.warn(of(&region, error))).ok();
        let applied = Some(in_region(job, &region));
        records.insert(region, Record { applied, baseline, ..Record::default() });
    }
    Ok(records)
}

/// Waits for the rollout in the other regions, and ends with the first that fails.
pub(super) async fn wait(
    context: &Context,
    job: &Json,
    record: &Record,
    limit: Duration,
) -> std::result::Result<(), String> {
    let mut waits = Vec::new();
    for (region, remote) in others(context, job).map_err(|error| error.detail)? {
        waits.push(async move {
            let written = record.elsewhere.get(&region).and_then(|there| there.baseline.as_ref());
            let outcome = match written {
                Some(written) => rollout::wait(&remote, written, limit).await,
                None => Err("it could not be read back".to_owned()),
            };
            outcome.map_err(|reason| format!("in region {region:?} {reason}"))
        });
    }
    try_join_all(waits).await.map(drop)
}
