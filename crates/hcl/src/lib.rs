//! Evaluates HCL2 with source positions, and reads HCL1.
//!
//! Both readers give a [`Body`]: a tree of attributes and blocks in which nothing is left to compute.
//! They add what they find wrong to a [`Diagnostics`], so that a decoder of the tree can add its own
//! findings and the user sees every mistake at once. The crate does no I/O: see [`Host`].

mod body;
mod cursor;
mod diagnostic;
mod eval;
mod format;
mod functions;
pub mod go;
mod hcl1;
mod host;
mod limits;
mod number;
mod render;
mod source;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod types;
mod value;

pub use body::{Attribute, Block, Body, Label};
pub use diagnostic::{Diagnostic, Diagnostics, Severity, suggest};
pub use eval::{
    Declaration, Given, Inputs, Setting, evaluate, evaluate_declarations, evaluate_either_syntax,
    read_settings,
};
pub use format::{format, has_job_block};
pub use hcl1::read_hcl1;
pub use host::{Host, Sandbox};
pub use number::Number;
pub use render::Style;
pub use source::{FileId, Position, Sources, Span};
pub use syntax::Outline;
pub use text::{NotText, decode_text};
pub use value::{Mismatch, Value};
