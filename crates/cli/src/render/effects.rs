//! What an edit does to each task, and why.

use yurta_job::{Cause, Effect, GroupChange, TaskChange};
use yurta_model::api::{Cohort, Forecast, GroupForecast, VersionNotes};

use super::layout::{align, counted, indent, printable};

/// How many characters of a value fit on a line.
const MAX_VALUE: usize = 48;

/// The whole rollout, group by group.
pub(crate) fn forecast(forecast: &Forecast) -> String {
    let groups: Vec<_> = forecast.groups.iter().filter(|group| !group.is_empty()).map(group).collect();
    match forecast.new_version {
        _ if !groups.is_empty() => groups.join("\n"),
        Some(version) => format!("Version {version} is stored, and no allocation changes."),
        None => "Nothing changes.".to_owned(),
    }
}

/// What a version does to the tasks of the one before.
pub(super) fn of_version(notes: &VersionNotes) -> Option<String> {
    let group = |(name, change)| format!("group {name:?}{}", lines(change));
    (!notes.groups.is_empty()).then(|| notes.groups.iter().map(group).collect::<Vec<_>>().join("\n"))
}

fn group(group: &GroupForecast) -> String {
    let (name, updates) = (&group.name, &group.updates);
    let counts = [(updates.place, "started"), (updates.stop, "stopped"), (updates.migrate, "moved")];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    let counts: Vec<_> =
        counts.map(|(count, verb)| format!("{} {verb}", counted(count, "allocation"))).collect();
    let others = (!counts.is_empty()).then(|| counts.join(", "));
    let parts = others.into_iter().chain(group.cohorts.iter().map(|it| cohort(it, group)));
    let canaries = (updates.canary > 0).then(|| match updates.canary {
        1 => "1 canary first".to_owned(),
        count => format!("{count} canaries first"),
    });
    canaries
        .into_iter()
        .chain(parts)
        .map(|part| format!("group {name:?}: {part}"))
        .collect::<Vec<_>>()
        .join("\n")
}

fn cohort(cohort: &Cohort, group: &GroupForecast) -> String {
    let Cohort { from_version, allocations, change } = cohort;
    let origin = if group.cohorts.len() > 1 { format!(" of version {from_version}") } else { String::new() };
    let pace = match group.max_parallel {
        _ if change.effect <= Effect::InPlace => ", updated in place".to_owned(),
        0 if *allocations > 1 => ", all at once".to_owned(),
        0 => String::new(),
        batch => format!(", {batch} at a time"),
    };
    format!("{}{origin}{pace}{}", counted(*allocations, "allocation"), lines(change))
}

/// The lines under a group's heading, each after a line break.
fn lines(change: &GroupChange) -> String {
    let why = change.escalation.as_ref().map(|why| format!("replaced because {why}"));
    let mut rows =
        labelled("settings".to_owned(), Effect::InPlace, details(&change.causes, change.more_causes));
    rows.extend(change.tasks.iter().flat_map(task));
    let text = why.into_iter().chain([align(&rows, "  ")]).collect::<Vec<_>>().join("\n");
    if text.is_empty() { text } else { format!("\n{}", indent(&text, "  ")) }
}

fn task(task: &TaskChange) -> Vec<Vec<String>> {
    // Keys that make no difference to the task matter only as the reason why it is left alone.
    // Under the opt-out they are all that there is to explain a replacement.
    let is_explained =
        task.effect >= Effect::Restart && task.causes.iter().any(|cause| cause.effect > Effect::None);
    let mut causes = task.causes.clone();
    causes.retain(|cause| cause.effect > Effect::None || !is_explained);
    // A task that starts again is sent no signal and runs no script.
    let is_overtaken = |cause: &&mut Cause| cause.effect == Effect::Reload && task.effect > Effect::Reload;
    let templates = causes.iter_mut().filter(|cause| cause.field.starts_with("template["));
    templates.filter(is_overtaken).for_each(|cause| cause.note.clear());
    let mut details = details(&whole_blocks(causes), task.more_causes);
    if details.is_empty() {
        let why =
            if task.effect == Effect::Replace { "with its allocation" } else { "none of its fields changed" };
        details.push(why.to_owned());
    }
    labelled(format!("task {:?}", task.name), task.effect, details)
}

/// Names a template or artifact that was added or removed once, in place of each of its fields.
///
/// Each has a destination, which so comes and goes only with the block.
fn whole_blocks(mut causes: Vec<Cause>) -> Vec<Cause> {
    let whole = |cause: &Cause| {
        let block = cause.field.strip_suffix(".destination")?;
        let is_block =
            block.ends_with(']') && ["template[", "artifact["].iter().any(|it| block.starts_with(it));
        (is_block && cause.old.is_some() != cause.new.is_some()).then(|| Cause {
            field: block.to_owned(),
            masked: true,
            ..cause.clone()
        })
    };
    let mut blocks: Vec<_> = causes.iter().filter_map(whole).collect();
    let is_part = |cause: &Cause, block: &Cause| {
        cause.field.starts_with(&block.field)
            && (cause.old.is_some(), cause.new.is_some()) == (block.old.is_some(), block.new.is_some())
    };
    causes.retain(|cause| !blocks.iter().any(|block| is_part(cause, block)));
    blocks.extend(causes);
    blocks
}

