//! The way from a job to one of its fields.

use std::fmt;
use std::sync::Arc;

use crate::schema::{Record, View};

/// The way to a field through a job's JSON, such as `TaskGroups[0].Tasks[1].Env[PORT]`.
///
/// Paths share their beginnings, so that extending one is cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(Option<Arc<(Path, Step)>>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Step {
    /// A field, by its JSON key.
    Field(&'static str),
    Index(usize),
    Key(String),
}

impl Path {
    pub(crate) fn then(&self, step: Step) -> Self {
        Self(Some(Arc::new((self.clone(), step))))
    }

    pub(crate) fn field(&self, name: &'static str) -> Self {
        self.then(Step::Field(name))
    }

    pub(crate) fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    pub(crate) fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.to_owned()))
    }

    /// This path, and then each shorter one down to that of the job.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |path| path.0.as_deref().map(|(parent, _)| parent))
    }

    pub(crate) fn steps(&self) -> Vec<&Step> {
        let mut steps: Vec<_> = self.ancestors().filter_map(|path| Some(&path.0.as_deref()?.1)).collect();
        steps.reverse();
        steps
    }

    /// Names the place in the words of a job file: ``group "web", task "app": `kill_timeout` ``.
    pub(crate) fn describe(&self, job: &dyn Record) -> String {
        let (mut blocks, mut here, mut argument) = (Vec::<String>::new(), View::Record(job), None);
        for step in self.steps() {
            here = match (step, here) {
                (Step::Field(json), View::Record(record)) => {
                    let Some((field, value)) = record.fields().find(|(field, _)| field.json == *json) else {
                        return self.to_string();
                    };
                    match field.flags.block || matches!(value, View::Record(_)) {
                        true => blocks.push(field.hcl.replace("reserved_ports", "port")),
                        false => argument = Some(field.hcl),
                    }
                    value
                }
                (Step::Index(index), View::List(items)) if argument.is_none() => {
                    let item = items.into_iter().nth(*index).unwrap_or(View::Absent);
                    let label = item.key().map_or_else(|| (index + 1).to_string(), |key| quoted(&key));
                    blocks.last_mut().into_iter().for_each(|block| *block = format!("{block} {label}"));
                    item
                }
                (Step::Key(key), View::Map(entries)) if argument.is_none() => {
                    blocks
                        .last_mut()
                        .into_iter()
                        .for_each(|block| *block = format!("{block} {}", quoted(key)));
                    entries.into_iter().find(|(name, _)| name == key).map_or(View::Absent, |(_, value)| value)
                }
                _ => break,
            };
        }
        match (blocks.join(", "), argument) {
            (blocks, None) if blocks.is_empty() => "the job".to_owned(),
            (blocks, None) => blocks,
            (blocks, Some(name)) if blocks.is_empty() => format!("the job's `{name}`"),
            (blocks, Some(name)) => format!("{blocks}: `{name}`"),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Job")?;
        self.steps().into_iter().try_for_each(|step| match step {
            Step::Field(name) => write!(f, ".{name}"),
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Key(key) => write!(f, "[{}]", quoted(key)),
        })
    }
}

/// Input in quotation marks, cut short so that a huge value does not make a huge message.
pub(crate) fn quoted(text: &str) -> String {
    const MOST: usize = 80;
    match text.char_indices().nth(MOST) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
