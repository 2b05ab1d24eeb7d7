//! The templates of a pack: many files that share their definitions, and whose output is traced to its source.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value as Json;

use crate::error::Located;
use crate::execute::{self, Mark};
use crate::runtime::Runtime;
use crate::syntax::{self, Dialect, Position, Tree};
use crate::{Context, Delimiters, ErrorKind, bytes, encoding};

/// All that a pack's templates need from the world outside.
pub trait PackHost {
    /// What `env` reads.
    fn environment(&self) -> BTreeMap<String, String>;

    /// What `now` gives.
    fn now(&self) -> jiff::Timestamp;

    /// The secret source of one rendering's random values.
    fn seed(&self) -> [u8; 32];

    /// The contents of a file, or why it cannot be read.
    fn file(&self, path: &str) -> Result<Vec<u8>, String>;

    /// The cluster's reply on the route that has these segments after `/v1`, or why there is none.
    fn api(&self, segments: &[&str], query: &[(&'static str, &str)]) -> Result<Json, String>;
}

/// Files in the `[[ ]]` syntax. Each can call what any of them defines.
#[derive(Debug)]
pub struct Library {
    /// Each file's name, and where its positions start.
    files: Vec<(String, usize)>,
    tree: Tree,
}

/// A place in one of a library's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    /// The file's place in the list that the library was parsed from.
    pub file: usize,
    /// In bytes.
    pub offset: usize,
}

/// A mistake in one of a library's files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PackError {
    pub origin: Origin,
    pub kind: ErrorKind,
}

/// The output of a template.
#[derive(Debug, Clone)]
pub struct Traced {
    pub text: String,
    /// Where each piece starts in the output and in a file, and whether it is a copy.
    pieces: Vec<(usize, Origin, bool)>,
}

impl Traced {
    /// The text or the action that gave the byte at `offset`.
    pub fn origin(&self, offset: usize) -> Option<Origin> {
        let following = self.pieces.partition_point(|(start, ..)| *start <= offset);
        let (start, origin, is_text) = *self.pieces.get(following.checked_sub(1)?)?;
        Some(Origin { offset: origin.offset + if is_text { offset - start } else { 0 }, ..origin })
    }
}

impl Library {
    /// Reads files, given as names and texts. Of two definitions of one name, that of the later file counts.
    pub fn parse<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, PackError> {
        let mut library =
            Self { files: Vec::new(), tree: Tree { root: Vec::new(), defined: BTreeMap::new() } };
        let mut offset = 0;
        for (name, text) in files {
            library.files.push((name.to_owned(), offset));
            let source = bytes::decode(text.as_bytes());
            let tree = syntax::parse(&source, &Delimiters::new("[[", "]]"), Dialect::Pack { offset });
            let tree = tree.map_err(|error| library.locate(error))?;
            library.tree.defined.extend(tree.defined);
            library.tree.defined.insert(name.to_owned(), tree.root);
            offset += source.len() + 1;
        }
        Ok(library)
    }

    /// The key of `.` under which a pack's functions find its `vars`, `meta`, `deps` and `tree`.
    pub const OWN: &str = "_self";

    /// Runs the file called `name` with `dot` as the value of `.`.
    pub fn render(&self, name: &str, dot: Json, host: &dyn PackHost) -> Result<Traced, PackError> {
        let context = Context {
            env: &host.environment(),
            source: &HashMap::new(),
            now: host.now(),
            seed: host.seed(),
            error_on_missing_key: false,
            denied: &[],
        };
        let mut runtime = Runtime::new(&context, &self.tree);
        runtime.host = Some(host);
        let start = self.files.iter().find(|(known, _)| known == name).map_or(0, |(_, start)| *start);
        let whole = |kind: ErrorKind| self.locate(kind.at(Position(start)));
        let body = execute::defined(&runtime, name).map_err(whole)?;
        let rendered = execute::to_marked_text(&runtime, body, encoding::json::convert(dot, true));
        if let Some(query) = runtime.into_queries().0.pop_first() {
            let reason = "only a task's own template can; write the action between {{ and }}".to_owned();
            return Err(whole(ErrorKind::Refused { query: Box::new(query), reason }));
        }
        let (text, marks) = rendered.map_err(|error| self.locate(error))?;
        let text = String::from_utf8(bytes::encode(&text).into_owned())
            .map_err(|_| whole(ErrorKind::Invalid("the output is not UTF-8 text".into())))?;
        let piece = |mark: Mark| (mark.start, self.origin(mark.position.0), mark.is_text);
        Ok(Traced { text, pieces: marks.into_iter().map(piece).collect() })
    }

    fn origin(&self, position: usize) -> Origin {
        let file = self.files.partition_point(|(_, start)| *start <= position).saturating_sub(1);
        Origin { file, offset: position - self.files.get(file).map_or(0, |(_, start)| *start) }
    }

    fn locate(&self, error: Located) -> PackError {
        PackError { origin: self.origin(error.offset()), kind: error.into_kind() }
    }
}
