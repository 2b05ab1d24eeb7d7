//! What `#[derive(Spec)]` knows about each field, and uniform access to the values.
//!
//! JSON, HCL, defaults and the comparison are each written once, against [`Node`]. A field that is
//! added to the model therefore appears in all of them.

mod nodes;
mod overlay;

use std::any::Any;
use std::borrow::Cow;

pub(crate) use nodes::{record, words};
pub(crate) use overlay::{copy, fill_defaults, overlay};

use crate::{Duration, Effect};

/// A type that can be a field of the job model.
pub trait Spec {
    /// The same value before it is checked: any text for a word, any whole number for a count.
    type Draft: Default;
    /// What kind of value it is.
    const SHAPE: Shape = Shape::Record;
}

/// The kinds of value, as far as a missing one is written differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Bool,
    Number,
    Duration,
    Text,
    Any,
    List,
    Map,
    Record,
}

/// One row of a struct's table.
pub(crate) struct Field {
    pub json: &'static str,
    pub hcl: &'static str,
    pub diff: &'static str,
    pub shape: Shape,
    pub rule: Rule,
    pub flags: Flags,
}

/// What a change of a field does. The strongest rule on the way from the job down to a value holds.
pub(crate) enum Rule {
    Always(Effect),
    /// Decided from the old and the new struct that hold the field.
    Depends(fn(Option<&dyn Record>, Option<&dyn Record>) -> Effect),
}

/// The switches of `#[spec(...)]`.
pub(crate) struct Flags {
    /// In HCL, a block.
    pub block: bool,
    /// In HCL, a block that may also be written as an argument.
    pub or_argument: bool,
    /// In HCL, the label of the struct's block.
    pub label: bool,
    /// Not in HCL.
    pub json_only: bool,
    /// Not in JSON.
    pub hcl_only: bool,
    /// Set by a server, so left out of a draft's JSON.
    pub stored_only: bool,
    /// The stored JSON capitalises it as a plan does, not as a draft does.
    pub stored_as_diff: bool,
    /// A draft's JSON has null when it is not given, and so zero is a value of its own. Otherwise
    /// zero stands for "not given". `plain` undoes the struct's `nullable`.
    pub nullable: bool,
    /// A draft's JSON leaves it out when it is not given.
    pub omit_unset: bool,
    /// The stored JSON leaves it out when it is zero.
    pub omit_empty: bool,
    /// The HCL reader fills in the default, as Nomad's does.
    pub eager: bool,
    /// It has no default.
    pub required: bool,
    /// It tells the struct from its neighbours in a list.
    pub key: bool,
    /// The order of the list has no meaning.
    pub unordered: bool,
    /// Its values should not be shown unasked.
    pub may_hold_secrets: bool,
}

impl Flags {
    pub(crate) const NONE: Self = Self {
        block: false,
        or_argument: false,
        label: false,
        json_only: false,
        hcl_only: false,
        stored_only: false,
        stored_as_diff: false,
        nullable: false,
        omit_unset: false,
        omit_empty: false,
        eager: false,
        required: false,
        key: false,
        unordered: false,
        may_hold_secrets: false,
    };
}

/// Any value of the model.
pub(crate) trait Node {
    fn view(&self) -> View<'_>;
    /// Write access. An absent value becomes present.
    fn slot(&mut self) -> Slot<'_>;
}

/// A struct of the model, or its draft.
pub(crate) trait Record: Any {
    /// The table. Fields that only the draft has come last.
    fn table(&self) -> &'static [Field];
    fn is_draft(&self) -> bool;
    /// The stored struct with every field at its default.
    fn defaults(&self) -> Box<dyn Record>;
    fn values(&self) -> Vec<&dyn Node>;
    fn values_mut(&mut self) -> Vec<&mut dyn Node>;
}

impl dyn Record {
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&'static Field, View<'_>)> {
        self.table().iter().zip(self.values().into_iter().map(Node::view))
    }

    pub(crate) fn fields_mut(&mut self) -> impl Iterator<Item = (&'static Field, &mut dyn Node)> {
        self.table().iter().zip(self.values_mut())
    }
}

pub(crate) fn downcast<T: Any>(record: Option<&dyn Record>) -> Option<&T> {
    (record? as &dyn Any).downcast_ref()
}

/// A value, for reading.
#[derive(Clone)]
pub(crate) enum View<'a> {
    Absent,
    Bool(bool),
    Number(i64),
    Duration(Duration),
    Text(Cow<'a, str>),
    Any(&'a serde_json::Value),
    List(Vec<View<'a>>),
    Map(Vec<(&'a str, View<'a>)>),
    Record(&'a dyn Record),
}

impl View<'_> {
    /// What tells this struct from its neighbours in a list, if it has such a field and it is set.
    pub(crate) fn key(&self) -> Option<String> {
        let View::Record(record) = self else { return None };
        match record.fields().find(|(field, _)| field.flags.key)?.1 {
            View::Text(text) if !text.is_empty() => Some(text.into_owned()),
            View::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }

    /// Whether this is what Go calls the zero value.
    pub(crate) fn is_zero(&self) -> bool {
        match self {
            View::Absent => true,
            View::Bool(value) => !value,
            View::Number(value) => *value == 0,
            View::Duration(value) => value.is_zero(),
            View::Text(text) => text.is_empty(),
            View::List(items) => items.is_empty(),
            View::Map(entries) => entries.is_empty(),
            View::Any(_) | View::Record(_) => false,
        }
    }
}

/// A value, for writing.
pub(crate) enum Slot<'a> {
    Bool(&'a mut bool),
    Number(&'a mut dyn Number),
    Duration(&'a mut Duration),
    Text(&'a mut dyn Text),
    Any(&'a mut serde_json::Value),
    List(&'a mut dyn List),
    Map(&'a mut dyn Map),
    Record(&'a mut dyn Record),
}

/// Why a value does not fit a field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Misfit {
    /// A number outside the field's range.
    #[error("must be between {min} and {max}, but is {found}")]
    Range {
        /// The number given.
        found: i64,
        /// The least that fits.
        min: i128,
        /// The most that fits.
        max: i128,
    },
    /// A word that is not one of the field's.
    #[error("{}", crate::problem::not_one_of(.found, .allowed))]
    Word {
        /// The word given.
        found: String,
        /// The words that fit.
        allowed: &'static [&'static str],
    },
    /// Bytes that are not in base64.
    #[error("must be in base64")]
    Base64,
}

pub(crate) trait Number {
    fn set(&mut self, value: i64) -> Result<(), Misfit>;
}

pub(crate) trait Text {
    fn set(&mut self, text: &str) -> Result<(), Misfit>;
}

pub(crate) trait List {
    fn clear(&mut self);
    fn count(&self) -> usize;
    fn items_mut(&mut self) -> Vec<&mut dyn Node>;
    /// Appends a default item.
    fn grow(&mut self) -> &mut dyn Node;
}

pub(crate) trait Map {
    fn clear(&mut self);
    /// The shape of its values.
    fn shape(&self) -> Shape;
    /// Whether there was such a key.
    fn remove(&mut self, key: &str) -> bool;
    /// The value at `key`, which is added if it is missing.
    fn at(&mut self, key: &str) -> &mut dyn Node;
}
