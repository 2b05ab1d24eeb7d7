//! What a change of `meta` does to one task. Only the value that the task sees counts, wherever that is written.

use std::collections::{BTreeMap, BTreeSet};

use super::mentions::{Mentions, spellings};
use super::pins;
use super::task::Side;
use super::uses::{Use, Uses};
use crate::{Cause, Effect};

/// The keys that packs stamp on a job. They change with every release of a pack, and force nothing.
const PACK: &str = "pack.";

type Meta<'a> = BTreeMap<&'a str, &'a str>;

/// The causes among the `edited` keys, and those of the keys whose value differs for the task.
pub(super) fn causes<'k>(
    old: &Side<'_>,
    new: &Side<'_>,
    edited: &BTreeSet<&'k str>,
) -> (Vec<Cause>, Vec<&'k str>) {
    if edited.is_empty() {
        return (vec![], vec![]);
    }
    let (before, after) = (old.meta(), new.meta());
    let uses = Uses::of(new.group, new.task);
    let (relayed, loose_end) = (relayed(&after, &uses), pins::loose_end(new.task, &after));
    let differs = |key: &&str| before.get(key) != after.get(key);
    let cause = |key: &&str| {
        let value = after.get(key).copied();
        let (effect, note) = match differs(key) {
            true => judge(key, value, uses.of_key(key), relayed.of_key(key), loose_end),
            false => (Effect::None, "this task sees the same value as before".to_owned()),
        };
        Cause { note, ..Cause::new(format!("meta.{key}"), before.get(key).copied(), value, true, effect) }
    };
    (edited.iter().map(cause).collect(), edited.iter().copied().filter(differs).collect())
}

fn judge(
    key: &str,
    value: Option<&str>,
    direct: Option<&Use>,
    relayed: Option<&Use>,
    loose_end: Option<&str>,
) -> (Effect, String) {
    let named = relayed.into_iter().chain(direct).max_by_key(|it| it.effect);
    let forced = match value {
        _ if key.starts_with(PACK) => None,
        Some(value) if pins::contains_uuid(value) => Some("a UUID forces a deploy".to_owned()),
        _ => loose_end.map(|why| format!("{why}, so a restart may fetch other code")),
    };
    match (named, forced) {
        (named, Some(why)) if named.is_none_or(|it| it.effect < Effect::Restart) => (Effect::Restart, why),
        (Some(named), _) => (named.effect, format!("used by {}", named.field)),
        (None, _) => (Effect::None, "this task does not use it".to_owned()),
    }
}

/// The uses that keys have through the values of other keys.
///
/// The strongest are followed first, so that each key is visited once even if keys name each other.
fn relayed(meta: &Meta<'_>, uses: &Uses) -> Uses {
    let mut relays: BTreeMap<_, _> =
        meta.iter().map(|(key, value)| (*key, Mentions::in_text(value))).collect();
    relays.retain(|_, mentions| mentions.computed || !mentions.names.is_empty());
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for key in relays.keys() {
        spellings(key).into_iter().for_each(|name| by_name.entry(name).or_default().push(*key));
    }
    let mut pending: Vec<_> = relays.keys().filter_map(|key| Some((*key, uses.of_key(key)?))).collect();
    pending.sort_by_key(|(_, at)| at.effect);
    let mut found = Uses::default();
    while let Some((key, at)) = pending.pop() {
        let Some(mentions) = relays.remove(key) else { continue };
        let next = mentions.names.iter().filter_map(|name| by_name.remove(name)).flatten();
        pending.extend(next.map(|key| (key, at)));
        found.note(mentions, &at.then(&format!(", through meta.{key}"), Effect::None));
    }
    found
}
