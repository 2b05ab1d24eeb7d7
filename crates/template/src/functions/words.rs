//! Functions on letter case and words.

use super::{Call, Function, function};
use crate::budget::fits;
use crate::error::Fallible;

pub(super) const SPRIG: &[Function] = &[
    function("upper", 1..=1, |c| Ok(c.text(0)?.to_uppercase().into())),
    function("lower", 1..=1, |c| Ok(c.text(0)?.to_lowercase().into())),
    function("title", 1..=1, title),
    function("untitle", 1..=1, |c| {
        recase(c, |before, c, out| match before.is_whitespace() {
            true => out.extend(c.to_lowercase()),
            false => out.push(c),
        })
    }),
    function("swapcase", 1..=1, |c| {
        recase(c, |_, c, out| match c.is_uppercase() {
            true => out.extend(c.to_lowercase()),
            false => out.extend(c.to_uppercase()),
        })
    }),
    function("camelcase", 1..=1, |c| {
        recase(c, |before, c, out| match (is_connector(before), is_connector(c)) {
            (false, true) => {}
            (true, false) => out.extend(c.to_uppercase()),
            _ => out.push(c),
        })
    }),
    function("snakecase", 1..=1, |c| Ok(connect(c.text(0)?, '_').into())),
    function("kebabcase", 1..=1, |c| Ok(connect(c.text(0)?, '-').into())),
    function("initials", 1..=1, |c| {
        Ok(c.text(0)?.split_whitespace().filter_map(|word| word.chars().next()).collect::<String>().into())
    }),
    function("wrap", 2..=2, |c| wrap(c.text(1)?, c.count(0)?, "\n", false)),
    function("wrapWith", 3..=3, |c| wrap(c.text(2)?, c.count(0)?, c.text(1)?, true)),
];

/// Rewrites each character, knowing the one before it. A space is before the first.
fn recase(call: &Call<'_>, write: fn(char, char, &mut String)) -> Fallible {
    let (text, mut out) = (call.text(0)?, String::new());
    [' ']
        .into_iter()
        .chain(text.chars())
        .zip(text.chars())
        .for_each(|(before, c)| write(before, c, &mut out));
    Ok(out.into())
}

pub(super) fn title(call: &Call<'_>) -> Fallible {
    recase(call, |before, c, out| match before == '_' || before.is_alphanumeric() {
        true => out.push(c),
        false => out.extend(c.to_uppercase()),
    })
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// Lower-case words with `connector` between them. Digits start a word only if letters follow them.
fn connect(text: &str, connector: char) -> String {
    let (mut out, mut before, mut rest) = (String::new(), ' ', text.chars());
    while let Some(c) = rest.next() {
        let lower_next = |after: &str| after.starts_with(char::is_lowercase);
        let starts_word = match c {
            _ if c.is_uppercase() => {
                before.is_alphanumeric() && (!before.is_uppercase() || lower_next(rest.as_str()))
            }
            '0'..='9' => {
                before.is_alphabetic() && lower_next(rest.as_str().trim_start_matches(char::is_numeric))
            }
            _ => false,
        };
        out.extend(starts_word.then_some(connector));
        out.extend(if is_connector(c) { connector } else { c }.to_lowercase());
        before = c;
    }
    out
}

fn wrap(text: &str, width: usize, newline: &str, break_words: bool) -> Fallible {
    let (width, mut rest, mut out) = (width.max(1), text, String::new());
    while let Some((limit, next)) = rest.char_indices().nth(width) {
        if let Some(trimmed) = rest.strip_prefix(' ') {
            rest = trimmed.trim_start_matches(' ');
            continue;
        }
        let space = rest.get(..limit + next.len_utf8()).and_then(|line| line.rfind(' '));
        let Some(end) = space.or_else(|| if break_words { Some(limit) } else { rest.find(' ') }) else {
            break;
        };
        let (line, after) = rest.split_at(end);
        out.extend([line, newline]);
        fits(1, out.len())?;
        rest = after.strip_prefix(' ').unwrap_or(after);
    }
    Ok((out + rest).into())
}
