//! Decides which block of an old list became which block of a new one.

use std::collections::{BTreeMap, VecDeque};

use crate::schema::View;

/// Positions in the old and the new list. One is missing if the block was added or removed.
pub(super) type Pair = (Option<usize>, Option<usize>);

/// Pairs identical blocks first, and then those with the same key. The pairs are in the order of the
/// new list, followed by the removals.
///
/// Blocks without a key are taken to be edits of each other only if the list is `ordered`.
pub(super) fn pair(old: &[View<'_>], new: &[View<'_>], ordered: bool) -> Vec<Pair> {
    let (old_keys, new_keys): (Vec<_>, Vec<_>) =
        (old.iter().map(View::key).collect(), new.iter().map(View::key).collect());
    let mut matching = Matching { partners: vec![None; new.len()], taken: vec![false; old.len()] };
    if !are_distinct(&old_keys) || !are_distinct(&new_keys) {
        let prints = |items: &[View<'_>]| items.iter().map(|item| Some(fingerprint(item, true))).collect();
        matching.join(prints(old), prints(new));
    }
    let usable =
        |keys: Vec<Option<String>>| keys.into_iter().map(|key| key.or(ordered.then(String::new))).collect();
    matching.join(usable(old_keys), usable(new_keys));

    let kept = matching.partners.into_iter().enumerate().map(|(new, old)| (old, Some(new)));
    let removed = matching.taken.into_iter().enumerate().filter(|(_, taken)| !taken);
    kept.chain(removed.map(|(old, _)| (Some(old), None))).collect()
}

fn are_distinct(keys: &[Option<String>]) -> bool {
    keys.iter().flatten().collect::<std::collections::BTreeSet<_>>().len() == keys.len()
}

struct Matching {
    /// For each new block, its old one.
    partners: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Matching {
    /// Pairs the blocks that are still free and have the same mark, in order.
    fn join(&mut self, old: Vec<Option<String>>, new: Vec<Option<String>>) {
        let mut free = BTreeMap::<_, VecDeque<_>>::new();
        for (position, mark) in old.into_iter().enumerate().filter(|(position, _)| !self.taken[*position]) {
            mark.into_iter().for_each(|mark| free.entry(mark).or_default().push_back(position));
        }
        for (partner, mark) in self.partners.iter_mut().zip(new).filter(|(partner, _)| partner.is_none()) {
            *partner = mark.and_then(|mark| free.get_mut(&mark)?.pop_front());
            partner.iter().for_each(|position| self.taken[*position] = true);
        }
    }
}

/// Text that is the same for two values exactly if they differ at most in meaningless order.
fn fingerprint(value: &View<'_>, ordered: bool) -> String {
    let mut parts: Vec<_> = match value {
        View::List(items) => items.iter().map(|item| fingerprint(item, true)).collect(),
        View::Record(record) => {
            record.fields().map(|(field, value)| fingerprint(&value, !field.flags.unordered)).collect()
        }
        _ => return serde_json::to_string(value).unwrap_or_default(),
    };
    if !ordered {
        parts.sort();
    }
    format!("[{}]", parts.join(","))
}
