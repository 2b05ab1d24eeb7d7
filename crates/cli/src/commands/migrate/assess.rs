//! What would be different about a job on Yurta.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use yurta_client::snapshot::Snapshot;
use yurta_job::{Context, DRIVERS, Effect, Job, OnChange, TaskGroup};

use crate::render::migration::Verdict;

/// How many keys of one group's `meta` are tried. Each takes a comparison of the whole job.
const MAX_KEYS: usize = 200;

pub(super) fn job(name: &str, stored: &Value) -> Verdict {
    let mut verdict = Verdict { job: name.to_owned(), ..Verdict::default() };
    let Snapshot { job: Some(job), unmodelled } = Snapshot::stored(stored) else {
        verdict.blockers.push("it has a value that Yurta cannot hold".into());
        return verdict;
    };
    // These limits are each cluster's own.
    let any_cluster = Context { max_priority: i32::MAX, max_count: 0, ..Context::default() };
    let errors = yurta_job::validate(&job, &any_cluster).errors;
    verdict.blockers.extend(errors.iter().map(|problem| format!("{} {}", problem.subject, problem.message)));
    for feature in yurta_job::unsupported(&job) {
        if feature.prevents_placement { &mut verdict.blockers } else { &mut verdict.warnings }
            .push(feature.to_string());
    }
    verdict.warnings.extend(
        unmodelled.keys().map(|path| format!("Yurta does not know the field {path}, which is dropped")),
    );
    for group in &job.task_groups {
        let foreign = group.tasks.iter().filter(|task| !DRIVERS.contains(&task.driver.as_str()));
        let lacks = |task: &yurta_job::Task| {
            format!("group {:?}, task {:?}: Yurta has no driver {:?}", group.name, task.name, task.driver)
        };
        verdict.blockers.extend(foreign.map(lacks));
        verdict.meta.extend(meta_rule(&job, group));
    }
    verdict
}

/// Edits each key of `meta` in turn, and names those that would not replace the group's allocations as in Nomad.
fn meta_rule(job: &Job, group: &TaskGroup) -> Vec<String> {
    let keys =
        job.meta.keys().chain(group.meta.keys()).chain(group.tasks.iter().flat_map(|task| task.meta.keys()));
    let keys: BTreeSet<_> = keys.filter(|key| !key.starts_with("pack.") && *key != OnChange::KEY).collect();
    let mut by_effect = BTreeMap::<_, Vec<_>>::new();
    for key in keys.into_iter().take(MAX_KEYS) {
        let mut edited = job.clone();
        let edit = |meta: &mut BTreeMap<String, String>| {
            meta.get_mut(key).into_iter().for_each(|value| value.push('1'))
        };
        edit(&mut edited.meta);
        for own in edited.task_groups.iter_mut().filter(|it| it.name == group.name) {
            edit(&mut own.meta);
            own.tasks.iter_mut().for_each(|task| edit(&mut task.meta));
        }
        let effect = yurta_job::compare(job, &edited).group(&group.name, OnChange::Minimal).effect;
        by_effect.entry(effect.max(Effect::InPlace)).or_default().push(format!("meta.{key}"));
    }
    let describe = |(effect, keys): (Effect, Vec<String>)| {
        let what = match effect {
            Effect::None | Effect::InPlace => "restarts no task",
            Effect::Reload => "only renders a template again",
            Effect::Restart => "restarts only the tasks that use it",
            Effect::Replace => return None,
        };
        Some(format!("group {:?}: a change to {} {what}", group.name, keys.join(", ")))
    };
    by_effect.into_iter().filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(meta: Value, driver: &str) -> Verdict {
        let task = json!({"Name": "app", "Driver": driver, "Config": {"command": "${NOMAD_META_used}"}});
        let draft = json!({"ID": "a", "Meta": meta, "TaskGroups": [{"Name": "web", "Tasks": [task]}]});
        job("a", &json!(Snapshot::submitted(&draft).job))
    }

    #[test]
    fn only_a_key_that_would_no_longer_replace_is_named() {
        let mut meta = json!({"used": "1", "owner": "ann", "run": "7d444840-9dc0-11d1-b245-5ffdce74fad2"});
        assert_eq!(
            verdict(meta.clone(), "exec").meta,
            ["group \"web\": a change to meta.owner restarts no task"]
        );
        meta[OnChange::KEY] = json!("replace");
        assert!(verdict(meta, "exec").meta.is_empty());
    }

    #[test]
    fn a_driver_that_yurta_lacks_blocks_the_job() {
        assert!(verdict(json!({}), "exec").blockers.is_empty());
        assert!(verdict(json!({}), "podman").blockers[0].contains("no driver \"podman\""));
    }
}
