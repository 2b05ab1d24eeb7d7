//! Indents lines, spaces tokens, and lines up the `=` and the comments of neighbouring lines.

use unicode_segmentation::UnicodeSegmentation;

use super::tokens::{Kind, Token};

/// A line in the three cells that are lined up.
#[derive(Default)]
struct Line<'a> {
    lead: String,
    /// From the `=` on, if the value ends on this line.
    value: Option<String>,
    comment: Option<String>,
    end: &'a str,
}

pub(super) fn write(tokens: &[Token]) -> String {
    let mut open = Vec::new();
    let lines = tokens.split_inclusive(|token| token.kind == Kind::Newline);
    let mut lines: Vec<_> = lines.map(|line| cut(line, &mut open)).collect();
    append_aligned(&mut lines, |line| &mut line.value);
    append_aligned(&mut lines, |line| &mut line.comment);
    lines.iter().flat_map(|line| [&line.lead, line.end]).collect()
}

fn cut<'a>(tokens: &'a [Token], open: &mut Vec<isize>) -> Line<'a> {
    let (tokens, end) = match tokens {
        [tokens @ .., last] if last.kind == Kind::Newline => (tokens, last.text.as_str()),
        _ => (tokens, ""),
    };
    let (tokens, comment) = match tokens {
        [] => return Line { end, ..Line::default() },
        [code @ .., last]
            if !code.is_empty() && last.kind == Kind::Comment && !last.text.starts_with("/*") =>
        {
            (code, Some(last.text.clone()))
        }
        _ => (tokens, None),
    };
    let equals =
        tokens.iter().position(|token| token.is("=")).filter(|at| *at > 0 && nesting(&tokens[*at..]) == 0);
    let (lead, value) = tokens.split_at(equals.unwrap_or(tokens.len()));
    let lead = "  ".repeat(indent(nesting(tokens), open)) + &spaced(lead);
    Line { lead, value: equals.map(|_| spaced(value)), comment, end }
}

fn nesting(tokens: &[Token]) -> isize {
    tokens.iter().map(Token::nesting).sum()
}

/// The level of a line. However many brackets a line opens, those after it go in by one level.
fn indent(mut nesting: isize, open: &mut Vec<isize>) -> usize {
    if nesting > 0 {
        open.push(nesting);
        return open.len() - 1;
    }
    while nesting < 0
        && let Some(opened) = open.pop()
    {
        nesting += opened;
    }
    open.extend((nesting > 0).then_some(nesting));
    open.len()
}

fn spaced(tokens: &[Token]) -> String {
    let mut text = String::new();
    for (at, token) in tokens.iter().enumerate() {
        text += &token.text;
        let before = at.checked_sub(1).map(|at| &tokens[at]);
        if tokens.get(at + 1).is_some_and(|after| has_space(before, token, after)) {
            text.push(' ');
        }
    }
    text
}

fn has_space(before: Option<&Token>, token: &Token, after: &Token) -> bool {
    let is_keyword = token.text == "in" && before.is_some_and(|before| before.kind == Kind::Name);
    match () {
        () if token.kind == Kind::Name && after.is("(") => false,
        () if token.is(". ::") || after.is(". :: , ...") => false,
        () if token.is(",") || is_keyword => true,
        () if after.is("[") && token.ends_value() && token.kind != Kind::Quoted => false,
        () if token.is("-") => {
            before.is_some_and(|before| before.ends_value() || before.kind == Kind::Comment)
        }
        () if token.is("{") || after.is("}") => !(token.is("{") && after.is("}")),
        () => !token.is("! [ (") && !after.is("] )"),
    }
}

/// Moves a cell to the end of the lead, in one column for each run of lines that have it.
fn append_aligned<'a>(
    lines: &mut [Line<'a>],
    cell: impl for<'l> Fn(&'l mut Line<'a>) -> &'l mut Option<String>,
) {
    let mut cells: Vec<_> = lines.iter_mut().map(|line| (cell(line).take(), &mut line.lead)).collect();
    for run in cells.split_mut(|(cell, _)| cell.is_none()) {
        let width = |lead: &str| lead.graphemes(true).count();
        let column = run.iter().map(|(_, lead)| width(lead)).max().unwrap_or_default() + 1;
        for (cell, lead) in run {
            let padding = " ".repeat(column - width(lead));
            lead.extend([padding, cell.take().unwrap_or_default()]);
        }
    }
}
