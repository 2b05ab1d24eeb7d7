//! Lays a file out in the canonical way. It works on tokens, so comments, strings and heredocs stay as written.

mod habits;
mod layout;
#[cfg(test)]
mod tests;
mod tokens;

use self::tokens::Token;
use crate::{Diagnostic, Diagnostics, Sources, Style, syntax};

/// `text` in the canonical layout, with the habits of HCL1 rewritten. It keeps its line ends and byte-order mark.
///
/// A text that is still not HCL2 after that gives its mistakes, rendered, with `name` as the file's name.
pub fn format(name: &str, text: &str, style: Style) -> Result<String, String> {
    let (mark, body) = text.strip_prefix('\u{feff}').map_or(("", text), |body| ("\u{feff}", body));
    let body = if body.contains('\n') { body.to_owned() } else { body.replace('\r', "\n") };
    let tokens = tokens::read(&body).map(habits::rewrite);
    let formatted = tokens.as_deref().map(layout::write);
    let remaining = formatted.as_deref().and_then(|formatted| mistakes(name, formatted));
    match (tokens, formatted, &remaining) {
        // Tokens that ran together would mean something else.
        (Some(tokens), Some(formatted), None) if tokens::read(&formatted).as_ref() == Some(&tokens) => {
            Ok([mark, &formatted].concat())
        }
        _ => Err(refusal(name, text, remaining, style)),
    }
}

/// Whether `text` has a `job` block outside all others, even if it has mistakes.
pub fn has_job_block(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}');
    let by_line = || text.lines().any(|line| line.trim_start().starts_with("job \""));
    tokens::read(text).map_or_else(by_line, |tokens: Vec<Token>| habits::has_job(&tokens))
}

fn mistakes(name: &str, text: &str) -> Option<(Sources, Diagnostics)> {
    let (mut sources, mut diagnostics) = (Sources::new(), Diagnostics::new());
    let file = sources.add(name, text);
    syntax::parse_file(sources.text(file), file, &mut diagnostics);
    diagnostics.has_errors().then_some((sources, diagnostics))
}

/// The mistakes at their places in the file as it is, and of those the ones that rewriting would leave, if any.
fn refusal(name: &str, text: &str, remaining: Option<(Sources, Diagnostics)>, style: Style) -> String {
    let Some((sources, all)) = mistakes(name, text) else {
        let error = Diagnostic::error(format!("{name} cannot be formatted without changing what it means"));
        return error.render(&Sources::new(), style);
    };
    let remains = |found: &&Diagnostic| {
        remaining.iter().flat_map(|(_, left)| left.errors()).any(|left| left.message == found.message)
    };
    let mut chosen = Diagnostics::new();
    chosen.extend(all.errors().filter(remains).cloned());
    if chosen.is_empty() { all } else { chosen }.render(&sources, style)
}
