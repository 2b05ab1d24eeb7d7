//! Quoted strings and heredocs.
//!
//! A template is first read as a flat list of pieces, because `~` and the dedenting of `<<-` both work on
//! neighbouring pieces whatever directives they lie in. A heredoc's text is one piece for each line.

use super::{Expr, Kind, Loop, Parser, Part};
use crate::cursor::{Parsed, unclosed};
use crate::value::normalised;
use crate::{Diagnostic, Span};

enum Piece {
    Text(String),
    Insert(Box<Expr>),
    If(Box<Expr>),
    For(Box<Loop>),
    Else,
    End,
}

#[derive(Clone, Copy, PartialEq)]
enum Open {
    If,
    Else,
    For,
}

#[derive(Default)]
struct Pieces {
    list: Vec<Piece>,
    /// The text that is being read.
    text: String,
    /// Whether a `~}` came just before that text.
    strip: bool,
    /// The directives that are yet to be closed.
    open: Vec<(Open, Span)>,
}

impl Pieces {
    fn end_text(&mut self) {
        let (text, strip) = (std::mem::take(&mut self.text), std::mem::take(&mut self.strip));
        if !text.is_empty() {
            self.list.push(Piece::Text(if strip { text.trim_start().to_owned() } else { text }));
        }
    }

    fn finish(mut self, dedented: bool) -> Parsed<Kind> {
        self.end_text();
        if let Some((open, span)) = self.open.pop() {
            return Err(unclosed(
                span,
                "directive",
                if open == Open::For { "%{ endfor }" } else { "%{ endif }" },
            )
            .into());
        }
        if dedented {
            dedent(&mut self.list);
        }
        let (mut parts, _) = assemble(&mut self.list.into_iter());
        Ok(match &mut parts[..] {
            [] => Kind::Literal("".into()),
            [Part::Text(text)] => Kind::Literal(normalised(std::mem::take(text)).into()),
            _ => Kind::Template(parts),
        })
    }
}

/// Removes the indentation that all lines have in common. Blank lines have no say, and stay as they are.
fn dedent(pieces: &mut [Piece]) {
    let (mut lines, mut margin, mut starts_line) = (Vec::new(), usize::MAX, true);
    for piece in pieces {
        let Piece::Text(text) = piece else {
            margin = if std::mem::take(&mut starts_line) { 0 } else { margin };
            continue;
        };
        let ends_line = text.ends_with('\n');
        if std::mem::replace(&mut starts_line, ends_line) && !(ends_line && text.trim_start().is_empty()) {
            margin = margin.min(text.chars().take_while(|c| c.is_whitespace()).count());
            lines.push(text);
        }
    }
    for line in lines {
        line.drain(..line.char_indices().nth(margin).map_or(line.len(), |(at, _)| at));
    }
}

/// The parts up to the end of the current directive, and whether that end is an `else`.
fn assemble(pieces: &mut std::vec::IntoIter<Piece>) -> (Vec<Part>, bool) {
    let mut parts = Vec::new();
    loop {
        match pieces.next() {
            Some(Piece::Text(text)) => match parts.last_mut() {
                Some(Part::Text(before)) => before.push_str(&text),
                _ => parts.push(Part::Text(text)),
            },
            Some(Piece::Insert(value)) => parts.push(Part::Insert(value)),
            Some(Piece::For(over)) => parts.push(Part::For(over, assemble(pieces).0)),
            Some(Piece::If(condition)) => {
                let (then, has_else) = assemble(pieces);
                parts.push(Part::If(condition, then, if has_else { assemble(pieces).0 } else { Vec::new() }));
            }
            Some(Piece::Else) => return (parts, true),
            Some(Piece::End) | None => return (parts, false),
        }
    }
}

