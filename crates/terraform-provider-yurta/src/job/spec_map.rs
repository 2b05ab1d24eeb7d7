//! The `spec` attribute: a job as a flat map, so that a plan has one line for each field that changes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::record::Record;
use super::snapshot::{Preserve, Snapshot};

const MASKED: &str = "(masked)";
const MASKED_DRIFT: &str = "(masked, changed outside Terraform)";

#[derive(Clone, Debug, PartialEq, Eq)]
struct Field {
    value: String,
    may_be_secret: bool,
}

type Fields = BTreeMap<String, Field>;

/// What the map leaves out and what it hides.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct View {
    pub preserve: Preserve,
    pub show_values: bool,
}

impl View {
    /// The job as it was last read: what was applied, with each outside change written over it.
    pub(super) fn current(self, record: &Record) -> BTreeMap<String, String> {
        let (fields, drifted) = self.observed(record);
        let show = |(path, field): (String, Field)| {
            let mask = if drifted.contains(&path) { MASKED_DRIFT } else { MASKED };
            (path, if self.hides(&field) { mask.to_owned() } else { field.value })
        };
        fields.into_iter().map(show).collect()
    }

    /// The job as it will be. `None` stands for a value that is not known yet, or that changes behind its mask.
    ///
    /// `other_draw` is `wanted` read with another seed. If the two have different paths, nothing is known.
    pub(super) fn planned(
        self,
        record: &Record,
        wanted: &Value,
        other_draw: &Value,
    ) -> Option<BTreeMap<String, Option<String>>> {
        let (before, drifted) = self.observed(record);
        let [wanted, other] = [wanted, other_draw].map(|job| self.fields(&Snapshot::submitted(job)));
        if !wanted.keys().eq(other.keys()) {
            return None;
        }
        let plan = |((path, field), other): ((String, Field), Field)| {
            let changes_unseen =
                !drifted.contains(&path) && before.get(&path).is_some_and(|old| *old != field);
            let shown = match self.hides(&field) {
                _ if field != other => None,
                true if changes_unseen => None,
                true => Some(MASKED.to_owned()),
                false => Some(field.value),
            };
            (path, shown)
        };
        Some(wanted.into_iter().zip(other.into_values()).map(plan).collect())
    }

    fn hides(self, field: &Field) -> bool {
        field.may_be_secret && !self.show_values
    }

    /// The fields, and the paths of those that have drifted. What a server adds of its own accord is in both
    /// the baseline and the live job, and so never shows.
    fn observed(self, record: &Record) -> (Fields, BTreeSet<String>) {
        let stored =
            |job: Option<&Value>| job.map(|job| self.fields(&Snapshot::stored(job))).unwrap_or_default();
        let Some(applied) =
            record.applied.as_ref().filter(|_| record.baseline.is_some() || record.seen.is_none())
        else {
            return (stored(record.live()), BTreeSet::new());
        };
        let (mut fields, mut drifted) = (self.fields(&Snapshot::submitted(applied)), BTreeSet::new());
        if record.has_drifted(self.preserve) {
            let (baseline, live) = (stored(record.baseline.as_ref()), stored(record.live()));
            fields.retain(|path, _| live.contains_key(path) || !baseline.contains_key(path));
            for (path, field) in live.into_iter().filter(|(path, field)| baseline.get(path) != Some(field)) {
                drifted.insert(path.clone());
                fields.insert(path, field);
            }
        }
        (fields, drifted)
    }

    fn fields(self, snapshot: &Snapshot) -> Fields {
        let (mut fields, mut uses) = (Fields::new(), BTreeMap::<String, usize>::new());
        for value in snapshot.job.iter().flat_map(yurta_job::values) {
            let is_preserved = match (&value.group, &value.task) {
                (Some(_), None) => self.preserve.counts && value.field == "count",
                (_, Some(_)) => self.preserve.resources && value.field.starts_with("resources."),
                (None, None) => false,
            };
            let Some(text) = value.new.filter(|_| !is_preserved) else { continue };
            // Two blocks may have one name, such as two constraints on one attribute.
            let nth = *uses.entry(value.path.clone()).and_modify(|uses| *uses += 1).or_insert(1);
            let path = if nth == 1 { value.path } else { format!("{}#{nth}", value.path) };
            fields.insert(path, Field { value: text, may_be_secret: value.may_hold_secrets });
        }
        let unmodelled = snapshot.unmodelled.clone().into_iter();
        fields.extend(unmodelled.map(|(path, value)| (path, Field { value, may_be_secret: true })));
        fields
    }
}
