//! Evaluates HCL2 with source positions, and reads HCL1.
//!
//! Both readers give a [`Body`]: a tree of attributes and blocks in which nothing is left to compute.
//! They add what they find wrong to a [`Diagnostics`], so that a decoder of the tree can add its own
//! findings and the user sees every mistake at once. The crate does no I/O: see [`Host`].

mod body;
mod diagnostic;
mod host;
mod number;
mod render;
mod source;
mod value;

pub use body::{Attribute, Block, Body, Label};
pub use diagnostic::{Diagnostic, Diagnostics, Severity, suggest};
pub use host::{Host, Sandbox};
pub use number::Number;
pub use render::Style;
pub use source::{FileId, Position, Sources, Span};
pub use value::{Mismatch, Value};

/// What the user supplies beside the file, in rising order of precedence.
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    /// Environment variables. Only those whose names start with `NOMAD_VAR_` count.
    pub environment: Vec<(String, String)>,
    /// Variable files, in HCL or JSON.
    pub var_files: Vec<FileId>,
    /// The names and values of `-var` flags.
    pub vars: Vec<(String, String)>,
    /// Whether a variable file may not set a variable that the job does not declare.
    pub strict: bool,
}

/// Evaluates an HCL2 file.
pub fn evaluate(
    sources: &Sources,
    file: FileId,
    _: &Inputs,
    _: &dyn Host,
    diagnostics: &mut Diagnostics,
) -> Option<Body> {
    read_hcl1(sources, file, diagnostics)
}

/// Reads an HCL1 file.
pub fn read_hcl1(_: &Sources, file: FileId, diagnostics: &mut Diagnostics) -> Option<Body> {
    diagnostics.push(Diagnostic::error("this build cannot read HCL").at(Span::new(file, 0..0)));
    None
}
