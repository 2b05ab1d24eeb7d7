//! The scanning that HCL2, HCL1 and JSON have in common.

use crate::limits::{Limit, MAX_DEPTH, MAX_NAME_BYTES, MAX_TERMS};
use crate::render::clip;
use crate::{Diagnostic, FileId, Label, Span};

/// The result of reading something. After an error nothing more is read.
pub(crate) type Parsed<T> = Result<T, Box<Diagnostic>>;

/// A place in a text, which keeps count of the nesting around it and the terms before it.
pub(crate) struct Cursor<'a> {
    text: &'a str,
    file: FileId,
    pub(crate) at: usize,
    pub(crate) depth: usize,
    terms: usize,
}

pub(crate) fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(crate) fn continues_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// Whether `text` can be written without quotes.
pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && text.chars().all(continues_name)
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str, file: FileId) -> Self {
        Self { text, file, at: 0, depth: 0, terms: 0 }
    }

    /// Goes on in another text, and keeps its counts.
    pub(crate) fn resume(&mut self, text: &'a str, at: usize) {
        (self.text, self.at) = (text, at);
    }

    pub(crate) fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub(crate) fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    pub(crate) fn sees(&self, token: &str) -> bool {
        self.rest().starts_with(token)
    }

    pub(crate) fn eat(&mut self, token: &str) -> bool {
        let found = self.sees(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    /// Eats `word` unless it is only the start of a longer name.
    pub(crate) fn eat_word(&mut self, word: &str) -> bool {
        self.rest().strip_prefix(word).is_some_and(|after| !after.starts_with(continues_name))
            && self.eat(word)
    }

    pub(crate) fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`")).into()) }
    }

    /// Takes bytes while `wanted`, which must treat all bytes beyond ASCII alike.
    pub(crate) fn take_bytes(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let (start, bytes) = (self.at, self.text.as_bytes());
        let (mut at, end) = (start, bytes.len());
        while at < end && wanted(bytes[at]) {
            at += 1;
        }
        self.at = at;
        self.text_since(start)
    }

    pub(crate) fn take_chars(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (start, rest) = (self.at, self.rest());
        self.at += rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.text_since(start)
    }

    pub(crate) fn take_char(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.at += c.len_utf8())
    }

    pub(crate) fn name(&mut self) -> Option<&'a str> {
        self.rest().starts_with(starts_name).then(|| self.take_chars(continues_name))
    }

    /// The name `text`, which was written from `start` up to here.
    pub(crate) fn label(&self, text: impl Into<String>, start: usize) -> Parsed<Label> {
        let (text, span) = (text.into(), self.since(start));
        if text.len() > MAX_NAME_BYTES {
            let message = format!("this name is over the limit of {MAX_NAME_BYTES} bytes");
            return Err(Diagnostic::error(message).at(span).into());
        }
        Ok(Label { text, span })
    }

    /// Digits, with a fraction and an exponent if they follow.
    pub(crate) fn digits(&mut self) -> &'a str {
        let start = self.at;
        self.take_bytes(|byte| byte.is_ascii_digit());
        for leads in [&["."][..], &["e", "E", "e+", "E+", "e-", "E-"]] {
            let leads_digits = |lead: &&&str| {
                self.rest()
                    .strip_prefix(**lead)
                    .is_some_and(|after| after.starts_with(|c: char| c.is_ascii_digit()))
            };
            if let Some(lead) = leads.iter().find(leads_digits) {
                self.at += lead.len();
                self.take_bytes(|byte| byte.is_ascii_digit());
            }
        }
        self.text_since(start)
    }

    /// Skips blanks and comments, and line ends too if `newlines`.
    pub(crate) fn skip(&mut self, newlines: bool) -> Parsed<()> {
        loop {
            self.take_bytes(|byte| byte == b' ' || byte == b'\t' || (newlines && byte == b'\n'));
            let start = self.at;
            if !matches!(self.peek(), Some(b'#' | b'/')) {
                return Ok(());
            } else if self.eat("#") || self.eat("//") {
                self.take_bytes(|byte| byte != b'\n');
            } else if self.eat("/*") {
                let unclosed = || Diagnostic::error("this comment has no `*/`").at(self.since(start));
                self.at += self.rest().find("*/").ok_or_else(unclosed)? + 2;
            } else {
                return Ok(());
            }
        }
    }

    /// Reads what follows `<<`, up to the first line of the text: the marker, and whether it has a `-`.
    pub(crate) fn heredoc_start(&mut self) -> Parsed<(&'a str, bool)> {
        let indented = self.eat("-");
        let marker =
            self.name().ok_or_else(|| self.unexpected("a word that will end the text, such as `EOF`"))?;
        self.take_bytes(|byte| byte == b' ' || byte == b'\t');
        if !self.eat("\n") {
            return Err(self.unexpected("the end of the line after a heredoc's marker").into());
        }
        Ok((marker, indented))
    }

    /// At the start of a line: eats it if it holds only `marker`, and gives its indentation.
    pub(crate) fn heredoc_end(&mut self, marker: &str) -> Option<&'a str> {
        let start = self.at;
        let blank = |byte| byte == b' ' || byte == b'\t';
        let indentation = self.take_bytes(blank);
        if self.eat(marker) {
            self.take_bytes(blank);
            if matches!(self.peek(), None | Some(b'\n')) {
                return Some(indentation);
            }
        }
        self.at = start;
        None
    }

    /// Reads an escape sequence, from its backslash on.
    pub(crate) fn escape(&mut self) -> Parsed<char> {
        let start = self.at;
        self.eat("\\");
        let meant = match self.take_char() {
            Some('n') => Some('\n'),
            Some('r') => Some('\r'),
            Some('t') => Some('\t'),
            Some(same @ ('"' | '\\')) => Some(same),
            Some('u') => self.code_point(4),
            Some('U') => self.code_point(8),
            _ => None,
        };
        meant.ok_or_else(|| {
            let written = self.text_since(start);
            let error = Diagnostic::error(format!("`{}` is not an escape sequence", written.trim_end()));
            error
                .at(self.since(start))
                .help("to mean a backslash, write two")
                .fix(format!("\\{written}"))
                .into()
        })
    }

    fn code_point(&mut self, length: usize) -> Option<char> {
        let digits = self.rest().get(..length).filter(|digits| !digits.starts_with('+'))?;
        char::from_u32(u32::from_str_radix(digits, 16).ok()?).inspect(|_| self.at += length)
    }

    /// Goes one level deeper. The caller lowers `depth` again when it is done.
    pub(crate) fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(Limit::Depth.at(self.here()).into()) } else { Ok(()) }
    }

    pub(crate) fn count_term(&mut self) -> Parsed<()> {
        self.terms += 1;
        if self.terms > MAX_TERMS { Err(Limit::Terms.at(self.here()).into()) } else { Ok(()) }
    }

    pub(crate) fn text_since(&self, start: usize) -> &'a str {
        self.text.get(start..self.at).unwrap_or_default()
    }

    pub(crate) fn since(&self, start: usize) -> Span {
        Span::new(self.file, start..self.at)
    }

    /// The next character.
    pub(crate) fn here(&self) -> Span {
        Span::new(self.file, self.at..self.text.ceil_char_boundary(self.at + 1))
    }

    pub(crate) fn unexpected(&self, expected: &str) -> Diagnostic {
        let rest = self.rest();
        let word = rest.split(|c| !continues_name(c)).next().unwrap_or_default();
        let (found, help) = match rest.chars().next() {
            None => ("the end of the file".to_owned(), None),
            Some('\n') => ("the end of the line".to_owned(), None),
            Some(quote @ ('\'' | '“' | '”' | '‘' | '’')) => {
                (format!("`{quote}`"), Some("strings take plain double quotes"))
            }
            Some(_) if !word.is_empty() => (format!("`{}`", clip(word, 40)), None),
            Some(c) if c.is_ascii_graphic() => (format!("`{c}`"), None),
            Some(c) => (format!("the character U+{:04X}", u32::from(c)), Some("delete it, or type it again")),
        };
        let error = Diagnostic::error(format!("expected {expected}, found {found}")).at(self.here());
        Diagnostic { help: help.map(str::to_owned), ..error }
    }
}

/// The error for a bracket, a quote or a heredoc that is still open where it must have ended.
pub(crate) fn unclosed(opening: Span, what: &str, closer: &str) -> Diagnostic {
    Diagnostic::error(format!("this {what} is never closed"))
        .at(opening)
        .label(format!("it needs a closing `{closer}`"))
}
