//! What a change of `meta` does.
//!
//! A task sees the keys of its job, its group and itself as variables, which cannot change while it
//! runs. So it restarts when the value that it sees differs, wherever that value was written.

use std::collections::{BTreeMap, BTreeSet};

use super::Comparison;
use crate::{Effect, Job, Task, TaskGroup};

pub(super) fn restart_readers(comparison: &mut Comparison, old: &Job, new: &Job) {
    // The changed keys, by the group and task that hold them.
    let mut changed = BTreeMap::<_, Vec<_>>::new();
    for (position, change) in comparison.changes.iter().enumerate() {
        if let Some(key) = change.field.strip_prefix("meta.") {
            changed
                .entry((change.group.as_deref(), change.task.as_deref()))
                .or_default()
                .push((position, key));
        }
    }
    if changed.is_empty() {
        return;
    }
    let old_tasks: BTreeMap<_, _> =
        tasks(old).map(|(group, task)| ((&group.name, &task.name), (group, task))).collect();
    let (mut readers, mut causes) = (vec![], BTreeSet::new());
    for (group, task) in tasks(new) {
        let Some((old_group, old_task)) = old_tasks.get(&(&group.name, &task.name)) else { continue };
        let (group_name, task_name) = (Some(group.name.as_str()), Some(task.name.as_str()));
        let scopes = [(None, None), (group_name, None), (group_name, task_name)];
        let differs = |key: &str| seen(old, old_group, old_task, key) != seen(new, group, task, key);
        let keys = || scopes.iter().filter_map(|scope| changed.get(scope)).flatten();
        if keys().any(|(_, key)| differs(key)) {
            readers.push((group_name, task_name));
            causes.extend(keys().filter(|(_, key)| differs(key)).map(|(position, _)| *position));
        }
    }
    for (group, task) in readers {
        comparison.raise(group, task, Effect::Restart);
    }
    for position in causes {
        comparison.changes[position].effect = Effect::Restart;
    }
}

fn tasks(job: &Job) -> impl Iterator<Item = (&TaskGroup, &Task)> {
    job.task_groups.iter().flat_map(|group| group.tasks.iter().map(move |task| (group, task)))
}

fn seen<'a>(job: &'a Job, group: &'a TaskGroup, task: &'a Task, key: &str) -> Option<&'a String> {
    [&task.meta, &group.meta, &job.meta].into_iter().find_map(|meta| meta.get(key))
}
