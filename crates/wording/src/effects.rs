//! What an edit does to each task, and why.

use std::collections::BTreeMap;

use yurta_job::{Cause, Effect, GroupChange, TaskChange};
use yurta_model::api::{Cohort, Forecast, GroupForecast};

use crate::counted;

/// How many characters of a value fit on a line.
const MAX_VALUE: usize = 48;

/// One thing that happens to a group.
#[derive(Debug, Default)]
pub struct Passage {
    pub group: String,
    /// To how many allocations, and how fast. Empty where that is not known.
    pub extent: String,
    /// Why they are replaced, if no changed field calls for that.
    pub escalation: Option<String>,
    pub rows: Vec<Row>,
}

/// What happens to one task, or to the group's own settings.
#[derive(Debug)]
pub struct Row {
    pub task: Option<String>,
    pub effect: Effect,
    /// The causes. There is at least one.
    pub details: Vec<String>,
}

/// The whole rollout, group by group.
pub fn of_forecast(forecast: &Forecast) -> Vec<Passage> {
    forecast.groups.iter().flat_map(group).collect()
}

/// What there is to say of a forecast that has no passage.
pub fn when_quiet(forecast: &Forecast) -> String {
    match forecast.new_version {
        Some(version) => format!("Version {version} is stored, and no allocation changes."),
        None => "Nothing changes.".to_owned(),
    }
}

/// What one version does to the tasks of another.
pub fn of_changes(groups: &BTreeMap<String, GroupChange>) -> Vec<Passage> {
    groups.iter().map(|(name, change)| passage(name, String::new(), change)).collect()
}

fn group(group: &GroupForecast) -> Vec<Passage> {
    let updates = &group.updates;
    let counts = [(updates.place, "to start"), (updates.stop, "to stop"), (updates.migrate, "to move")];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    let counts: Vec<_> =
        counts.map(|(count, verb)| format!("{} {verb}", counted(count, "allocation"))).collect();
    let others = (!counts.is_empty()).then(|| counts.join(", "));
    let canaries = (updates.canary > 0).then(|| match updates.canary {
        1 => "1 canary first".to_owned(),
        count => format!("{count} canaries first"),
    });
    let bare = |extent| Passage { group: group.name.clone(), extent, ..Passage::default() };
    let cohorts = group.cohorts.iter().map(|it| passage(&group.name, extent(it, group), &it.change));
    canaries.into_iter().chain(others).map(bare).chain(cohorts).collect()
}

fn extent(cohort: &Cohort, group: &GroupForecast) -> String {
    let Cohort { from_version, allocations, change } = cohort;
    let origin = if group.cohorts.len() > 1 { format!(" of version {from_version}") } else { String::new() };
    let pace = match group.max_parallel {
        _ if change.effect <= Effect::InPlace => ", updated in place".to_owned(),
        0 if *allocations > 1 => ", all at once".to_owned(),
        0 => String::new(),
        batch => format!(", {batch} at a time"),
    };
    format!("{}{origin}{pace}", counted(*allocations, "allocation"))
}

fn passage(group: &str, extent: String, change: &GroupChange) -> Passage {
    let details = details(&change.causes, change.more_causes);
    let settings = (!details.is_empty()).then_some(Row { task: None, effect: Effect::InPlace, details });
    Passage {
        group: group.to_owned(),
        extent,
        escalation: change.escalation.as_ref().map(|why| format!("replaced because {why}")),
        rows: settings.into_iter().chain(change.tasks.iter().map(task)).collect(),
    }
}

fn task(task: &TaskChange) -> Row {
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
    Row { task: Some(task.name.clone()), effect: task.effect, details }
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

fn details<'a>(causes: impl IntoIterator<Item = &'a Cause>, more: usize) -> Vec<String> {
    let causes = causes.into_iter().map(cause);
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
