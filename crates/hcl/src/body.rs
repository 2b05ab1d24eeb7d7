//! The tree that decoders see. It is at most 128 levels deep.

use crate::{Diagnostic, Diagnostics, Mismatch, Span, Value};

/// The contents of a file or a block, in the order of the source.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Body {
    /// In HCL2 the names are distinct. In HCL1 a name may repeat.
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
    /// Blocks are missing because of an error that was already reported: do not complain of their lack.
    pub incomplete: bool,
}

/// `name = value`.
#[derive(Debug, Clone, PartialEq)]
pub struct Attribute {
    pub name: String,
    pub name_span: Span,
    /// `None` if evaluation failed. That was reported: say nothing more about this attribute.
    pub value: Option<Value>,
    pub value_span: Span,
}

/// `kind "label" { body }`.
#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub kind: String,
    pub labels: Vec<Label>,
    pub body: Body,
    /// The word that gives the kind.
    pub span: Span,
}

/// One label of a block.
#[derive(Debug, Clone, PartialEq)]
pub struct Label {
    pub text: String,
    pub span: Span,
}

impl Body {
    /// The last attribute called `name`.
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().rfind(|attribute| attribute.name == name)
    }

    /// The blocks of one kind.
    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }
}

impl Attribute {
    /// Converts the value, as in `attribute.read(diagnostics, Value::to_bool)`, and reports a mismatch.
    /// Gives `None`, with no report, if the value is null or its evaluation failed.
    pub fn read<'a, T>(
        &'a self,
        diagnostics: &mut Diagnostics,
        convert: impl FnOnce(&'a Value) -> Result<T, Mismatch>,
    ) -> Option<T> {
        let value = self.value.as_ref().filter(|value| !value.is_null())?;
        let report = |mismatch: Mismatch| {
            let message = format!("invalid value for `{}`", self.name);
            diagnostics.push(Diagnostic::error(message).at(self.value_span).label(mismatch.to_string()));
        };
        convert(value).map_err(report).ok()
    }
}
