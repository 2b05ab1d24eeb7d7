//! Mistakes in a job, and where they are.

use std::fmt::{self, Display, Write as _};

use crate::path::{Path, quoted};
use crate::schema::{Misfit, Record};

/// How many errors, and how many warnings, are kept of one job.
pub(crate) const MAX_PROBLEMS: usize = 100;

/// One mistake in a job, or one thing to warn of. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The field that it concerns.
    pub path: Path,
    /// That field in words.
    pub subject: String,
    /// The rest of the sentence that the subject begins.
    pub message: String,
    /// The way out, where the message does not imply it.
    pub help: Option<String>,
}

impl Problem {
    pub(crate) fn new(path: Path, message: impl Display) -> Self {
        Self { subject: path.to_string(), path, message: message.to_string(), help: None }
    }

    pub(crate) fn misfit(path: Path, misfit: &Misfit) -> Self {
        let help = match misfit {
            Misfit::Word { found, allowed } => suggestion(found, allowed.iter().copied()),
            Misfit::Range { .. } | Misfit::Base64 => None,
        };
        Self { help, ..Self::new(path, misfit) }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.subject, self.message)?;
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
    }
}

/// All that is wrong with a job, up to a hundred errors and a hundred warnings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// What keeps it from being registered.
    pub errors: Vec<Problem>,
    /// What deserves a second look.
    pub warnings: Vec<Problem>,
}

/// The findings about a job that has an error. It displays as the API reports them.
pub type Rejected = Findings;

impl Findings {
    pub(crate) fn error(&mut self, problem: Problem) {
        if self.errors.len() < MAX_PROBLEMS {
            self.errors.push(problem);
        }
    }

    pub(crate) fn warn(&mut self, problem: Problem) {
        if self.warnings.len() < MAX_PROBLEMS {
            self.warnings.push(problem);
        }
    }

    /// Adds `later`, less what follows from a value that was already found wrong.
    pub(crate) fn absorb(&mut self, later: Self) {
        let wrong: Vec<_> = self.errors.iter().map(|problem| problem.path.clone()).collect();
        let fresh = later.errors.into_iter().filter(|problem| !wrong.contains(&problem.path));
        fresh.for_each(|problem| self.error(problem));
        later.warnings.into_iter().for_each(|problem| self.warn(problem));
    }

    /// Rewords each subject with the names that `job` gives its blocks.
    pub(crate) fn described(mut self, job: &dyn Record) -> Self {
        for problem in self.errors.iter_mut().chain(&mut self.warnings) {
            problem.subject = problem.path.describe(job);
        }
        self
    }
}

impl Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.errors.len() {
            1 => f.write_str("1 error occurred:")?,
            count @ ..MAX_PROBLEMS => write!(f, "{count} errors occurred:")?,
            count => write!(f, "at least {count} errors occurred:")?,
        }
        self.errors.iter().try_for_each(|problem| write!(f, "\n\t* {problem}"))
    }
}

impl std::error::Error for Findings {}

/// The `Warnings` of an API reply, which is empty if there are none.
pub fn warnings_text(warnings: impl IntoIterator<Item = impl Display>) -> String {
    let (mut count, mut lines) = (0_usize, String::new());
    for warning in warnings {
        count += 1;
        let _ = write!(lines, "\n* {warning}");
    }
    match count {
        0 => lines,
        1 => format!("1 warning:\n{lines}"),
        _ => format!("{count} warnings:\n{lines}"),
    }
}

/// Offers the known name that is nearest to `found`, if one is near.
pub(crate) fn suggestion<'a>(found: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    yurta_hcl::suggest(found, known)
        .filter(|name| !name.is_empty())
        .map(|name| format!("did you mean `{name}`?"))
}

pub(crate) fn not_one_of(found: &str, allowed: &[&str]) -> String {
    let words: Vec<_> = allowed.iter().filter(|word| !word.is_empty()).map(|word| quoted(word)).collect();
    format!("must be one of {}, but is {}", words.join(", "), quoted(found))
}
