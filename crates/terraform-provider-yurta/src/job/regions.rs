//! A job with a `multiregion` block. One of its regions is its home, which the attributes describe. Each of the
//! others has a record of its own, and is compared in the same way.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use serde_json::Value as Json;
use yurta_model::Index;

use super::apply::out_of_date;
use super::effects::{self, Cluster};
use super::plan::{self, Verdict};
use super::record::{Record, has_changed, modify_index};
use super::refresh::check_deployment;
use super::register::is_realized;
use super::remote::{Place, Remote, finds_change};
use super::snapshot::{Preserve, items, preserving};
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
            Ok(Some(job)) => {
                there.observe(&job);
                check_deployment(context, &remote, there, &job).await;
            }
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

/// The index of `job` in each other region before it is written. Fails if one has changed since the plan saw it.
pub(super) async fn check_plan(
    context: &Context,
    job: &Json,
    record: &Record,
    preserve: Preserve,
) -> Result<BTreeMap<String, Index>> {
    let mut indexes = BTreeMap::new();
    for (region, remote) in others(context, job)? {
        let live = remote.get().await.map_err(|error| of(&region, error))?;
        let planned = record.elsewhere.get(&region).filter(|there| !there.collected).and_then(Record::live);
        if planned.zip(live.as_ref()).is_some_and(|(planned, live)| has_changed(planned, live, preserve)) {
            return Err(of(&region, out_of_date(&remote.place)));
        }
        indexes.insert(region, live.as_ref().map_or(0, modify_index));
    }
    Ok(indexes)
}

/// What the other regions have made of `job`, which has just been written over the versions at the indexes `before`.
/// Where that cannot be read, the next plan asks the server.
pub(super) async fn read_back(
    context: &Context,
    job: &Json,
    before: &BTreeMap<String, Index>,
    preserve: Preserve,
) -> Result<BTreeMap<String, Record>> {
    let mut records = BTreeMap::new();
    for (region, remote) in others(context, job)? {
        let (job, since) = (in_region(job, &region), before.get(&region).copied().unwrap_or_default());
        let history = remote.client.job_versions(&remote.place.id, false).raw().await;
        let unread =
            |error| context.warn(of(&region, remote.failed("read the versions of", "read-job", &error)));
        let history = history.map_err(unread).unwrap_or_default();
        let baseline = written(items(&history["Versions"]), &job, since, preserve).cloned();
        records.insert(region, Record { applied: Some(job), baseline, ..Record::default() });
    }
    Ok(records)
}

/// The version that writing `job` left in a region. That may have failed and been reverted already.
fn written<'a>(versions: &'a [Json], job: &Json, since: Index, preserve: Preserve) -> Option<&'a Json> {
    let mut versions: Vec<_> = versions.iter().filter(|it| modify_index(it) >= since).collect();
    versions.sort_by_key(|it| modify_index(it));
    let exact = versions.iter().rev().find(|it| is_realized(job, it, preserve));
    // A server may add things of its own. A job that is run again is stopped first.
    let is_ours = |it: &&&Json| modify_index(it) > since && (it["Stop"] == true) == (job["Stop"] == true);
    exact.or_else(|| versions.iter().find(is_ours)).or(versions.first()).copied()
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_region_that_has_reverted_already_is_read_back_as_it_was_written() {
        let versions = [30, 20, 10].map(|index| json!({"JobModifyIndex": index, "Novel": index}));
        let found = |since| written(&versions, &json!({}), since, Preserve::default()).map(modify_index);
        assert_eq!([found(0), found(10), found(30)], [Some(10), Some(20), Some(30)]);
    }
}
