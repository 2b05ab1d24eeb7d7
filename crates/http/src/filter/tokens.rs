//! Splits a filter into words, strings and marks.

use std::iter::{Enumerate, Peekable};
use std::str::Chars;

use super::FilterError;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    /// A keyword, a number, or the dotted part of a selector.
    Word(String),
    Quoted(String),
    Mark(&'static str),
}

type Input<'a> = Peekable<Enumerate<Chars<'a>>>;

/// Each token, with the position of its first character.
pub(super) fn split(text: &str) -> Result<Vec<(usize, Token)>, FilterError> {
    let (mut input, mut tokens) = (text.chars().enumerate().peekable(), Vec::new());
    while let Some((at, first)) = input.next() {
        let fail = |expected| FilterError::Syntax { at, expected };
        let token = match first {
            _ if first.is_whitespace() => continue,
            _ if is_in_word(first) => {
                let rest = std::iter::from_fn(|| input.next_if(|(_, next)| is_in_word(*next)));
                Token::Word(std::iter::once(first).chain(rest.map(|(_, next)| next)).collect())
            }
            '"' | '`' => Token::Quoted(quoted(&mut input, first).map_err(fail)?),
            '=' if input.next_if(|(_, next)| *next == '=').is_some() => Token::Mark("=="),
            '!' if input.next_if(|(_, next)| *next == '=').is_some() => Token::Mark("!="),
            _ => {
                let mark =
                    ["(", ")", "[", "]", "{", "}", ","].into_iter().find(|mark| mark.starts_with(first));
                Token::Mark(mark.ok_or(fail("a value, or one of ==, !=, in, contains, matches and is"))?)
            }
        };
        tokens.push((at, token));
    }
    Ok(tokens)
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_./-".contains(character)
}

fn quoted(input: &mut Input<'_>, quote: char) -> Result<String, &'static str> {
    let mut text = String::new();
    loop {
        match input.next().ok_or("a closing quote for the string")?.1 {
            next if next == quote => return Ok(text),
            '\\' if quote == '"' => {
                text.push(escape(input).ok_or("a valid escape, or backticks, in the string")?);
            }
            next => text.push(next),
        }
    }
}

fn escape(input: &mut Input<'_>) -> Option<char> {
    let digits = match input.next()?.1 {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        plain @ ('"' | '\\') => return Some(plain),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let hex: String = input.take(digits).map(|(_, digit)| digit).collect();
    char::from_u32(u32::from_str_radix(&hex, 16).ok()?)
}
