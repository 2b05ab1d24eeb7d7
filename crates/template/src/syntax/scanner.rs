//! Reads the words, literals and delimiters of a source text.

use super::{Position, Term};
use crate::error::Located;
use crate::go::{number, quote};
use crate::{Delimiters, ErrorKind};

pub(super) struct Scanner<'a> {
    length: usize,
    rest: &'a str,
    delimiters: Delimiters<'a>,
}

fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n')
}

pub(super) fn is_word(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}

pub(super) fn syntax(position: Position, message: impl Into<String>) -> Located {
    ErrorKind::Syntax(message.into()).at(position)
}

impl<'a> Scanner<'a> {
    pub(super) fn new(source: &'a str, delimiters: Delimiters<'a>) -> Self {
        Self { length: source.len(), rest: source, delimiters }
    }

    /// Counts positions as if the source began at `offset`.
    pub(super) fn starting_at(self, offset: usize) -> Self {
        Self { length: self.length + offset, ..self }
    }

    pub(super) fn position(&self) -> Position {
        Position(self.length - self.rest.len())
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    /// Runs `read`, and goes back to where it began if it finds nothing.
    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.rest;
        let found = read(self);
        if found.is_none() {
            self.rest = start;
        }
        found
    }

    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    pub(super) fn word(&mut self) -> &'a str {
        self.take_while(is_word)
    }

    pub(super) fn keyword(&mut self, keyword: &str) -> bool {
        self.attempt(|scanner| (scanner.word() == keyword).then_some(())).is_some()
    }

    /// Skips space, but not the one that belongs to a closing trim marker. Says whether there was any.
    pub(super) fn space(&mut self) -> bool {
        let start = self.rest.len();
        while self.after_trimming_close().is_none()
            && let Some(rest) = self.rest.strip_prefix(is_space)
        {
            self.rest = rest;
        }
        self.rest.len() < start
    }

    /// The text up to the next action, and whether there is one. It is then open.
    pub(super) fn text(&mut self) -> (&'a str, bool) {
        let Some((text, action)) = self.rest.split_once(self.delimiters.left) else {
            return (std::mem::take(&mut self.rest), false);
        };
        let trimming = action.strip_prefix('-').and_then(|rest| rest.strip_prefix(is_space));
        self.rest = trimming.unwrap_or(action);
        (if trimming.is_some() { text.trim_end_matches(is_space) } else { text }, true)
    }

    fn after_trimming_close(&self) -> Option<&'a str> {
        self.rest.strip_prefix(is_space)?.strip_prefix('-')?.strip_prefix(self.delimiters.right)
    }

    pub(super) fn at_close(&self) -> bool {
        self.rest.starts_with(self.delimiters.right) || self.after_trimming_close().is_some()
    }

    pub(super) fn close(&mut self) -> Result<(), Located> {
        self.space();
        match self.after_trimming_close() {
            Some(rest) => self.rest = rest.trim_start_matches(is_space),
            None if self.eat(self.delimiters.right) => {}
            None => return Err(self.expected(&format!("`{}`", self.delimiters.right))),
        }
        Ok(())
    }

    /// Skips the action if it is a comment.
    pub(super) fn comment(&mut self) -> Result<bool, Located> {
        let start = self.position();
        if !self.eat("/*") {
            return Ok(false);
        }
        self.rest = self.rest.split_once("*/").ok_or_else(|| syntax(start, "this comment has no `*/`"))?.1;
        self.close().map(|()| true)
    }

    pub(super) fn expected(&self, what: &str) -> Located {
        let found = self.peek().map_or("the end of the template".into(), |c| format!("{c:?}"));
        syntax(self.position(), format!("expected {what}, found {found}"))
    }

    /// The name after a dot, if a field is next.
    pub(super) fn field(&mut self) -> Option<&'a str> {
        self.attempt(|scanner| {
            let name = scanner.eat(".").then(|| scanner.word())?;
            name.starts_with(|c: char| !c.is_ascii_digit()).then_some(name)
        })
    }

    pub(super) fn string(&mut self) -> Result<String, Located> {
        let start = self.position();
        if self.eat("`") {
            let (text, rest) =
                self.rest.split_once('`').ok_or_else(|| syntax(start, "this string is not closed"))?;
            self.rest = rest;
            return Ok(text.replace('\r', ""));
        }
        self.quoted('"')
    }

    fn quoted(&mut self, mark: char) -> Result<String, Located> {
        let start = self.position();
        self.rest = self.rest.strip_prefix(mark).ok_or_else(|| self.expected("a quoted string"))?;
        let mut escaped = false;
        let inside = self.take_while(|c| {
            let goes_on = c != '\n' && (escaped || c != mark);
            escaped = !escaped && c == '\\';
            goes_on
        });
        self.rest = self.rest.strip_prefix(mark).ok_or_else(|| syntax(start, "this string is not closed"))?;
        quote::unescape(inside, mark).ok_or_else(|| {
            syntax(start, "this string has an unknown escape; double the backslash, or use `backquotes`")
        })
    }

    pub(super) fn character(&mut self) -> Result<Term, Located> {
        let start = self.position();
        let text = self.quoted('\'')?;
        match text.parse::<char>() {
            Ok(c) => Ok(Term::Int(crate::bytes::raw_byte(c).map_or(u32::from(c), u32::from).into())),
            Err(_) => Err(syntax(start, "single quotes hold one character; use double quotes for a string")),
        }
    }

    pub(super) fn at_number(&self) -> bool {
        let digits = self.rest.strip_prefix(['+', '-']).unwrap_or(self.rest);
        digits.strip_prefix('.').unwrap_or(digits).starts_with(|c: char| c.is_ascii_digit())
    }

    pub(super) fn number(&mut self) -> Result<Term, Located> {
        let start = self.position();
        let mut sign_allowed = true;
        let text = self.take_while(|c| {
            let goes_on = is_word(c) || c == '.' || (sign_allowed && matches!(c, '+' | '-'));
            sign_allowed = matches!(c, 'e' | 'E');
            goes_on
        });
        let float = || text.contains(['.', 'e', 'E']).then(|| text.replace('_', "").parse().ok()).flatten();
        number::parse_literal(text)
            .map(Term::Int)
            .or_else(|| float().filter(|value: &f64| value.is_finite()).map(Term::Float))
            .ok_or_else(|| syntax(start, format!("{text:.40} is not a number that fits 64 bits")))
    }
}
