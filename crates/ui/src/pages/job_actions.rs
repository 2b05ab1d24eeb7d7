//! What can be done to a stored job: the buttons, and the requests behind them.

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use yurta_acl::Namespace::{DeregisterJob, DispatchJob, ForcePeriodicJob, PurgeJob, RevertJob, ScaleJob};
use yurta_job::{ParameterizedJob, PayloadRule, TaskGroup};
use yurta_model::JobKey;
use yurta_model::api::{FlatJob, SubmissionReply, VersionsReply};

use crate::action::{Action, Kind};
use crate::failure::{Failure, Optional, Result};
use crate::layout::{Outcome, done};
use crate::visit::Visit;

fn action(v: &Visit, job: &FlatJob, verb: &'static str, label: &str, needs: yurta_acl::Namespace) -> Action {
    Action::new(
        v.job(&job.spec.namespace, &job.spec.id),
        verb,
        label,
        v.visitor.lacks(&job.spec.namespace, needs),
    )
}

pub(super) fn of_job(v: &Visit, job: &FlatJob) -> Vec<Action> {
    let (spec, id) = (&job.spec, &job.spec.id);
    if spec.stop {
        let start = action(v, job, "start", "Start", RevertJob).primary().with("current", job.version);
        let purge = action(v, job, "purge", "Purge", PurgeJob).dangerous();
        return vec![
            start.asking(format!("Start {id}?"), "It runs again as it last did before it was stopped."),
            purge.asking(format!("Purge {id}?"), "The job and all of its versions are forgotten for good."),
        ];
    }
    let parameters = spec.parameterized_job.as_ref().filter(|_| spec.is_parameterized());
    let (launch, consequence) = match parameters {
        Some(parameters) => (Some(dispatch(v, job, parameters)), "It can no longer be dispatched."),
        None if spec.is_periodic() => {
            let launch = action(v, job, "launch", "Launch now", ForcePeriodicJob);
            (
                Some(launch.asking(format!("Launch {id} now?"), "Its schedule stays as it is.")),
                "It launches no more.",
            )
        }
        None => (None, "All of its allocations stop."),
    };
    let stop = action(v, job, "stop", "Stop", DeregisterJob).dangerous();
    let stop = stop.asking(format!("Stop {id}?"), format!("{consequence} You can start it again."));
    let stops = match spec.regions().collect::<Vec<_>>().join(", ") {
        regions if regions.is_empty() => vec![stop],
        regions => {
            let here = action(v, job, "stop", "Stop here", DeregisterJob).dangerous();
            let all = action(v, job, "stop-all", "Stop everywhere", DeregisterJob).dangerous();
            vec![
                here.asking(
                    format!("Stop {id} in {}?", spec.region),
                    format!("{consequence} Other regions go on."),
                ),
                all.asking(format!("Stop {id} in {regions}?"), consequence),
            ]
        }
    };
    launch.into_iter().chain(stops).collect()
}

fn dispatch(v: &Visit, job: &FlatJob, parameters: &ParameterizedJob) -> Action {
    let mut action = action(v, job, "dispatch", "Dispatch", DispatchJob)
        .primary()
        .asking(format!("Dispatch {}", job.spec.id), "This launches one job with these values.");
    for (keys, note) in [(&parameters.meta_required, ""), (&parameters.meta_optional, " (optional)")] {
        for key in keys {
            action = action.input(Kind::Line, &format!("meta.{key}"), &format!("{key}{note}"), "");
        }
    }
    match parameters.payload {
        PayloadRule::Forbidden => action,
        _ => action.input(Kind::Lines, "payload", "Payload", ""),
    }
}

pub(super) fn scale(v: &Visit, job: &FlatJob, group: &TaskGroup) -> Action {
    let bounds = group.scaling.as_ref().map(|it| format!(" Its policy allows {} to {}.", it.min, it.max));
    let consequence = format!("Its count is {} now.{}", group.count, bounds.unwrap_or_default());
    action(v, job, "scale", "Scale", ScaleJob)
        .asking(format!("Scale group {}", group.name), consequence)
        .with("group", &group.name)
        .with("index", job.job_modify_index)
        .input(Kind::Count, "count", "New count", group.count)
}

/// It has no dialog, since it stands below the changes that it makes.
pub(super) fn revert(v: &Visit, job: &FlatJob, version: u64) -> Action {
    let action = action(v, job, "revert", &format!("Revert to version {version}"), RevertJob);
    action.primary().with("version", version).with("current", job.version)
}

pub(crate) async fn act(v: &Visit, key: &JobKey) -> Outcome {
    let (route, form) = (v.v1_job(key), &v.form);
    match form.text("do") {
        "stop" => v.api.delete(route).await?,
        "stop-all" => v.api.delete(route.with("global", true)).await?,
        "purge" => {
            v.api.delete(route.with("purge", true)).await?;
            return done(v, v.ui("jobs"));
        }
        "revert" => revert_to(v, key, form.number("version")?).await?,
        "start" => {
            let reply: VersionsReply = v.api.get(route.then("versions")).await?;
            match reply.versions.iter().find(|it| !it.spec.stop) {
                Some(last_run) => revert_to(v, key, last_run.version).await?,
                None => start_as_stored(v, key).await?,
            }
        }
        "scale" => {
            let request = json!({
                "Count": form.number::<u32>("count")?,
                "Target": {"Group": form.text("group")},
                "JobModifyIndex": form.number::<u64>("index")?,
                "Message": "scaled in the web UI",
            });
            v.api.write(route.then("scale"), request).await?;
        }
        "launch" => v.api.write(route.along("periodic/force"), json!({})).await?,
        "dispatch" => {
            let mut meta = form.under("meta.");
            meta.retain(|_, value| !value.is_empty());
            let request = json!({"Meta": meta, "Payload": STANDARD.encode(form.text("payload"))});
            let reply: Value = v.api.put(route.then("dispatch"), request).await?;
            return done(v, v.job(&key.namespace, reply["DispatchedJobID"].as_str().unwrap_or(&key.id)));
        }
        _ => return Err(Failure::unknown_action()),
    }
    done(v, v.job_at(key))
}

/// For a job with no running version to go back to, such as one that was migrated.
async fn start_as_stored(v: &Visit, key: &JobKey) -> Result<()> {
    let route = v.v1_job(key);
    let stored: FlatJob = v.api.get(route.clone()).await?;
    if stored.version != v.form.number::<u64>("current")? {
        let message = "The job has changed since this page showed it. Nothing was started.";
        return Err(Failure::new(StatusCode::CONFLICT, message));
    }
    let submission = route.then("submission").with("version", stored.version);
    let source = v.api.get::<SubmissionReply>(submission).await.optional()?.map(|kept| kept.source);
    let mut job = json!(stored.spec);
    job["Stop"] = json!(false);
    let request = json!({
        "Job": job,
        "Submission": source,
        "EnforceIndex": true,
        "JobModifyIndex": stored.job_modify_index,
    });
    v.api.write(route, request).await
}

/// Refused unless the job is still at the version that the visitor saw.
async fn revert_to(v: &Visit, key: &JobKey, version: u64) -> Result<()> {
    let current: u64 = v.form.number("current")?;
    let request = json!({"JobID": key.id, "JobVersion": version, "EnforcePriorVersion": current});
    v.api.write(v.v1_job(key).then("revert"), request).await
}
