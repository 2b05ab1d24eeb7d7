//! Go templates with the consul-template and sprig functions.
//!
//! Rendering does no I/O. It is a function of the template and a [`Context`], and gives the bytes or the
//! queries that still lack an answer, along with every query that it used. The caller answers and watches
//! those, and renders again.

mod analysis;
mod budget;
mod bytes;
mod data;
mod encoding;
mod env_file;
mod error;
mod execute;
mod functions;
mod go;
mod library;
mod members;
mod outside;
mod runtime;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use analysis::EnvUse;
pub use budget::Limit;
pub use data::{
    Answer, DataSource, Instance, InterfaceAddress, Query, Scope, ServiceName, System, Variable, VariableMeta,
};
pub use env_file::{EnvFileError, EnvFileProblem, parse_env};
pub use error::{Error, ErrorKind};
pub use library::{Library, Origin, PackError, PackHost, Traced};
pub use outside::{ConsulQuery, ConsulTopic, Document, VaultQuery};

/// The functions that Nomad's `function_denylist` holds by default.
pub const DEFAULT_DENYLIST: [&str; 3] = ["plugin", "executeTemplate", "writeToFile"];

/// What opens and closes an action.
#[derive(Debug, Clone, Copy)]
pub struct Delimiters<'a> {
    left: &'a str,
    right: &'a str,
}

impl<'a> Delimiters<'a> {
    /// An empty delimiter stands for the default one.
    pub fn new(left: &'a str, right: &'a str) -> Self {
        Self {
            left: if left.is_empty() { "{{" } else { left },
            right: if right.is_empty() { "}}" } else { right },
        }
    }
}

impl Default for Delimiters<'_> {
    fn default() -> Self {
        Self::new("", "")
    }
}

/// A template whose syntax, function names and variables have been checked. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Template {
    source: Arc<str>,
    tree: Arc<syntax::Tree>,
}

/// Everything outside the template that its output depends on.
pub struct Context<'a> {
    /// What `env` reads.
    pub env: &'a BTreeMap<String, String>,
    /// The answers known so far.
    pub source: &'a dyn DataSource,
    /// What `timestamp` and `sprig_now` give.
    pub now: jiff::Timestamp,
    /// The source of all random values. Templates make passwords from it, so it must be secret.
    pub seed: [u8; 32],
    /// Whether `.key` fails on a map that has no such key.
    pub error_on_missing_key: bool,
    /// Functions that fail when called. A name that ends in `*` is a prefix.
    pub denied: &'a [String],
}

/// The result of one pass over a template.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rendering {
    /// Every query that the pass asked, answered or not: the outcome changes only if one of these does.
    pub used: BTreeSet<Query>,
    /// What came of it.
    pub outcome: Outcome,
}

/// What came of one pass over a template.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// The whole output.
    Rendered(Vec<u8>),
    /// These have no answer, or their answer is that something needed does not exist yet.
    Waiting(BTreeSet<Query>),
    /// The template cannot be rendered with this data.
    Failed(Error),
}

impl Template {
    /// Reads a template, and stops at its first mistake.
    pub fn parse(text: &str, delimiters: &Delimiters<'_>) -> Result<Self, Error> {
        Self::read(text, delimiters, syntax::Dialect::Task)
    }

    /// The same for a template of the command line, where sprig's functions need no prefix and come first.
    pub fn parse_with_sprig(text: &str, delimiters: &Delimiters<'_>) -> Result<Self, Error> {
        Self::read(text, delimiters, syntax::Dialect::CommandLine)
    }

    fn read(text: &str, delimiters: &Delimiters<'_>, dialect: syntax::Dialect) -> Result<Self, Error> {
        let source: Arc<str> = bytes::decode(text.as_bytes()).into();
        let tree = syntax::parse(&source, delimiters, dialect).map_err(|error| error.in_source(&source))?;
        Ok(Self { source, tree: Arc::new(tree) })
    }

    /// Runs the template once, within fixed budgets of steps, depth and memory.
    pub fn render(&self, context: &Context<'_>) -> Rendering {
        self.render_with(context, serde_json::Value::Null)
    }

    /// The same with `dot` as the value of `.`. Its whole numbers are integers, as a Go struct's would be.
    pub fn render_with(&self, context: &Context<'_>, dot: serde_json::Value) -> Rendering {
        let runtime = runtime::Runtime::new(context, &self.tree);
        let result = execute::to_text(&runtime, &self.tree.root, encoding::json::convert(dot, true));
        let (used, missing) = runtime.into_queries();
        // Missing data is stood in for by empty values, so an error after it may not be a real one.
        let outcome = match result {
            _ if !missing.is_empty() => Outcome::Waiting(missing),
            Ok(text) => Outcome::Rendered(bytes::encode(&text).into_owned()),
            Err(error) => Outcome::Failed(error.in_source(&self.source)),
        };
        Rendering { used, outcome }
    }

    /// The environment variables that any run of the template could read.
    pub fn env_use(&self) -> EnvUse {
        analysis::env_use(&self.tree)
    }

    /// The pieces of text between the actions, which reach the output as they are.
    pub fn verbatim(&self) -> Vec<&str> {
        analysis::verbatim(&self.tree)
    }

    /// The systems outside the cluster that any run of the template could read.
    pub fn systems(&self) -> BTreeSet<System> {
        analysis::systems(&self.tree)
    }

    /// Whether the two differ only in comments, delimiters and spacing that never reaches the output.
    pub fn same_as(&self, other: &Self) -> bool {
        self.tree == other.tree
    }
}
