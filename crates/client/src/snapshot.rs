//! A job in the form in which two can be compared, whether it came from a jobspec or from a server.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use yurta_job::{Context, Job, JobDraft};

/// What a server reports about a job, as opposed to what the job asks for.
const REPORTED: [&str; 11] = [
    "CreateIndex",
    "JobModifyIndex",
    "ModifyIndex",
    "NomadTokenID",
    "Stable",
    "Status",
    "StatusDescription",
    "SubmitTime",
    "Version",
    "VersionTag",
    "Yurta",
];

/// What a server adds to each scaling policy.
const REPORTED_OF_POLICY: [&str; 3] = ["CreateIndex", "ID", "ModifyIndex"];

/// Whether a field of a job is the server's to set.
pub(crate) fn is_reported(field: &str) -> bool {
    REPORTED.contains(&field)
}

/// Which parts of a job are left to an autoscaler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Preserve {
    pub counts: bool,
    pub resources: bool,
}

/// All that a job asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// The job in our model, unless it has a value that the model cannot hold.
    pub job: Option<Job>,
    /// The values that `job` has no place for, by their path through the JSON.
    pub unmodelled: BTreeMap<String, String>,
}

impl Snapshot {
    /// A job as a server gave it.
    pub fn stored(json: &Value) -> Self {
        let json = without_reports(json);
        let job = Job::deserialize(&json).ok();
        let modelled = serde_json::to_value(&job).unwrap_or_default();
        Self { job, unmodelled: unmodelled(&json, &modelled) }
    }

    /// The job that a server is expected to make of a submitted one.
    pub fn submitted(json: &Value) -> Self {
        let json = without_reports(json);
        let resolved = JobDraft::deserialize(&json).ok().and_then(|draft| {
            let modelled = serde_json::to_value(&draft).ok()?;
            Some((yurta_job::resolve(draft, &Context::default()).ok()?, modelled))
        });
        let (job, modelled) = resolved.unzip();
        Self { job, unmodelled: unmodelled(&json, &modelled.unwrap_or_default()) }
    }

    /// Whether the two ask for the same.
    pub fn same_as(&self, other: &Self) -> bool {
        let same_job = match (&self.job, &other.job) {
            (Some(ours), Some(theirs)) => yurta_job::compare(ours, theirs).is_empty(),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        same_job && self.unmodelled == other.unmodelled
    }
}

/// `job` with the preserved parts of `from`, in each group and task that both have.
pub fn preserving(job: &Value, from: &Value, preserve: Preserve) -> Value {
    let mut job = job.clone();
    for (group, old) in namesakes(&mut job, from, "TaskGroups") {
        if preserve.counts {
            copy_field(group, old, "Count");
        }
        if preserve.resources {
            namesakes(group, old, "Tasks").for_each(|(task, old)| copy_field(task, old, "Resources"));
        }
    }
    job
}

fn namesakes<'a>(
    ours: &'a mut Value,
    theirs: &'a Value,
    list: &'a str,
) -> impl Iterator<Item = (&'a mut Value, &'a Value)> {
    items_mut(ours, list).filter_map(move |item| {
        let namesake = items(&theirs[list]).iter().find(|other| other["Name"] == item["Name"])?;
        Some((item, namesake))
    })
}

fn copy_field(to: &mut Value, from: &Value, field: &str) {
    if let Some(fields) = to.as_object_mut() {
        fields.insert(field.to_owned(), from[field].clone());
    }
}

/// The items of a list, which Go writes as null when there are none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn items_mut<'a>(owner: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    owner.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}

/// A server's job as it could be submitted again.
pub fn without_reports(job: &Value) -> Value {
    let remove = |object: &mut Value, keys: &[&str]| {
        if let Some(fields) = object.as_object_mut() {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    };
    let mut job = job.clone();
    remove(&mut job, &REPORTED);
    for group in items_mut(&mut job, "TaskGroups") {
        group.get_mut("Scaling").into_iter().for_each(|policy| remove(policy, &REPORTED_OF_POLICY));
        for task in items_mut(group, "Tasks") {
            items_mut(task, "ScalingPolicies").for_each(|policy| remove(policy, &REPORTED_OF_POLICY));
        }
    }
    job
}

/// The values of `json` that `modelled` lacks. Zero is left out: it is how Go writes a field that is not set.
fn unmodelled(json: &Value, modelled: &Value) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    collect(json, modelled, "Job", &mut found);
    found
}

fn collect(json: &Value, modelled: &Value, path: &str, found: &mut BTreeMap<String, String>) {
    match json {
        _ if json == modelled => {}
        Value::Object(fields) => {
            for (key, value) in fields {
                let mut known = modelled.as_object().into_iter().flatten();
                let known = modelled.get(key).or_else(|| {
                    known.find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
                });
                collect(value, known.unwrap_or(&Value::Null), &format!("{path}.{key}"), found);
            }
        }
        Value::Array(values) => {
            for (index, value) in values.iter().enumerate() {
                let is_unique =
                    |name: &&str| values.iter().filter(|other| other["Name"] == *name).count() == 1;
                let name = value["Name"].as_str().filter(is_unique);
                let step = name.map_or_else(|| index.to_string(), str::to_owned);
                collect(value, &modelled[index], &format!("{path}[{step}]"), found);
            }
        }
        _ if !modelled.is_null() || json.is_null() || *json == false || *json == 0 || *json == "" => {}
        _ => {
            found.insert(path.to_owned(), json.as_str().map_or_else(|| json.to_string(), str::to_owned));
        }
    }
}
