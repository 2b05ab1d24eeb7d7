//! Diagnostics as text for people, of a size that does not grow with the input.

use std::borrow::Cow;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Patch, Renderer, Snippet};

use crate::{Diagnostic, Diagnostics, Severity, Sources, Span};

/// Whether rendered text carries a terminal's colours.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Coloured,
}

const MAX_SHOWN: usize = 30;
const MAX_MESSAGE: usize = 500;
/// How many bytes of a line are shown before a span, of the span, and after it.
const MARGIN: usize = 100;

impl Diagnostics {
    /// Errors, then warnings, each in the order of the source, with a blank line between them.
    pub fn render(&self, sources: &Sources, style: Style) -> String {
        let mut sorted: Vec<&Diagnostic> = self.iter().collect();
        sorted.sort_by_key(|found| (found.severity == Severity::Warning, found.span));
        let mut parts: Vec<String> =
            sorted.iter().take(MAX_SHOWN).map(|found| found.render(sources, style)).collect();
        if self.len() > parts.len() {
            parts.push(format!("... and {} more", self.len() - parts.len()));
        }
        parts.join("\n\n")
    }
}

impl Diagnostic {
    /// The message, the line that it is about and the way out, with no line end after them.
    pub fn render(&self, sources: &Sources, style: Style) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut main = Group::with_title(level.primary_title(clip(&self.message, MAX_MESSAGE)));
        let label = self.label.as_deref().map(|label| clip(label, MAX_MESSAGE));
        let help = self.help.as_deref().map(|help| clip(help, MAX_MESSAGE));
        let excerpt = self.span.map(|span| Excerpt::of(sources, span));
        match (&excerpt, label) {
            (Some(excerpt), label) => {
                let mark = AnnotationKind::Primary.span(excerpt.marked.clone()).label(label);
                let snippet = excerpt.snippet().annotation(mark);
                main = match excerpt.column_if_cut {
                    None => main.element(snippet.path(excerpt.path.clone())),
                    Some(column) => {
                        let origin =
                            Origin::path(excerpt.path.clone()).line(excerpt.line).char_column(column);
                        main.element(origin).element(snippet)
                    }
                };
            }
            (None, Some(label)) => main = main.element(Level::HELP.message(label)),
            (None, None) => {}
        }
        let groups = match (&excerpt, &self.fix, help) {
            (Some(excerpt), Some(fix), help) if excerpt.whole && fix.len() <= MAX_MESSAGE => {
                let patch = excerpt.snippet().patch(Patch::new(excerpt.marked.clone(), fix));
                vec![main, Level::HELP.primary_title(help.unwrap_or("write".into())).element(patch)]
            }
            (_, _, Some(help)) => vec![main.element(Level::HELP.message(help))],
            _ => vec![main],
        };
        let renderer = match style {
            Style::Plain => Renderer::plain(),
            Style::Coloured => Renderer::styled(),
        };
        renderer.term_width(4 * MARGIN).render(&groups)
    }
}

/// The first line of a span, less what is far from it.
struct Excerpt<'a> {
    path: Cow<'a, str>,
    line: usize,
    /// The column of the span, if the start of the line is left out so that it cannot be counted.
    column_if_cut: Option<usize>,
    text: String,
    marked: Range<usize>,
    /// Whether all of the span is marked.
    whole: bool,
}

impl<'a> Excerpt<'a> {
    fn of(sources: &'a Sources, span: Span) -> Self {
        let source = sources.text(span.file);
        let start = source.floor_char_boundary(span.start);
        let line_start = source[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = source[start..].find('\n').map_or(source.len(), |at| start + at);
        let end = source.floor_char_boundary(span.end.clamp(start, line_end).min(start + MARGIN));
        let from = source.ceil_char_boundary(start.saturating_sub(MARGIN).max(line_start));
        let to = source.floor_char_boundary((end + MARGIN).min(line_end));
        let lead = if from > line_start { "..." } else { "" };
        let tail = if to < line_end { "..." } else { "" };
        let position = sources.position(span);
        Self {
            path: clip(sources.name(span.file), MAX_MESSAGE),
            line: position.line,
            column_if_cut: (from > line_start).then_some(position.column),
            text: format!("{lead}{}{tail}\n", &source[from..to]),
            marked: lead.len() + start - from..lead.len() + end - from,
            whole: end == span.end,
        }
    }

    fn snippet<T: Clone>(&self) -> Snippet<'_, T> {
        Snippet::source(&self.text).line_start(self.line)
    }
}

/// `text`, with its middle left out if it is longer than `limit` bytes.
pub(crate) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(limit / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - limit / 2)..];
    format!("{head}...{tail}").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_shows_its_line_and_a_suggestion() {
        let mut sources = Sources::new();
        let file = sources.add("shop.hcl", "task {\n  kill_timout = 1\n}\n");
        let error = Diagnostic::error("unknown argument").at(Span::new(file, 9..20));
        assert_eq!(
            error.suggesting("kill_timout", ["kill_timeout"]).render(&sources, Style::Plain),
            "error: unknown argument\n --> shop.hcl:2:3\n  |\n2 |   kill_timout = 1\n  \
             |   ^^^^^^^^^^^ did you mean `kill_timeout`?"
        );
    }

    #[test]
    fn a_huge_line_gives_a_small_error_wherever_the_span_falls() {
        let line = "é".repeat(200_000);
        let mut sources = Sources::new();
        let file = sources.add("big.hcl", &line);
        for range in [0..400_000, 200_001..200_003, 400_000..400_000, 900_000..900_001] {
            let error = Diagnostic::error(&line).at(Span::new(file, range)).help(&line).fix("x");
            assert!(error.render(&sources, Style::Plain).len() < 3000);
        }
        let report = Diagnostic::error("far").at(Span::new(file, 2000..2002)).render(&sources, Style::Plain);
        assert!(report.starts_with("error: far\n --> big.hcl:1:1001\n"), "{report}");
    }
}
