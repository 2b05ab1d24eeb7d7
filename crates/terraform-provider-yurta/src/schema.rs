//! What a block of configuration may hold.

use crate::value::Value;

/// The type of an attribute.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Bool,
    Number,
    String,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Object(Vec<(&'static str, Type)>),
}

impl Type {
    pub(crate) fn list(self) -> Self {
        Self::List(Box::new(self))
    }

    pub(crate) fn set(self) -> Self {
        Self::Set(Box::new(self))
    }

    pub(crate) fn map(self) -> Self {
        Self::Map(Box::new(self))
    }

    pub(crate) fn object(attributes: impl IntoIterator<Item = (&'static str, Type)>) -> Self {
        Self::Object(attributes.into_iter().collect())
    }
}

/// Who gives an attribute its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Required,
    Optional,
    Computed,
    /// The configuration, or else the provider.
    OptionalComputed,
}

/// An argument or a result.
#[derive(Clone, Debug)]
pub(crate) struct Attribute {
    pub(crate) name: &'static str,
    pub(crate) kind: Type,
    pub(crate) presence: Presence,
    /// What is proposed where the configuration has null.
    pub(crate) default: Option<Value>,
    pub(crate) sensitive: bool,
    pub(crate) write_only: bool,
}

/// An argument that must be given.
pub(crate) fn required(name: &'static str, kind: Type) -> Attribute {
    Attribute { name, kind, presence: Presence::Required, default: None, sensitive: false, write_only: false }
}

/// An argument that may be left out.
pub(crate) fn optional(name: &'static str, kind: Type) -> Attribute {
    Attribute { presence: Presence::Optional, ..required(name, kind) }
}

/// A result.
pub(crate) fn computed(name: &'static str, kind: Type) -> Attribute {
    Attribute { presence: Presence::Computed, ..required(name, kind) }
}

impl Attribute {
    /// Lets the provider choose the value of an argument that is left out.
    pub(crate) fn or_computed(self) -> Self {
        Self { presence: Presence::OptionalComputed, ..self }
    }

    /// Gives an argument that is left out this value.
    pub(crate) fn or(self, default: impl Into<Value>) -> Self {
        Self { default: Some(default.into()), ..self.or_computed() }
    }

    /// Keeps the value out of Terraform's output.
    pub(crate) fn sensitive(self) -> Self {
        Self { sensitive: true, ..self }
    }

    /// Keeps the value out of plans and states: only the configuration has it.
    pub(crate) fn write_only(self) -> Self {
        Self { write_only: true, ..self.sensitive() }
    }
}

/// How many of a nested block there may be, and so what its value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Nesting {
    /// An object or null.
    Single,
    /// A list of at most one object.
    AtMostOne,
    List,
    Set,
}

/// A block inside another.
#[derive(Clone, Debug)]
pub(crate) struct Nested {
    pub(crate) name: &'static str,
    pub(crate) nesting: Nesting,
    pub(crate) block: Block,
}

/// The schema of the provider, a resource, a data source or a nested block.
#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) blocks: Vec<Nested>,
}

impl Block {
    pub(crate) fn new(attributes: impl IntoIterator<Item = Attribute>) -> Self {
        Self { attributes: attributes.into_iter().collect(), blocks: Vec::new() }
    }

    /// Adds a nested block.
    pub(crate) fn nest(mut self, name: &'static str, nesting: Nesting, block: Block) -> Self {
        self.blocks.push(Nested { name, nesting, block });
        self
    }
}
