//! The `effects` attribute: what an apply does to running work.
//!
//! Terraform plans again at apply and demands the same answer. So effects follow from the two jobs and the kind
//! of cluster alone, never from allocations, which come and go.

use std::collections::BTreeSet;

use serde_json::Value;
use yurta_job::{Change, Comparison, Effect, Job, OnChange, TaskGroup};

use super::record::Record;
use super::snapshot::{Preserve, Snapshot, preserving};

/// How many fields are named as the cause of one effect.
const MAX_CAUSES: usize = 4;

/// Whose rules decide what an edit disturbs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cluster {
    Nomad,
    Yurta(OnChange),
}

/// What writing `wanted` over the job in `record` does. It is `None` if a job is beyond our model.
pub(super) fn of_update(
    record: &Record,
    wanted: &Value,
    preserve: Preserve,
    cluster: Cluster,
) -> Option<Vec<String>> {
    let live = record.live()?;
    let wanted = Snapshot::submitted(&preserving(wanted, live, preserve));
    let mut edits = vec![(Snapshot::stored(live), wanted.clone())];
    // What this server adds to every job must not look as if it were being removed.
    if let (Some(applied), Some(baseline)) = (&record.applied, &record.baseline) {
        let applied = Snapshot::submitted(&preserving(applied, live, preserve));
        let baseline = Snapshot::stored(&preserving(baseline, live, preserve));
        if !applied.same_as(&baseline) {
            edits = vec![(Snapshot::stored(live), baseline), (applied, wanted)];
        }
    }
    let mut lines = Vec::new();
    for (old, new) in &edits {
        lines.extend(between(old.job.as_ref()?, new.job.as_ref()?, cluster));
        if old.unmodelled != new.unmodelled {
            lines.push("job: may replace allocations (a field that this provider does not know)".to_owned());
        }
    }
    let mut said = BTreeSet::new();
    lines.retain(|line| said.insert(line.clone()));
    Some(lines)
}

fn between(old: &Job, new: &Job, cluster: Cluster) -> Vec<String> {
    let comparison = yurta_job::compare(old, new);
    match (old.stop, new.stop) {
        _ if comparison.is_empty() => return vec![],
        (true, false) => return vec!["job: start".to_owned()],
        (false, true) => return vec!["job: stop".to_owned()],
        (true, true) => return vec!["job: stays stopped".to_owned()],
        (false, false) => {}
    }
    if new.is_periodic() || new.is_parameterized() {
        return vec!["job: only future children change".to_owned()];
    }
    let mut lines = Vec::new();
    if new.kind.is_batch() {
        lines.push("job: finished work runs again".to_owned());
    }
    let removed = old.task_groups.iter().filter(|group| new.group(&group.name).is_none());
    lines.extend(removed.map(|group| format!("group[{}]: stop", group.name)));
    for group in &new.task_groups {
        let name = &group.name;
        let Some(before) = old.group(name) else {
            lines.push(format!("group[{name}]: start"));
            continue;
        };
        if before.count != group.count {
            lines.push(format!("group[{name}]: scale from {} to {}", before.count, group.count));
        }
        lines.extend(match cluster {
            Cluster::Yurta(on_change) => on_yurta(&comparison, name, on_change),
            Cluster::Nomad => on_nomad(&comparison, [(old, before), (new, group)]).into_iter().collect(),
        });
    }
    lines
}

fn on_yurta(comparison: &Comparison<'_>, group: &str, on_change: OnChange) -> Vec<String> {
    let change = comparison.group(group, on_change);
    let subject = format!("group[{group}]");
    let causes = || change.tasks.iter().flat_map(|task| &task.causes);
    match change.effect {
        Effect::None => vec![],
        Effect::InPlace => {
            let fields = causes().chain(&change.causes).map(|cause| cause.field.as_str());
            in_place(&subject, fields).into_iter().collect()
        }
        Effect::Replace => {
            let strongest = causes().map(|cause| cause.effect).max();
            let fields =
                causes().filter(|cause| Some(cause.effect) == strongest).map(|cause| cause.field.as_str());
            let why = change.escalation.as_ref().map(|why| format!(", since {why}")).unwrap_or_default();
            vec![line(&subject, Effect::Replace, fields) + &why]
        }
        Effect::Reload | Effect::Restart => {
            let tasks = change.tasks.iter().map(|task| {
                let subject = format!("{subject}.task[{}]", task.name);
                line(&subject, task.effect, task.fields().iter().map(String::as_str))
            });
            tasks.collect()
        }
    }
}

/// Nomad either updates an allocation in place or replaces it, and replaces for any `meta` or template.
fn on_nomad(comparison: &Comparison<'_>, sides: [(&Job, &TaskGroup); 2]) -> Option<String> {
    let [(old, before), (new, after)] = sides;
    let changes_meta = after.tasks.iter().any(|task| {
        before
            .task(&task.name)
            .is_some_and(|was| old.merged_meta(before, was) != new.merged_meta(after, task))
    });
    let replaces = |change: &&Change| match change.field.as_str() {
        field if field.starts_with("meta.") => changes_meta,
        field if field.starts_with("template[") => true,
        "name" => false,
        "restart.render_templates" => true,
        _ => change.effect > Effect::InPlace,
    };
    let reaching =
        comparison.changes.iter().filter(|it| it.group.as_ref().is_none_or(|name| *name == after.name));
    let (replacing, quiet): (Vec<_>, Vec<_>) = reaching.partition(replaces);
    let subject = format!("group[{}]", after.name);
    match replacing.is_empty() {
        true => in_place(&subject, quiet.iter().map(|change| change.field.as_str())),
        false => Some(line(&subject, Effect::Replace, replacing.iter().map(|change| change.field.as_str()))),
    }
}

/// A count has a line of its own.
fn in_place<'a>(subject: &str, fields: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut fields = fields.filter(|field| *field != "count").peekable();
    fields.peek().is_some().then(|| line(subject, Effect::InPlace, fields))
}

/// Fields are named without their values, which may be secret.
fn line<'a>(subject: &str, effect: Effect, fields: impl Iterator<Item = &'a str>) -> String {
    let fields: BTreeSet<_> = fields.collect();
    let named = fields.iter().take(MAX_CAUSES).copied().collect::<Vec<_>>().join(", ");
    match fields.len() {
        0 => format!("{subject}: {effect}"),
        1..=MAX_CAUSES => format!("{subject}: {effect} ({named})"),
        count => format!("{subject}: {effect} ({named} and {} more)", count - MAX_CAUSES),
    }
}
