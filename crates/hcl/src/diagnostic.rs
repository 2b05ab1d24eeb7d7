//! What is wrong with an input, where, and how to mend it.

use crate::Span;

/// Whether a finding stops the input from being used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// One finding.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// The cause, in lower case and without a full stop.
    pub message: String,
    pub span: Option<Span>,
    /// A few words printed under the span.
    pub label: Option<String>,
    /// The way out.
    pub help: Option<String>,
    /// Text that should replace the span, shown as an edit.
    pub fix: Option<String>,
}

impl Diagnostic {
    /// An error that has no place yet.
    pub fn error(message: impl Into<String>) -> Self {
        let message = message.into();
        Self { severity: Severity::Error, message, span: None, label: None, help: None, fix: None }
    }

    /// A warning that has no place yet.
    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    /// Sets the place, if one is known.
    pub fn at(self, span: impl Into<Option<Span>>) -> Self {
        Self { span: span.into(), ..self }
    }

    /// Sets the words under the span.
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Sets the way out.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Shows the span replaced by `replacement`, under the help.
    pub(crate) fn fix(self, replacement: impl Into<String>) -> Self {
        Self { fix: Some(replacement.into()), ..self }
    }

    /// Labels the span with "did you mean ...?" if one of `candidates` is close to `word`.
    pub fn suggesting<'a>(self, word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match suggest(word, candidates) {
            Some(meant) => self.label(format!("did you mean `{meant}`?")),
            None => self,
        }
    }
}

/// The findings about one input. It keeps the first hundred of each severity and counts the rest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diagnostics {
    kept: Vec<Diagnostic>,
    errors: usize,
    warnings: usize,
}

const MAX_KEPT: usize = 100;

impl Diagnostics {
    /// No findings yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a finding, unless the very same is already there, as happens inside a `dynamic` block.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        if self.kept.contains(&diagnostic) {
            return;
        }
        let count = match diagnostic.severity {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
        };
        *count += 1;
        if *count <= MAX_KEPT {
            self.kept.push(diagnostic);
        }
    }

    /// Whether any finding is an error.
    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether there are neither errors nor warnings.
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    /// How many findings there were, kept or not.
    pub fn len(&self) -> usize {
        self.errors + self.warnings
    }

    /// The findings that were kept, in the order in which they were made.
    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.kept.iter()
    }

    /// Only the errors.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.iter().filter(|found| found.severity == Severity::Error)
    }

    /// Only the warnings.
    pub fn warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        self.iter().filter(|found| found.severity == Severity::Warning)
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, found: I) {
        found.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.kept.into_iter()
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        let mut all = Self::new();
        all.push(diagnostic);
        all
    }
}

const MAX_WORD: usize = 64;
const MAX_CANDIDATES: usize = 500;

/// What [`suggest`] counts for in an evaluation's budget.
pub(crate) fn suggestion_steps(word: &str, candidates: usize) -> usize {
    candidates.min(MAX_CANDIDATES) * word.len().min(MAX_WORD).pow(2) / 32
}

/// The candidate that `word` is most likely a slip for, if any is close.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > MAX_WORD {
        return None;
    }
    let word = word.to_lowercase();
    let allowed = (word.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .take(MAX_CANDIDATES)
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_word_is_suggested() {
        let known = ["kill_signal", "kill_timeout", "env"];
        assert_eq!(suggest("kill_timout", known), Some("kill_timeout"));
        assert_eq!(suggest("ENV", known), Some("env"));
        assert_eq!(suggest("driver", known), None);
    }

    #[test]
    fn a_flood_of_warnings_does_not_hide_an_error() {
        let mut all = Diagnostics::new();
        all.extend((0..500).map(|n| Diagnostic::warning(n.to_string())));
        all.extend([Diagnostic::error("real"), Diagnostic::error("real")]);
        assert_eq!((all.len(), all.warnings().count(), all.errors().count()), (501, MAX_KEPT, 1));
    }
}
