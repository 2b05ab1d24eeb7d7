//! How a live job differs from the one that a file asks for.
//!
//! A server adds defaults, identities and sidecars of its own, which only it knows. So what differs here is put to
//! the server's plan, and counts only if the server also sees a change.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use yurta_job::{DiffKind, JobDiff};
use yurta_model::api::{PlanReply, PlanRequest};

use crate::snapshot::{Snapshot, is_reported};
use crate::{Client, Result};

/// One value that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Difference {
    /// In the words of a job file, `group[web].count`, or by its path through the JSON if no job file has it.
    pub field: String,
    /// The value in the file, if it has one.
    pub wanted: Option<String>,
    /// The value in the cluster, if it has one.
    pub live: Option<String>,
    /// Whether the values may hold secrets.
    pub sensitive: bool,
}

/// Whether a server's plan finds a difference other than in who submits the job.
pub fn finds_change(reply: &PlanReply) -> bool {
    let Some(JobDiff { kind, fields, objects, task_groups, .. }) = &reply.diff else { return true };
    let fields = fields.iter().filter(|field| !is_reported(&field.name)).map(|field| field.kind);
    let objects = objects.iter().filter(|object| !is_reported(&object.name)).map(|object| object.kind);
    let mut kinds = fields.chain(objects).chain(task_groups.iter().map(|group| group.kind));
    *kind == DiffKind::Added || kinds.any(|kind| kind != DiffKind::None)
}

/// `wanted` in the place of `live`, and stopped if that is.
fn beside(wanted: &Value, live: &Value) -> Value {
    let mut wanted = wanted.clone();
    if let Some(fields) = wanted.as_object_mut() {
        fields.extend(["Namespace", "Region", "Stop"].map(|key| (key.to_owned(), live[key].clone())));
    }
    wanted
}

/// What differs as far as can be told without the server. Whether the job is stopped is left out.
pub fn differences(wanted: &Value, live: &Value) -> Vec<Difference> {
    let (wanted, live) = (Snapshot::submitted(&beside(wanted, live)), Snapshot::stored(live));
    let changes = live
        .job
        .as_ref()
        .zip(wanted.job.as_ref())
        .map(|(live, wanted)| yurta_job::compare(live, wanted).changes);
    let modelled = changes.into_iter().flatten().map(|change| Difference {
        field: change.path,
        wanted: change.new,
        live: change.old,
        sensitive: change.may_hold_secrets,
    });
    let paths: BTreeSet<_> = wanted.unmodelled.keys().chain(live.unmodelled.keys()).collect();
    let unmodelled = paths.into_iter().map(|path| Difference {
        field: path.clone(),
        wanted: wanted.unmodelled.get(path).cloned(),
        live: live.unmodelled.get(path).cloned(),
        sensitive: true,
    });
    modelled.chain(unmodelled.filter(|it| it.wanted != it.live)).collect()
}

impl Client {
    /// The [`differences`], or none if the server finds that they are all of its own making. A server that will not
    /// plan the job, as for a token that may only read, overrules nothing.
    pub async fn job_drift(&self, wanted: &Value, live: &Value) -> Result<Vec<Difference>> {
        let found = differences(wanted, live);
        if found.is_empty() {
            return Ok(found);
        }
        let request = PlanRequest { job: Some(beside(wanted, live)), diff: true, ..Default::default() };
        match self.plan_job(live["ID"].as_str().unwrap_or_default(), &request).await {
            Ok(plan) if !finds_change(&plan) => Ok(Vec::new()),
            Err(error) if error.status().is_none() => Err(error),
            _ => Ok(found),
        }
    }
}