/// A row for each detail. Only the first repeats what they are about.
fn labelled(label: String, effect: Effect, details: Vec<String>) -> Vec<Vec<String>> {
    let mut heading = Some((label, effect.to_string()));
    let row = |detail| {
        let (label, effect) = heading.take().unwrap_or_default();
        vec![label, effect, detail]
    };
    details.into_iter().map(row).collect()
}

fn details<'a>(causes: impl IntoIterator<Item = &'a Cause>, more: usize) -> Vec<String> {
    let causes = causes.into_iter().map(|it| printable(&cause(it)));
    causes.chain((more > 0).then(|| format!("and {more} more"))).collect()
}

fn cause(cause: &Cause) -> String {
    let Cause { field, old, new, note, .. } = cause;
    let fits = |text: &&String| !cause.masked && text.chars().count() <= MAX_VALUE && !text.contains('\n');
    let change = match (old, new) {
        (None, Some(new)) if fits(&new) => format!(" added: {new:?}"),
        (None, _) => " added".to_owned(),
        (_, None) => " removed".to_owned(),
        (Some(old), Some(new)) if fits(&old) && fits(&new) && old != new => format!("  {old:?} -> {new:?}"),
        _ => " changed".to_owned(),
    };
    match cause.effect {
        _ if note.is_empty() => format!("{field}{change}"),
        Effect::None => format!("{field}{change}, and {note}"),
        _ => format!("{field}{change} ({note})"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn shown(updates: &Value, change: &Value) -> String {
        let cohorts = json!([{"Allocations": 3, "Change": change}]);
        let groups = json!([{"Name": "web", "MaxParallel": 1, "Updates": updates, "Cohorts": cohorts}, {"Name": "db"}]);
        forecast(&serde_json::from_value(json!({"NewVersion": 1, "Groups": groups})).unwrap())
    }

    #[test]
    fn each_task_has_its_effect_and_its_cause() {
        let task = |name, effect, mut cause: Value| {
            cause["Effect"] = json!(effect);
            json!({"Name": name, "Effect": effect, "Causes": [cause]})
        };
        let hidden =
            |field, note| json!({"Field": field, "Old": "", "New": "", "Masked": true, "Note": note});
        let tasks = [
            task("app", "Restart", json!({"Field": "env.LOG_LEVEL", "Old": "info", "New": "debug"})),
            task("proxy", "Reload", hidden("template[local/nginx.conf].data", "SIGHUP")),
            task("cache", "None", hidden("meta.owner", "this task does not use it")),
        ];
        let expected = r#"group "web": 3 allocations, 1 at a time
  task "app"    restart    env.LOG_LEVEL  "info" -> "debug"
  task "proxy"  reload     template[local/nginx.conf].data changed (SIGHUP)
  task "cache"  untouched  meta.owner changed, and this task does not use it"#;
        assert_eq!(shown(&json!({}), &json!({"Effect": "Restart", "Tasks": tasks})), expected);
    }

    #[test]
    fn a_replacement_says_why() {
        let change = json!({
            "Effect": "Replace",
            "Escalation": "Canaries",
            "Causes": [{"Field": "count", "Effect": "InPlace", "Old": "4", "New": "3"}],
            "Tasks": [{"Name": "app", "Effect": "Replace"}],
        });
        let expected = r#"group "web": 1 canary first
group "web": 1 allocation stopped
group "web": 3 allocations, 1 at a time
  replaced because the group has canaries
  settings    in place  count  "4" -> "3"
  task "app"  replace   with its allocation"#;
        assert_eq!(shown(&json!({"Canary": 1, "Stop": 1}), &change), expected);
    }

    #[test]
    fn a_replaced_task_names_its_cause_and_promises_no_signal() {
        let task = |name, field, effect, note| {
            let cause = json!({"Field": field, "Effect": effect, "Old": "", "New": "", "Note": note});
            json!({"Name": name, "Effect": "Replace", "Causes": [cause]})
        };
        let tasks =
            [task("a", "meta.k", "None", "unused"), task("b", "template[f].data", "Reload", "SIGHUP")];
        let expected = r#"group "web": 3 allocations, 1 at a time
  task "a"  replace  meta.k changed, and unused
  task "b"  replace  template[f].data changed"#;
        assert_eq!(shown(&json!({}), &json!({"Effect": "Replace", "Tasks": tasks})), expected);
    }

    #[test]
    fn a_block_that_comes_or_goes_takes_one_line() {
        let causes = [
            ("template[a].destination", "New"),
            ("template[a].perms", "New"),
            ("artifact[b].source", "Old"),
            ("artifact[b].destination", "Old"),
            ("template[c].uid", "New"),
        ];
        let causes = causes.map(|(field, side)| json!({"Field": field, "Effect": "Restart", side: "1"}));
        let tasks = json!([{"Name": "a", "Effect": "Restart", "Causes": causes}]);
        let expected = r#"group "web": 3 allocations, 1 at a time
  task "a"  restart  template[a] added
                     artifact[b] removed
                     template[c].uid added: "1""#;
        assert_eq!(shown(&json!({}), &json!({"Effect": "Restart", "Tasks": tasks})), expected);
    }

    #[test]
    fn a_version_without_effect_is_not_called_nothing() {
        assert_eq!(forecast(&Forecast::default()), "Nothing changes.");
        assert!(forecast(&Forecast { new_version: Some(2), ..Forecast::default() }).starts_with("Version 2"));
    }
}
