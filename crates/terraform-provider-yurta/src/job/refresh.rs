//! Brings a state up to date with the cluster, and makes one for an import.

use serde_json::Value as Json;
use yurta_model::DeploymentStatus;

use super::record::Record;
use super::remote::{Place, Remote};
use super::snapshot::without_reports;
use super::{arguments, facts, regions, rollout};
use crate::diagnostic::{Diagnostic, Result};
use crate::resource::{Context, State};
use crate::value::Value;

pub(super) async fn read(context: &Context, state: State) -> Result<State> {
    let (mut value, mut record) = (state.value, Record::from_private(&state.private));
    let remote = Remote::new(context, Place::of_state(&value))?;
    if let Some(live) = remote.get().await? {
        show(context, &mut value, &mut record, &live);
        check_deployment(context, &remote, &mut record, &live).await;
        regions::refresh(context, &value, &mut record, &live).await?;
        value.set("allocation_ids", remote.allocation_ids(&value).await?);
    } else if outlives_collection(&value, &mut record) {
        if value["status"].text() != "dead" {
            let detail = format!(
                "The batch {} is gone, and is taken to have finished and been collected. \
                 To run it again, apply with -replace.",
                remote.place
            );
            context.warn(Diagnostic::new("A batch job has ended", detail));
        }
        value.set("status", "dead");
        value.set("allocation_ids", Value::List(vec![]));
        value.set("effects", Value::List(vec![]));
    } else {
        return Ok(State::default());
    }
    Ok(State { value, private: record.to_private() })
}

/// Notes `live` in a state. The arguments stay as they are.
pub(super) fn show(context: &Context, value: &mut Value, record: &mut Record, live: &Json) {
    record.observe(live);
    facts::fill(value, live);
    value.set("spec", spec(context, value, record));
    // Emptied, so that the next plan shows its effects even if they are those of the last.
    value.set("effects", Value::List(vec![]));
}

/// The `spec` attribute of a resource with the arguments in `value`.
pub(super) fn spec(context: &Context, value: &Value, record: &Record) -> Value {
    Value::object(
        arguments::view(context, value).current(record).into_iter().map(|(path, text)| (path, text.into())),
    )
}

/// Whether a job that the server no longer has stays in the state. If so, `record` is marked.
pub(super) fn outlives_collection(value: &Value, record: &mut Record) -> bool {
    // With no job to ask the server about, the stored jobspec is all there is to compare with.
    if record.applied.is_none() {
        record.applied = arguments::jobspec(value).read(record.seed).ok().map(|reading| reading.job);
    }
    record.collected = record.may_be_collected(arguments::preserve(value))
        && !record.is_unsettled()
        && !value["stop"].is_true()
        && !value["rerun_if_dead"].is_true();
    record.collected
}

/// Warns if the version that was applied without waiting has failed to deploy.
pub(super) async fn check_deployment(context: &Context, remote: &Remote, record: &mut Record, live: &Json) {
    record.watched = record.watched.filter(|version| live["Version"] != *version || live["Stable"] != true);
    let Some(version) = record.watched else { return };
    let deployments = match remote.deployments().await {
        Ok(deployments) => deployments,
        Err(error) => return context.warn(remote.failed("read the deployments of", "read-job", &error)),
    };
    match rollout::deployment_of(live, version, &deployments) {
        Some(deployment) if deployment.status == DeploymentStatus::Failed => {
            let detail = format!("The last apply did not wait for it, and {}", rollout::describe(deployment));
            context.warn(Diagnostic::new(format!("The deployment of {} failed", remote.place), detail));
        }
        Some(deployment) if !deployment.status.is_active() => record.watched = None,
        _ => {}
    }
}

/// Splits `ID@namespace`. A job's ID may itself hold an `@`.
pub(super) fn place_of_import(id: &str) -> Result<Place> {
    match id.rsplit_once('@').unwrap_or((id, "default")) {
        ("", _) | (_, "") => {
            Err(Diagnostic::new("Invalid import ID", format!("Write {id:?} as JOB@NAMESPACE.")))
        }
        (id, namespace) => Ok(Place { id: id.to_owned(), namespace: namespace.to_owned(), region: None }),
    }
}

/// The state has a `jobspec`, since Terraform accepts an equivalent one only in place of a value that is not null.
/// It is the stored source if there is one, for the sake of generated configuration. Plans do not rely on it.
pub(super) async fn import(context: &Context, id: &str) -> Result<State> {
    let remote = Remote::new(context, place_of_import(id)?)?;
    let live = remote.existing().await?;
    let mut value = facts::of(&live);
    let submission =
        remote.client.job_submission(&remote.place.id, live["Version"].as_u64().unwrap_or_default());
    let source = submission.await.ok().map(|reply| reply.source);
    match source.filter(|source| source.format == "hcl2" && source.variables.is_empty()) {
        Some(source) => {
            value.set("jobspec", source.source);
            if !source.variable_flags.is_empty() {
                let vars =
                    Value::object(source.variable_flags.into_iter().map(|(name, text)| (name, text.into())));
                value.set("hcl2", Value::List(vec![Value::object([("vars", vars)])]));
            }
        }
        None => {
            value.set("jobspec", format!("{:#}\n", without_reports(&live)));
            value.set("json", true);
        }
    }
    Ok(value.into())
}
