//! Cuts a file into tokens, of which only the blanks between them are dropped.

use crate::cursor::{continues_name, starts_name};
use crate::limits::MAX_DEPTH;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Name,
    Number,
    Quoted,
    /// From `<<` to the end of the closing marker's line.
    Heredoc,
    Comment,
    Newline,
    Sign,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) text: String,
}

impl Token {
    pub(super) fn new(kind: Kind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }

    /// Whether it is one of `signs`, which are separated by spaces.
    pub(super) fn is(&self, signs: &str) -> bool {
        self.kind == Kind::Sign && signs.split(' ').any(|sign| sign == self.text)
    }

    /// How many levels of brackets it opens.
    pub(super) fn nesting(&self) -> isize {
        isize::from(self.is("{ [ (")) - isize::from(self.is("} ] )"))
    }

    pub(super) fn ends_value(&self) -> bool {
        matches!(self.kind, Kind::Name | Kind::Number | Kind::Quoted | Kind::Heredoc) || self.nesting() < 0
    }
}

/// `None` if a string, a heredoc or a comment is never closed.
pub(super) fn read(text: &str) -> Option<Vec<Token>> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start_matches([' ', '\t']));
    while !rest.is_empty() {
        let (kind, length) = next(rest)?;
        let (token, after) = rest.split_at_checked(length)?;
        tokens.push(Token::new(kind, token));
        rest = after.trim_start_matches([' ', '\t']);
    }
    Some(tokens)
}

fn next(rest: &str) -> Option<(Kind, usize)> {
    const LONG_SIGNS: [&str; 9] = ["...", "==", "!=", "<=", ">=", "&&", "||", "=>", "::"];
    let first = rest.chars().next()?;
    Some(match first {
        '\n' => (Kind::Newline, 1),
        _ if rest.starts_with("\r\n") => (Kind::Newline, 2),
        '"' => (Kind::Quoted, quoted(rest, 0)?),
        _ if first == '#' || rest.starts_with("//") => (Kind::Comment, line(rest).len()),
        _ if rest.starts_with("/*") => (Kind::Comment, rest[2..].find("*/")? + 4),
        _ if rest.starts_with("<<") => (Kind::Heredoc, heredoc(rest)?),
        '0'..='9' => (Kind::Number, number(rest)),
        _ if starts_name(first) => (Kind::Name, rest.find(|c| !continues_name(c)).unwrap_or(rest.len())),
        _ => (
            Kind::Sign,
            LONG_SIGNS.iter().find(|sign| rest.starts_with(**sign)).map_or(first.len_utf8(), |it| it.len()),
        ),
    })
}

/// The first line, without its end.
fn line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

fn number(text: &str) -> usize {
    let mut cursor = crate::cursor::Cursor::new(text, crate::FileId::default());
    cursor.digits().len()
}

fn heredoc(text: &str) -> Option<usize> {
    let marker = line(text).trim_start_matches('<').trim_start_matches('-').trim_end();
    let mut lines = text.split_inclusive('\n');
    let mut length = lines.next()?.len();
    for whole in lines {
        if line(whole).trim_matches([' ', '\t']) == marker {
            return Some(length + line(whole).len());
        }
        length += whole.len();
    }
    None
}

/// The length of the string that `text` starts with.
fn quoted(text: &str, depth: usize) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    loop {
        at += match bytes.get(at..)? {
            [b'"', ..] => return Some(at + 1),
            [] | [b'\n', ..] => return None,
            [b'\\', ..] => 2,
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
            [b'$' | b'%', b'{', ..] => interpolation(text.get(at..)?, depth + 1)?,
            _ => 1,
        };
    }
}

/// The length of the `${ }` or `%{ }` that `text` starts with.
pub(super) fn interpolation(text: &str, depth: usize) -> Option<usize> {
    let (bytes, mut at, mut open) = (text.as_bytes(), 2, 1_usize);
    while open > 0 && depth <= MAX_DEPTH {
        let byte = *bytes.get(at)?;
        open = open + usize::from(byte == b'{') - usize::from(byte == b'}');
        at += if byte == b'"' { quoted(text.get(at..)?, depth)? } else { 1 };
    }
    (open == 0).then_some(at)
}
