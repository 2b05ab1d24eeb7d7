//! Reads and validates the rendered jobs, and takes each mistake back to the template that it came from.

use yurta_hcl::{Diagnostic, Diagnostics, FileId, Host, Inputs, Span};
use yurta_job::{Context, JobDraft};

use crate::error::Result;
use crate::load::Pack;
use crate::render::{Rendered, Role};

/// A valid job of a pack.
#[derive(Clone, Debug)]
pub struct PackJob {
    /// The path of its template.
    pub template: String,
    /// The job file that the template gave.
    pub source: String,
    pub draft: JobDraft,
    /// What reading that file warned of, rendered.
    pub warnings: String,
}

impl Pack {
    /// The jobs among `rendered`, or the mistakes of all of them. `inputs` are for their own `variable` blocks.
    pub fn jobs(&mut self, rendered: &[Rendered], inputs: &Inputs, host: &dyn Host) -> Result<Vec<PackJob>> {
        // These limits are each cluster's own, so its servers apply them.
        let any_cluster = Context { max_priority: i32::MAX, max_count: 0, ..Context::default() };
        let (mut jobs, mut found) = (Vec::new(), Diagnostics::new());
        for rendered in rendered.iter().filter(|rendered| rendered.role == Role::Job) {
            let template = self.sources.name(rendered.template).to_owned();
            let file = self.sources.add(format!("{template} (rendered)"), rendered.text());
            if is_only_comments(self.sources.text(file)) {
                continue;
            }
            let parsed = yurta_job::parse_hcl(&self.sources, file, inputs, host).and_then(|parsed| {
                match yurta_job::admit(parsed.draft.clone(), &any_cluster) {
                    Ok(_) => Ok(parsed),
                    Err(rejected) => Err(parsed.diagnose(&rejected.errors, &[])),
                }
            });
            let trace = |diagnostic| self.trace(diagnostic, file, rendered);
            match parsed {
                Ok(parsed) => {
                    let mut warnings = Diagnostics::new();
                    warnings.extend(parsed.warnings.into_iter().map(trace));
                    let warnings = warnings.render(&self.sources, self.style);
                    jobs.push(PackJob {
                        template,
                        source: rendered.text().to_owned(),
                        draft: parsed.draft,
                        warnings,
                    });
                }
                Err(mistakes) => found.extend(mistakes.into_iter().map(trace)),
            }
        }
        self.check(&found).map(|()| jobs)
    }

    /// Moves a finding from `file`, which holds the output of `rendered`, to the text or the action that gave it.
    fn trace(&self, diagnostic: Diagnostic, file: FileId, rendered: &Rendered) -> Diagnostic {
        let whole = Span::new(rendered.template, 0..0);
        let Some(span) = diagnostic.span.filter(|span| span.file == file) else {
            return diagnostic.at(whole);
        };
        // The output may have other line ends than the text that was read, so it is searched by line and column.
        let place = self.sources.position(span);
        let mut lines = rendered.text().split_inclusive('\n');
        let start: usize = lines.by_ref().take(place.line - 1).map(str::len).sum();
        let line = lines.next().unwrap_or_default();
        let offset = start + line.chars().take(place.column - 1).map(char::len_utf8).sum::<usize>();
        let word = rendered.traced.origin(offset).and_then(|origin| self.word_at(origin, &rendered.files));
        let word = word.unwrap_or(whole);
        let same = Span { end: word.start + span.end - span.start, ..word };
        if self.sources.slice(same) == self.sources.slice(span) {
            return diagnostic.at(same);
        }
        let shown = format!("this renders as `{}`", line.trim());
        let label =
            diagnostic.label.as_ref().map_or_else(|| shown.clone(), |label| format!("{label}; {shown}"));
        Diagnostic { fix: None, ..diagnostic }.at(word).label(label)
    }
}

/// A job that is switched off often leaves its licence header behind.
fn is_only_comments(text: &str) -> bool {
    text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#') || line.starts_with("//"))
}
