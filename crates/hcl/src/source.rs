//! Named texts, and positions in them.

use std::ops::Range;

/// Names one text of a [`Sources`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(usize);

/// A range of bytes in one text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// The bytes `range` of `file`.
    pub fn new(file: FileId, range: Range<usize>) -> Self {
        Self { file, start: range.start, end: range.end }
    }

    /// From the start of this span to the end of `last`.
    pub(crate) fn to(self, last: Span) -> Span {
        Span { end: last.end.max(self.end), ..self }
    }
}

/// Where a span starts, as people count: from 1, and in characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position<'a> {
    pub file: &'a str,
    pub line: usize,
    pub column: usize,
}

impl std::fmt::Display for Position<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// The texts that spans point into.
#[derive(Debug, Clone, Default)]
pub struct Sources {
    files: Vec<File>,
}

#[derive(Debug, Clone)]
struct File {
    name: String,
    text: String,
}

impl Sources {
    /// No texts yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a text. A byte-order mark is dropped and line ends become LF, so that the editor that wrote
    /// a file has no say in what it means.
    pub fn add(&mut self, name: impl Into<String>, text: &str) -> FileId {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let text = text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n");
        self.files.push(File { name: name.into(), text });
        FileId(self.files.len() - 1)
    }

    /// A copy in which `file` has another text.
    pub(crate) fn with_text(&self, file: FileId, text: String) -> Self {
        let mut copy = self.clone();
        if let Some(file) = copy.files.get_mut(file.0) {
            file.text = text;
        }
        copy
    }

    /// The name that `file` was added under.
    pub fn name(&self, file: FileId) -> &str {
        self.files.get(file.0).map_or("", |file| &file.name)
    }

    /// The whole of `file`.
    pub fn text(&self, file: FileId) -> &str {
        self.files.get(file.0).map_or("", |file| &file.text)
    }

    /// The text under `span`.
    pub fn slice(&self, span: Span) -> &str {
        self.text(span.file).get(span.start..span.end).unwrap_or_default()
    }

    /// Where `span` starts.
    pub fn position(&self, span: Span) -> Position<'_> {
        let text = self.text(span.file);
        let before = &text[..text.floor_char_boundary(span.start)];
        let line = before.rsplit_once('\n').map_or(before, |(_, line)| line);
        Position {
            file: self.name(span.file),
            line: before.matches('\n').count() + 1,
            column: line.chars().count() + 1,
        }
    }
}