impl Parser<'_> {
    pub(super) fn quoted(&mut self) -> Parsed<Kind> {
        let opening = self.cursor.here();
        self.cursor.at += 1;
        let mut pieces = Pieces::default();
        loop {
            pieces.text += self.cursor.take_bytes(|byte| !matches!(byte, b'"' | b'\\' | b'\n' | b'$' | b'%'));
            match self.cursor.peek() {
                Some(b'"') if self.cursor.eat("\"") => return pieces.finish(false),
                Some(b'\\') => pieces.text.push(self.cursor.escape()?),
                Some(b'$' | b'%') => self.sigil(&mut pieces)?,
                _ => return Err(unclosed_string(opening)),
            }
        }
    }

    /// Reads the rest of the text as a template, which has no quotes around it and no escapes in it.
    pub(super) fn bare_template(&mut self) -> Parsed<Kind> {
        let mut pieces = Pieces::default();
        loop {
            pieces.text += self.cursor.take_bytes(|byte| !matches!(byte, b'$' | b'%'));
            match self.cursor.peek() {
                Some(_) => self.sigil(&mut pieces)?,
                None => return pieces.finish(false),
            }
        }
    }

    pub(super) fn heredoc(&mut self) -> Parsed<Kind> {
        let start = self.cursor.at;
        self.cursor.eat("<<");
        let (marker, dedented) = self.cursor.heredoc_start()?;
        let opening = self.cursor.since(start);
        let mut pieces = Pieces::default();
        while self.cursor.heredoc_end(marker).is_none() {
            self.cursor.count_term()?;
            while !self.cursor.eat("\n") {
                pieces.text += self.cursor.take_bytes(|byte| !matches!(byte, b'\n' | b'$' | b'%'));
                match self.cursor.peek() {
                    Some(b'\n') => {}
                    Some(_) => self.sigil(&mut pieces)?,
                    None => return Err(unclosed(opening, "heredoc", marker).into()),
                }
            }
            pieces.text.push('\n');
            pieces.end_text();
        }
        pieces.finish(dedented)
    }

    /// Reads what starts with a `$` or a `%`.
    fn sigil(&mut self, pieces: &mut Pieces) -> Parsed<()> {
        let start = self.cursor.at;
        let (sigil, length) = match *self.cursor.rest().as_bytes() {
            [sigil, b'{', ..] => (sigil, 2),
            [first, second, b'{', ..] if first == second => {
                pieces.text.extend([char::from(first), '{']);
                self.cursor.at += 3;
                return Ok(());
            }
            _ => {
                pieces.text.extend(self.cursor.take_char());
                return Ok(());
            }
        };
        self.cursor.at += length;
        let opening = self.cursor.since(start);
        pieces.end_text();
        if self.cursor.eat("~")
            && let Some(Piece::Text(before)) = pieces.list.last_mut()
        {
            before.truncate(before.trim_end().len());
        }
        self.with_lines(true, |parser| parser.sequence(sigil, opening, pieces))
            .map_err(|error| escape_hint(error, sigil))
    }

    fn sequence(&mut self, sigil: u8, opening: Span, pieces: &mut Pieces) -> Parsed<()> {
        let piece = match sigil {
            b'$' => Piece::Insert(Box::new(self.expression()?)),
            _ => self.directive(opening, &mut pieces.open)?,
        };
        pieces.list.push(piece);
        pieces.strip = self.eat("~")?;
        self.cursor.expect("}")
    }

    fn directive(&mut self, opening: Span, open: &mut Vec<(Open, Span)>) -> Parsed<Piece> {
        const KNOWN: &str = "`if`, `else`, `endif`, `for` or `endfor`";
        let word = self.name(KNOWN)?;
        match (word.text.as_str(), open.last_mut()) {
            ("if", _) => {
                self.cursor.descend()?;
                open.push((Open::If, opening.to(word.span)));
                Ok(Piece::If(Box::new(self.expression()?)))
            }
            ("for", _) => {
                self.cursor.descend()?;
                open.push((Open::For, opening.to(word.span)));
                Ok(Piece::For(Box::new(self.loop_head()?)))
            }
            ("else", Some((last @ Open::If, _))) => {
                *last = Open::Else;
                Ok(Piece::Else)
            }
            ("endif", Some((Open::If | Open::Else, _))) | ("endfor", Some((Open::For, _))) => {
                self.cursor.depth -= 1;
                open.pop();
                Ok(Piece::End)
            }
            ("else" | "endif" | "endfor", _) => {
                Err(Diagnostic::error(format!("this `{}` belongs to no open directive", word.text))
                    .at(word.span)
                    .into())
            }
            _ => Err(Diagnostic::error(format!("expected {KNOWN}, found `{}`", word.text))
                .at(word.span)
                .into()),
        }
    }
}

fn unclosed_string(opening: Span) -> Box<Diagnostic> {
    unclosed(opening, "string", "\"").help("for several lines, write `\\n` or use a heredoc (`<<EOF`)").into()
}

/// Most errors inside `${ }` come from text that was meant for a shell.
fn escape_hint(mut error: Box<Diagnostic>, sigil: u8) -> Box<Diagnostic> {
    let sigil = char::from(sigil);
    error
        .help
        .get_or_insert_with(|| format!("if the `{sigil}{{` is meant as text, write `{sigil}{sigil}{{`"));
    error
}
